//! `corral sandbox cp`

use std::{path::Path, process::ExitCode};

use anyhow::{Result, bail};
use indicatif::HumanBytes;

use super::enter;
use crate::{
    client::Client,
    output::{Output, line},
    remote,
};

#[derive(clap::Args)]
pub struct Args {
    /// A path here, or NAME:PATH in a sandbox, where a relative one starts at /workspace
    from: String,
    /// The same. A folder's contents are merged into it
    to: String,
    /// Read or write as this user of the sandbox, such as root
    #[arg(short, long)]
    user: Option<String>,
}

pub async fn run(Args { from, to, user }: Args, host: &Client, output: Output) -> Result<ExitCode> {
    let copied = match (in_sandbox(&from), in_sandbox(&to)) {
        (None, Some((name, path))) => {
            remote::upload(&enter(host, name).await?, Path::new(&from), path, user).await?
        }
        (Some((name, path)), None) => {
            remote::download(&enter(host, name).await?, path, Path::new(&to), user).await?
        }
        _ => bail!(
            "exactly one of the two must be in a sandbox, as NAME:PATH; \
             start a path here with ./ if it has a colon"
        ),
    };
    output.print(&copied, |copied| format!("Copied {} to {}", HumanBytes(copied.bytes), line(&copied.path)))
}

/// As with `scp`, a colon counts only before the first slash.
fn in_sandbox(place: &str) -> Option<(&str, &str)> {
    let (name, path) = place.split_once(':').filter(|(name, _)| !name.is_empty() && !name.contains('/'))?;
    Some((name, if path.is_empty() { "." } else { path }))
}
