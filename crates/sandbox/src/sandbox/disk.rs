//! The disk limit, which is polled.
//!
//! A loop file would make it hard, but commits there are up to five times slower, and quotas need a
//! file system that was made for them. Over its limit, a sandbox's processes get a file size limit of
//! zero. That acts much like a full disk: writes fail, while reading and deleting work.

use std::{
    collections::HashSet,
    fs, io,
    os::unix::fs::MetadataExt,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Resource, Rlimit, Signal};

use super::{Disk, record::Paths, run::Run};
use crate::{Result, RuntimeKind, error::Step, layer, machine::process::Process, runtime::Shared};

/// More than any machine writes in a second of CPU time.
const MAX_BYTES_PER_CPU_SECOND: f64 = 8e9;
/// A sandbox that does any work at all is measured this often.
const MAX_AGE: Duration = Duration::from_secs(10);
/// What writes that were under way may still add to a full disk.
const SLACK: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub struct Reading {
    pub disk: Disk,
    /// The least that was used since the disk became full.
    floor: u64,
    limit: u64,
    cpu: Duration,
    at: Instant,
}

pub fn poll(shared: &Shared, paths: &Paths) -> Result<Disk> {
    let step = "measure the sandbox's disk use";
    let record = paths.record()?;
    let limit = record.limits.disk_mb << 20;
    let run = Run::live(paths)?;
    let cpu = run.as_ref().map(Run::usage).unwrap_or_default().cpu;
    let last = shared.watches.disk(&paths.id);
    let room = host_room(paths).step(step)?;
    // Without a cgroup, CPU time comes in ticks, and a whole `rm` can fit between two.
    let exact = run.as_ref().is_some_and(|run| run.cgroup.is_some());
    if let Some(last) = last.filter(|last| last.limit == limit && last.still_holds(cpu, exact, room)) {
        return Ok(last.disk);
    }

    let generation = paths.generation(&record);
    // A file can live on in overlayfs's index, with no name in the upper folder.
    let dirs = [generation.0.join("upper"), generation.0.join("work"), paths.control()];
    let (bytes, too_deep) = match layer::disk_usage(&dirs) {
        // What cannot be measured could hide any amount.
        Err(error) if error.kind() == io::ErrorKind::InvalidFilename => (limit, true),
        bytes => (bytes.step(step)?, false),
    };
    let processes = run.as_ref().map_or(Ok(Vec::new()), Run::processes).step(step)?;
    let bytes = bytes + deleted_but_open(&processes);
    let was_full = last.filter(|last| last.disk.full);
    // With the host's own disk nearly full, those that keep writing are stopped, whatever their limit.
    let crowding =
        room == 0 && (was_full.is_some() || last.is_some_and(|last| bytes > last.disk.bytes + (1 << 20)));
    let disk = Disk { bytes, full: bytes > limit || too_deep || crowding };
    let mut floor = was_full.map_or(bytes, |last| last.floor.min(bytes));

    if let Some(run) = run {
        // Under gVisor the host sees only its kernel, which keeps memory in a file and dies if it cannot write.
        let can_block = shared.settings.runtime == RuntimeKind::Runc;
        if disk.full && bytes > floor + SLACK {
            tracing::warn!(sandbox = %paths.id, "killing work that writes past its disk limit");
            let mut work = processes.iter().filter(|process| !can_block || Some(**process) != run.init);
            work.try_for_each(|process| process.signal(Signal::KILL)).step("enforce the disk limit")?;
            floor = bytes;
        }
        // After a restore or a restart of the host, only the processes know whether they are blocked.
        if can_block && (disk.full || last.is_none_or(|last| last.disk.full)) {
            // A child born meanwhile has its parent's old limit, so go round until none is left.
            for _ in 0..8 {
                if run
                    .processes()
                    .step(step)?
                    .iter()
                    .filter(|process| block_writes(process, disk.full))
                    .count()
                    == 0
                {
                    break;
                }
            }
        }
    }
    shared.watches.set_disk(&paths.id, Reading { disk, floor, limit, cpu, at: Instant::now() });
    Ok(disk)
}

impl Reading {
    fn still_holds(&self, cpu: Duration, exact: bool, host_room: u64) -> bool {
        let worked = cpu.saturating_sub(self.cpu);
        let room = self.limit.saturating_sub(self.disk.bytes).min(host_room);
        let fresh = self.at.elapsed() < MAX_AGE;
        match self.disk.full {
            true => exact && worked.is_zero() && fresh,
            false => {
                worked.is_zero() || fresh && worked.as_secs_f64() * MAX_BYTES_PER_CPU_SECOND < room as f64
            }
        }
    }
}

/// The host's free space, less a reserve for its own records.
fn host_room(paths: &Paths) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(&paths.dir)?;
    let reserve = (disk.f_blocks * disk.f_frsize / 50).min(256 << 20);
    Ok((disk.f_bavail * disk.f_frsize).saturating_sub(reserve))
}

fn deleted_but_open(processes: &[Process]) -> u64 {
    const OVERLAY_MAGIC: i64 = 0x794c_7630;
    let mut seen = HashSet::new();
    let descriptors =
        processes.iter().flat_map(|process| fs::read_dir(process.path("fd")).into_iter().flatten());
    let sizes = descriptors.filter_map(|descriptor| {
        let path = descriptor.ok()?.path();
        let file = fs::metadata(&path).ok().filter(|file| file.is_file() && file.nlink() == 0)?;
        #[allow(clippy::unnecessary_cast)] // The type differs between architectures.
        let on_disk = rustix::fs::statfs(&path).ok()?.f_type as i64 == OVERLAY_MAGIC;
        (on_disk && seen.insert((file.dev(), file.ino()))).then(|| file.blocks() * 512)
    });
    sizes.sum()
}

/// Only the soft limit moves, since raising a hard one again takes a capability that the host may lack.
/// Answers whether it moved.
fn block_writes(process: &Process, blocked: bool) -> bool {
    let limits = fs::read_to_string(process.path("limits")).unwrap_or_default();
    let Some(line) = limits.lines().find_map(|line| line.strip_prefix("Max file size")) else { return false };
    let mut values = line.split_whitespace().map(|value| value.parse::<u64>().ok());
    let (current, maximum) = (values.next().flatten(), values.next().flatten());
    let limit = Rlimit { current: if blocked { Some(0) } else { maximum }, maximum };
    let set = |pid| rustix::process::prlimit(Some(pid), Resource::Fsize, limit).is_ok();
    blocked != (current == Some(0)) && Pid::from_raw(process.pid).is_some_and(set)
}
