//! `corral sandbox audit`

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use console::style;
use corral_protocol::audit::{AuditPage, AuditRecord, Decision};

use crate::{
    client::Client,
    output::{self, Output},
};

const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Its name, or the id of one that was deleted
    name: String,
    /// Start after this record
    #[arg(long, default_value_t = 0)]
    offset: u64,
    /// Leave out what was allowed
    #[arg(long)]
    denied: bool,
    /// Wait for more
    #[arg(long, short)]
    follow: bool,
}

/// Prints one line for each record.
pub async fn run(
    Args { name, mut offset, denied, follow }: Args,
    client: &Client,
    output: Output,
) -> Result<ExitCode> {
    loop {
        let request = client.get(&["v1", "sandboxes", &name, "audit"]).query(&[("offset", offset)]);
        let page: AuditPage = client.call(request).await?;
        offset = page.records.last().map_or(offset, |record| record.sequence);
        for record in page.records.iter().filter(|record| !denied || record.decision == Decision::Denied) {
            output.print(record, line)?;
        }
        match (page.has_more, follow) {
            (true, _) => {}
            (false, true) => tokio::time::sleep(POLL).await,
            (false, false) => return Ok(ExitCode::SUCCESS),
        }
    }
}

fn line(record: &AuditRecord) -> String {
    let decision = match record.decision {
        Decision::Allowed => style("allowed").green(),
        Decision::Denied => style("denied ").red(),
    };
    let port = record.port.map(|port| format!(":{port}")).unwrap_or_default();
    let path = record.path.as_deref().unwrap_or_default();
    let what = record.method.clone().unwrap_or_else(|| output::word(&record.kind));
    let (sent, received) = (record.bytes_sent, record.bytes_received);
    let mut details = Vec::from_iter(record.status.map(|status| status.to_string()));
    if record.decision == Decision::Allowed {
        details.push(format!("{sent} B out, {received} B in, {} ms", record.duration_ms));
    }
    details.extend(record.rule.clone());
    details.extend(record.secrets.iter().map(|id| format!("sent {id}")));
    details.extend(record.secrets_withheld.iter().map(|id| format!("withheld {id}")));
    details.extend(record.reason.clone());
    let target = format!("{what} {}{port}{path}", record.host);
    let details = details.join(", ");
    format!(
        "{} {decision} {}  {}",
        style(record.time).dim(),
        output::line(&target),
        style(output::line(&details)).dim()
    )
}
