//! Images in a tar file: the OCI layout, or the older one of `docker save`.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use super::{
    manifest::{Blobs, Descriptor, Digest, Manifest, read_json},
    unpack,
};
use crate::{Error, Result, error::Step};

pub struct Archive {
    file: File,
    /// Where each member starts, and its size.
    members: HashMap<PathBuf, (u64, u64)>,
}

/// Changes when the file does.
pub fn version(path: &Path) -> Result<String> {
    match fs::metadata(path) {
        Ok(meta) if meta.is_file() => Ok(format!("{} {}.{}", meta.ino(), meta.ctime(), meta.ctime_nsec())),
        Ok(_) => Err(Error::Invalid(format!("{} is not a file: pack the image with tar", path.display()))),
        Err(error) => Err(Error::Invalid(format!("cannot read the image {}: {error}", path.display()))),
    }
}

impl Archive {
    /// A compressed archive is first unpacked into `scratch`, since its members are read out of order.
    pub fn open(path: &Path, scratch: &Path) -> Result<Self> {
        let step = format_args!("read {}", path.display());
        let mut file = File::open(path).step(step)?;
        let mut start = [0; 4];
        if file.read_exact_at(&mut start, 0).is_ok() && unpack::is_compressed(&start) {
            let path = scratch.join("archive.tar");
            let mut plain = File::options().read(true).write(true).create_new(true).open(&path).step(step)?;
            fs::remove_file(path).step(step)?;
            io::copy(&mut unpack::decompress(file).step(step)?.take(unpack::MAX_BYTES), &mut plain)
                .step(step)?;
            plain.rewind().step(step)?;
            file = plain;
        }
        // The parser's message would quote the file, which may be anything.
        let members =
            list(&file).map_err(|_| Error::Image(format!("{} is not a tar file", path.display())))?;
        Ok(Self { file, members })
    }

    pub fn root_manifest(&mut self) -> Result<Manifest> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Saved {
            config: PathBuf,
            layers: Vec<PathBuf>,
        }
        if self.members.contains_key(Path::new("index.json")) {
            return read_json(self.member(Path::new("index.json"))?, None);
        }
        let Ok(saved) = self.member(Path::new("manifest.json")) else {
            return Err(Error::Image(
                "the archive holds no image: make it with `docker save` or `skopeo copy … oci-archive:FILE`"
                    .into(),
            ));
        };
        let Ok([saved]) = <[Saved; 1]>::try_from(read_json::<Vec<Saved>>(saved, None)?) else {
            return Err(Error::Image("the archive must hold exactly one image".into()));
        };
        let layers = saved.layers.iter().map(|layer| self.describe(layer)).collect::<Result<_>>()?;
        Ok(Manifest::Image { config: self.describe(&saved.config)?, layers })
    }

    /// Gives a member of the older layout its place in the newer.
    fn describe(&mut self, name: &Path) -> Result<Descriptor> {
        let mut hash = Sha256::new();
        let size = io::copy(&mut self.member(name)?, &mut hash).step("read the archive")?;
        let digest = Digest::from(hash);
        self.members.insert(blob_path(&digest), self.members[&normal(name)]);
        Ok(Descriptor::new(digest, size))
    }

    fn member(&self, name: &Path) -> Result<impl Read + use<'_>> {
        let missing = || Error::Image(format!("the archive lacks {name:?}"));
        let &(start, size) = self.members.get(&normal(name)).ok_or_else(missing)?;
        (&self.file).seek(SeekFrom::Start(start)).step("read the archive")?;
        Ok((&self.file).take(size))
    }
}

impl Blobs for Archive {
    fn blob(&mut self, digest: &Digest) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.member(&blob_path(digest))?))
    }
}

fn blob_path(digest: &Digest) -> PathBuf {
    format!("blobs/{digest}").replace(':', "/").into()
}

fn list(file: &File) -> io::Result<HashMap<PathBuf, (u64, u64)>> {
    let (mut members, mut links) = (HashMap::new(), Vec::new());
    for entry in tar::Archive::new(file).entries_with_seek()? {
        let entry = entry?;
        let name = normal(&entry.path()?);
        match entry.link_name()? {
            // `docker save` stores a repeated layer as a link.
            Some(target) if entry.header().entry_type().is_symlink() => {
                links.push((normal(&name.with_file_name(&*target)), name))
            }
            Some(target) => links.push((normal(&target), name)),
            None => drop(members.insert(name, (entry.raw_file_position(), entry.size()))),
        }
    }
    for (target, name) in links {
        members.extend(members.get(&target).map(|place| (name, *place)));
    }
    Ok(members)
}

/// Only ever a key of `members`, never a path on the host.
fn normal(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normal, part| {
        match part {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => drop(normal.pop()),
            _ => {}
        }
        normal
    })
}
