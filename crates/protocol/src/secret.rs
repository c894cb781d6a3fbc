//! Values that travel on the wire but must never reach a log.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Environment variables or HTTP headers. Any value may be a key, so none is ever printed.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Vars(pub BTreeMap<String, String>);

impl Vars {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first name that a process's environment cannot hold, by itself or for its value.
    pub fn first_invalid(&self) -> Option<&str> {
        self.0
            .iter()
            .find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0'))
            .map(|(name, _)| name.as_str())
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
