//! `corral sandbox snapshots …`

use std::process::ExitCode;

use anyhow::Result;
use corral_protocol::snapshot::{Snapshot, SnapshotList};
use indicatif::HumanBytes;
use reqwest::Method;

use super::{delete_each, show::when};
use crate::{
    client::Client,
    output::{Output, table},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the snapshots, oldest first
    #[command(alias = "ls")]
    List {
        /// Only those of this sandbox
        name: Option<String>,
    },
    /// Delete snapshots
    #[command(alias = "rm")]
    Delete {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}

pub async fn run(command: Option<Command>, host: &Client, output: Output) -> Result<ExitCode> {
    match command.unwrap_or(Command::List { name: None }) {
        Command::List { name } => {
            output.print(&host.call(host.get(&["v1", "snapshots"]).query(&[("sandbox", name)])).await?, list)
        }
        Command::Delete { ids } => {
            let delete = async |id: &str| {
                host.send(host.request(Method::DELETE, &["v1", "snapshots", id])).await.map(drop)
            };
            delete_each(&ids, delete, output).await
        }
    }
}

fn list(SnapshotList { snapshots }: &SnapshotList) -> String {
    if snapshots.is_empty() {
        return "No snapshots.".into();
    }
    let row = |it: &Snapshot| {
        let memory = it.memory_bytes.map_or("-".into(), |bytes| HumanBytes(bytes).to_string());
        let files = HumanBytes(it.file_bytes).to_string();
        [it.id.to_string(), it.sandbox_name.to_string(), files, memory, when(it.created_at)]
    };
    table(["ID", "SANDBOX", "FILES", "MEMORY", "TAKEN"], snapshots.iter().map(row))
}
