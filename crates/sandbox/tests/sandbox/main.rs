//! These tests run real sandboxes. They need root, and what `scripts/install-runtime` and
//! `scripts/install-test-tools` install.

mod checkpoints;
mod lifecycle;
mod rig;
mod suspend;
