//! Runs coding agents in stateful sandboxes and controls them over HTTP.

fn main() {}
