//! The stdout and stderr of pid 1: a pipe, which runc can replace at a restore, drained into a log.
//!
//! Pid 1 holds the pipe open for reading too. So it gets no EPIPE while the host is away, and the next
//! host finds the pipe again through `/proc`.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{OpenOptionsExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use rustix::fs::{Mode, OFlags};

use super::record::Paths;
use crate::{
    Result,
    error::{IfFound, Step},
    machine::{self, process::Process},
    runtime::Shared,
};

/// The log and its predecessor each hold about this much.
const LOG_BYTES: usize = 64 << 10;
/// CRIU reopens the pipe as the sandbox's root. Only who can reach a descriptor of it can open it.
const PIPE_MODE: u32 = 0o666;
const LOG: &str = "output.log";

pub struct Output {
    pipe: File,
    log: Mutex<PathBuf>,
}

impl Output {
    /// A new pipe, and its end for pid 1.
    pub fn create(paths: &Paths) -> io::Result<(Self, File)> {
        let (reader, _writer) = io::pipe()?;
        let path = PathBuf::from(format!("/proc/self/fd/{}", reader.as_raw_fd()));
        let both = OpenOptions::new().read(true).write(true).open(&path)?;

        both.set_permissions(fs::Permissions::from_mode(PIPE_MODE))?;
        Ok((Self::open(&path, paths)?, both))
    }

    pub fn reattach(init: &Process, paths: &Paths) -> io::Result<Self> {
        // gVisor keeps it under another number, so it is known by its mode.
        for entry in fs::read_dir(init.path("fd"))? {
            // Looked at before it is opened, since pid 1 could have put anything there.
            let Ok(handle) = rustix::fs::open(entry?.path(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            else {
                continue;
            };
            if rustix::fs::fstat(&handle)?.st_mode == libc::S_IFIFO | PIPE_MODE {
                return Self::open(Path::new(&format!("/proc/self/fd/{}", handle.as_raw_fd())), paths);
            }
        }
        Err(io::ErrorKind::NotFound.into())
    }

    fn open(pipe: &Path, paths: &Paths) -> io::Result<Self> {
        let pipe = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(pipe)?;
        Ok(Self { pipe, log: Mutex::new(paths.dir.join(LOG)) })
    }

    /// Moves what is in the pipe to the log. Answers whether more can come.
    pub fn drain(&self) -> bool {
        let log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = Vec::new();
        let ended =
            (&self.pipe).take(LOG_BYTES as u64).read_to_end(&mut bytes).is_ok_and(|count| count < LOG_BYTES);
        // On a full disk output is dropped, rather than pid 1 blocked.
        if !bytes.is_empty() {
            let _ = append(&log, &bytes);
        }
        !ended
    }

    /// Drains until pid 1 ends.
    pub async fn pump(self: Arc<Self>) -> io::Result<()> {
        loop {
            // Registering anew reports what is left in the pipe, where a standing one would wait for more.
            machine::readable(self.pipe.try_clone()?.into()).await?;
            let output = self.clone();
            if !tokio::task::spawn_blocking(move || output.drain()).await? {
                return Ok(());
            }
            // Bounds what a flood costs the host.
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

fn append(log: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::metadata(log).is_ok_and(|meta| meta.len() as usize + bytes.len() > LOG_BYTES) {
        fs::rename(log, log.with_extension("old"))?;
    }
    OpenOptions::new().append(true).create(true).open(log)?.write_all(bytes)
}

pub fn read(shared: &Shared, paths: &Paths) -> Result<String> {
    let output = shared.watches.output(&paths.id);
    output.as_deref().map(Output::drain);
    let _still = output.as_ref().map(|output| output.log.lock());
    let mut bytes = Vec::new();
    for file in [paths.dir.join(LOG).with_extension("old"), paths.dir.join(LOG)] {
        bytes.extend(fs::read(file).if_found().step("read the sandbox's output")?.unwrap_or_default());
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
