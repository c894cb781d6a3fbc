//! Connects sandboxes to the gateway, for as long as they have processes.

mod model;
mod operations;
mod survey;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use corral_gateway::{Caller, Grants, Link, Namespace, Setup};
use corral_protocol::{
    Problem, ProblemKind,
    id::{SandboxId, SecretId},
    network::{Check, Diagnose, Diagnosis, Step},
    sandbox::SandboxStatus,
};

use crate::{
    Host,
    catalog::SandboxRecord,
    problem::{OrProblem, runtime_id},
    slot::Slot,
};

/// How long a suspend waits for a model to finish its answer. After that the agent has to ask again.
const CALL_GRACE: Duration = Duration::from_secs(5);
/// Less than this is keep-alives. A request counts for as much by itself.
const NOTABLE_BYTES: u64 = corral_gateway::TRAFFIC_PER_REQUEST;

#[derive(Default)]
pub struct Uplinks {
    links: Mutex<HashMap<SandboxId, Arc<Link>>>,
    surveys: survey::Surveys,
}

impl Uplinks {
    fn get(&self, id: &SandboxId) -> Option<Arc<Link>> {
        self.links.lock().expect("not poisoned").get(id).cloned()
    }

    /// Closes a sandbox's listeners and connections, which would keep its namespace alive.
    pub fn unplug(&self, id: &SandboxId) {
        let link = self.links.lock().expect("not poisoned").remove(id);
        drop(link);
    }

    pub fn unplug_all(&self) {
        let links = std::mem::take(&mut *self.links.lock().expect("not poisoned"));
        drop(links);
    }

    /// Gives a model call in flight a moment to finish.
    pub async fn settle(&self, id: &SandboxId) {
        if let Some(link) = self.get(id) {
            link.settle(CALL_GRACE).await;
        }
    }

    /// Whether the sandbox has made notable use of the network since `mark`, which it then moves on.
    pub fn was_used(&self, id: &SandboxId, mark: &mut u64) -> bool {
        let Some(link) = self.get(id) else { return false };
        let used = link.traffic().abs_diff(*mark) >= NOTABLE_BYTES || link.is_calling();
        if used {
            *mark = link.traffic();
        }
        used
    }
}

impl SandboxRecord {
    fn caller(&self) -> Caller {
        let view = &self.view;
        Caller {
            id: view.id.to_string(),
            name: view.name.to_string(),
            owner: self.owner.clone(),
            labels: view.labels.clone(),
        }
    }

    fn grants(&self) -> Grants {
        Grants {
            network: self.view.network.clone(),
            registry_rules: self.registry_rules.clone(),
            secrets: self.view.secrets.clone(),
            agents: self.view.agents.clone(),
            env: self.env.clone(),
            internal: false,
        }
    }
}

impl Host {
    /// Opens the gateway in a sandbox that has just started or resumed. A port that cannot be opened
    /// does not keep it from running: it only has less network, and a diagnosis says so.
    pub(crate) async fn plug(&self, record: &SandboxRecord) -> Result<(), Problem> {
        let id = &record.view.id;
        let pid = self.runtime.sandbox(&runtime_id(id.as_str())).pid().await.or_problem()?;
        // With its processes gone, connecting to its server is what tells why.
        let namespace = pid.and_then(|pid| Namespace::of(pid).ok());
        let Some(namespace) = namespace else { return Ok(()) };
        if !self.uplinks.get(id).is_some_and(|link| link.is_in(&namespace)) {
            let link = self.gateway.attach(namespace).into();
            let old = self.uplinks.links.lock().expect("not poisoned").insert(id.clone(), link);
            drop(old);
        }
        match self.regrant(record).await {
            Err(problem) if problem.is(ProblemKind::Conflict) => {
                tracing::warn!(sandbox = %id, %problem, "a sandbox lacks part of its network");
                Ok(())
            }
            other => other,
        }
    }

    /// Puts a record's grants in force, if its sandbox has processes.
    pub(crate) async fn regrant(&self, record: &SandboxRecord) -> Result<(), Problem> {
        match self.uplinks.get(&record.view.id) {
            Some(link) => link.set(record.caller(), self.grants_with_operations(record)).await,
            None => Ok(()),
        }
    }

    pub(crate) fn network_setup(&self, record: &SandboxRecord) -> Setup {
        let mut setup = self.gateway.setup(&record.caller(), &record.grants());
        setup.env.0.extend(self.operations_variables(&record.caller()));
        setup
    }

    /// Refuses grants that cannot work. A secret in `held` may have been deleted since it was granted.
    pub(crate) fn check_grants(&self, record: &SandboxRecord, held: &[SecretId]) -> Result<(), Problem> {
        let mut grants = record.grants();
        grants.agents.keys().try_for_each(|agent| self.check_agent(agent))?;
        let is_new_or_there =
            |id: &SecretId| !held.contains(id) || self.gateway.has_secret(&record.owner, id);
        grants.secrets.retain(is_new_or_there);
        grants.agents.retain(|_, id| is_new_or_there(id));
        self.gateway.check(&record.owner, &grants)
    }

    /// Wakes nothing.
    pub(crate) async fn diagnose(&self, slot: &Slot, request: &Diagnose) -> Result<Diagnosis, Problem> {
        let record = slot.record();
        let (status, link) = (serde_json::json!(record.view.status), self.uplinks.get(&slot.id));
        let status = status.as_str().unwrap_or_default();
        let state = match (record.view.status, link) {
            (SandboxStatus::Running, Some(link)) => match link.is_listening().await {
                true => Ok("it is running".into()),
                false => Err(
                    "a program in it holds a port that the gateway needs; stop that, and set `network` again"
                        .into(),
                ),
            },
            (SandboxStatus::Suspended | SandboxStatus::Frozen | SandboxStatus::Stopped, _)
                if record.view.auto_resume =>
            {
                Ok(format!("it is {status}, and a request would wake it"))
            }
            _ => Err(format!(
                "it is {status}; {}",
                record.view.status_reason.as_deref().unwrap_or("resume it")
            )),
        };
        let mut found = match state.is_ok() {
            true => {
                self.gateway.diagnose(record.caller(), self.grants_with_operations(&record), request).await?
            }
            false => Diagnosis::default(),
        };
        let (ok, detail) = (state.is_ok(), state.unwrap_or_else(|fault| fault));
        found.steps.insert(0, Step { check: Check::Sandbox, ok, detail });
        Ok(found)
    }
}
