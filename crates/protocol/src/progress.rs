//! The events of a slow request that was asked to report its progress.

use serde::{Deserialize, Serialize};

use crate::Problem;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Progress<T> {
    Step {
        message: String,
    },
    /// The last event, with what the plain request would have answered.
    Done {
        result: T,
    },
    Failed {
        problem: Problem,
    },
}
