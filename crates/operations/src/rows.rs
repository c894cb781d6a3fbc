//! What may come back: the declared fields of so many rows.
//!
//! Values are copied as the JSON text that they came as, so no number loses a digit.

use std::collections::BTreeMap;

use corral_protocol::ProblemKind;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::failure::Failure;

/// Of a system's answer, and so of ours.
pub const MAX_BYTES: usize = 8 << 20;

pub type Object<'a> = BTreeMap<String, &'a RawValue>;

/// A tree of names. One with nothing under it comes back whole.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Fields(BTreeMap<String, Fields>);

impl TryFrom<Vec<String>> for Fields {
    type Error = String;

    fn try_from(paths: Vec<String>) -> Result<Self, String> {
        let mut root = Self::default();
        for path in &paths {
            if path.split('.').any(|name| ["", "*"].contains(&name)) {
                return Err(format!("{path:?} is not a field; name each, as \"id\" or \"address.city\""));
            } else if let Some(part) = paths.iter().find(|it| it.starts_with(&format!("{path}."))) {
                return Err(format!("{path:?} lets out more than {part:?}; keep one of them"));
            }
            path.split('.').fold(&mut root, |node, name| node.0.entry(name.into()).or_default());
        }
        Ok(root)
    }
}

impl Fields {
    /// `None` if it is no object.
    fn of_object(&self, value: &RawValue) -> Option<Box<RawValue>> {
        let object: Object = serde_json::from_str(value.get()).ok()?;
        let kept = self.0.iter().filter_map(|(name, inner)| Some((name, inner.of_field(object.get(name)?))));
        to_raw_value(&kept.collect::<BTreeMap<_, _>>()).ok()
    }

    fn of_field(&self, value: &RawValue) -> Option<Box<RawValue>> {
        if self.0.is_empty() {
            return Some(value.to_owned());
        }
        match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
            Ok(items) => to_raw_value(&items.iter().map(|it| self.of_object(it)).collect::<Vec<_>>()).ok(),
            Err(_) => self.of_object(value),
        }
    }
}

/// An answer in the making.
pub struct Rows<'a> {
    fields: &'a Fields,
    max_rows: usize,
    kept: Vec<String>,
    bytes: usize,
    truncated: bool,
}

impl<'a> Rows<'a> {
    pub fn new(fields: &'a Fields, max_rows: usize) -> Self {
        Self { fields, max_rows, kept: Vec::new(), bytes: 0, truncated: false }
    }

    pub fn columns(&self) -> impl Iterator<Item = &String> {
        self.fields.0.keys()
    }

    /// How many rows it takes to tell whether there are too many.
    pub fn wanted(&self) -> usize {
        self.max_rows + 1
    }

    pub fn push(&mut self, row: &RawValue) -> Result<(), Failure> {
        self.truncated = self.kept.len() == self.max_rows;
        if self.truncated {
            return Ok(());
        }
        let row = self.fields.of_object(row).ok_or_else(|| unreadable("a row is not a JSON object"))?;
        self.bytes += row.get().len();
        self.kept.push(row.get().into());
        if self.bytes > MAX_BYTES { Err(too_large()) } else { Ok(()) }
    }

    pub fn finish(self) -> String {
        format!(r#"{{"rows":[{}],"truncated":{}}}"#, self.kept.join(","), self.truncated)
    }
}

pub fn unreadable(cause: &str) -> Failure {
    Failure::new("the system's answer is not as declared", cause.into())
}

pub fn too_large() -> Failure {
    ProblemKind::UpstreamFailed
        .with(format!("the answer is over {} MiB; ask for less", MAX_BYTES >> 20))
        .into()
}
