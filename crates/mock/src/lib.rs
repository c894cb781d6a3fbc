//! A small ACP agent that needs no key, model or install.
//!
//! | Message | The agent |
//! |---|---|
//! | `run: CMD` | asks permission, and runs the command in the session's folder |
//! | `write: PATH \| TEXT` | asks permission, and writes the file |
//! | `ask: QUESTION \| OPTION \| …` | asks the user |
//! | `todo: A, B` | sets its todo list |
//! | `think: TEXT` | reasons, then answers |
//! | `recall` | says the session's earlier messages |
//! | `look` | says what was attached |
//! | anything else | echoes it |

mod history;
mod link;
mod shell;
mod turn;

use std::{io, path::PathBuf};

use serde_json::{Value, json};

use history::History;
use link::Link;

const METHOD_NOT_FOUND: i64 = -32601;
const INTERNAL_ERROR: i64 = -32603;
const RESOURCE_NOT_FOUND: i64 = -32002;

struct Session {
    history: History,
    folder: PathBuf,
    planning: bool,
}

/// Serves one session on standard input and output, until the input ends.
pub fn run() {
    let mut link = Link::open();
    let mut session = None;
    while let Some(message) = link.next() {
        let Some(method) = message["method"].as_str().filter(|_| !message["id"].is_null()) else { continue };
        match handle(method, &message["params"], &mut session, &mut link) {
            Ok(result) => link.send(json!({"id": message["id"], "result": result})),
            Err((code, text)) => {
                link.send(json!({"id": message["id"], "error": {"code": code, "message": text}}))
            }
        }
    }
}

fn handle(
    method: &str,
    params: &Value,
    session: &mut Option<Session>,
    link: &mut Link,
) -> Result<Value, (i64, String)> {
    let id = text(&params["sessionId"]);
    let history = match (method, session.as_mut()) {
        ("initialize", _) => return Ok(introduction()),
        ("session/new", _) => History::create(),
        ("session/resume", _) => History::open(id),
        ("session/fork", _) => History::open(id).and_then(|source| source.fork()),
        ("session/prompt", Some(session)) => {
            return turn::take(session, &params["prompt"], link).map_err(failure);
        }
        ("session/set_mode", Some(session)) => {
            session.planning = params["modeId"] == "plan";
            return Ok(json!({}));
        }
        ("_session/steering", _) => return Ok(json!({"outcome": "promptRequired"})),
        _ => return Err((METHOD_NOT_FOUND, format!("the mock agent cannot do {method} now"))),
    };
    if params["mcpServers"].as_array().is_some_and(|servers| !servers.is_empty()) {
        return Err((INTERNAL_ERROR, "the mock agent uses no MCP servers".into()));
    }
    let history = history.map_err(failure)?;
    link.session.clone_from(&history.id);
    *session = Some(Session { history, folder: text(&params["cwd"]).into(), planning: false });
    Ok(json!({
        "sessionId": link.session,
        "modes": {"currentModeId": "default", "availableModes": [
            {"id": "default", "name": "Default"},
            {"id": "plan", "name": "Plan", "description": "Says what it would do, and changes nothing"},
        ]},
        "configOptions": [{
            "id": "model", "name": "Model", "category": "model", "type": "select",
            "currentValue": "mock", "options": [{"value": "mock", "name": "Mock"}],
        }],
    }))
}

fn introduction() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": {"name": "mock", "version": env!("CARGO_PKG_VERSION")},
        "agentCapabilities": {
            "promptCapabilities": {"image": true},
            "sessionCapabilities": {"resume": {}, "fork": {}},
        },
        "_meta": {"steering": {"supported": true}},
    })
}

fn failure(error: io::Error) -> (i64, String) {
    let code = if error.kind() == io::ErrorKind::NotFound { RESOURCE_NOT_FOUND } else { INTERNAL_ERROR };
    (code, format!("cannot use the mock agent's history: {error}"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
