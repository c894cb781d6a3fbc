//! Operations as MCP tools, over its HTTP transport. It keeps no session, so an agent that was
//! suspended, forked or left by a restarted host goes on as before.

use corral_gateway::{Caller, Recorder};
use serde_json::{Value, json};

use crate::Operations;

/// Newest first. Tools are the same in all of them.
const VERSIONS: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;

impl Operations {
    /// A notification has no answer.
    pub(crate) async fn answer_mcp(
        &self,
        caller: &Caller,
        message: Value,
        recorder: &Recorder,
    ) -> Option<Value> {
        let Some(method) = message["method"].as_str() else {
            return Some(error(&message["id"], INVALID_REQUEST, "send one JSON-RPC request at a time"));
        };
        let (id, params) = (message.get("id")?, &message["params"]);
        let result = match method {
            "initialize" => json!({
                "protocolVersion": VERSIONS.iter().find(|it| params["protocolVersion"] == **it).unwrap_or(&VERSIONS[0]),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "corral", "version": env!("CARGO_PKG_VERSION")},
            }),
            "ping" => json!({}),
            "tools/list" => json!({"tools": self.describe(caller)}),
            "tools/call" => {
                let name = params["name"].as_str().unwrap_or_default();
                let called = self.call(caller, name, params["arguments"].clone(), recorder).await;
                // As a result, so that the model reads what was wrong and can mend it.
                let (failed, text) = (called.is_err(), called.unwrap_or_else(|problem| problem.detail));
                json!({"content": [{"type": "text", "text": text}], "isError": failed})
            }
            _ => return Some(error(id, METHOD_NOT_FOUND, "this server has only tools")),
        };
        Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }
}

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
