//! An image's files while they are being put together.
//!
//! The content is a stranger's, so every path is resolved by the kernel as if this folder were `/`. A
//! link to `/etc` or `../..` leads to the image's own files, never to the host's.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
};

use rustix::{
    fs::{AtFlags, Gid, Mode, OFlags, ResolveFlags, Uid},
    io::Errno,
};

use crate::{
    Result, durable,
    error::{IfFound, Step},
    machine::users::Users,
};

pub struct Rootfs {
    root: OwnedFd,
    users: Users,
}

/// Owner, group and mode, in the sandbox's own ids.
#[derive(Clone, Copy)]
pub struct Meta {
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
}

impl Meta {
    pub const fn root(mode: u32) -> Self {
        Self { uid: 0, gid: 0, mode }
    }
}

/// A name in an open folder.
pub struct Slot<'a> {
    pub dir: OwnedFd,
    pub name: &'a OsStr,
}

impl Slot<'_> {
    /// For calls that take no descriptor. They must not follow its last component.
    pub fn path(&self) -> PathBuf {
        Path::new(&format!("/proc/self/fd/{}", self.dir.as_raw_fd())).join(self.name)
    }

    pub fn is_dir(&self) -> bool {
        self.path().symlink_metadata().is_ok_and(|meta| meta.is_dir())
    }

    pub fn clear(&self) -> io::Result<()> {
        if self.is_dir() {
            let real = fs::read_link(format!("/proc/self/fd/{}", self.dir.as_raw_fd()))?;
            return durable::remove_untrusted(&real.join(self.name)).map_err(io::Error::other);
        }
        rustix::fs::unlinkat(&self.dir, self.name, AtFlags::empty()).if_found().map(drop)
    }
}

impl Rootfs {
    pub fn create(path: &Path, users: Users) -> Result<Self> {
        let step = "create the image's folder";
        fs::create_dir(path).step(step)?;
        let rootfs = Self { root: File::open(path).step(step)?.into(), users };
        rootfs.set_meta(&rootfs.root, Meta::root(0o755)).step(step)?;
        Ok(rootfs)
    }

    pub fn open(&self, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        loop {
            match rustix::fs::openat2(
                &self.root,
                Path::new("/").join(path),
                flags | OFlags::CLOEXEC,
                Mode::empty(),
                resolve,
            ) {
                // A rename anywhere on the machine makes the kernel distrust `..`.
                Err(Errno::AGAIN) => {}
                result => return result,
            }
        }
    }

    /// The place of `path`, with the folders that lead to it created.
    pub fn slot<'a>(&self, path: &'a Path) -> io::Result<Slot<'a>> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::InvalidFilename.into());
        };
        let dir = match self.open(parent, OFlags::DIRECTORY) {
            Err(Errno::NOENT) => self.dir(parent, Meta::root(0o755))?,
            dir => dir?,
        };
        Ok(Slot { dir, name })
    }

    /// Makes `path` a folder, keeping its content if it is one.
    pub fn dir(&self, path: &Path, meta: Meta) -> io::Result<OwnedFd> {
        let slot = self.slot(path)?;
        if !slot.is_dir() {
            slot.clear()?;
            rustix::fs::mkdirat(&slot.dir, slot.name, Mode::RWXU)?;
        }
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let dir = rustix::fs::openat(&slot.dir, slot.name, flags, Mode::empty())?;
        self.set_meta(&dir, meta)?;
        Ok(dir)
    }

    /// Replaces whatever is at `path`.
    pub fn file(&self, path: &Path, meta: Meta, mut content: impl Read) -> io::Result<File> {
        let slot = self.slot(path)?;
        slot.clear()?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&slot.dir, slot.name, flags, Mode::RUSR)?);
        io::copy(&mut content, &mut file)?;
        self.set_meta(&file, meta)?;
        Ok(file)
    }

    pub fn symlink(&self, path: &Path, target: &Path, meta: Meta) -> io::Result<()> {
        let slot = self.slot(path)?;
        slot.clear()?;
        rustix::fs::symlinkat(target, &slot.dir, slot.name)?;
        self.users.chown(&slot.path(), meta.uid, meta.gid)
    }

    /// A small text file; empty if there is none.
    pub fn read(&self, path: &Path) -> io::Result<String> {
        let mut bytes = Vec::new();
        if let Some(file) = self.open(path, OFlags::NONBLOCK).if_found()? {
            File::from(file).take(4 << 20).read_to_end(&mut bytes)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn set_meta(&self, file: impl std::os::fd::AsFd, meta: Meta) -> io::Result<()> {
        let (uid, gid) = (self.users.outside(meta.uid), self.users.outside(meta.gid));
        rustix::fs::fchown(&file, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)))?;
        Ok(rustix::fs::fchmod(file, Mode::from_raw_mode(meta.mode & 0o7777))?)
    }
}
