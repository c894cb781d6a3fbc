//! Limits on the text in one event.

use serde_json::Value;

/// A tool's output, a diff, an argument, or the text of one message item.
pub const CONTENT: usize = 1 << 20;
/// An error, or a line that was not understood.
pub const NOTE: usize = 64 << 10;

/// At most `limit` bytes of `text`, cut between characters, and a mark if there was more.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}… [truncated]", &text[..text.floor_char_boundary(limit)])
}

/// Clips every string in a tool's arguments.
pub fn clip_strings(value: Value) -> Value {
    match value {
        Value::String(text) if text.len() > CONTENT => clip(&text, CONTENT).into(),
        Value::Array(values) => values.into_iter().map(clip_strings).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, value)| (name, clip_strings(value))).collect()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_between_characters_and_marked() {
        assert_eq!(clip("한국어", 9), "한국어");
        for limit in 6..9 {
            assert_eq!(clip("한국어", limit), "한국… [truncated]");
        }
    }
}
