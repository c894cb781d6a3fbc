//! Where sessions are written down.

use corral_journal::{Commit, Notes, Summary};
use corral_protocol::{Problem, id::SessionId};

use crate::History;

pub enum Ledger {
    /// The server's own journal.
    Local(History),
}

impl Ledger {
    /// The sessions that have a turn open or queued.
    pub async fn unfinished(&self) -> Result<Vec<SessionId>, Problem> {
        match self {
            Self::Local(history) => history.unfinished().await,
        }
    }

    pub async fn load(&self, id: &SessionId) -> Result<Option<(Summary, Notes)>, Problem> {
        match self {
            Self::Local(history) => history.load(id).await,
        }
    }

    /// Gives the session's last sequence, once the commit is synced.
    pub async fn commit(&self, id: &SessionId, commit: Commit) -> Result<u64, Problem> {
        match self {
            Self::Local(history) => history.commit(id, commit).await,
        }
    }

    pub async fn delete(&self, id: &SessionId) -> Result<(), Problem> {
        match self {
            Self::Local(history) => history.delete(id).await,
        }
    }
}
