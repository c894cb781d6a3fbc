//! The types on Corral's wire, with no I/O.
//!
//! They are the one source of the OpenAPI document. Requests and resources are camelCase; events
//! are snake_case.

pub mod agent;
pub mod event;
pub mod fs;
pub mod id;
pub mod item;
pub mod problem;
pub mod process;
pub mod secret;
pub mod session;
pub mod terminal;
pub mod time;

pub use problem::{Problem, ProblemKind};
pub use time::Time;
