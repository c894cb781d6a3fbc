//! Reads what an upper folder holds, by descriptor, following no link.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::{CStr, OsStr, OsString},
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Component, Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat},
    io::Errno,
};

use super::{Marks, Origin};
use crate::error::IfFound;

/// Each level costs a descriptor and a stack frame, and a sandbox chooses how many there are.
const MAX_DEPTH: usize = 256;

/// An entry of an upper folder. No write, `chmod` or link leaves both inode and ctime as they were.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub inode: u64,
    pub ctime_ns: i64,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Whiteout,
    /// Anything else that is not a folder.
    File,
    Dir(Origin, BTreeMap<OsString, Node>),
}

impl Node {
    pub fn scan(dir: &Path, marks: Marks) -> io::Result<Self> {
        Self::scan_dir(open_dir(rustix::fs::CWD, dir)?, marks, 0)
    }

    fn scan_dir(dir: OwnedFd, marks: Marks, depth: usize) -> io::Result<Self> {
        let (stat, origin) = (rustix::fs::fstat(&dir)?, marks.origin(&dir)?);
        let mut children = BTreeMap::new();
        for_each_entry(dir, depth, |dir, name, stat| {
            let node = match FileType::from_raw_mode(stat.st_mode) {
                FileType::Directory => Self::scan_dir(open_dir(dir, name)?, marks, depth + 1)?,
                // Whiteouts share an inode, so one's ctime moves when another is made.
                _ if is_whiteout(stat) => Self { inode: 0, ctime_ns: 0, kind: Kind::Whiteout },
                _ => Self::new(stat, Kind::File),
            };
            children.insert(OsStr::from_bytes(name.to_bytes()).to_owned(), node);
            Ok(())
        })?;
        Ok(Self::new(&stat, Kind::Dir(origin, children)))
    }

    fn new(stat: &Stat, kind: Kind) -> Self {
        Self { inode: stat.st_ino, ctime_ns: ctime_ns(stat), kind }
    }

    pub fn children(&self) -> impl Iterator<Item = (&OsString, &Node)> {
        match &self.kind {
            Kind::Dir(_, children) => Some(children),
            _ => None,
        }
        .into_iter()
        .flatten()
    }

    pub fn child(&self, name: &OsStr) -> Option<&Node> {
        match &self.kind {
            Kind::Dir(_, children) => children.get(name),
            _ => None,
        }
    }

    pub fn at(&self, path: &Path) -> Option<&Node> {
        path.components().try_fold(self, |node, part| match part {
            Component::Normal(name) => node.child(name),
            _ => Some(node),
        })
    }

    pub fn newest_ctime_ns(&self) -> i64 {
        self.children().map(|(_, child)| child.newest_ctime_ns()).fold(self.ctime_ns, i64::max)
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let text = |out: &mut Vec<u8>, text: &OsStr| {
            out.extend_from_slice(text.as_bytes());
            out.push(0);
        };
        out.extend_from_slice(&self.inode.to_le_bytes());
        out.extend_from_slice(&self.ctime_ns.to_le_bytes());
        match &self.kind {
            Kind::Whiteout => return out.push(b'w'),
            Kind::File => return out.push(b'f'),
            Kind::Dir(Origin::Same, _) => out.push(b'd'),
            Kind::Dir(Origin::Opaque, _) => out.push(b'o'),
            Kind::Dir(Origin::Moved(from), _) => {
                out.push(b'm');
                text(out, from.as_os_str());
            }
        }
        for (name, child) in self.children() {
            text(out, name);
            child.encode(out);
        }
        out.push(0);
    }

    pub fn decode(input: &mut &[u8]) -> Option<Self> {
        fn text(input: &mut &[u8]) -> Option<OsString> {
            let text = CStr::from_bytes_until_nul(input).ok()?.to_bytes();
            *input = &input[text.len() + 1..];
            Some(OsStr::from_bytes(text).to_owned())
        }
        let inode = u64::from_le_bytes(input.split_off(..8)?.try_into().ok()?);
        let ctime_ns = i64::from_le_bytes(input.split_off(..8)?.try_into().ok()?);
        let origin = match input.split_off_first()? {
            b'w' => return Some(Self { inode, ctime_ns, kind: Kind::Whiteout }),
            b'f' => return Some(Self { inode, ctime_ns, kind: Kind::File }),
            b'd' => Origin::Same,
            b'o' => Origin::Opaque,
            b'm' => Origin::Moved(text(input)?.into()),
            _ => return None,
        };
        let mut children = Vec::new();
        loop {
            let name = text(input)?;
            if name.is_empty() {
                return Some(Self {
                    inode,
                    ctime_ns,
                    kind: Kind::Dir(origin, children.into_iter().collect()),
                });
            }
            children.push((name, Self::decode(input)?));
        }
    }
}

/// The bytes that some folders take, while a sandbox may be changing them.
pub fn disk_usage(dirs: &[PathBuf]) -> io::Result<u64> {
    fn walk(dir: OwnedFd, depth: usize, linked: &mut HashSet<u64>) -> io::Result<u64> {
        let mut total = 0;
        for_each_entry(dir, depth, |dir, name, stat| {
            let is_dir = FileType::from_raw_mode(stat.st_mode) == FileType::Directory;
            if is_dir || stat.st_nlink == 1 || linked.insert(stat.st_ino) {
                // An empty file costs an inode, and those run out too.
                total += (stat.st_blocks as u64 * 512).max(4096);
            }
            match is_dir.then(|| open_dir(dir, name)) {
                None | Some(Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => {}
                Some(child) => total += walk(child?, depth + 1, linked)?,
            }
            Ok(())
        })?;
        Ok(total)
    }
    let mut linked = HashSet::new();
    let sizes = dirs
        .iter()
        .map(|dir| open_dir(rustix::fs::CWD, dir).if_found()?.map_or(Ok(0), |dir| walk(dir, 0, &mut linked)));
    sizes.sum()
}

pub fn ctime_ns(stat: &Stat) -> i64 {
    stat.st_ctime.saturating_mul(1_000_000_000).saturating_add(stat.st_ctime_nsec as i64)
}

pub fn is_whiteout(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice && stat.st_rdev == 0
}

pub fn open_dir(parent: impl AsFd, name: impl rustix::path::Arg) -> Result<OwnedFd, Errno> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(parent, name, flags, Mode::empty())
}

pub fn for_each_entry(
    dir: OwnedFd,
    depth: usize,
    mut visit: impl FnMut(BorrowedFd<'_>, &CStr, &Stat) -> io::Result<()>,
) -> io::Result<()> {
    if depth > MAX_DEPTH {
        let message = format!("folders are nested more than {MAX_DEPTH} deep");
        return Err(io::Error::new(io::ErrorKind::InvalidFilename, message));
    }
    let mut entries = Dir::new(dir)?;
    while let Some(entry) = entries.read() {
        let entry = entry?;
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        if let Some(stat) = rustix::fs::statat(entries.fd()?, name, AtFlags::SYMLINK_NOFOLLOW).if_found()? {
            visit(entries.fd()?, name, &stat)?;
        }
    }
    Ok(())
}
