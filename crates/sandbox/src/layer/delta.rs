//! What changed in an upper folder between two checkpoints, as a layer.
//!
//! A mounted upper folder cannot be sealed, so it keeps growing, and its marks keep referring to the
//! layers it was mounted on. The new layer goes on top of the last checkpoint instead, so marks are
//! translated on the way. With no earlier checkpoint, the result is a plain copy.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use super::{
    Marks, Node, Origin, Writer,
    tree::{Kind, open_dir},
    writer::watch_for_mapped_writes,
};

#[derive(Debug, PartialEq, Eq)]
enum Change {
    Dir(Origin),
    File,
    Whiteout,
}

/// Writes to `to` what turns `before` into `now`, a scan of `upper`. Returns its size; if nothing
/// changed, that is 0 and `to` is not created.
pub fn write_delta(
    upper: &Path,
    before: Option<&Node>,
    now: &Node,
    to: &Path,
    marks: Marks,
) -> io::Result<u64> {
    let source = open_dir(rustix::fs::CWD, upper)?;
    let mut writer = Writer::new(to.to_owned(), marks);
    for (path, change) in changes(before, now) {
        match change {
            Change::Dir(origin) => writer.dir(&source, &path, &path, &origin),
            Change::Whiteout => writer.whiteout(&path),
            Change::File => writer
                .file(&source, &path, &path)
                .and_then(|file| file.iter().try_for_each(watch_for_mapped_writes)),
        }
        .map_err(|error| io::Error::new(error.kind(), format!("{path:?}: {error}")))?;
    }
    writer.finish()
}

fn changes(before: Option<&Node>, now: &Node) -> Vec<(PathBuf, Change)> {
    let mut diff = Diff { before, moved: Vec::new(), copied: HashSet::new(), changes: Vec::new() };
    let root = Path::new("");
    if let Some(before) = before {
        list_moved(before, root, root, &mut diff.moved);
    }
    diff.dir(root, root, before, now, Origin::Same);
    // A file is only linked within one layer, so a second pass takes every name of each one copied.
    if before.is_some() && !diff.copied.is_empty() {
        diff.changes.clear();
        diff.dir(root, root, before, now, Origin::Same);
    }
    diff.changes
}

struct Diff<'a> {
    before: Option<&'a Node>,
    /// The folders that were renamed before: their path in the mounted layers, and in `before`.
    moved: Vec<(PathBuf, PathBuf)>,
    /// Inodes.
    copied: HashSet<u64>,
    changes: Vec<(PathBuf, Change)>,
}

impl<'a> Diff<'a> {
    /// `lower` is the folder's path in the mounted layers, and `before` what it will be laid over.
    fn dir(&mut self, path: &Path, lower: &Path, before: Option<&'a Node>, now: &Node, origin: Origin) {
        let same = origin == Origin::Same
            && before.is_some_and(|before| (before.inode, before.ctime_ns) == (now.inode, now.ctime_ns));
        self.changes.push((path.to_owned(), Change::Dir(origin)));
        let start = self.changes.len();
        for (name, child) in now.children() {
            let old = before.and_then(|before| before.child(name));
            match &child.kind {
                Kind::Dir(origin, _) => {
                    let lower = lower_path(lower, name.as_ref(), origin);
                    self.child_dir(&path.join(name), &lower, old, child, origin);
                }
                _ if old == Some(child) && !self.copied.contains(&child.inode) => {}
                Kind::Whiteout => self.changes.push((path.join(name), Change::Whiteout)),
                Kind::File => {
                    self.copied.insert(child.inode);
                    self.changes.push((path.join(name), Change::File));
                }
            }
        }
        // An entry only leaves an upper folder when nothing beneath it would show through.
        for (name, old) in before.into_iter().flat_map(Node::children) {
            if now.child(name).is_none() && old.kind != Kind::Whiteout {
                self.changes.push((path.join(name), Change::Whiteout));
            }
        }
        if same && self.changes.len() == start {
            self.changes.pop();
        }
    }

    fn child_dir(&mut self, path: &Path, lower: &Path, old: Option<&'a Node>, now: &Node, origin: &Origin) {
        let old_origin = old.map(|old| match &old.kind {
            Kind::Dir(origin, _) => Some(origin),
            _ => None,
        });
        match (origin, old_origin) {
            (Origin::Same, None) => self.dir(path, lower, None, now, Origin::Same),
            (_, Some(Some(old_origin))) if old_origin == origin => {
                self.dir(path, lower, old, now, Origin::Same)
            }
            (Origin::Moved(_), _) => {
                let from = self.path_before(lower);
                let before = self.before.and_then(|root| root.at(&from));
                self.dir(path, lower, before, now, Origin::Moved(Path::new("/").join(from)));
            }
            _ => self.dir(path, lower, None, now, Origin::Opaque),
        }
    }

    /// Where the last checkpoint has a folder of the mounted layers: under its nearest moved ancestor.
    fn path_before(&self, lower: &Path) -> PathBuf {
        let inside = self.moved.iter().filter_map(|(from, to)| Some((lower.strip_prefix(from).ok()?, to)));
        match inside.min_by_key(|(rest, _)| rest.as_os_str().len()) {
            Some((rest, to)) => to.components().chain(rest.components()).collect(),
            None => lower.to_owned(),
        }
    }
}

fn list_moved(dir: &Node, path: &Path, lower: &Path, moved: &mut Vec<(PathBuf, PathBuf)>) {
    for (name, child) in dir.children() {
        if let Kind::Dir(origin, _) = &child.kind {
            let (path, lower) = (path.join(name), lower_path(lower, name.as_ref(), origin));
            list_moved(child, &path, &lower, moved);
            if matches!(origin, Origin::Moved(_)) {
                moved.push((lower, path));
            }
        }
    }
}

fn lower_path(parent: &Path, name: &Path, origin: &Origin) -> PathBuf {
    match origin {
        Origin::Moved(from) => from.strip_prefix("/").map_or_else(|_| parent.join(from), Path::to_owned),
        Origin::Same | Origin::Opaque => parent.join(name),
    }
}
