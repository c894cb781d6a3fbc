//! Pins the program that is pid 1.
//!
//! A memory image maps the binary it ran, so sandboxes run a copy that outlives upgrades. The copy is a
//! layer named by its content. A dynamically linked program is copied with its loader and libraries and
//! pointed at them, so that it runs in any image.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Error, INIT_PATH, Id, Result, durable,
    error::Step,
    store::{Area, Store},
};

/// Where the layer is mounted: the folder of [`INIT_PATH`].
pub const INIT_DIR: &str = "/.corral/bin";
const LOADER: &str = "ld.so";

/// Spares hashing a file that has not changed.
#[derive(Serialize, Deserialize)]
struct Pinned {
    inode: u64,
    ctime: (i64, i64),
    layer: Id,
}

pub fn pin(store: &Store, program: &Path) -> Result<Id> {
    let step = format_args!("copy {} for use as pid 1", program.display());
    let meta = fs::metadata(program).step(step)?;
    let (inode, ctime) = (meta.ino(), (meta.ctime(), meta.ctime_nsec()));
    let record = store.dir().join("init.json");
    if let Ok(Some(known)) = durable::read::<Pinned>(&record)
        && (known.inode, known.ctime) == (inode, ctime)
        && store.path(Area::Layers, &known.layer).exists()
    {
        return Ok(known.layer);
    }
    let files = files_of(program).step(step)?;
    let mut hash = Sha256::new();
    files.iter().for_each(|(_, bytes)| hash.update(bytes));
    let layer = Id::new(&format!("init-{:x}", hash.finalize())[..37])?;
    if !store.path(Area::Layers, &layer).exists() {
        let draft = store.draft()?;
        for (name, bytes) in &files {
            fs::write(draft.path.join(name), bytes).step(step)?;
            fs::set_permissions(draft.path.join(name), Permissions::from_mode(0o755)).step(step)?;
        }
        fs::set_permissions(&draft.path, Permissions::from_mode(0o755)).step(step)?;
        match draft.publish(Area::Layers, &layer) {
            Ok(()) | Err(Error::Exists(_)) => {}
            Err(error) => return Err(error),
        }
    }
    durable::write_unsynced(&record, &Pinned { inode, ctime, layer: layer.clone() })?;
    Ok(layer)
}

fn files_of(program: &Path) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut elf = Elf(fs::read(program)?);
    if !elf.0.starts_with(b"\x7fELF\x02\x01") {
        return Err(io::Error::other("it is not a 64-bit ELF executable"));
    }
    let mut files = Vec::new();
    if let Some(loader) = elf.loader() {
        for (name, library) in libraries(&loader, program)? {
            files.push((name, fs::read(library)?));
        }
        files.push((LOADER.into(), fs::read(loader)?));
        elf.relocate()
            .ok_or_else(|| io::Error::other("it cannot be pointed at its libraries; link it statically"))?;
    }
    files.push((INIT_PATH[INIT_DIR.len() + 1..].into(), elf.0));
    Ok(files)
}

fn libraries(loader: &Path, program: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let list = Command::new(loader).arg("--list").arg(fs::canonicalize(program)?).output()?;
    if !list.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&list.stderr)));
    }
    let list = String::from_utf8_lossy(&list.stdout);
    let found = list.lines().filter_map(|line| line.trim().rsplit_once(" (")?.0.split_once(" => "));
    Ok(found.filter(|(name, _)| !name.contains('/')).map(|(name, path)| (name.into(), path.into())).collect())
}

struct Elf(Vec<u8>);

impl Elf {
    const PT_DYNAMIC: u32 = 2;
    const PT_INTERP: u32 = 3;
    const DT_STRTAB: u64 = 5;
    const DT_RPATH: u64 = 15;
    const DT_DEBUG: u64 = 21;

    fn loader(&self) -> Option<PathBuf> {
        let path = std::ffi::CStr::from_bytes_until_nul(self.0.get(self.segment(Self::PT_INTERP)?)?).ok()?;
        Some(path.to_str().ok()?.into())
    }

    /// Three edits in place, so that nothing moves. Unlike running the loader by hand or setting
    /// `LD_LIBRARY_PATH`, they leave `/proc/self/exe` usable and the children's environment clean.
    fn relocate(&mut self) -> Option<()> {
        self.overwrite(self.segment(Self::PT_INTERP)?, &format!("{INIT_DIR}/{LOADER}"))?;
        let entry =
            |tag| self.segment(Self::PT_DYNAMIC)?.step_by(16).find(|&at| self.number(at) == Some(tag));
        // The string table is in the first segment, where addresses are offsets.
        let (strings, debug) = (self.number(entry(Self::DT_STRTAB)? + 8)? as usize, entry(Self::DT_DEBUG)?);
        // Every glibc program names this optional profiling hook. Its name becomes the search path...
        let spare = b"\0__gmon_start__\0";
        let name = self.0.get(strings..)?.windows(spare.len()).position(|window| window == spare)? + 1;
        self.overwrite(strings + name..strings + name + spare.len() - 1, INIT_DIR)?;
        // ...and the entry that only debuggers read points to it.
        let rpath = [Self::DT_RPATH.to_le_bytes(), (name as u64).to_le_bytes()].concat();
        self.0.get_mut(debug..debug + 16)?.copy_from_slice(&rpath);
        Some(())
    }

    fn segment(&self, kind: u32) -> Option<std::ops::Range<usize>> {
        let (table, count) = (self.number(32)? as usize, self.number(56)? as u16 as usize);
        let mut headers = (0..count).map(|index| table + index * 56);
        let header = headers.find(|&at| self.number(at).is_some_and(|word| word as u32 == kind))?;
        let start = self.number(header + 8)? as usize;
        Some(start..start + self.number(header + 32)? as usize)
    }

    fn number(&self, at: usize) -> Option<u64> {
        Some(u64::from_le_bytes(*self.0.get(at..)?.first_chunk()?))
    }

    fn overwrite(&mut self, range: std::ops::Range<usize>, text: &str) -> Option<()> {
        let slot = self.0.get_mut(range).filter(|slot| slot.len() > text.len())?;
        slot.fill(0);
        slot[..text.len()].copy_from_slice(text.as_bytes());
        Some(())
    }
}
