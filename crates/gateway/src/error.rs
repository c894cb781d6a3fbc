//! Why the gateway could not start, and how its failures are worded.

use std::{error::Error, fmt::Display};

#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {cause}")]
pub struct OpenError {
    step: String,
    cause: String,
}

pub trait Step<T> {
    fn step(self, step: impl Display) -> Result<T, OpenError>;
}

impl<T, E: Display> Step<T> for Result<T, E> {
    fn step(self, step: impl Display) -> Result<T, OpenError> {
        self.map_err(|cause| OpenError { step: step.to_string(), cause: cause.to_string() })
    }
}

/// An error and its causes, outermost first.
pub fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// The innermost cause, which in HTTP libraries is the one that says something.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    chain(error).last().unwrap_or(error).to_string()
}
