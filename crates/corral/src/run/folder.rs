//! The person's folder, looked at without ever following a link.

use std::{
    fs::{self, File},
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    /// Corral's data folder, if it lies in this one. It holds the host's token.
    data_dir: Option<PathBuf>,
}

/// What a file holds, in short.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub kind: Kind,
    sha256: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Executable,
    /// Its content is its target.
    Link,
}

/// What is at a name.
#[derive(PartialEq)]
pub enum Found {
    /// A file or a link, or nothing.
    Version(Option<Version>),
    /// This is no file, or it lies on the way and is no real folder.
    Obstacle(PathBuf),
}

impl Kind {
    pub fn of_file(mode: u32) -> Self {
        if mode & 0o100 == 0 { Self::File } else { Self::Executable }
    }
}

impl Version {
    /// Reads `content` to its end, and passes it on to `copy`.
    pub fn of(kind: Kind, mut content: impl io::Read, mut copy: impl io::Write) -> io::Result<Self> {
        let (mut hash, mut buffer) = (Sha256::new(), [0; 32 << 10]);
        loop {
            let count = content.read(&mut buffer)?;
            if count == 0 {
                return Ok(Self { kind, sha256: format!("{:x}", hash.finalize()) });
            }
            hash.update(&buffer[..count]);
            copy.write_all(&buffer[..count])?;
        }
    }
}

impl Folder {
    pub fn current(data_dir: &Path, force: bool) -> Result<Self> {
        let path = std::env::current_dir().context("cannot find the current folder")?;
        let home = std::env::var_os("HOME").and_then(|home| fs::canonicalize(home).ok());
        ensure!(
            force || !holds_a_home(&path, home.as_deref()),
            "{} is or holds a home folder, and all of it would be copied, keys included; \
             run this in a project's folder, or give --force",
            path.display()
        );
        let data_dir = fs::canonicalize(data_dir).unwrap_or_else(|_| data_dir.into());
        Ok(Self { data_dir: data_dir.strip_prefix(&path).ok().map(Path::to_owned), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Nothing of this name goes in either direction.
    pub fn is_private(&self, name: &Path) -> bool {
        self.data_dir.as_ref().is_some_and(|data_dir| name.starts_with(data_dir))
    }

    /// The first thing on the way to `name` that is not a real folder.
    pub fn obstacle(&self, name: &Path) -> Option<PathBuf> {
        let is_in_the_way =
            |it: &&Path| fs::symlink_metadata(self.path.join(it)).is_ok_and(|it| !it.is_dir());
        name.ancestors().skip(1).filter(is_in_the_way).last().map(Path::to_owned)
    }

    pub fn look(&self, name: &Path) -> io::Result<Found> {
        if let Some(obstacle) = self.obstacle(name) {
            return Ok(Found::Obstacle(obstacle));
        }
        let path = self.path.join(name);
        let version = match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Found::Version(None)),
            Err(error) => return Err(error),
            Ok(it) if it.is_file() => Version::of(Kind::of_file(it.mode()), File::open(path)?, io::sink()),
            Ok(it) if it.is_symlink() => {
                Version::of(Kind::Link, fs::read_link(path)?.as_os_str().as_encoded_bytes(), io::sink())
            }
            Ok(_) => return Ok(Found::Obstacle(name.into())),
        };
        Ok(Found::Version(Some(version?)))
    }
}

fn holds_a_home(folder: &Path, own_home: Option<&Path>) -> bool {
    let usual = [Path::new("/root"), Path::new("/home")];
    usual.into_iter().chain(own_home).any(|home| home.starts_with(folder))
        || folder.parent() == Some(Path::new("/home"))
}

#[test]
fn homes_and_what_holds_them_are_recognised() {
    let refused = |folder: &str| holds_a_home(Path::new(folder), Some(Path::new("/srv/me")));
    assert!(["/", "/home", "/home/other", "/root", "/srv", "/srv/me"].into_iter().all(refused));
    assert!(!["/srv/me/app", "/home/other/app", "/root/app", "/srv/m"].into_iter().any(refused));
}
