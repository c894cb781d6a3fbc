//! `corral server`

use std::process::ExitCode;

use anyhow::{Context, Result};
use corral_agents::Agents;
use corral_journal::Journal;
use corral_server::Server;

pub use super::Args;
use super::Service;
use crate::data_dir::Role;

pub fn run(args: Args) -> Result<ExitCode> {
    super::block_on(async {
        let service = Service::prepare(args, Role::Server).await?;
        let folder = &service.claim.folder;
        corral_process::adopt_orphans(folder).context("cannot take charge of child processes")?;
        let journal = Journal::open(&folder.join("journal.db"))?;
        let agents = Agents::new(service.config.agents_dir()?, service.config.agents.clone());
        let server = Server::open(journal, agents, service.agent_idle).await?;
        service.serve(server.router(), server.close()).await
    })
}
