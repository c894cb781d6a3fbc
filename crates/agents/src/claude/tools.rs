//! Tool results, and the file changes  in them.

use std::{fmt::Write, path::Path};

use corral_protocol::{
    event::EventData,
    item::{ContentPart, FileAction},
};
use serde_json::Value;

use super::{Claude, todos};
use crate::adapter::{Lenient, Outbox, diff, items::Outcome};

impl Claude {
    pub(super) fn tool_results(&mut self, line: &Value, out: &mut Outbox) {
        let details = &line["tool_use_result"];
        for block in line["message"]["content"].each().filter(|block| block["type"] == "tool_result") {
            let (id, failed) = (block["tool_use_id"].text(), block["is_error"] == true);
            let call = self.calls.get(id).filter(|_| !failed);
            let (name, input) =
                call.map(|(name, input)| (name.to_owned(), input.clone())).unwrap_or_default();
            let files = file(&name, &input, details, &self.launch.directory).into_iter().collect();
            self.calls.end(id, Outcome { failed, output: output(&block["content"]), files }, out);
            if todos::update(&mut self.todos, &name, &input, details).is_some() {
                out.event(EventData::TodoUpdated { todos: self.todos.values().cloned().collect() });
            }
        }
    }
}

/// Content is a string or a list of blocks.
fn output(content: &Value) -> String {
    let block =
        |block: &Value| block["text"].string().unwrap_or_else(|| format!("[{}]", block["type"].text()));
    content.string().unwrap_or_else(|| content.each().map(block).collect::<Vec<_>>().join("\n"))
}

fn file(tool: &str, input: &Value, details: &Value, folder: &Path) -> Option<ContentPart> {
    let path = folder.join(path(input)?);
    let path = path.to_str()?;
    let (action, diff) = match tool {
        "Read" => (FileAction::Read, None),
        "Write" if details["type"] == "create" => {
            (FileAction::Write, Some(diff::between(path, None, input["content"].as_str())))
        }
        "Write" | "Edit" | "NotebookEdit" => {
            let action = if tool == "Write" { FileAction::Write } else { FileAction::Patch };
            (
                action,
                Some(applied(path, &details["structuredPatch"]).unwrap_or_else(|| proposed(path, input))),
            )
        }
        _ => return None,
    };
    Some(ContentPart::FileRef { path: path.into(), action, diff })
}

pub(super) fn path(input: &Value) -> Option<&str> {
    input["file_path"].as_str().or(input["notebook_path"].as_str())
}

/// The change as far as the tool's input tells it. An edit's lines count from the text that it
/// replaces, and a write does not say what it overwrites.
pub(super) fn proposed(path: &str, input: &Value) -> String {
    let lines = |field: &str| input[field].text().lines().flat_map(|line| [line, "\n"]).collect::<String>();
    let new = ["content", "new_string", "new_source"].map(lines).concat();
    diff::between(path, Some(&lines("old_string")), Some(&new))
}

fn applied(path: &str, hunks: &Value) -> Option<String> {
    let mut text = String::new();
    for hunk in hunks.each() {
        let [old, old_count, new, new_count] =
            ["oldStart", "oldLines", "newStart", "newLines"].map(|it| &hunk[it]);
        let _ = writeln!(text, "@@ -{old},{old_count} +{new},{new_count} @@");
        text.extend(hunk["lines"].each().flat_map(|line| [line.text(), "\n"]));
    }
    (!text.is_empty()).then(|| diff::with_header(path, path, &text))
}
