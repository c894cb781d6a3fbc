//! Sessions, processes and files behind HTTP.

pub mod files;
pub mod processes;
