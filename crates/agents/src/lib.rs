//! Installs coding agents and translates their protocols into universal events.

mod interface;

pub use interface::*;
