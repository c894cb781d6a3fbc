//! What Codex says during a turn.

use corral_protocol::{
    event::{EventData, TurnEndReason, Usage},
    item::PartType,
};
use serde_json::Value;

use super::{Codex, tools};
use crate::adapter::{
    Lenient, Outbox, Unknown,
    items::{self, Stream},
};

/// The starts of the names of notifications that tell nothing which the items do not.
const UNINTERESTING: [&str; 16] = [
    "account/",
    "app/",
    "configWarning",
    "deprecationNotice",
    "hook/",
    "item/commandExecution/",
    "item/fileChange/",
    "item/mcpToolCall/",
    "mcpServer/",
    "model/",
    "modelProvider/",
    "project/",
    "remoteControl/",
    "skills/",
    "thread/",
    "turn/",
];

impl Codex {
    pub(super) fn notification(
        &mut self,
        method: &str,
        params: &Value,
        out: &mut Outbox,
    ) -> Result<(), Unknown> {
        let thread = params["threadId"].text();
        match method {
            "turn/started" => self.turn_started(thread, &params["turn"], out),
            "turn/completed" => self.turn_completed(thread, &params["turn"], out),
            "item/started" => self.item_started(thread, &params["item"], out),
            "item/completed" => self.item_completed(thread, &params["item"], out),
            "item/agentMessage/delta" | "item/plan/delta" => self.delta(PartType::Text, params, out),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                self.delta(PartType::Reasoning, params, out);
            }
            "item/reasoning/summaryPartAdded" => {
                if let Some(stream) = self.streams.get_mut(params["itemId"].text()) {
                    stream.push(PartType::Reasoning, "\n\n", out);
                }
            }
            "turn/plan/updated" if thread == self.thread => {
                let todo = |step: &Value| items::todo(step["step"].text(), step["status"].text());
                out.event(EventData::TodoUpdated { todos: params["plan"].each().map(todo).collect() });
            }
            "thread/tokenUsage/updated" => self.usage(thread, params, out),
            "serverRequest/resolved" => self.withdraw(&params["requestId"], out),
            "error" => self.error(params, out),
            "warning" => items::status("notice", params["message"].as_str(), out),
            "mcpServer/startupStatus/updated" if params["status"] == "failed" => {
                let (name, error) = (params["name"].text(), params["error"].text());
                out.error("mcp_failed", &format!("the MCP server {name} did not start: {error}"));
            }
            _ if UNINTERESTING.iter().any(|start| method.starts_with(start)) => {}
            _ => return Err(Unknown),
        }
        Ok(())
    }

    fn delta(&mut self, part_type: PartType, params: &Value, out: &mut Outbox) {
        let parent = self.parents.get(params["threadId"].text()).map(String::as_str);
        let stream =
            self.streams.entry(params["itemId"].text().into()).or_insert_with(|| Stream::under(parent));
        stream.push(part_type, params["delta"].text(), out);
    }

    fn item_started(&mut self, thread: &str, item: &Value, out: &mut Outbox) {
        let Some((name, input)) = tools::call(item) else { return };
        let (id, parent) = (item["id"].text(), self.parents.get(thread).map(String::as_str));
        let item_id = self.calls.begin(id, &name, &input, parent, out);
        for sub_agent in item["receiverThreadIds"].each().chain(item.get("agentThreadId")) {
            self.parents.entry(sub_agent.text().into()).or_insert_with(|| item_id.clone());
        }
        if item["type"] == "commandExecution" {
            self.running_commands.insert(id.into());
        }
    }

    fn item_completed(&mut self, thread: &str, item: &Value, out: &mut Outbox) {
        let id = item["id"].text();
        if tools::call(item).is_some() {
            // Some arguments are known only now. A command that outlasted its turn has its call already.
            if !self.running_commands.remove(id) {
                self.item_started(thread, item, out);
                self.running_commands.remove(id);
            }
            return self.calls.end(id, tools::outcome(item), out);
        }
        let parent = self.parents.get(thread).map(String::as_str);
        let mut stream = self.streams.remove(id).unwrap_or_else(|| Stream::under(parent));
        match item["type"].text() {
            "agentMessage" | "plan" => {
                stream.finish_with(PartType::Text, item["text"].text(), out);
                self.ask_aside(&item["questions"], out);
            }
            "reasoning" => {
                let parts: Vec<_> =
                    item["summary"].each().chain(item["content"].each()).map(Lenient::text).collect();
                stream.finish_with(PartType::Reasoning, &parts.join("\n\n"), out);
            }
            "contextCompaction" => items::status("compacted", None, out),
            "userMessage" | "hookPrompt" | "subAgentActivity" => {}
            _ => items::unknown(item, parent, out),
        }
    }

    /// A resumed thread's total includes its past, and Codex repeats the last turn's figures.
    fn usage(&mut self, thread: &str, params: &Value, out: &mut Outbox) {
        let tokens =
            |of: &str| ["inputTokens", "outputTokens"].map(|kind| params["tokenUsage"][of][kind].count());
        let total = tokens("total");
        let [input_tokens, output_tokens] = match self.totals.insert(thread.into(), total) {
            Some(before) => [0, 1].map(|kind| total[kind].saturating_sub(before[kind])),
            None if self.turn.is_active(thread, params["turnId"].text()) => tokens("last"),
            None => return,
        };
        out.usage(Usage { input_tokens, output_tokens, cost_usd: None });
    }

    /// An error that is not retried comes again with the end of its turn.
    fn error(&mut self, params: &Value, out: &mut Outbox) {
        if params["willRetry"] != true {
            return;
        }
        let error = &params["error"];
        let reason = error["additionalDetails"].as_str().unwrap_or(error["message"].text());
        let mut causes = error["codexErrorInfo"].as_object().into_iter().flat_map(|info| info.values());
        if !causes.any(|cause| matches!(cause["httpStatusCode"].count(), 401 | 402)) {
            return items::status("retrying", Some(reason), out);
        }
        let message = format!("{reason}; check OPENAI_API_KEY, or log in with `codex login`");
        if out.stop_turn(TurnEndReason::Error, Some(message)) {
            self.interrupt(out);
        }
    }
}
