//! Hard links between a lower layer and the upper folder.
//!
//! When one name of a lower file is changed, overlayfs copies the file up and notes it in its index. The
//! other names show the change through that index, yet are not in the upper folder, so a checkpoint
//! would give them their old content. Touching them first makes the kernel link them up as well.

use std::{collections::HashSet, fs, io, os::fd::OwnedFd, os::unix::fs::MetadataExt, path::Path};

use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, ResolveFlags},
    io::Errno,
};

use super::{
    tree::{ctime_ns, for_each_entry},
    writer::times,
};
use crate::error::IfFound;

/// Files with names left below, known by their ctimes, which all names of a file share.
pub struct Split(HashSet<i64>);

impl Split {
    /// Those of a work folder's index that changed at `since_ns` or later.
    pub fn find(work: &Path, since_ns: i64) -> io::Result<Option<Self>> {
        let mut split = HashSet::new();
        for entry in fs::read_dir(work.join("index")).if_found()?.into_iter().flatten() {
            let entry = entry?;
            let meta = entry.metadata()?;
            let changed = meta.ctime() * 1_000_000_000 + meta.ctime_nsec();
            let mut count = [0; 16];
            // The link count, relative to the upper inode's. That is 1 too high, for the index's own link.
            if meta.is_file()
                && changed >= since_ns
                && let Ok(length) = rustix::fs::lgetxattr(entry.path(), "trusted.overlay.nlink", &mut count)
                && &count[..length] != b"U-1"
            {
                split.insert(changed);
            }
        }
        Ok((!split.is_empty()).then_some(Self(split)))
    }

    /// Walks the whole mounted overlay, since nothing records where the other names are.
    pub fn rejoin(&self, overlay: OwnedFd) -> io::Result<()> {
        self.walk(overlay, 0, &mut HashSet::new())
    }

    fn walk(&self, dir: OwnedFd, depth: usize, touched: &mut HashSet<u64>) -> io::Result<()> {
        for_each_entry(dir, depth, |dir, name, stat| {
            if FileType::from_raw_mode(stat.st_mode) == FileType::Directory {
                let resolve = ResolveFlags::NO_XDEV | ResolveFlags::NO_SYMLINKS;
                return match rustix::fs::openat2(
                    dir,
                    name,
                    OFlags::DIRECTORY | OFlags::CLOEXEC,
                    Mode::empty(),
                    resolve,
                ) {
                    Err(Errno::XDEV) => Ok(()),
                    child => self.walk(child?, depth + 1, touched),
                };
            }
            // The first touch moves the ctime, but not the inode number.
            if self.0.contains(&ctime_ns(stat)) || touched.contains(&stat.st_ino) {
                touched.insert(stat.st_ino);
                match rustix::fs::utimensat(dir, name, &times(stat), AtFlags::SYMLINK_NOFOLLOW) {
                    Ok(()) | Err(Errno::ROFS) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            Ok(())
        })
    }
}
