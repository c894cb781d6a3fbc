//! What a caller decides: for the whole runtime, and for one sandbox.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The program that isolates sandboxes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuntimeKind {
    #[default]
    Runc,
    /// gVisor.
    #[serde(alias = "gvisor")]
    Runsc,
}

impl RuntimeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Runc => "runc",
            Self::Runsc => "runsc",
        }
    }
}

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    pub init: Init,
    pub runtime: RuntimeKind,
    /// Where runc or runsc is. Found on `PATH` and in the `sbin` folders by default.
    pub runtime_path: Option<PathBuf>,
    /// Where CRIU is, likewise. runc finds it by name, so the file must be called `criu`.
    pub criu_path: Option<PathBuf>,
    /// Mounted read-only at [`AGENTS_DIR`](crate::AGENTS_DIR); created if absent.
    pub agents_dir: Option<PathBuf>,
    /// Likewise, at [`TRUST_DIR`](crate::TRUST_DIR).
    pub trust_dir: Option<PathBuf>,
    /// By the registry's host, with its port if it has one.
    pub registries: BTreeMap<String, Registry>,
}

impl Settings {
    pub fn new(init: Init) -> Self {
        Self {
            init,
            runtime: RuntimeKind::default(),
            runtime_path: None,
            criu_path: None,
            agents_dir: None,
            trust_dir: None,
            registries: BTreeMap::new(),
        }
    }
}

/// The program that is pid 1 of every sandbox.
#[derive(Debug, Clone)]
pub struct Init {
    /// An ELF executable on the host, static or dynamic. A copy runs, as [`INIT_PATH`](crate::INIT_PATH).
    pub program: PathBuf,
    /// What follows the program's name.
    pub args: Vec<String>,
    /// Its whole environment, apart from a default `PATH`. An image's variables are not added.
    pub env: BTreeMap<String, String>,
}

/// How to reach one registry of OCI images.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Registry {
    pub username: Option<String>,
    pub password: Option<SecretString>,
    /// Speak HTTP without TLS.
    pub plain_http: bool,
    /// Takes the names that give no registry, such as `debian:12`.
    pub default: bool,
}

/// The kernel's own limit.
pub(crate) const MAX_PIDS: u64 = 1 << 22;

/// What one sandbox may use.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub cpus: f64,
    pub memory_mb: u64,
    /// Processes and threads.
    pub pids: u64,
    /// What it writes on top of its image or snapshot.
    pub disk_mb: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { cpus: 2.0, memory_mb: 4096, pids: 2048, disk_mb: 10_240 }
    }
}

impl Limits {
    /// Refuses limits that no sandbox can run under, or that the kernel cannot express.
    pub fn validate(&self) -> Result<()> {
        let checks = [
            ((0.01..=4096.0).contains(&self.cpus), "the CPU limit must be from 0.01 to 4096"),
            ((32..=1 << 26).contains(&self.memory_mb), "the memory limit must be from 32 MB to 64 TB"),
            ((16..=MAX_PIDS).contains(&self.pids), "the process limit must be from 16 to 4194304"),
            ((1..=1 << 30).contains(&self.disk_mb), "the disk limit must be from 1 MB to 1 PB"),
        ];
        match checks.iter().find(|(ok, _)| !ok) {
            Some((_, rule)) => Err(Error::Invalid((*rule).into())),
            None => Ok(()),
        }
    }

    pub(crate) fn memory_bytes(&self) -> u64 {
        self.memory_mb << 20
    }
}

/// A folder or file of the host, read-only inside a sandbox.
///
/// The sandbox's user reads what the source's owner can. Whether a source may be mounted at all is
/// the caller's decision: pass the path that was checked, with its links resolved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
}

impl Mount {
    pub(crate) fn validate(&self) -> Result<()> {
        const RESERVED: [&str; 5] = ["/proc", "/sys", "/dev", "/.corral", "/run/corral"];
        let Self { source, target } = self;
        let plain = |path: &Path| {
            path.is_absolute()
                && path.to_str().is_some_and(|text| !text.contains('\0'))
                && !path.components().any(|part| part == Component::ParentDir)
        };
        let clash = RESERVED.iter().find(|own| target.starts_with(own) || Path::new(own).starts_with(target));
        let problem = if !plain(source) || !plain(target) {
            "both paths must be absolute, without `..`".into()
        } else if let Some(own) = clash {
            format!("the sandbox needs {own} for itself")
        } else if !source.is_dir() && !source.is_file() {
            "the source is not a folder or a file".into()
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("cannot mount {source:?} at {target:?}: {problem}")))
    }
}
