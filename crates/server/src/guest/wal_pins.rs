//! Keeps SQLite databases that are open across a restore from crashing their programs.
//!
//! SQLite knows a file by its device and inode numbers, and a restore changes those. A program that
//! then opens one more connection takes the database for a new one, sees no other *process* using its
//! `-shm` index, and truncates that under its own older connections, which die of SIGBUS. Codex does.
//! So before a dump, this process takes the read lock by which SQLite says "in use" on each such index.

use std::{
    fs::{self, File},
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use corral_process::User;
use tokio::task::{JoinSet, spawn_blocking};

/// SQLite's file format calls this byte the "DMS lock".
const IN_USE_BYTE: libc::off_t = 128;
const MAX_PINS: usize = 256;
/// A pin that outlives its program would keep SQLite from discarding a stale index.
const CHECK_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct WalPins(Mutex<JoinSet<()>>);

struct Pin {
    _lock: File,
    /// The program's own descriptor, under `/proc`, and who may look at it.
    descriptor: PathBuf,
    owner: User,
}

impl WalPins {
    /// Pins every index that is open now, in place of the earlier pins.
    pub async fn renew(&self) {
        let pins = spawn_blocking(find).await.unwrap_or_default();
        *self.0.lock().expect("not poisoned") = pins.into_iter().map(hold).collect();
    }
}

async fn hold(pin: Pin) {
    // Looking at `/proc` does not wait for a disk.
    while pin.owner.act(|| is_index(&pin.descriptor)).unwrap_or(false) {
        tokio::time::sleep(CHECK_EVERY).await;
    }
}

fn find() -> Vec<Pin> {
    let is_work =
        |entry: &fs::DirEntry| entry.file_name().to_str().and_then(|name| name.parse().ok()) > Some(1u32);
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().filter(is_work);
    processes.filter_map(|process| pins_of(&process.path())).flatten().take(MAX_PINS).collect()
}

fn pins_of(process: &Path) -> Option<Vec<Pin>> {
    let metadata = process.metadata().ok()?;
    let (uid, gid) = (metadata.uid(), metadata.gid());
    let owner = User { name: uid.to_string(), uid, gid, groups: Vec::new(), home: PathBuf::new() };
    let pin = |descriptor: PathBuf| Some(Pin { _lock: lock(&descriptor)?, descriptor, owner: owner.clone() });
    let descriptors =
        || fs::read_dir(process.join("fd")).into_iter().flatten().flatten().map(|entry| entry.path());
    owner.act(|| descriptors().filter(|path| is_index(path)).filter_map(pin).take(MAX_PINS).collect()).ok()
}

fn is_index(descriptor: &Path) -> bool {
    fs::read_link(descriptor).is_ok_and(|target| target.as_os_str().as_encoded_bytes().ends_with(b"-shm"))
}

#[allow(unsafe_code)]
fn lock(descriptor: &Path) -> Option<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(descriptor).ok()?;
    let (l_type, l_whence) = (libc::F_RDLCK as libc::c_short, libc::SEEK_SET as libc::c_short);
    let range = libc::flock { l_type, l_whence, l_start: IN_USE_BYTE, l_len: 1, l_pid: 0 };
    // SAFETY: the descriptor is open, and the kernel only reads `range`.
    let locked = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &raw const range) } == 0;
    (locked && file.metadata().ok()?.is_file()).then_some(file)
}
