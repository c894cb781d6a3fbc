//! `corral sandbox events`

use std::{pin::pin, process::ExitCode};

use anyhow::Result;
use corral_protocol::host::{HostEvent, HostEventPage, SandboxChange};
use futures_util::TryStreamExt;

use crate::{
    client::Client,
    output::{Output, line, word},
    turn::resuming,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only those of the sandbox with this name or id
    name: Option<String>,
    /// Start after this sequence
    #[arg(long, default_value_t = 0)]
    offset: u64,
    /// Keep printing new ones, as JSON one on each line
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(Args { name, mut offset, follow }: Args, host: &Client, output: Output) -> Result<ExitCode> {
    let wanted = |HostEvent { change, .. }: &HostEvent| {
        name.as_deref()
            .is_none_or(|name| [change.sandbox_name.as_str(), change.sandbox_id.as_str()].contains(&name))
    };
    if follow {
        // No event ends this stream.
        let mut events = pin!(resuming(host, host.get(&["v1", "events", "sse"]), offset, ""));
        while let Some(event) = events.try_next().await? {
            // A newer host may have kinds of event that this program does not know.
            if let Some(event) = serde_json::from_value(event).ok().filter(wanted) {
                output.print(&event, describe)?;
            }
        }
        return Ok(ExitCode::SUCCESS);
    }
    let mut all = HostEventPage { events: Vec::new(), has_more: true };
    while all.has_more {
        let page: HostEventPage = host.call(host.get(&["v1", "events"]).query(&[("offset", offset)])).await?;
        offset = page.events.last().map_or(offset, |last| last.sequence);
        all.events.extend(page.events.into_iter().filter(wanted));
        all.has_more = page.has_more;
    }
    output.print(&all, |all| match all.events.is_empty() {
        true => "No events.".into(),
        false => all.events.iter().map(describe).collect(),
    })
}

fn describe(event: &HostEvent) -> String {
    let SandboxChange { time, sandbox_name, kind, data, .. } = &event.change;
    let what = word(kind).trim_start_matches("sandbox.").replace('_', " ");
    let snapshot = data.snapshot.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
    let reason = data.reason.as_deref().map(|reason| format!(": {}", line(reason))).unwrap_or_default();
    format!("{}  {sandbox_name} {what} ({}){snapshot}{reason}\n", word(time), word(&data.cause))
}
