//! What this machine can do and enforce.

use std::path::Path;

use serde::Serialize;

use crate::{
    RuntimeKind,
    machine::{cgroup::Cgroups, find_program, users::Users},
    runtime::Shared,
};

/// Something that this machine cannot do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{reason}. {remedy}")]
pub struct Missing {
    pub reason: String,
    pub remedy: String,
}

impl Missing {
    pub(crate) fn new(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { reason: reason.into(), remedy: remedy.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Enforcement {
    /// The kernel enforces it.
    Hard,
    /// It is polled, so a sandbox can exceed it briefly.
    Soft(Missing),
    /// A value is accepted and recorded, but has no effect.
    None(Missing),
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    pub runtime: RuntimeKind,
    pub rootless: bool,
    pub cgroup_version: Option<u8>,
    /// Starting sandboxes at all.
    pub sandboxes: Result<(), Missing>,
    /// Suspending to disk and checkpointing memory. Until [`probe`](crate::Runtime::probe) has run,
    /// as it does after the first failed suspend, this only says that the programs are there.
    pub memory_snapshots: Result<(), Missing>,
    /// A user apart from root inside a sandbox.
    pub separate_user: Result<(), Missing>,
    /// Installing packages over the `host` image's `/usr`.
    pub writable_host_image: Result<(), Missing>,
    pub cpu: Enforcement,
    pub memory: Enforcement,
    pub pids: Enforcement,
    pub disk: Enforcement,
}

pub(crate) const RUN_SETUP: &str = "Run `sudo corral setup`.";
const AS_ROOT: &str = "Run the host as root: `sudo corral setup` installs it as a service.";

fn require(met: bool, reason: &str, remedy: &str) -> Result<(), Missing> {
    met.then_some(()).ok_or_else(|| Missing::new(reason, remedy))
}

pub(crate) fn detect(shared: &Shared) -> Capabilities {
    let (runtime, users) = (shared.settings.runtime, shared.users);
    let limit = |controller: &str| match &shared.cgroups {
        Some(cgroups) if cgroups.has(controller) => Enforcement::Hard,
        _ if users == Users::Root => Enforcement::None(Missing::new(
            format!("no writable cgroup has the {controller} controller"),
            "Mount the cgroup file system read-write, with that controller enabled.",
        )),
        _ => Enforcement::None(Missing::new(
            format!("no cgroup with the {controller} controller is delegated to this user"),
            format!("On cgroup v2, start the host with `systemd-run --user --scope`. Or: {AS_ROOT}"),
        )),
    };
    let writable_host_image = match shared.binder.can_shift(Path::new("/usr")) {
        Ok(()) => Ok(()),
        Err(_) if users != Users::Root => Err(Missing::new("without root, /usr stays read-only", AS_ROOT)),
        Err(error) => Err(Missing::new(
            format!("/usr cannot be mounted with mapped owners ({error}), so it stays read-only"),
            "Use an OCI image, or Linux 5.19 or later with /usr on ext4, xfs or btrfs.",
        )),
    };
    Capabilities {
        runtime,
        rootless: users != Users::Root,
        cgroup_version: shared.cgroups.as_ref().map(Cgroups::version),
        sandboxes: shared.program().map(drop),
        memory_snapshots: memory_snapshots(shared),
        separate_user: require(
            users != Users::Single,
            "this user has no subordinate ids, so all work in a sandbox runs as its root",
            "Install the `uidmap` package, and give the user 65536 ids in /etc/subuid and /etc/subgid.",
        ),
        writable_host_image,
        cpu: limit("cpu"),
        memory: limit("memory"),
        pids: limit("pids"),
        disk: Enforcement::Soft(Missing::new(
            "disk use is polled",
            "Keep the data folder on a file system of its own, so that an overshoot cannot fill the machine's.",
        )),
    }
}

pub(crate) fn memory_snapshots(shared: &Shared) -> Result<(), Missing> {
    require(
        shared.settings.runtime == RuntimeKind::Runc,
        "memory is not saved under gVisor, where a failed dump kills the sandbox",
        "Use the runc runtime.",
    )?;
    require(shared.users == Users::Root, "CRIU needs root", AS_ROOT)?;
    require(
        shared.cgroups.is_some(),
        "CRIU needs a writable freezer cgroup",
        "Mount the cgroup file system read-write.",
    )?;
    require(shared.criu.is_some(), "CRIU is not installed", RUN_SETUP)?;
    ["ip", "nsenter", "tar"].into_iter().try_for_each(|tool| {
        require(find_program(tool, None).is_some(), &format!("`{tool}` is not installed"), RUN_SETUP)
    })
}
