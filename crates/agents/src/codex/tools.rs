//! Codex's items that are uses of a tool.

use corral_protocol::item::{ContentPart, FileAction};
use serde_json::{Value, json};

use crate::adapter::{Lenient, diff, items::Outcome};

/// The tool's name and arguments, or `None` for any other item.
pub(super) fn call(item: &Value) -> Option<(String, Value)> {
    let (name, input) = match item["type"].text() {
        "commandExecution" => ("shell", json!({"command": command(item), "cwd": item["cwd"]})),
        "fileChange" => ("apply_patch", json!({"changes": item["changes"]})),
        "mcpToolCall" => {
            let name = format!("mcp__{}__{}", item["server"].text(), item["tool"].text());
            return Some((name, item["arguments"].clone()));
        }
        "dynamicToolCall" => (item["tool"].text(), item["arguments"].clone()),
        "collabAgentToolCall" => (item["tool"].text(), json!({"prompt": item["prompt"]})),
        "subAgentActivity" if item["kind"] == "started" => {
            ("spawn_agent", json!({"name": item["agentPath"]}))
        }
        "webSearch" => ("web_search", json!({"query": item["query"]})),
        "imageView" => ("view_image", json!({"path": item["path"]})),
        _ => return None,
    };
    Some((name.into(), input))
}

/// The command without the system shell around it. Any other command line stays whole.
pub(super) fn command(item: &Value) -> String {
    let line = item["command"].text();
    let system =
        |shell: &str| matches!(shell.rsplit_once('/'), Some(("/bin" | "/usr/bin", "sh" | "bash" | "zsh")));
    match shlex::split(line).as_deref() {
        Some([shell, flag, script]) if system(shell) && (flag == "-lc" || flag == "-c") => script.clone(),
        _ => line.into(),
    }
}

pub(super) fn outcome(item: &Value) -> Outcome {
    let failed = matches!(item["status"].text(), "failed" | "declined");
    let texts = item["result"]["content"].each().chain(item["contentItems"].each()).map(|part| &part["text"]);
    let texts = texts.chain([&item["aggregatedOutput"], &item["error"]["message"]]);
    let mut output = texts.filter_map(Value::as_str).collect::<Vec<_>>().join("\n");
    if failed && output.is_empty() {
        output = item["status"].text().into();
    }
    let file = |change: &Value| {
        let action = match change["kind"]["type"].text() {
            "add" => FileAction::Write,
            "delete" => FileAction::Delete,
            _ => FileAction::Patch,
        };
        ContentPart::FileRef { path: change["path"].text().into(), action, diff: Some(unified(change)) }
    };
    Outcome { failed, output, files: item["changes"].each().filter(|_| !failed).map(file).collect() }
}

/// For a file that is added or deleted, Codex's "diff" is its content.
pub(super) fn unified(change: &Value) -> String {
    let (path, text) = (change["path"].text(), change["diff"].text());
    match change["kind"]["type"].text() {
        "add" => diff::between(path, None, Some(text)),
        "delete" => diff::between(path, Some(text), None),
        _ => diff::with_header(path, change["kind"]["move_path"].as_str().unwrap_or(path), text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_shown_without_hiding_any_of_what_runs() {
        let shown = |line: &str| command(&json!({"command": line}));
        assert_eq!(shown(r#"/bin/bash -lc "cd a && echo 'b c'""#), "cd a && echo 'b c'");
        for whole in ["./bash -lc ls", "/usr/bin/python3 -c ls", "/bin/sh -c ls more", "/bin/sh -c 'ls"] {
            assert_eq!(shown(whole), whole);
        }
    }
}
