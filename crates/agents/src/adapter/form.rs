//! Forms as questions. ACP and MCP both ask the user through a flat JSON schema ("elicitation").

use corral_protocol::event::Question;
use serde_json::{Value, json};

use super::Lenient;

pub struct Form {
    message: String,
    fields: Vec<(String, Value)>,
}

impl Form {
    /// From a request with a `message` and a `requestedSchema`.
    pub fn new(request: &Value) -> Self {
        let fields = request["requestedSchema"]["properties"].as_object().cloned().unwrap_or_default();
        Self { message: request["message"].text().into(), fields: fields.into_iter().collect() }
    }

    /// One for each field. A form without fields asks for consent.
    pub fn questions(&self) -> Vec<Question> {
        if self.fields.is_empty() {
            return vec![Question { prompt: self.message.clone(), options: yes_or_no(), multiple: false }];
        }
        let question = |(name, field): &(String, Value)| {
            let label = field["description"].as_str().or(field["title"].as_str());
            let prompt = match label {
                None if self.fields.len() == 1 => self.message.clone(),
                Some(label) if label == self.message => label.into(),
                label => format!("{}\n{}", self.message, label.unwrap_or(name)),
            };
            let options = match field["type"].text() {
                "boolean" => yes_or_no(),
                _ => options(field).map(|(label, _)| label.into()).collect(),
            };
            Question { prompt, options, multiple: field["type"] == "array" }
        };
        self.fields.iter().map(question).collect()
    }

    pub fn response(&self, answers: Option<Vec<Vec<String>>>) -> Value {
        let consents = |answers: &Vec<Vec<String>>| answers.iter().flatten().any(|answer| is_yes(answer));
        let Some(answers) = answers.filter(|answers| !self.fields.is_empty() || consents(answers)) else {
            return json!({"action": "decline"});
        };
        let filled = self.fields.iter().zip(answers).filter_map(|((name, field), answers)| {
            let mut values = answers.iter().map(|answer| value(field, answer));
            Some((name, if field["type"] == "array" { values.collect() } else { values.next()? }))
        });
        json!({"action": "accept", "content": filled.collect::<Value>()})
    }
}

fn yes_or_no() -> Vec<String> {
    vec!["yes".into(), "no".into()]
}

fn is_yes(answer: &str) -> bool {
    ["yes", "true"].iter().any(|yes| answer.eq_ignore_ascii_case(yes))
}

/// A field's choices, as labels and values.
fn options(field: &Value) -> impl Iterator<Item = (&str, &str)> {
    let field = field.get("items").unwrap_or(field);
    let titled = field["oneOf"].each().chain(field["anyOf"].each());
    let titled = titled.map(|it| (it["title"].as_str().unwrap_or(it["const"].text()), it["const"].text()));
    field["enum"].each().map(|it| (it.text(), it.text())).chain(titled)
}

fn value(field: &Value, answer: &str) -> Value {
    match field["type"].text() {
        "boolean" => is_yes(answer).into(),
        "number" | "integer" => answer.parse().map_or(answer.into(), Value::Number),
        _ => options(field).find(|(label, _)| *label == answer).map_or(answer, |(_, value)| value).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_take_the_types_and_values_that_the_form_asks_for() {
        let form = Form::new(&json!({"message": "Deploy", "requestedSchema": {"properties": {
            "count": {"type": "integer"},
            "force": {"type": "boolean", "title": "Force?"},
            "zones": {"type": "array", "items": {"anyOf": [{"const": "eu-1", "title": "Europe"}]}},
        }}}));
        let questions = form.questions();
        assert_eq!(questions[1].prompt, "Deploy\nForce?");
        assert!(questions[2].multiple && questions[2].options == ["Europe"]);
        let answers = ["3", "yes", "Europe"].map(|answer| vec![answer.to_owned()]).to_vec();
        let content = json!({"count": 3, "force": true, "zones": ["eu-1"]});
        assert_eq!(form.response(Some(answers)), json!({"action": "accept", "content": content}));
        assert_eq!(form.response(None), json!({"action": "decline"}));
    }
}
