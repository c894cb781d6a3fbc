use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use tar::{Builder, Header};

use crate::error::During;
use crate::read::open_without_waiting;
use crate::{FileError, Result};

/// Writes what `folder` holds to `out` as a tar archive, with names relative to it.
///
/// An entry for which `keep` is false is left out with all below it, as are devices, pipes, sockets and
/// what is deleted meanwhile. Links are stored, never followed. After an error, `out` has to be discarded.
pub fn pack(folder: &Path, out: impl Write, mut keep: impl FnMut(&Path) -> bool) -> Result<()> {
    let mut archive = Builder::new(out);
    let mut pending = names_in(folder, Path::new(""))?;
    while let Some(name) = pending.pop() {
        if keep(&name) {
            match append(&mut archive, &folder.join(&name), &name) {
                Err(FileError::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {}
                children => pending.extend(children?),
            }
        }
    }
    archive.into_inner().and_then(|mut out| out.flush()).during("archive", folder)
}

/// Last name first, so that popping them gives an archive in order.
fn names_in(path: &Path, name: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(path).during("list", path)?.map(|entry| Ok(name.join(entry?.file_name())));
    let mut names = entries.collect::<io::Result<Vec<_>>>().during("list", path)?;
    names.sort_by(|a, b| b.cmp(a));
    Ok(names)
}

/// Appends one entry, and returns the names below it.
fn append(archive: &mut Builder<impl Write>, path: &Path, name: &Path) -> Result<Vec<PathBuf>> {
    let metadata = fs::symlink_metadata(path).during("archive", path)?;
    let mut header = Header::new_gnu();
    header.set_metadata(&metadata);
    if metadata.is_dir() {
        archive.append_data(&mut header, name, io::empty()).during("archive", path)?;
        return names_in(path, name);
    } else if metadata.is_symlink() {
        let target = fs::read_link(path).during("archive", path)?;
        archive.append_link(&mut header, name, target).during("archive", path)?;
    } else if metadata.is_file() {
        let file = open_without_waiting(path, OFlags::NOFOLLOW)?;
        let size = file.metadata().during("archive", path)?.len();
        header.set_size(size);
        // The header has promised a size, so a file that grows is cut there.
        let mut content = file.take(size);
        archive.append_data(&mut header, name, &mut content).during("archive", path)?;
        if content.limit() > 0 {
            return Err(io::Error::other("it shrank meanwhile")).during("archive", path);
        }
    }
    Ok(Vec::new())
}
