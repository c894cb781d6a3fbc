//! `corral server`

use std::process::ExitCode;

use anyhow::{Context, Result};
use corral_agents::Agents;
use corral_journal::Journal;
use corral_server::Server;

pub use super::Args;
use super::{Prepared, Service};
use crate::data_dir::Role;

pub fn run(args: Args) -> Result<ExitCode> {
    let prepared = Prepared::new(args, Role::Server)?;
    super::block_on(async {
        let service = Service::listen(prepared).await?;
        let Prepared { config, claim, agent_idle, .. } = &service.prepared;
        corral_process::adopt_orphans(&claim.folder).context("cannot take charge of child processes")?;
        let journal = Journal::open(&claim.folder.join("journal.db"))?;
        let agents = Agents::new(config.agents_dir()?, config.agents.clone());
        let server = Server::open(journal, agents, *agent_idle).await?;
        let router = service.guard(server.router());
        service.serve(router, server.close()).await
    })
}
