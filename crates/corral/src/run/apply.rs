//! Writes the sandbox's changes into the folder: never over an edit, and never through a link.

use std::{
    ffi::OsString,
    fs::{self, Permissions},
    io::{BufReader, Read},
    os::unix::{
        ffi::OsStringExt,
        fs::{MetadataExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};

use super::{
    fetch::{Change, Fetched},
    folder::{Folder, Found, Kind},
};
use crate::output::line;

/// Says why a change cannot be applied, supposing that the files in `deleted` go first.
pub fn check(folder: &Folder, fetched: &Fetched, change: &Change, deleted: &[&Path]) -> Result<()> {
    ensure!(!folder.is_private(&change.name), "it is in Corral's data folder");
    if let Some(target) = link_target(fetched, change)? {
        ensure!(corral_files::link_stays_inside(&change.name, &target), "it is a link out of the folder");
    }
    match folder.look(&change.name)? {
        Found::Version(here) if here == change.old => Ok(()),
        Found::Version(None) => bail!("it was deleted here meanwhile"),
        Found::Version(Some(_)) if change.old.is_none() => bail!("another file of that name is here"),
        Found::Version(Some(_)) => bail!("it was edited here meanwhile"),
        Found::Obstacle(it) if change.old.is_none() && deleted.iter().any(|name| name.starts_with(&it)) => {
            Ok(())
        }
        Found::Obstacle(it) if it == change.name => bail!("it is not a file here"),
        Found::Obstacle(it) => bail!("{} is a link or a file here", line(&it.to_string_lossy())),
    }
}

pub fn apply(folder: &Folder, fetched: &Fetched, change: &Change) -> Result<()> {
    // Again, as the person may have edited it while they read the diff.
    check(folder, fetched, change, &[])?;
    let path = folder.path().join(&change.name);
    let Some(new) = &change.new else {
        fs::remove_file(&path)?;
        // As in git, a folder goes with its last file.
        let mut parents = change.name.ancestors().skip(1).filter(|it| it.file_name().is_some());
        let _ = parents.try_for_each(|parent| fs::remove_dir(folder.path().join(parent)));
        return Ok(());
    };
    if change.old.as_ref().is_some_and(|old| old.kind == Kind::Link || new.kind == Kind::Link) {
        fs::remove_file(&path)?;
    }
    if let Some(target) = link_target(fetched, change)? {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        return Ok(symlink(target, path)?);
    }
    corral_files::write(&path, BufReader::new(fetched.content(change)?), None)?;
    // Of its mode, the sandbox decides only whether it can be run.
    let mode = fs::metadata(&path)?.mode() & 0o777;
    if Kind::of_file(mode) != new.kind {
        let mode = if new.kind == Kind::Executable { mode | ((mode & 0o444) >> 2) } else { mode & !0o111 };
        fs::set_permissions(&path, Permissions::from_mode(mode))?;
    }
    Ok(())
}

fn link_target(fetched: &Fetched, change: &Change) -> Result<Option<PathBuf>> {
    if change.new.as_ref().is_none_or(|new| new.kind != Kind::Link) {
        return Ok(None);
    }
    let mut target = Vec::new();
    fetched.content(change)?.read_to_end(&mut target)?;
    Ok(Some(OsString::from_vec(target).into()))
}
