//! Copies the folder into the sandbox: all of it at first, and later what was edited here.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use corral_protocol::fs::FsDeleteQuery;
use reqwest::Method;
use tokio::task::spawn_blocking;

use super::{
    Run, WORKSPACE,
    folder::{Folder, Found, Kind, Version},
    git::{self, Git},
    keys,
    record::Versions,
    report::{count, some_of},
    unless_absent,
};
use crate::{output, remote};

impl Run {
    pub(super) async fn send(&mut self, is_new: bool) -> Result<()> {
        // What the agent has changed stays as it is, to be applied or left alone later.
        let (mut theirs, mut is_first) = (HashSet::new(), is_new);
        if !is_new {
            let fetched = self.fetch().await?;
            theirs.extend(fetched.changes.into_iter().map(|change| change.name));
            is_first = self.record.base.is_empty() && theirs.is_empty() && !fetched.has_commits;
        }
        let (folder, base) = (self.folder.clone(), self.record.base.clone());
        let edits = spawn_blocking(move || edits(&folder, &base, &theirs, is_first)).await??;

        let files = edits.iter().filter(|(name, _)| !git::is_internal(name)).count();
        if is_new || files > 0 {
            output::note(&format!("Copying {} to the sandbox {}.", count(files, "file"), self.name));
        }
        let mut wanted = HashSet::new();
        for (name, version) in &edits {
            if version.is_some() {
                wanted.extend(name.ancestors().map(Path::to_owned));
            } else {
                let path = format!("{WORKSPACE}/{}", name.display());
                let request = self.api.request(Method::DELETE, &["v1", "fs", "entry"]);
                let query = FsDeleteQuery { path, recursive: false, user: None };
                unless_absent(self.api.send(request.query(&query)).await)?;
            }
        }
        if !wanted.is_empty() {
            // git does not know a repository that lacks its empty folders.
            let root = self.folder.path().to_owned();
            let keep = move |name: &Path| {
                wanted.contains(name) || is_first && name.starts_with(".git") && root.join(name).is_dir()
            };
            remote::upload_folder(&self.api, self.folder.path(), WORKSPACE, None, keep).await?;
        }
        for (name, version) in edits {
            if !git::is_internal(&name) || git::is_ref(&name) {
                self.record.agree(name, version);
            }
        }
        self.record.save().await
    }
}

/// The files that differ from `base`, with `None` for those that are gone.
fn edits(
    folder: &Folder,
    base: &Versions,
    theirs: &HashSet<PathBuf>,
    is_first: bool,
) -> Result<Vec<(PathBuf, Option<Version>)>> {
    let mut names = BTreeSet::new();
    list(folder, Path::new(""), &mut names)?;
    // From then on the sandbox's repository is its own.
    if is_first {
        list_repository(folder, &mut names)?;
    }
    let gone = base.keys().filter(|name| !git::is_internal(name) && !names.contains(*name));
    let gone =
        gone.filter(|name| !fs::symlink_metadata(folder.path().join(name)).is_ok_and(|it| !it.is_dir()));
    let mut edits: Vec<_> = gone.map(|name| (name.clone(), None)).collect();

    let (mut unreadable, mut outside, mut suspect) = (Vec::new(), Vec::new(), Vec::new());
    for name in names.into_iter().filter(|name| !theirs.contains(name)) {
        let path = folder.path().join(&name);
        match folder.look(&name) {
            Ok(Found::Version(Some(version))) if base.get(&name) != Some(&version) => {
                if version.kind == Kind::Link
                    && !corral_files::link_stays_inside(&name, &fs::read_link(&path)?)
                {
                    outside.push(name);
                    continue;
                }
                if version.kind != Kind::Link && !git::is_internal(&name) && keys::looks_like_key(&path) {
                    suspect.push(name.clone());
                }
                edits.push((name, Some(version)));
            }
            Ok(_) => {}
            Err(_) => unreadable.push(name),
        }
    }
    for (names, what) in [
        (unreadable, "left out what cannot be read"),
        (outside, "left out links that point outside the folder"),
        (suspect, "the agent can read these files, which look like keys (.gitignore leaves a file out)"),
    ] {
        if !names.is_empty() {
            output::warn(&format!("{what}: {}", some_of(&names)));
        }
    }
    edits.retain(|(name, _)| !theirs.contains(name));
    Ok(edits)
}

/// Adds the files below `within` that git does not ignore.
fn list(folder: &Folder, within: &Path, names: &mut BTreeSet<PathBuf>) -> Result<()> {
    let path = folder.path().join(within);
    let found = match Git::open(&path)? {
        Some(git) => git.files()?,
        None => {
            let has_rules = path.join(".gitignore").exists();
            ensure!(!has_rules, "git is needed to leave out what .gitignore names; install it");
            children(&path)?
        }
    };
    // In a submodule that is not checked out, git lists the folder itself.
    for name in found.iter().filter(|name| name.file_name().is_some()).map(|name| within.join(name)) {
        if git::is_internal(&name) || folder.is_private(&name) {
            continue;
        }
        match fs::symlink_metadata(folder.path().join(&name)) {
            Ok(found) if found.is_dir() => list(folder, &name, names)?,
            Ok(_) => drop(names.insert(name)),
            Err(_) => {}
        }
    }
    Ok(())
}

/// Adds `.git`, as agents read the history, but no login that it holds.
fn list_repository(folder: &Folder, names: &mut BTreeSet<PathBuf>) -> Result<()> {
    let is_folder = |name: &Path| fs::symlink_metadata(folder.path().join(name)).is_ok_and(|it| it.is_dir());
    let mut pending = Vec::from_iter(Some(PathBuf::from(".git")).filter(|name| is_folder(name)));
    while let Some(name) = pending.pop() {
        let path = folder.path().join(&name);
        if is_folder(&name) {
            pending.extend(children(&path)?.into_iter().map(|child| name.join(child)));
        } else if name.ends_with("config") && keys::config_has_login(&path) {
            output::note(&format!("Left out {}, which holds a login.", name.display()));
        } else {
            names.insert(name);
        }
    }
    Ok(())
}

fn children(path: &Path) -> Result<Vec<PathBuf>> {
    let names = fs::read_dir(path).and_then(|all| all.map(|entry| Ok(entry?.file_name().into())).collect());
    names.with_context(|| format!("cannot list {}", path.display()))
}
