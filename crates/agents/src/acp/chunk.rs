//! The one message that comes by the hundred thousand, parsed in one pass with no tree in between.

use std::borrow::Cow;

use corral_protocol::item::PartType;
use serde::Deserialize;

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "method")]
    _method: Method,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
enum Method {
    #[serde(rename = "session/update")]
    Update,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    update: Chunk<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chunk<'a> {
    session_update: Kind,
    #[serde(borrow)]
    content: Content<'a>,
    pub message_id: Option<Cow<'a, str>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    AgentMessageChunk,
    AgentThoughtChunk,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

impl Chunk<'_> {
    pub fn text(&self) -> &str {
        &self.content.text
    }

    pub fn part_type(&self) -> PartType {
        match self.session_update {
            Kind::AgentMessageChunk => PartType::Text,
            Kind::AgentThoughtChunk => PartType::Reasoning,
        }
    }
}

/// `None` for any line but a chunk of the agent's text or thought.
pub fn parse(line: &str) -> Option<Chunk<'_>> {
    serde_json::from_str::<Line>(line).ok().map(|line| line.params.update)
}
