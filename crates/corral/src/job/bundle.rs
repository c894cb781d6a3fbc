//! The files that a job file names. Nothing else of its folder leaves this machine.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use corral_protocol::{
    id::BundleId,
    job::{Bundle, Job},
};

use crate::{client::Client, remote};

pub struct Files {
    folder: PathBuf,
    /// Relative to the folder.
    names: Vec<PathBuf>,
}

impl Files {
    pub fn of(job: &Job, file: &Path) -> Result<Self> {
        let folder = std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default();
        let mut names = Vec::new();
        for given in job.setup.files.iter().chain(&job.input) {
            let name: PathBuf =
                Path::new(given.as_str()).components().filter(|it| *it != Component::CurDir).collect();
            let path = folder.join(&name);
            ensure!(path.exists(), "{} names {given}, but there is no {}", file.display(), path.display());
            let linked =
                name.ancestors().any(|part| !part.as_os_str().is_empty() && folder.join(part).is_symlink());
            ensure!(
                !linked,
                "{} names {given}, which is or lies behind a link; name the file itself",
                file.display()
            );
            names.push(name);
        }
        Ok(Self { folder, names })
    }

    pub async fn upload(self, host: &Client) -> Result<Option<BundleId>> {
        let Self { folder, names } = self;
        if names.is_empty() {
            return Ok(None);
        }
        let keep = move |name: &Path| names.iter().any(|it| name.starts_with(it) || it.starts_with(name));
        let (Bundle { id, .. }, _) =
            remote::send_folder(host, host.post(&["v1", "bundles"]), &folder, keep).await?;
        Ok(Some(id))
    }
}
