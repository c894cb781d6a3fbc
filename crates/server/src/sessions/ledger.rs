//! Where sessions are written down.

use std::sync::Arc;

use corral_journal::{Commit, Notes, Summary};
use corral_protocol::{Problem, id::SessionId};

use crate::{History, guest::Uplink};

pub enum Ledger {
    /// The server's own journal.
    Local(History),
    /// In a sandbox, the host's: there, neither a full disk nor a rollback can harm it.
    Host(Arc<Uplink>),
}

impl Ledger {
    pub async fn load(&self, id: &SessionId) -> Result<Option<(Summary, Notes)>, Problem> {
        match self {
            Self::Local(history) => history.load(id).await,
            Self::Host(uplink) => uplink.call(id, None).await,
        }
    }

    /// Gives the session's last sequence, once the commit is synced.
    pub async fn commit(&self, id: &SessionId, commit: Commit) -> Result<u64, Problem> {
        match self {
            Self::Local(history) => history.commit(id, commit).await,
            Self::Host(uplink) => uplink.call(id, Some(commit)).await,
        }
    }

    pub async fn delete(&self, id: &SessionId) -> Result<(), Problem> {
        match self {
            Self::Local(history) => history.delete(id).await,
            // A sandbox can only append. The host deletes when it passes the caller's answer on.
            Self::Host(_) => Ok(()),
        }
    }
}
