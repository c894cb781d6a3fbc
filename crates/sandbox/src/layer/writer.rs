//! Copies entries into a new layer with their owners, modes, times, attributes, holes and links.

use std::{
    collections::{HashMap, hash_map::Entry},
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read, Seek},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use rustix::{
    fs::{
        AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, SeekFrom, Stat, Timespec, Timestamps, XattrFlags,
    },
    io::Errno,
};

use super::{Marks, Origin};

/// Counted for every entry, so that many small files weigh what they cost.
const ENTRY_BYTES: u64 = 4096;

/// Fills one volume of a layer. Parents are written before their children.
pub struct Writer {
    root: PathBuf,
    marks: Marks,
    /// Where each inode with several names was first written.
    linked: HashMap<u64, PathBuf>,
    dirs: Vec<(PathBuf, Timestamps)>,
    bytes: u64,
}

impl Writer {
    pub fn new(root: PathBuf, marks: Marks) -> Self {
        Self { root, marks, linked: HashMap::new(), dirs: Vec::new(), bytes: 0 }
    }

    /// Copies the folder `from` of `source`, without what is in it.
    pub fn dir(&mut self, source: impl AsFd, from: &Path, to: &Path, origin: &Origin) -> io::Result<()> {
        let dir = open_beneath(source, from, OFlags::DIRECTORY)?;
        let stat = rustix::fs::fstat(&dir)?;
        let to = self.root.join(to);
        fs::create_dir(&to)?;
        // A default ACL would be inherited by the entries copied next.
        self.drop_inherited_acls(&to)?;
        self.copy_attributes(&dir, &stat, &to)?;
        self.marks.set_origin(&to, origin)?;
        self.dirs.push((to, times(&stat)));
        self.bytes += ENTRY_BYTES;
        Ok(())
    }

    pub fn whiteout(&mut self, to: &Path) -> io::Result<()> {
        self.bytes += ENTRY_BYTES;
        Ok(rustix::fs::mknodat(CWD, self.root.join(to), FileType::CharacterDevice, Mode::empty(), 0)?)
    }

    /// Copies anything but a folder. Returns the source, if it is a file whose bytes were read.
    pub fn file(&mut self, source: impl AsFd, from: &Path, to: &Path) -> io::Result<Option<File>> {
        let handle = open_beneath(&source, from, OFlags::PATH | OFlags::NOFOLLOW)?;
        let stat = rustix::fs::fstat(&handle)?;
        let to = self.root.join(to);
        self.bytes += ENTRY_BYTES;
        if stat.st_nlink > 1 {
            match self.linked.entry(stat.st_ino) {
                Entry::Occupied(first) => return fs::hard_link(first.get(), to).map(|()| None),
                Entry::Vacant(slot) => slot.insert(to.clone()),
            };
        }
        let mut read = None;
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => {
                let file = File::from(open_beneath(source, from, OFlags::NONBLOCK | OFlags::NOATIME)?);
                self.bytes += copy_sparse(&file, &File::create_new(&to)?, stat.st_size as u64)?;
                self.drop_inherited_acls(&to)?;
                self.copy_attributes(&file, &stat, &to)?;
                read = Some(file);
            }
            FileType::Symlink => {
                rustix::fs::symlink(rustix::fs::readlinkat(&handle, c"", Vec::new())?, &to)?;
                std::os::unix::fs::lchown(&to, Some(stat.st_uid), Some(stat.st_gid))?;
            }
            kind => {
                rustix::fs::mknodat(CWD, &to, kind, Mode::empty(), stat.st_rdev)?;
                set_owner_and_mode(&stat, &to)?;
            }
        }
        rustix::fs::utimensat(CWD, &to, &times(&stat), AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(read)
    }

    /// Sets the folders' times, which writing into them moved. Returns the layer's size.
    pub fn finish(self) -> io::Result<u64> {
        for (dir, times) in &self.dirs {
            rustix::fs::utimensat(CWD, dir, times, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        Ok(self.bytes)
    }

    fn drop_inherited_acls(&self, path: &Path) -> io::Result<()> {
        if rustix::fs::llistxattr_query(path)? > 0 {
            for name in ["system.posix_acl_access", "system.posix_acl_default"] {
                match rustix::fs::lremovexattr(path, name) {
                    Ok(()) | Err(Errno::NODATA | Errno::NOTSUP) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok(())
    }

    fn copy_attributes(&self, source: &impl AsFd, stat: &Stat, to: &Path) -> io::Result<()> {
        // The owner goes first: changing it clears setuid bits and file capabilities.
        set_owner_and_mode(stat, to)?;
        let mut names = vec![0; rustix::fs::flistxattr_query(source)?];
        if !names.is_empty() {
            rustix::fs::flistxattr(source, &mut names[..])?;
        }
        for name in names.split(|&byte| byte == 0) {
            // Overlayfs's marks describe the mount they were made in.
            if name.is_empty() || name.starts_with(self.marks.prefix().as_bytes()) {
                continue;
            }
            let name = OsStr::from_bytes(name);
            let mut value = vec![0; rustix::fs::fgetxattr_query(source, name)?];
            let length = rustix::fs::fgetxattr(source, name, &mut value[..])?;
            rustix::fs::lsetxattr(to, name, &value[..length], XattrFlags::empty())?;
        }
        Ok(())
    }
}

/// Starts writing a file's dirty pages back. That write-protects them, so the next store through a
/// shared mapping moves the file's ctime; a store to a page that is already dirty would not.
#[allow(unsafe_code)]
pub fn watch_for_mapped_writes(file: &File) -> io::Result<()> {
    let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE;
    // SAFETY: the call takes no pointer, and the descriptor is open for its duration.
    match unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn open_beneath(root: impl AsFd, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    rustix::fs::openat2(root, path, flags | OFlags::CLOEXEC, Mode::empty(), resolve)
}

fn set_owner_and_mode(stat: &Stat, to: &Path) -> io::Result<()> {
    std::os::unix::fs::lchown(to, Some(stat.st_uid), Some(stat.st_gid))?;
    Ok(rustix::fs::chmod(to, Mode::from_raw_mode(stat.st_mode))?)
}

pub fn times(stat: &Stat) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: stat.st_atime, tv_nsec: stat.st_atime_nsec as _ },
        last_modification: Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ },
    }
}

/// Copies the data and skips the holes. `io::copy` shares blocks where the file system can.
fn copy_sparse(mut from: &File, mut to: &File, size: u64) -> io::Result<u64> {
    let (mut end, mut copied) = (0, 0);
    while end < size {
        let start = match rustix::fs::seek(from, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return to.set_len(size).map(|()| copied),
            start => start?,
        };
        end = rustix::fs::seek(from, SeekFrom::Hole(start))?;
        from.seek(io::SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        copied += io::copy(&mut from.take(end - start), &mut to)?;
    }
    Ok(copied)
}
