//! Opens the way to a sandbox's operations, and tells it where they are.

use corral_gateway::{Caller, Grants, INTERNAL_HOST};
use corral_operations::{CALLS_PATH, MCP_PATH};

use crate::{Host, catalog::SandboxRecord};

impl Host {
    pub(super) fn grants_with_operations(&self, record: &SandboxRecord) -> Grants {
        Grants { internal: self.operations.serves(&record.caller()), ..record.grants() }
    }

    /// None for a sandbox that has no operations.
    pub(super) fn operations_variables(&self, caller: &Caller) -> impl Iterator<Item = (String, String)> {
        let paths = [("CORRAL_OPERATIONS_URL", CALLS_PATH), (corral_agents::MCP_URL_VARIABLE, MCP_PATH)];
        let paths = self.operations.serves(caller).then_some(paths).into_iter().flatten();
        paths.map(|(name, path)| (name.into(), format!("http://{INTERNAL_HOST}{path}")))
    }
}
