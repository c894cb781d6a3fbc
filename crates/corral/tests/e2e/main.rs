//! End-to-end tests: the real binary, over HTTP and from the command line.

mod access;
mod cli;
mod durability;
mod machine;
mod sessions;
mod settings;
mod streams;
mod unruly;
