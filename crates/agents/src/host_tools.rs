//! The MCP server that a host offers to every agent in a sandbox.
//!
//! It is added as an agent starts and is no part of the session, so it follows the sandbox through
//! forks and changes of its labels.

use corral_process::Profile;
use corral_protocol::session::{CreateSession, McpServer};

/// In work's environment, it holds the server's URL.
pub const MCP_URL_VARIABLE: &str = "CORRAL_MCP_URL";
const NAME: &str = "corral";

pub(crate) fn add(request: &mut CreateSession) {
    if let Some(server) = offered() {
        request.mcp.entry(NAME.into()).or_insert(server);
    }
}

/// For an agent that turns out to be unable to reach it. A session's own servers stay.
pub(crate) fn remove(request: &mut CreateSession) {
    if request.mcp.get(NAME) == offered().as_ref() {
        request.mcp.remove(NAME);
    }
}

fn offered() -> Option<McpServer> {
    let url = Profile::current().var(MCP_URL_VARIABLE)?.to_str().filter(|url| !url.is_empty())?.into();
    Some(McpServer::Remote { url, headers: Default::default() })
}
