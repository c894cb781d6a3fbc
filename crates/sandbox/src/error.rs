use std::{fmt::Display, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Every message names the cause and can be shown to a person as it is.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{0} does not exist")]
    NotFound(String),
    #[error("{0} already exists")]
    Exists(String),
    /// The caller's input cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The call makes no sense in the sandbox's present state.
    #[error("the sandbox is {state}, so it cannot {action}")]
    WrongState { state: crate::State, action: &'static str },
    /// This machine cannot do it; the message holds the remedy.
    #[error("{0}")]
    Unsupported(String),
    /// Memory could not be saved. The sandbox is as it was before the call.
    #[error("memory could not be saved: {0}")]
    DumpFailed(String),
    /// Memory could not be restored. The files are whole, and `start` runs the sandbox from them.
    #[error("memory could not be restored: {0}")]
    MemoryLost(String),
    /// A registry or an archive did not deliver a usable image.
    #[error("{0}")]
    Image(String),
    /// A program that this crate ran, or pid 1, failed.
    #[error("could not {step}: {detail}")]
    Program { step: String, detail: String },
    #[error("could not {step}: {source}")]
    Io { step: String, source: io::Error },
}

impl Error {
    /// Whether the host's disk is full.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == io::ErrorKind::StorageFull)
    }
}

/// Names the step that a system call belongs to.
pub(crate) trait Step<T> {
    fn step(self, step: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: impl Display) -> Result<T> {
        self.map_err(|source| Error::Io { step: step.to_string(), source: source.into() })
    }
}

/// Turns "no such file" into `None`.
pub(crate) trait IfFound<T> {
    fn if_found(self) -> io::Result<Option<T>>;
}

impl<T, E: Into<io::Error>> IfFound<T> for Result<T, E> {
    fn if_found(self) -> io::Result<Option<T>> {
        match self.map_err(Into::into) {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}
