//! The gateway from a shell: secrets, grants, the audit log and diagnosis.

pub mod agent_key;
pub mod audit;
pub mod doctor;
pub mod grants;
pub mod secret;
