//! One turn: the prompt, then whatever was steered in meanwhile.

use std::{fs, io};

use corral_protocol::id::fresh;
use serde_json::{Value, json};

use crate::{
    Session,
    link::{Cancelled, Link},
    shell, text,
};

/// Made up, like the tokens, which are words.
const COST_PER_MESSAGE: f64 = 0.001;

pub fn take(session: &Session, prompt: &Value, link: &mut Link) -> io::Result<Value> {
    let (mut read, mut written, mut stop_reason) = (0, 0, "end_turn");
    link.steering = [prompt.clone()].into();
    while let Some(prompt) = link.steering.pop_front() {
        let message = text(&prompt[0]["text"]);
        let answer = match message.trim() {
            "recall" => Some(format!("Earlier: {}", session.history.messages()?.join(" / "))),
            "look" => Some(describe(&prompt)),
            _ => None,
        };
        session.history.add(message)?;
        read += message.split_whitespace().count();
        let Ok(answer) = answer.map_or_else(|| act(message, session, link), Ok) else {
            stop_reason = "cancelled";
            break;
        };
        written += say("agent_message_chunk", &answer, link);
    }
    let total = read + written;
    let amount = session.history.messages()?.len() as f64 * COST_PER_MESSAGE;
    let cost = json!({"amount": amount, "currency": "USD"});
    link.update("usage_update", json!({"used": total, "size": 1_000_000, "cost": cost}));
    let usage = json!({"inputTokens": read, "outputTokens": written, "totalTokens": total});
    Ok(json!({"stopReason": stop_reason, "usage": usage}))
}

/// Streams a text word by word, and counts them.
fn say(kind: &str, text: &str, link: &mut Link) -> usize {
    let id = fresh("msg");
    let chunk = |word| link.update(kind, json!({"messageId": id, "content": {"type": "text", "text": word}}));
    text.split_inclusive(' ').map(chunk).count()
}

fn describe(prompt: &Value) -> String {
    let of_type = |kind| prompt.as_array().into_iter().flatten().filter(move |block| block["type"] == kind);
    let files: Vec<_> = of_type("resource_link").map(|block| text(&block["uri"])).collect();
    format!("Images: {}. Files: {}", of_type("image").count(), files.join(" "))
}

/// Does what the message says, and returns the answer.
fn act(message: &str, session: &Session, link: &mut Link) -> Result<String, Cancelled> {
    let (verb, rest) = message.split_once(':').unwrap_or_default();
    let rest = rest.trim();
    match verb.trim() {
        "run" | "write" if session.planning => Ok(format!("Plan: {message}")),
        "run" => {
            let call =
                json!({"name": "shell", "title": rest, "kind": "execute", "rawInput": {"command": rest}});
            use_tool(call, link, |link| shell::run(rest, &session.folder, link))
        }
        "write" => write(rest, session, link),
        "ask" => ask(rest, link),
        "todo" => {
            let entry =
                |todo: &str| json!({"content": todo.trim(), "priority": "medium", "status": "pending"});
            link.update("plan", json!({"entries": rest.split(',').map(entry).collect::<Value>()}));
            Ok("Result: noted".into())
        }
        "think" => {
            say("agent_thought_chunk", rest, link);
            Ok("I have thought.".into())
        }
        _ => Ok(format!("Echo: {message}")),
    }
}

fn write(arguments: &str, session: &Session, link: &mut Link) -> Result<String, Cancelled> {
    let (name, content) = arguments.split_once('|').unwrap_or((arguments, ""));
    let (path, content) = (session.folder.join(name.trim()), format!("{}\n", content.trim()));
    let old = path.is_file().then(|| fs::read_to_string(&path).unwrap_or_default());
    let shown = path.to_string_lossy();
    let call = json!({
        "name": "write", "title": format!("Write {shown}"), "kind": "edit",
        "rawInput": {"path": shown, "content": content},
        "content": [{"type": "diff", "path": shown, "oldText": old, "newText": content}],
    });
    let written = || fs::write(&path, &content).map(|()| "written".into()).map_err(|error| error.to_string());
    use_tool(call, link, |_| Ok(written()))
}

fn use_tool(
    mut call: Value,
    link: &mut Link,
    work: impl FnOnce(&mut Link) -> Result<Result<String, String>, Cancelled>,
) -> Result<String, Cancelled> {
    let id = fresh("call");
    call["toolCallId"] = id.as_str().into();
    link.update("tool_call", call);
    let options = json!([
        {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
        {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
    ]);
    let reply = link
        .request("session/request_permission", json!({"toolCall": {"toolCallId": id}, "options": options}))?;
    let outcome = if reply["outcome"]["optionId"] == "allow" { work(link)? } else { Err("rejected".into()) };
    let status = if outcome.is_ok() { "completed" } else { "failed" };
    let (Ok(output) | Err(output)) = outcome;
    let content = json!([{"type": "content", "content": {"type": "text", "text": output}}]);
    link.update("tool_call_update", json!({"toolCallId": id, "status": status, "content": content}));
    Ok(format!("Result: {}", if output.trim().is_empty() { "done" } else { output.trim() }))
}

fn ask(arguments: &str, link: &mut Link) -> Result<String, Cancelled> {
    let mut parts = arguments.split('|').map(str::trim);
    let (question, options) = (parts.next(), parts.collect::<Vec<_>>());
    let mut field = json!({"type": "string"});
    if !options.is_empty() {
        field["enum"] = options.into();
    }
    let schema = json!({"type": "object", "properties": {"answer": field}});
    let reply = link.request(
        "elicitation/create",
        json!({"mode": "form", "message": question, "requestedSchema": schema}),
    )?;
    Ok(format!("Result: {}", reply["content"]["answer"].as_str().unwrap_or("no answer")))
}
