//! Text with `{name}` in it. A value is put in once, and never read as a template itself.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    params::{Values, text},
    settings::Name,
};

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    Text(String),
    Value(String),
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), source.as_str());
        while !rest.is_empty() {
            let (piece, length) = match rest.find(['{', '}']) {
                Some(0) if rest.starts_with("{{") || rest.starts_with("}}") => {
                    (Piece::Text(rest[..1].into()), 2)
                }
                Some(0) => {
                    let inside = rest.strip_prefix('{').and_then(|it| it.split_once('}'));
                    let name = inside.and_then(|(name, _)| Name::try_from(name.to_owned()).ok());
                    let Name(name) = name.ok_or("braces must hold a parameter's name, or be doubled")?;
                    let length = name.len() + 2;
                    (Piece::Value(name), length)
                }
                brace => {
                    let length = brace.unwrap_or(rest.len());
                    (Piece::Text(rest[..length].into()), length)
                }
            };
            pieces.push(piece);
            rest = &rest[length..];
        }
        Ok(Self(pieces))
    }
}

impl Template {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Value(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    /// `None` if it needs a value that was left out.
    pub fn fill(&self, values: &Values) -> Option<String> {
        self.fill_with(values, str::to_owned)
    }

    pub fn fill_with(&self, values: &Values, escape: impl Fn(&str) -> String) -> Option<String> {
        let fill = |piece: &Piece| match piece {
            Piece::Text(text) => Some(text.clone()),
            Piece::Value(name) => text(&values[name]).map(|it| escape(&it)),
        };
        self.0.iter().map(fill).collect()
    }
}

/// JSON whose strings are templates.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub enum Json {
    Text(Template),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
    Fixed(Value),
}

impl TryFrom<Value> for Json {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Ok(match value {
            Value::String(text) => Self::Text(text.try_into()?),
            Value::Array(items) => {
                Self::List(items.into_iter().map(Self::try_from).collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(name, value)| Ok((name, value.try_into()?)));
                Self::Object(fields.collect::<Result<_, String>>()?)
            }
            fixed => Self::Fixed(fixed),
        })
    }
}

impl Json {
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::Text(template) => template.names().collect(),
            Self::List(items) => items.iter().flat_map(Self::names).collect(),
            Self::Object(fields) => fields.iter().flat_map(|(_, value)| value.names()).collect(),
            Self::Fixed(_) => Vec::new(),
        }
    }

    /// A string that is just one name takes that value's type. What needs a missing value is left out.
    pub fn fill(&self, values: &Values) -> Option<Value> {
        match self {
            Self::Text(template) => match template.0.as_slice() {
                [Piece::Value(name)] => Some(values[name].clone()).filter(|it| !it.is_null()),
                _ => template.fill(values).map(Value::from),
            },
            Self::List(items) => Some(items.iter().filter_map(|it| it.fill(values)).collect()),
            Self::Object(fields) => {
                Some(fields.iter().filter_map(|(name, it)| Some((name, it.fill(values)?))).collect())
            }
            Self::Fixed(value) => Some(value.clone()),
        }
    }
}
