use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use corral_protocol::{Problem, ProblemKind};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot {step} {path:?}: {cause}")]
    Io { step: &'static str, path: PathBuf, cause: io::Error },
    #[error("{path:?} {reason}")]
    Unsuitable { path: PathBuf, reason: &'static str },
    #[error("{path:?} {reason}")]
    InTheWay { path: PathBuf, reason: &'static str },
    #[error("the archive's entry {name:?} {reason}; nothing was unpacked")]
    Entry { name: PathBuf, reason: &'static str },
    #[error("the content did not arrive whole, so nothing was written: {0}")]
    Interrupted(io::Error),
    #[error("the content is not a whole tar or tar.gz archive, so nothing was unpacked: {0}")]
    Archive(io::Error),
}

/// Names the step and the path of a failed system call.
pub(crate) trait During<T> {
    fn during(self, step: &'static str, path: &Path) -> Result<T, FileError>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, step: &'static str, path: &Path) -> Result<T, FileError> {
        self.map_err(|cause| FileError::Io { step, path: path.to_owned(), cause: cause.into() })
    }
}

impl From<FileError> for Problem {
    fn from(error: FileError) -> Self {
        use ProblemKind::{Conflict, Forbidden, Internal, InvalidRequest, NotFound, StorageFull};
        let (kind, way_out) = match &error {
            FileError::Io { cause, .. } => match cause.kind() {
                ErrorKind::NotFound => (NotFound, ""),
                ErrorKind::PermissionDenied => (Forbidden, "; name a `user` who may"),
                ErrorKind::ReadOnlyFilesystem => (Forbidden, ""),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                    (StorageFull, "; free some space and try again")
                }
                ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty | ErrorKind::ResourceBusy => {
                    (Conflict, "")
                }
                ErrorKind::NotADirectory
                | ErrorKind::IsADirectory
                | ErrorKind::InvalidFilename
                | ErrorKind::InvalidInput => (InvalidRequest, ""),
                _ if rustix::io::Errno::from_io_error(cause) == Some(rustix::io::Errno::LOOP) => {
                    (InvalidRequest, "")
                }
                _ => (Internal, ""),
            },
            FileError::InTheWay { .. } => (Conflict, ""),
            _ => (InvalidRequest, ""),
        };
        kind.with(format!("{error}{way_out}"))
    }
}
