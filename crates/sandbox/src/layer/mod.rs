//! Layers: immutable folders in overlayfs's own format, stacked into a sandbox's files.
//!
//! A layer has one folder per [`Volume`]. In it, a 0:0 device (a *whiteout*) hides a name in the
//! layers below, and a folder's [`Origin`] says which folder below it continues.

mod delta;
mod links;
mod merge;
mod tree;
mod writer;

use std::{
    ffi::OsStr,
    fs, io,
    os::{fd::AsFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use self::writer::Writer;
pub use self::{
    delta::write_delta,
    links::Split,
    merge::{layers_to_merge, merge},
    tree::{Node, disk_usage, open_dir},
};
use crate::{Id, Result, durable, error::Step};

/// One overlay mount of a sandbox. The host's `/usr` needs its own: overlayfs stacks whole folders,
/// and no folder of the host holds `usr` and nothing else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Volume {
    Root,
    Usr,
}

impl Volume {
    pub fn name(self) -> &'static str {
        match self {
            Self::Root => "root",
            Self::Usr => "usr",
        }
    }
}

/// Where overlayfs keeps its marks. Without root it may only use the `user` attributes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    Trusted,
    User,
}

/// Which folder of the layers below a folder continues.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// The one of the same name.
    Same,
    /// None: it hides whatever had its name.
    Opaque,
    /// It was renamed from this path, or from this name in the same parent.
    Moved(PathBuf),
}

impl Marks {
    fn prefix(self) -> &'static str {
        match self {
            Self::Trusted => "trusted.overlay.",
            Self::User => "user.overlay.",
        }
    }

    fn name(self, mark: &str) -> String {
        [self.prefix(), mark].concat()
    }

    fn origin(self, dir: impl AsFd) -> io::Result<Origin> {
        let mut value = [0; 4096];
        let mut get = |mark| match rustix::fs::fgetxattr(&dir, self.name(mark), &mut value) {
            Ok(length) => Ok(Some(PathBuf::from(OsStr::from_bytes(&value[..length])))),
            Err(Errno::NODATA) => Ok(None),
            Err(error) => Err(error),
        };
        if get("opaque")?.is_some_and(|value| value == Path::new("y")) {
            return Ok(Origin::Opaque);
        }
        // The kernel follows no redirect that an unprivileged user could have written.
        let moved = if self == Self::Trusted { get("redirect")? } else { None };
        Ok(moved.map_or(Origin::Same, Origin::Moved))
    }

    fn set_origin(self, dir: &Path, origin: &Origin) -> io::Result<()> {
        let (mark, value) = match origin {
            Origin::Same => return Ok(()),
            Origin::Opaque => ("opaque", &b"y"[..]),
            Origin::Moved(from) => ("redirect", from.as_os_str().as_bytes()),
        };
        Ok(rustix::fs::lsetxattr(dir, self.name(mark), value, rustix::fs::XattrFlags::empty())?)
    }
}

/// A reference to a layer, with what callers need to know without opening it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer {
    pub id: Id,
    /// About what it takes on disk.
    pub bytes: u64,
}

/// An upper folder as its last checkpoint saw it, and the layers that then equalled it.
///
/// Only a cache: without it, or without one of its layers, the next checkpoint takes everything.
pub struct Baseline {
    pub layers: Vec<Layer>,
    /// No later change has an earlier ctime.
    pub taken_ns: i64,
    /// One per volume.
    pub trees: Vec<Node>,
}

impl Baseline {
    pub fn load(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let (header, mut rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
        let (format, layers, taken_ns, volumes): (u32, _, _, usize) = serde_json::from_slice(header).ok()?;
        if format != durable::FORMAT {
            return None;
        }
        let trees = (0..volumes).map(|_| Node::decode(&mut rest)).collect::<Option<_>>()?;
        Some(Self { layers, taken_ns, trees })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let step = "record what the checkpoint holds";
        let mut bytes = serde_json::to_vec(&(durable::FORMAT, &self.layers, self.taken_ns, self.trees.len()))
            .step(step)?;
        bytes.push(b'\n');
        self.trees.iter().for_each(|tree| tree.encode(&mut bytes));
        let draft = path.with_extension("new");
        fs::write(&draft, bytes).step(step)?;
        fs::File::open(&draft).and_then(|file| file.sync_data()).step(step)?;
        fs::rename(draft, path).step(step)
    }
}
