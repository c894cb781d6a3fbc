//! The flags that shape a sandbox.

use anyhow::{Context, Result};
use corral_protocol::sandbox::{CreateSandbox, Mount, UpdateSandbox};

use crate::network::grants::Grants;

/// What a new sandbox is made of.
#[derive(clap::Args)]
#[command(next_help_heading = "Sandbox")]
pub struct Blueprint {
    /// `host`, an image in the host's config, or one in a registry [default: host]
    #[arg(long)]
    image: Option<String>,
    /// Start from this snapshot instead of an image
    #[arg(long, value_name = "ID", conflicts_with = "image")]
    snapshot: Option<String>,
    /// Show a folder of the host, read-only, if the host allows it; may be repeated
    #[arg(long, value_name = "SOURCE[:TARGET]")]
    mount: Vec<String>,
    #[command(flatten)]
    settings: Settings,
}

/// What can also be changed later.
#[derive(clap::Args)]
#[group(id = "sandbox-settings")]
pub struct Settings {
    /// How many CPUs it may use, such as 0.5
    #[arg(long, value_name = "COUNT")]
    cpus: Option<f64>,
    /// The most memory it may use
    #[arg(long, value_name = "MB")]
    memory_mb: Option<u64>,
    /// The most disk it may use
    #[arg(long, value_name = "MB")]
    disk_mb: Option<u64>,
    /// The most processes and threads it may have
    #[arg(long, value_name = "COUNT")]
    max_processes: Option<u64>,
    /// Suspend it after being idle this long; 0 never does
    #[arg(long, value_name = "SECS")]
    idle_suspend_secs: Option<u64>,
    /// Whether a request wakes it
    #[arg(long, value_name = "BOOL")]
    auto_resume: Option<bool>,
    /// Delete it this long from now; 0 never does
    #[arg(long, value_name = "SECS")]
    ttl_secs: Option<u64>,
    /// A label to find it by; may be repeated, and replaces all earlier ones
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    #[command(flatten)]
    grants: Grants,
}

impl Blueprint {
    pub fn into_request(self) -> Result<CreateSandbox> {
        let Self { image, snapshot, mount: mounts, settings } = self;
        let mounts = mounts.iter().map(|text| mount(text)).collect::<Result<Vec<_>>>()?;
        let settings = settings.into_request()?;
        Ok(CreateSandbox {
            image,
            snapshot,
            mounts: (!mounts.is_empty()).then_some(mounts),
            cpus: settings.cpus,
            memory_mb: settings.memory_mb,
            disk_mb: settings.disk_mb,
            max_processes: settings.max_processes,
            idle_suspend_secs: settings.idle_suspend_secs,
            auto_resume: settings.auto_resume,
            ttl_secs: settings.ttl_secs,
            labels: settings.labels.unwrap_or_default(),
            network: settings.network,
            secrets: settings.secrets,
            ..CreateSandbox::default()
        })
    }
}

impl Settings {
    pub fn into_request(self) -> Result<UpdateSandbox> {
        let (network, secrets) = self.grants.into_fields()?;
        Ok(UpdateSandbox {
            network,
            secrets,
            cpus: self.cpus,
            memory_mb: self.memory_mb,
            disk_mb: self.disk_mb,
            max_processes: self.max_processes,
            idle_suspend_secs: self.idle_suspend_secs,
            auto_resume: self.auto_resume,
            ttl_secs: self.ttl_secs,
            labels: (!self.label.is_empty()).then(|| self.label.into_iter().collect()),
            ..UpdateSandbox::default()
        })
    }
}

fn label(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("give NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

fn mount(text: &str) -> Result<Mount> {
    let (source, target) =
        text.split_once(':').map_or((text, None), |(source, target)| (source, Some(target)));
    let source = std::path::absolute(source).context("give --mount as SOURCE or SOURCE:TARGET")?;
    Ok(Mount { source: source.to_string_lossy().into_owned(), target: target.map(str::to_owned) })
}
