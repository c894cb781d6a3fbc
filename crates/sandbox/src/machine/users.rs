//! Which of the host's users and groups a sandbox's are.
//!
//! Layers are stored with the host's ids, so all sandboxes of a data folder share one range. They are
//! kept apart by their namespaces, not by their ids.

use std::{
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use rustix::thread::{LinkNameSpaceType, UnshareFlags};
use serde::{Deserialize, Serialize};

use super::find_program;
use crate::{Error, Result, error::Step, layer::Marks};

/// Far above people's ids and the ranges that `useradd` and systemd hand out.
const ROOT_BASE: u32 = 0x7000_0000;
const RANGE: u32 = 65_536;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Users {
    /// The host is root. Sandboxes get a range of ids that nobody else uses.
    Root,
    /// The host is root of a user namespace only. Sandboxes get the rest of that namespace.
    Subordinate,
    /// The host has one id, and everything in a sandbox is root.
    Single,
}

impl std::fmt::Display for Users {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Root => "root",
            Self::Subordinate => "subordinate ids",
            Self::Single => "a single user id",
        })
    }
}

impl Users {
    pub fn detect() -> Result<Self> {
        if !rustix::process::geteuid().is_root() {
            return Err(Error::Unsupported(
                "sandboxes need root, or a user namespace: call `enter_user_namespace` first".into(),
            ));
        }
        let map = fs::read_to_string("/proc/self/uid_map").step("read this process's user ids")?;
        let counts = map.lines().filter_map(|line| line.split_whitespace().nth(2)?.parse::<u64>().ok());
        Ok(match counts.sum::<u64>() {
            count if count == u64::from(u32::MAX) => Self::Root,
            count if count > u64::from(RANGE) => Self::Subordinate,
            _ => Self::Single,
        })
    }

    /// The host's id for the sandbox's root, and how many ids follow from there.
    pub fn range(self) -> (u32, u32) {
        match self {
            Self::Root => (ROOT_BASE, RANGE),
            Self::Subordinate => (1, RANGE),
            Self::Single => (0, 1),
        }
    }

    /// The host's id for one of a sandbox's. Ids beyond the range become its last, `nobody` or root.
    pub fn outside(self, id: u32) -> u32 {
        let (base, count) = self.range();
        base + if id < count { id } else { count.saturating_sub(2) }
    }

    pub fn chown(self, path: &Path, uid: u32, gid: u32) -> io::Result<()> {
        std::os::unix::fs::lchown(path, Some(self.outside(uid)), Some(self.outside(gid)))
    }

    pub fn marks(self) -> Marks {
        if self == Self::Root { Marks::Trusted } else { Marks::User }
    }
}

/// A user namespace that exists only to give a mount its mapping, in the format of `uid_map`.
pub fn mapping_namespace(uids: &str, gids: &str) -> io::Result<File> {
    let holder = Holder::spawn()?;
    holder.write("uid_map", uids)?;
    holder.write("gid_map", gids)?;
    holder.namespace()
}

/// Makes an unprivileged process root of a user namespace, in which it can run sandboxes. Does
/// nothing for root.
///
/// Call it before any thread starts, and after whatever looks at the real user id. `dir` is the
/// runtime's folder: if sandboxes of an earlier run are alive, their namespace is joined again.
pub fn enter_user_namespace(dir: &Path) -> Result<()> {
    if rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let refused = |error: io::Error| {
        Error::Unsupported(format!(
            "this user may not create user namespaces ({error}). Run `sudo corral setup`, or allow them: see \
             the sysctls user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns"
        ))
    };
    let namespace = match crate::sandbox::live_inits(dir).find_map(|init| init.parent_user_namespace()) {
        Some(namespace) => namespace,
        None => with_subordinate_ids().or_else(|_| with_one_id()).map_err(refused)?,
    };
    rustix::thread::move_into_link_name_space(
        std::os::fd::AsFd::as_fd(&namespace),
        Some(LinkNameSpaceType::User),
    )
    .step("enter a user namespace (the process must have a single thread)")
}

fn with_subordinate_ids() -> io::Result<File> {
    let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    // Not libc's look-up, which a static binary cannot rely on.
    let name = Command::new("id").arg("-un").output()?.stdout;
    let owners = [String::from_utf8_lossy(&name).trim().to_owned(), uid.to_string()];
    let holder = Holder::spawn()?;
    for (tool, table, own) in [("newuidmap", "/etc/subuid", uid), ("newgidmap", "/etc/subgid", gid)] {
        let start = first_range(&fs::read_to_string(table)?, &owners).ok_or(io::ErrorKind::NotFound)?;
        let output = Command::new(find_program(tool, None).ok_or(io::ErrorKind::NotFound)?)
            .args([holder.0.id(), 0, own, 1, 1, start, RANGE].map(|number| number.to_string()))
            .output()?;
        if !output.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
        }
    }
    holder.namespace()
}

fn first_range(table: &str, owners: &[String]) -> Option<u32> {
    table.lines().find_map(|line| {
        let [owner, start, count] = line.trim().split(':').collect::<Vec<_>>()[..] else { return None };
        (owners.iter().any(|name| name == owner) && count.parse::<u32>().ok()? >= RANGE)
            .then(|| start.parse().ok())?
    })
}

fn with_one_id() -> io::Result<File> {
    let holder = Holder::spawn()?;
    holder.write("setgroups", "deny")?;
    holder.write("uid_map", &format!("0 {} 1", rustix::process::geteuid().as_raw()))?;
    holder.write("gid_map", &format!("0 {} 1", rustix::process::getegid().as_raw()))?;
    holder.namespace()
}

/// A process that waits in a new user namespace while that is set up.
struct Holder(Child);

impl Holder {
    #[allow(unsafe_code)]
    fn spawn() -> io::Result<Self> {
        let mut command = Command::new("/bin/cat");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: between fork and exec the child makes one system call, which leaves its descriptors alone.
        unsafe { command.pre_exec(|| Ok(rustix::thread::unshare_unsafe(UnshareFlags::NEWUSER)?)) };
        command.spawn().map(Self)
    }

    fn write(&self, file: &str, text: &str) -> io::Result<()> {
        fs::write(format!("/proc/{}/{file}", self.0.id()), text)
    }

    fn namespace(&self) -> io::Result<File> {
        File::open(format!("/proc/{}/ns/user", self.0.id()))
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
