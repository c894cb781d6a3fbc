//! Tells the work that an agent started from its own helpers, such as MCP servers.

use std::collections::HashMap;

use corral_process::Tree;

/// Whether a process of the tree has lost its line of parents to the agent, as `nohup server &` has.
pub async fn any_detached(tree: &Tree) -> bool {
    let (agent, descendants) = (tree.pid(), tree.descendants().await);
    crate::blocking(move || {
        let parents: HashMap<_, _> =
            descendants.iter().filter_map(|&pid| Some((pid, parent(pid)?))).collect();
        parents.values().any(|parent| *parent != agent && !parents.contains_key(parent))
    })
    .await
}

fn parent(pid: u32) -> Option<u32> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name, in parentheses, may hold anything. The state and the parent follow it.
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
}
