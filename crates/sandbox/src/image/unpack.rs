//! Applies an image's layers, one tar stream after another, to a single folder.
//!
//! Devices and extended attributes are left out. A sandbox can use no device of its own and gains no
//! capability from a file, and overlayfs would take some attributes for instructions.

use std::{
    collections::HashSet,
    ffi::OsStr,
    io::{self, BufRead, BufReader, Read},
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use tar::{Entry, EntryType};

use super::rootfs::{Meta, Rootfs, Slot};
use crate::error::IfFound;

pub const MAX_BYTES: u64 = 100 << 30;
const MAX_ENTRIES: u64 = 5_000_000;

pub struct Unpacker<'a> {
    rootfs: &'a Rootfs,
    /// What the present layer wrote, which its own whiteouts do not hide.
    written: HashSet<PathBuf>,
    bytes: u64,
    entries: u64,
}

impl<'a> Unpacker<'a> {
    pub fn new(rootfs: &'a Rootfs) -> Self {
        Self { rootfs, written: HashSet::new(), bytes: 0, entries: 0 }
    }

    pub fn layer(&mut self, from: impl Read) -> io::Result<()> {
        self.written.clear();
        for entry in tar::Archive::new(decompress(from)?).entries()? {
            let mut entry = entry?;
            self.bytes = self.bytes.saturating_add(entry.size());
            self.entries += 1;
            if self.bytes > MAX_BYTES || self.entries > MAX_ENTRIES {
                return Err(io::Error::other("an image may hold at most 100 GiB in 5 million files"));
            }
            let name = entry.path()?.into_owned();
            self.entry(&name, &mut entry)
                .map_err(|error| io::Error::new(error.kind(), format!("{name:?}: {error}")))?;
        }
        Ok(())
    }

    fn entry(&mut self, name: &Path, entry: &mut Entry<'_, impl Read>) -> io::Result<()> {
        let path = inside(name)?;
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
        match name.as_bytes().strip_prefix(b".wh.") {
            Some(b".wh..opq") => return self.hide_children(parent),
            Some(b"" | b"." | b"..") => return Err(io::Error::other("a whiteout without a name")),
            Some(hidden) => return self.hide(parent, OsStr::from_bytes(hidden)),
            None => {}
        }
        let header = entry.header();
        let id = |id: io::Result<u64>| id.map_or(0, |id| id.try_into().unwrap_or(u32::MAX));
        let meta = Meta { uid: id(header.uid()), gid: id(header.gid()), mode: header.mode()? };
        // Python, for one, trusts its compiled files by their sources' times.
        let modified =
            UNIX_EPOCH.checked_add(Duration::from_secs(header.mtime().unwrap_or(0))).unwrap_or(UNIX_EPOCH);
        let target =
            || Ok::<_, io::Error>(entry.link_name()?.ok_or(io::ErrorKind::InvalidData)?.into_owned());
        match header.entry_type() {
            EntryType::Directory => drop(self.rootfs.dir(&path, meta)?),
            EntryType::Symlink => self.rootfs.symlink(&path, &target()?, meta)?,
            EntryType::Link => {
                let target = inside(&target()?)?;
                let (from, to) = (self.rootfs.slot(&target)?, self.rootfs.slot(&path)?);
                to.clear()?;
                rustix::fs::linkat(&from.dir, from.name, &to.dir, to.name, AtFlags::empty())?;
            }
            EntryType::Fifo => {
                let slot = self.rootfs.slot(&path)?;
                slot.clear()?;
                rustix::fs::mknodat(&slot.dir, slot.name, FileType::Fifo, Mode::RUSR, 0)?;
                self.rootfs.set_meta(self.rootfs.open(&path, OFlags::NONBLOCK)?, meta)?;
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                self.rootfs.file(&path, meta, entry)?.set_modified(modified)?;
            }
            _ => return Ok(()),
        }
        path.ancestors().take_while(|path| self.written.insert(path.into())).count();
        Ok(())
    }

    fn hide(&self, parent: &Path, name: &OsStr) -> io::Result<()> {
        let Some(dir) = self.rootfs.open(parent, OFlags::DIRECTORY).if_found()? else { return Ok(()) };
        let (slot, path) = (Slot { dir, name }, parent.join(name));
        match self.written.contains(&path) {
            false => slot.clear(),
            true if slot.is_dir() => self.hide_children(&path),
            true => Ok(()),
        }
    }

    fn hide_children(&self, path: &Path) -> io::Result<()> {
        let Some(dir) = self.rootfs.open(path, OFlags::DIRECTORY).if_found()? else { return Ok(()) };
        let entries = rustix::fs::Dir::new(dir)?.collect::<Result<Vec<_>, _>>()?;
        let names = entries.iter().map(|entry| OsStr::from_bytes(entry.file_name().to_bytes()));
        names.filter(|name| *name != "." && *name != "..").try_for_each(|name| self.hide(path, name))
    }
}

/// A path in the archive, without its leading `/` or `./`.
fn inside(path: &Path) -> io::Result<PathBuf> {
    let parts = path.components().filter_map(|part| match part {
        Component::Normal(name) => Some(Ok(name)),
        Component::ParentDir => Some(Err(io::Error::other(format!("{path:?} points outside the image")))),
        _ => None,
    });
    parts.collect()
}

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

pub fn is_compressed(start: &[u8]) -> bool {
    start.starts_with(GZIP) || start.starts_with(ZSTD)
}

/// Goes by the first bytes: media types are often wrong, and an archive has none.
pub fn decompress<'a>(mut from: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    from.by_ref().take(4).read_to_end(&mut start)?;
    let from = BufReader::with_capacity(128 << 10, io::Cursor::new(start.clone()).chain(from));
    Ok(match &start {
        start if start.starts_with(GZIP) => Box::new(flate2::bufread::MultiGzDecoder::new(from)),
        start if start.starts_with(ZSTD) => {
            Box::new(Zstd { from, frame: ruzstd::decoding::FrameDecoder::new() })
        }
        _ => Box::new(from),
    })
}

/// Reads frame after frame, as layers made for partial pulls have one for each file.
struct Zstd<R> {
    from: R,
    frame: ruzstd::decoding::FrameDecoder,
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use ruzstd::decoding::{
            BlockDecodingStrategy,
            errors::{FrameDecoderError, ReadFrameHeaderError},
        };
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                self.frame
                    .decode_blocks(&mut self.from, BlockDecodingStrategy::UptoBlocks(1))
                    .map_err(io::Error::other)?;
            } else if self.from.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                match self.frame.reset(&mut self.from) {
                    Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                        length,
                        ..
                    })) => {
                        io::copy(&mut self.from.by_ref().take(length.into()), &mut io::sink())?;
                    }
                    other => other.map_err(io::Error::other)?,
                }
            }
        }
        self.frame.read(buffer)
    }
}
