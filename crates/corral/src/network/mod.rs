//! The gateway from a shell: secrets, grants, the audit log and diagnosis.

pub mod secret;
