//! Flattens the top of a deep chain into one layer that shows the same files.
//!
//! Files are copied, not linked: a link between layers would show in a file's link count, and tools
//! such as gzip refuse such files.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    io,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Component, Path, PathBuf},
};

use rustix::fs::{FileType, OFlags};

use super::{
    Layer, Marks, Origin, Writer,
    tree::{is_whiteout, open_dir},
    writer::open_beneath,
};
use crate::error::IfFound;

/// Every layer slows a look-up that misses it.
const MAX_LAYERS: usize = 24;

/// How many layers at the top of `chain` (top first) to flatten, if it is too deep.
///
/// A layer is only rewritten together with as many bytes from above it, so a byte is copied a
/// logarithmic number of times, and a large old layer is left alone.
pub fn layers_to_merge(chain: &[Layer]) -> Option<usize> {
    if chain.len() <= MAX_LAYERS {
        return None;
    }
    let (mut above, mut count) = (0, 2);
    for (index, layer) in chain.iter().enumerate() {
        if layer.bytes <= above {
            count = count.max(index + 1);
        }
        above += layer.bytes;
    }
    Some(count)
}

/// Writes to `to` the folders `top` as one, for use on `beneath`. Both are listed top first.
pub fn merge(top: &[PathBuf], beneath: &[PathBuf], to: &Path, marks: Marks) -> io::Result<u64> {
    let layers = top.iter().chain(beneath).map(|path| open_dir(rustix::fs::CWD, path));
    let stack = Stack { layers: layers.collect::<Result<_, _>>()?, cut: top.len(), marks };
    let mut writer = Writer::new(to.to_owned(), marks);
    if !top.is_empty() {
        stack.write(&stack.root(0), Path::new(""), &Origin::Same, &mut writer)?;
    }
    writer.finish()
}

struct Stack {
    layers: Vec<OwnedFd>,
    /// The first layer that is not being merged.
    cut: usize,
    marks: Marks,
}

/// A folder as overlayfs would show it.
#[derive(Default)]
struct Merged {
    /// The layers that add to it, top first, and its path in each.
    parts: Vec<(usize, PathBuf)>,
    /// Its path as seen from the cut, unless a layer above the cut makes it opaque.
    lower: Option<PathBuf>,
}

enum Found {
    Nothing,
    File(usize, PathBuf),
    Dir(Merged),
}

impl Stack {
    fn root(&self, from: usize) -> Merged {
        Merged {
            parts: (from..self.layers.len()).map(|layer| (layer, PathBuf::new())).collect(),
            lower: Some("/".into()),
        }
    }

    fn write(&self, dir: &Merged, path: &Path, origin: &Origin, writer: &mut Writer) -> io::Result<()> {
        let (top, from) = &dir.parts[0];
        writer.dir(&self.layers[*top], from, path, origin)?;
        let above = dir.parts.iter().take_while(|(layer, _)| *layer < self.cut).count();
        let beneath = Merged { parts: dir.parts[above..].to_vec(), lower: None };
        for name in self.names(&dir.parts[..above])? {
            let to = path.join(&name);
            match self.look_up(dir, &name)? {
                // A whiteout that hides nothing would be listed as a broken entry.
                Found::Nothing if matches!(self.look_up(&beneath, &name)?, Found::Nothing) => {}
                Found::Nothing => writer.whiteout(&to)?,
                Found::File(layer, from) => drop(writer.file(&self.layers[layer], &from, &to)?),
                Found::Dir(child) => {
                    let origin = match &child.lower {
                        lower if *lower == dir.lower.as_ref().map(|parent| parent.join(&name)) => {
                            Origin::Same
                        }
                        Some(lower) => Origin::Moved(lower.clone()),
                        None => Origin::Opaque,
                    };
                    self.write(&child, &to, &origin, writer)?;
                }
            }
        }
        Ok(())
    }

    fn names(&self, parts: &[(usize, PathBuf)]) -> io::Result<BTreeSet<OsString>> {
        let mut names = BTreeSet::new();
        for (layer, path) in parts {
            for entry in rustix::fs::Dir::new(open_beneath(&self.layers[*layer], path, OFlags::DIRECTORY)?)? {
                names.insert(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
            }
        }
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// The kernel's look-up of one name, layer by layer.
    fn look_up(&self, parent: &Merged, name: &OsStr) -> io::Result<Found> {
        let mut name = PathBuf::from(name);
        let mut dir =
            Merged { parts: Vec::new(), lower: parent.lower.as_ref().map(|lower| lower.join(&name)) };
        for (layer, parent_path) in &parent.parts {
            let (root, path) = (&self.layers[*layer], parent_path.join(&name));
            let Some(entry) = open_beneath(root, &path, OFlags::PATH | OFlags::NOFOLLOW).if_found()? else {
                continue;
            };
            let stat = rustix::fs::fstat(entry)?;
            let origin = if FileType::from_raw_mode(stat.st_mode) == FileType::Directory {
                dir.parts.push((*layer, path.clone()));
                self.marks.origin(open_beneath(root, &path, OFlags::DIRECTORY)?)?
            } else if dir.parts.is_empty() {
                return Ok(if is_whiteout(&stat) { Found::Nothing } else { Found::File(*layer, path) });
            } else {
                Origin::Opaque
            };
            let (lower, last) = match origin {
                Origin::Same => continue,
                Origin::Opaque => (None, true),
                Origin::Moved(from) if from.is_absolute() => {
                    let rest = self.walk(layer + 1, &from)?;
                    dir.parts.extend(rest.parts);
                    (rest.lower, true)
                }
                Origin::Moved(from) => {
                    name = from;
                    (parent.lower.as_ref().map(|lower| lower.join(&name)), false)
                }
            };
            if *layer < self.cut {
                dir.lower = lower;
            }
            if last {
                break;
            }
        }
        Ok(if dir.parts.is_empty() { Found::Nothing } else { Found::Dir(dir) })
    }

    /// The folder at `path` in the layers from `from` down; empty if there is none.
    fn walk(&self, from: usize, path: &Path) -> io::Result<Merged> {
        let mut dir = self.root(from);
        for part in path.components() {
            if let Component::Normal(name) = part {
                let Found::Dir(child) = self.look_up(&dir, name)? else { return Ok(Merged::default()) };
                dir = child;
            }
        }
        Ok(dir)
    }
}
