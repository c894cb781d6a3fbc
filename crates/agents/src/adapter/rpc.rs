//! JSON-RPC 2.0, one message a line.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Lenient, Outbox, Unknown};

/// Requests in flight. `T` says what each was for.
pub struct Rpc<T> {
    last_id: u64,
    waiting: HashMap<u64, T>,
}

pub enum Incoming<T> {
    Response(T, Result<Value, Failure>),
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
}

pub struct Failure {
    pub code: i64,
    pub message: String,
}

impl<T> Default for Rpc<T> {
    fn default() -> Self {
        Self { last_id: 0, waiting: HashMap::new() }
    }
}

impl<T> Rpc<T> {
    pub fn request(&mut self, purpose: T, method: &str, params: Value, out: &mut Outbox) {
        self.last_id += 1;
        self.waiting.insert(self.last_id, purpose);
        out.write(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
    }

    pub fn parse(&mut self, line: &str) -> Result<Incoming<T>, Unknown> {
        let mut message: serde_json::Map<String, Value> = serde_json::from_str(line)?;
        let mut take = |field| message.remove(field).unwrap_or_default();
        Ok(match (take("method"), take("id")) {
            (Value::String(method), Value::Null) => Incoming::Notification { method, params: take("params") },
            (Value::String(method), id) => Incoming::Request { id, method, params: take("params") },
            (_, id) => {
                let purpose = id.as_u64().and_then(|id| self.waiting.remove(&id)).ok_or(Unknown)?;
                let error = take("error");
                Incoming::Response(
                    purpose,
                    if error.is_null() { Ok(take("result")) } else { Err(failure(&error)) },
                )
            }
        })
    }
}

fn failure(error: &Value) -> Failure {
    let message = match &error["data"] {
        Value::Null => error["message"].text().into(),
        data => format!("{}: {data}", error["message"].text()),
    };
    Failure { code: error["code"].as_i64().unwrap_or_default(), message }
}

pub fn notify(method: &str, params: Value, out: &mut Outbox) {
    out.write(json!({"jsonrpc": "2.0", "method": method, "params": params}));
}

pub fn respond(id: &Value, result: Value, out: &mut Outbox) {
    out.write(json!({"jsonrpc": "2.0", "id": id, "result": result}));
}

/// Answers a request that the adapter does not know, so that the agent does not wait for ever.
pub fn reject(id: &Value, out: &mut Outbox) -> Result<(), Unknown> {
    out.write(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}));
    Err(Unknown)
}
