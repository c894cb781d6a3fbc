use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags};

use crate::error::During;
use crate::{FileError, Result};

/// Files that claim to be this small are read at once, as those in /proc and /sys misreport their size.
const SMALL_BYTES: u64 = 64 << 10;
const MAX_MISREPORTED_BYTES: u64 = 16 << 20;

/// An open regular file, to be read in pieces.
pub struct Source {
    path: PathBuf,
    content: Content,
    pub size: u64,
    /// Changes when the file does.
    pub version: String,
}

enum Content {
    Read(Vec<u8>),
    Open(File),
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let unsuitable = |reason| Err(FileError::Unsuitable { path: path.into(), reason });
        // Checked before opening, which is an action in itself for a device or pipe.
        let kind = std::fs::metadata(path).during("read", path)?.file_type();
        if kind.is_dir() {
            return unsuitable("is a folder; list it, or download it as an archive");
        } else if !kind.is_file() {
            return unsuitable("is a device, pipe or socket; only regular files can be read");
        }
        let file = open_without_waiting(path, OFlags::empty())?;
        let metadata = file.metadata().during("read", path)?;
        let version = format!(
            "{:x}-{:x}-{:x}.{:x}",
            metadata.ino(),
            metadata.len(),
            metadata.ctime(),
            metadata.ctime_nsec()
        );
        if metadata.len() > SMALL_BYTES {
            return Ok(Self {
                path: path.into(),
                content: Content::Open(file),
                size: metadata.len(),
                version,
            });
        }
        let mut bytes = Vec::new();
        let size = file.take(MAX_MISREPORTED_BYTES).read_to_end(&mut bytes).during("read", path)? as u64;
        if size == MAX_MISREPORTED_BYTES {
            return unsuitable("is far larger than it claims; copy it with a command first");
        }
        Ok(Self { path: path.into(), content: Content::Read(bytes), size, version })
    }

    /// Exactly `count` bytes from `offset`. It is an error if the file has shrunk below that.
    pub fn read_at(&self, offset: u64, count: usize) -> Result<Vec<u8>> {
        let shrunk = || {
            Err(io::Error::new(ErrorKind::UnexpectedEof, "it shrank meanwhile")).during("read", &self.path)
        };
        let file = match &self.content {
            Content::Open(file) => file,
            Content::Read(bytes) => {
                let piece = bytes.get(offset as usize..).and_then(|rest| rest.get(..count));
                return piece.map_or_else(shrunk, |piece| Ok(piece.to_vec()));
            }
        };
        let mut bytes = Vec::with_capacity(count);
        while bytes.len() < count {
            let position = offset + bytes.len() as u64;
            if rustix::io::pread(file, spare_capacity(&mut bytes), position).during("read", &self.path)? == 0
            {
                return shrunk();
            }
        }
        bytes.truncate(count);
        Ok(bytes)
    }
}

/// Does not hang if the file has just become a pipe.
pub(crate) fn open_without_waiting(path: &Path, extra: OFlags) -> Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC | extra;
    Ok(rustix::fs::open(path, flags, Mode::empty()).during("read", path)?.into())
}
