//! An ACP agent that answers the prompt "N" with N numbered pieces of text, as fast as a pipe takes them.

use std::io::{BufRead, BufWriter, Write, stdin, stdout};

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// Stands on both sides of a piece's number, and nowhere else in either server's stream.
pub const MARK: u8 = b'~';

const BEFORE: &str = r#"{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"burst","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"#;

pub fn serve() -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, stdout().lock());
    for line in stdin().lock().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let result = match request["method"].as_str() {
            Some("initialize") => json!({ "protocolVersion": 1, "agentCapabilities": {}, "authMethods": [] }),
            Some("session/new") => json!({ "sessionId": "burst" }),
            Some("session/prompt") => {
                let count: u64 =
                    request["params"]["prompt"][0]["text"].as_str().context("no prompt")?.parse()?;
                for number in 0..count {
                    writeln!(out, "{BEFORE}\"~{number}~ and a few words \"}}}}}}}}")?;
                }
                json!({ "stopReason": "end_turn" })
            }
            _ => json!({}),
        };
        writeln!(out, "{}", json!({ "jsonrpc": "2.0", "id": id, "result": result }))?;
        out.flush()?;
    }
    Ok(())
}
