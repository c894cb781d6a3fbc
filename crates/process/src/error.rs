use std::io;
use std::path::PathBuf;

use corral_protocol::{Problem, ProblemKind};

use crate::UserError;

/// Why a child did not start.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error("the program {0:?} was not found; install it, or give its full path")]
    NotFound(String),
    #[error("cannot run {program:?}: {cause}")]
    Program { program: String, cause: io::Error },
    #[error("cannot enter the folder {path:?}: {cause}")]
    Folder { path: PathBuf, cause: io::Error },
    #[error("cannot act as the user {name:?}, which takes a server that runs as root: {cause}")]
    User { name: String, cause: io::Error },
    #[error("{0}")]
    Invalid(String),
    #[error("cannot {step}: {cause}")]
    System { step: &'static str, cause: io::Error },
}

impl SpawnError {
    pub(crate) fn during<E: Into<io::Error>>(step: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::System { step, cause: cause.into() }
    }
}

impl From<SpawnError> for Problem {
    fn from(error: SpawnError) -> Self {
        match &error {
            SpawnError::User { .. } => ProblemKind::Forbidden,
            // Out of processes, descriptors or memory.
            SpawnError::System { .. } => ProblemKind::Unavailable,
            _ => ProblemKind::InvalidRequest,
        }
        .with(error)
    }
}

impl From<UserError> for Problem {
    fn from(error: UserError) -> Self {
        match &error {
            UserError::Unknown(_) => ProblemKind::InvalidRequest,
            UserError::Refused { .. } => ProblemKind::Forbidden,
        }
        .with(error)
    }
}
