//! Copies of a sandbox, each going its own way.

use std::sync::Arc;

use corral_protocol::{Problem, ProblemKind, host::Cause, sandbox::ForkSandbox};
use futures_util::future::join_all;

use super::plan::Plan;
use crate::{Host, slot::Slot};

const MAX_FORKS: u32 = 100;

impl Host {
    /// Makes all of the forks or none. The source stays as it is, asleep or awake.
    pub(crate) async fn fork(
        &self,
        source: &Arc<Slot>,
        request: ForkSandbox,
    ) -> Result<Vec<Arc<Slot>>, Problem> {
        let count = request.count.unwrap_or(1);
        if !(1..=MAX_FORKS).contains(&count) {
            return Err(ProblemKind::InvalidRequest.with(format!("`count` must be from 1 to {MAX_FORKS}")));
        }
        self.change(source, Cause::Fork, move |change| async move {
            // Memory that was asked for by name must be there; by default, files will do.
            let (snapshot, no_memory) =
                match (change.capture(request.memory.unwrap_or(true)).await, request.memory) {
                    (Err(problem), None) if !problem.is(ProblemKind::Internal) => (
                        change.capture(false).await?,
                        Some(format!("it has only its source's files, as {problem}")),
                    ),
                    (captured, _) => (captured?, None),
                };
            let (host, source) = (change.host.clone(), change.slot.record());
            drop(change);

            let plans = (0..count).map(|_| Plan::fork(&source, &snapshot, no_memory.clone()));
            let made = join_all(plans.map(|plan| host.build(plan, Cause::Fork))).await;
            host.discard_snapshot(&snapshot.view.id).await;
            if made.iter().any(Result::is_err) {
                join_all(made.iter().flatten().map(|slot| host.delete(slot, Cause::Fork))).await;
            }
            made.into_iter().collect()
        })
        .await
    }
}
