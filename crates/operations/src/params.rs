//! Typed parameters, and the values that a call gives them.

use std::{borrow::Cow, collections::BTreeMap};

use corral_protocol::{Problem, ProblemKind, sandbox::Labels};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::settings::Name;

const DEFAULT_MAX_LENGTH: usize = 4096;

/// A value for every parameter: null, for an optional one that was left out.
pub type Values = BTreeMap<String, Value>;

/// A value as it goes into a request or a query.
pub fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        other => Some(other.to_string().into()),
    }
}

#[derive(Clone, Default, Deserialize)]
pub struct Params(BTreeMap<Name, Checked>);

impl Params {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(name, _)| name)
    }

    /// An empty label does not count: many systems read an empty filter as none.
    pub fn has_labels(&self, labels: &Labels) -> bool {
        let mut bound = self.iter().filter_map(|(_, param)| param.label.as_ref());
        bound.all(|label| labels.get(label).is_some_and(|value| !value.is_empty()))
    }

    /// The JSON Schema of what a sandbox may give.
    pub fn schema(&self) -> Value {
        let properties: Value = self.open().map(|(name, param)| (name, param.schema())).collect();
        let required: Value = self.open().filter(|(_, it)| it.is_required()).map(|(name, _)| name).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }

    pub fn bind(&self, arguments: Value, labels: &Labels) -> Result<Values, Problem> {
        let invalid = |detail: String| ProblemKind::InvalidRequest.with(detail);
        let mut given = match arguments {
            Value::Object(given) => given,
            Value::Null => Map::new(),
            _ => return Err(invalid("the arguments must be a JSON object".into())),
        };
        let mut values = Values::new();
        for (name, param) in self.iter() {
            let value = match (&param.label, given.remove(name).filter(|it| !it.is_null())) {
                (Some(_), Some(_)) => {
                    let detail = format!("`{name}` comes from this sandbox's labels; leave it out");
                    return Err(ProblemKind::Forbidden.with(detail));
                }
                (Some(label), None) => param.read(&labels[label]).map_err(|rule| {
                    ProblemKind::Forbidden.with(format!("this sandbox's label `{label}` must be {rule}"))
                })?,
                (None, Some(value)) => {
                    param.check(&value).map_err(|rule| invalid(format!("`{name}` must be {rule}")))?;
                    value
                }
                (None, None) if param.is_required() => return Err(invalid(format!("`{name}` is missing"))),
                (None, None) => param.default.clone().unwrap_or_default(),
            };
            values.insert(name.into(), value);
        }
        // The stranger is not quoted, since the audit log keeps this text.
        if !given.is_empty() {
            let known: Vec<_> = self.open().map(|(name, _)| name).collect();
            return Err(invalid(format!("an argument is unknown; the parameters are {known:?}")));
        }
        Ok(values)
    }

    fn iter(&self) -> impl Iterator<Item = (&str, &Param)> {
        self.0.iter().map(|(name, param)| (name.0.as_str(), &param.0))
    }

    /// Those that the sandbox chooses.
    fn open(&self) -> impl Iterator<Item = (&str, &Param)> {
        self.iter().filter(|(_, param)| param.label.is_none())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Param {
    r#type: Type,
    description: Option<String>,
    /// The sandbox's label that gives the value.
    label: Option<String>,
    default: Option<Value>,
    optional: bool,
    one_of: Option<Vec<Value>>,
    min: Option<f64>,
    max: Option<f64>,
    max_length: Option<usize>,
}

impl Param {
    fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }

    fn read(&self, label: &str) -> Result<Value, String> {
        let value = match self.r#type {
            Type::String => label.into(),
            _ => label.parse().unwrap_or_default(),
        };
        self.check(&value).map(|()| value)
    }

    /// The error is what the value must be.
    fn check(&self, value: &Value) -> Result<(), String> {
        let (fits, kind) = match self.r#type {
            Type::String => (value.as_str().is_some_and(|it| !it.contains('\0')), "a string without a NUL"),
            Type::Integer => (value.is_i64(), "an integer"),
            Type::Number => (value.is_number(), "a number"),
            Type::Boolean => (value.is_boolean(), "true or false"),
        };
        let (number, max_length) = (value.as_f64(), self.max_length.unwrap_or(DEFAULT_MAX_LENGTH));
        if !fits {
            Err(kind.into())
        } else if let Some(choices) = self.one_of.as_ref().filter(|it| !it.contains(value)) {
            Err(format!("one of {}", json!(choices)))
        } else if let Some(min) = self.min.filter(|min| number < Some(*min)) {
            Err(format!("at least {min}"))
        } else if let Some(max) = self.max.filter(|max| number > Some(*max)) {
            Err(format!("at most {max}"))
        } else if value.as_str().is_some_and(|it| it.chars().count() > max_length) {
            Err(format!("at most {max_length} characters long"))
        } else {
            Ok(())
        }
    }

    fn schema(&self) -> Value {
        let keywords = [
            ("type", json!(self.r#type)),
            ("description", json!(self.description)),
            ("default", json!(self.default)),
            ("enum", json!(self.one_of)),
            ("minimum", json!(self.min)),
            ("maximum", json!(self.max)),
            ("maxLength", json!(self.max_length)),
        ];
        keywords.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }
}

/// A parameter whose settings agree with each other.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Param")]
struct Checked(Param);

impl TryFrom<Param> for Checked {
    type Error = String;

    fn try_from(param: Param) -> Result<Self, String> {
        let is_numeric = matches!(param.r#type, Type::Integer | Type::Number);
        if param.label.is_some() && !param.is_required() {
            return Err("a parameter with a `label` cannot be `optional` or have a `default`".into());
        } else if param.min.or(param.max).is_some() && !is_numeric {
            return Err("`min` and `max` need the `type` \"integer\" or \"number\"".into());
        } else if param.max_length.is_some() && param.r#type != Type::String {
            return Err("`max_length` needs the `type` \"string\"".into());
        } else if param.min.zip(param.max).is_some_and(|(min, max)| min > max) {
            return Err("`min` is above `max`".into());
        }
        for value in param.default.iter().chain(param.one_of.iter().flatten()) {
            param.check(value).map_err(|rule| format!("{value} must be {rule}"))?;
        }
        Ok(Self(param))
    }
}
