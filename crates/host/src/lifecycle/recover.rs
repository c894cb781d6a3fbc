//! Brings the catalog and the machine back into agreement when the host starts.

use std::collections::HashSet;

use corral_protocol::{Problem, host::Cause, sandbox::SandboxStatus};
use corral_sandbox::{Id, State};

use super::Change;
use crate::{Host, problem::OrProblem, slot::Slot};

impl Host {
    /// A sandbox that was suspended in good order needs nothing, and is not looked at.
    pub(crate) async fn recover(&self) -> Result<(), Problem> {
        let live: HashSet<_> =
            self.runtime.live_ids().await.or_problem()?.iter().map(Id::to_string).collect();
        for record in self.catalog.sandboxes().await? {
            let at_rest = matches!(record.view.status, SandboxStatus::Suspended | SandboxStatus::Stopped)
                && record.rolling_back_to.is_none()
                && !live.contains(record.view.id.as_str());
            let slot = Slot::new(self, record);
            self.registry.insert(&slot);
            if !at_rest {
                let _turn = slot.turn.clone().lock_owned().await;
                let change = Change { host: self.clone(), slot, cause: Cause::Recovery, _turn };
                self.changes.spawn(async move {
                    if let Err(problem) = change.reconcile().await {
                        tracing::error!(sandbox = %change.slot.id, %problem, "cannot recover a sandbox");
                    }
                });
            }
        }

        // Listed before any request is served, so that nothing that is being made is among them.
        let mut sandboxes = self.runtime.sandbox_ids().await.or_problem()?;
        sandboxes.retain(|id| !self.registry.contains(id.as_str()));
        let snapshots = self.runtime.snapshot_ids().await.or_problem()?;
        let host = self.clone();
        self.background(async move { host.sweep(sandboxes, snapshots).await });
        Ok(())
    }

    /// Removes what a crash left half made or half deleted, and the last host's warm sandboxes.
    async fn sweep(&self, sandboxes: Vec<Id>, snapshots: Vec<Id>) {
        for id in sandboxes.iter().filter_map(|id| id.as_str().parse().ok()) {
            self.scrap(&id, None).await;
        }
        if let Ok(known) = self.catalog.snapshots().await {
            let known: HashSet<_> = known.into_iter().map(|snapshot| snapshot.view.id).collect();
            for id in
                snapshots.iter().filter_map(|id| id.as_str().parse().ok()).filter(|id| !known.contains(id))
            {
                self.discard_snapshot(&id).await;
            }
        }
        self.garbage_made.notify_one();
    }
}

impl Change {
    async fn reconcile(&self) -> Result<(), Problem> {
        let record = self.slot.record();
        if record.rolling_back_to.is_some() {
            return self.wake().await.map(drop);
        }
        match (self.slot.machine.state().await.or_problem()?, record.view.status) {
            (State::Suspended, _) => self.reached(SandboxStatus::Suspended, None).await,
            (State::Frozen, SandboxStatus::Failed) => {}
            (State::Frozen, _) => self.reached(SandboxStatus::Frozen, None).await,
            // It outlived the last host; or the machine restarted, and it starts again with its files.
            (State::Running, _) | (State::Stopped, SandboxStatus::Running | SandboxStatus::Frozen) => {
                self.wake().await?;
            }
            (State::Stopped, SandboxStatus::Failed) => self.slot.history.interrupt_all().await?,
            (State::Stopped, _) => self.found_stopped("the machine stopped while it was resuming").await?,
        }
        Ok(())
    }
}
