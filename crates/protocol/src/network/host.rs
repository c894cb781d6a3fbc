//! Host names, in the one form in which they are compared.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::id::InvalidName;

/// A DNS name in lower-case ASCII with no trailing dot. Never an IP address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostName(String);

impl HostName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for HostName {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        canonical(text).map(Self).ok_or_else(|| InvalidName::new(text, "host", "a name such as example.com"))
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

fn canonical(text: &str) -> Option<String> {
    let mut name =
        if text.is_ascii() { text.to_ascii_lowercase() } else { idna::domain_to_ascii(text).ok()? };
    if name.ends_with('.') {
        name.pop();
    }
    let label = |it: &str| {
        (1..=63).contains(&it.len()) && it.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    // Resolvers read a name that ends in a number as an address, in any of several notations.
    let last = name.rsplit('.').next()?;
    let numeric = last.starts_with("0x") || last.bytes().all(|b| b.is_ascii_digit());
    (name.len() <= 253 && name.split('.').all(label) && !numeric).then_some(name)
}

/// `a.test` is that name alone. `*.a.test` is every name below it, at any depth, and not `a.test`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct HostPattern(String);

impl HostPattern {
    pub fn matches(&self, host: &HostName) -> bool {
        match self.0.strip_prefix('*') {
            Some(suffix) => host.0.ends_with(suffix),
            None => self.0 == host.0,
        }
    }

    /// Whether this matches every name that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.0.strip_prefix('*').map_or(self == other, |suffix| other.0.ends_with(suffix))
    }

    /// The one name that it matches, unless it is a wildcard.
    pub fn exact(&self) -> Option<HostName> {
        (!self.0.starts_with('*')).then(|| HostName(self.0.clone()))
    }
}

impl From<HostName> for HostPattern {
    fn from(host: HostName) -> Self {
        Self(host.0)
    }
}

impl FromStr for HostPattern {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let (wildcard, name) = text.strip_prefix("*.").map_or(("", text), |name| ("*.", name));
        canonical(name).map(|name| Self(format!("{wildcard}{name}"))).ok_or_else(|| {
            let rule = match text {
                "*" => "`publicWeb` to open every public host",
                _ if text.parse::<std::net::IpAddr>().is_ok() => {
                    "a name; `resolve` in the host's config can point one at that address"
                }
                _ => "a name such as example.com or *.example.com, with no scheme, port or path",
            };
            InvalidName::new(text, "host", rule)
        })
    }
}

impl TryFrom<String> for HostPattern {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
