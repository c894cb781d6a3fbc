//! The `[sandboxes]` table of the config file.

use std::{collections::BTreeMap, path::PathBuf};

use corral_protocol::{Problem, ProblemKind};
use corral_sandbox::Limits;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// The defaults for a new sandbox.
    pub cpus: f64,
    pub memory_mb: u64,
    pub disk_mb: u64,
    pub max_processes: u64,
    pub idle_suspend_secs: u64,
    /// How many sandboxes of the `host` image are kept started, for `create` to claim.
    pub warm: usize,
    /// What one sandbox's events may take in the host's journal, compressed.
    pub history_mb: u64,
    /// The folders, with all that is in them, that a caller may mount.
    pub mounts: Vec<PathBuf>,
    /// Image archives on this machine, by the name that a caller gives as `image`.
    pub images: BTreeMap<String, PathBuf>,
    /// Where callers reach this host, if a proxy changes the `Host` header or the scheme.
    pub public_url: Option<String>,
    /// Preview links are subdomains of this.
    pub preview_domain: String,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        let Limits { cpus, memory_mb, pids, disk_mb } = Limits::default();
        Self {
            cpus,
            memory_mb,
            disk_mb,
            max_processes: pids,
            idle_suspend_secs: 300,
            warm: 2,
            history_mb: 4096,
            mounts: Vec::new(),
            images: BTreeMap::new(),
            public_url: None,
            preview_domain: "localhost".into(),
        }
    }
}

impl SandboxSettings {
    pub(crate) fn limits(&self) -> Limits {
        Limits { cpus: self.cpus, memory_mb: self.memory_mb, pids: self.max_processes, disk_mb: self.disk_mb }
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        let mistake = |cause: &dyn std::fmt::Display| {
            ProblemKind::InvalidRequest.with(format!("in [sandboxes], {cause}"))
        };
        self.limits().validate().map_err(|cause| mistake(&cause))?;
        if self
            .public_url
            .as_ref()
            .is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://"))
        {
            return Err(mistake(&"`public_url` must start with http:// or https://"));
        }
        if self.preview_domain.is_empty() || self.preview_domain.contains(['/', ':', '*']) {
            return Err(mistake(&"`preview_domain` must be a bare name, such as preview.example.com"));
        }
        Ok(())
    }
}
