//! These tests run real sandboxes. They need root, and what `scripts/install-runtime` and
//! `scripts/install-test-tools` install.

mod boundary;
mod checkpoints;
mod crashes;
mod driver;
mod images;
mod lifecycle;
mod limits;
mod registries;
mod rig;
mod suspend;
mod without_criu;
