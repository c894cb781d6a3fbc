//! Values that travel on the wire but must never reach a log.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Problem, ProblemKind};

/// Environment variables or HTTP headers. Any value may be a key, so none is ever printed.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Vars(pub BTreeMap<String, String>);

impl Vars {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Refuses what a process's environment cannot hold.
    pub fn check(&self) -> Result<(), Problem> {
        let unfit = |(name, value): &(&String, &String)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        };
        match self.0.iter().find(unfit) {
            Some((name, _)) => Err(ProblemKind::InvalidRequest.with(format!(
                "`env` cannot hold {name:?}: a name has no `=`, and neither it nor its value a NUL"
            ))),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Vars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Vars {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
