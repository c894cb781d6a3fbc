//! `corral api agents …`

use std::process::ExitCode;

use anyhow::Result;
use corral_protocol::{
    agent::{AgentInfo, AgentList, Choice, InstallAgent, ModeList, ModelList},
    id::AgentId,
};

use crate::{
    client::Client,
    output::{Output, table},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the agents, and whether each is ready to use
    List,
    /// List the models that an agent offers
    Models { agent: AgentId },
    /// List an agent's modes
    Modes { agent: AgentId },
    /// Install an agent on the server
    Install {
        agent: AgentId,
        /// An exact version, instead of the tested one
        #[arg(long)]
        version: Option<String>,
    },
}

pub async fn run(command: Command, client: &Client, output: Output) -> Result<ExitCode> {
    match command {
        Command::List => output.print(&list(client).await?, |list| agents(&list.agents)),
        Command::Models { agent } => {
            let list: ModelList =
                client.call(client.get(&["v1", "agents", agent.as_str(), "models"])).await?;
            output.print(&list, |list| choices(&list.models))
        }
        Command::Modes { agent } => {
            let list: ModeList = client.call(client.get(&["v1", "agents", agent.as_str(), "modes"])).await?;
            output.print(&list, |list| choices(&list.modes))
        }
        Command::Install { agent, version } => output
            .print(&install(client, &agent, version).await?, |agent| agents(std::slice::from_ref(agent))),
    }
}

/// The server would install a missing agent by itself, but could not show how far it is.
pub async fn ensure_installed(client: &Client, id: &AgentId) -> Result<()> {
    if list(client).await?.agents.iter().any(|agent| agent.id == *id && !agent.installed) {
        install(client, id, None).await?;
    }
    Ok(())
}

async fn list(client: &Client) -> Result<AgentList> {
    client.call(client.get(&["v1", "agents"])).await
}

async fn install(client: &Client, id: &AgentId, version: Option<String>) -> Result<AgentInfo> {
    client
        .call_slowly(client.post(&["v1", "agents", id.as_str(), "install"]).json(&InstallAgent { version }))
        .await
}

fn agents(agents: &[AgentInfo]) -> String {
    let yes = |answer| if answer { "yes" } else { "no" }.to_owned();
    let row = |it: &AgentInfo| {
        [
            it.id.to_string(),
            yes(it.installed),
            it.version.clone().unwrap_or_default(),
            yes(it.credentials_available),
        ]
    };
    table(["AGENT", "INSTALLED", "VERSION", "CREDENTIALS"], agents.iter().map(row))
}

fn choices(choices: &[Choice]) -> String {
    let row = |it: &Choice| [it.id.clone(), it.name.clone(), it.description.clone().unwrap_or_default()];
    table(["ID", "NAME", "DESCRIPTION"], choices.iter().map(row))
}
