//! What a sandbox may reach.

mod host;

use std::{fmt, num::NonZero};

pub use host::{HostName, HostPattern};
use serde::{Deserialize, Deserializer, Serialize, de};
use utoipa::ToSchema;

use crate::id::InvalidName;

/// The name at which the host itself serves a sandbox, over plain HTTP.
pub const INTERNAL_HOST: &str = "corral.internal";

/// Nothing gets out but what is listed here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Network {
    #[serde(deserialize_with = "workable_rules")]
    pub allow: Vec<Rule>,
    /// Package managers whose registries may be read.
    pub registries: Vec<Registry>,
    /// Opens ports 80 and 443 of every public host that no rule names.
    pub public_web: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    pub host: HostPattern,
    #[serde(default = "https_port")]
    #[schema(value_type = u16, minimum = 1, default = 443)]
    pub port: NonZero<u16>,
    /// Left out: any method.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub methods: Option<Vec<Method>>,
    /// Left out: any path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<PathPattern>>,
    /// For a whole request and its answer, or a whole connection that is not opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub timeout_secs: Option<NonZero<u32>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_response_bytes: Option<u64>,
    /// Counts connections, where they are not opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u32>, minimum = 1)]
    pub requests_per_minute: Option<NonZero<u32>>,
    #[serde(default, skip_serializing_if = "Mode::is_inspect")]
    pub mode: Mode,
}

/// Checked while they are read, so that a fault is reported with its place in the file.
fn workable_rules<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Rule>, D::Error> {
    struct Workable(Rule);
    struct Reader;

    impl<'de> Deserialize<'de> for Workable {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(Reader)
        }
    }

    impl<'de> de::Visitor<'de> for Reader {
        type Value = Workable;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a rule, with at least a `host`")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Workable, A::Error> {
            let rule = Rule::deserialize(de::value::MapAccessDeserializer::new(fields))?;
            rule.fault().map_or(Ok(Workable(rule)), |fault| Err(de::Error::custom(fault)))
        }
    }
    Ok(Vec::deserialize(deserializer)?.into_iter().map(|Workable(rule)| rule).collect())
}

const fn https_port() -> NonZero<u16> {
    NonZero::new(443).unwrap()
}

impl Rule {
    /// Allows every request to port 443 of `host`.
    pub fn new(host: HostPattern) -> Self {
        Self {
            host,
            port: https_port(),
            methods: None,
            paths: None,
            timeout_secs: None,
            max_response_bytes: None,
            requests_per_minute: None,
            mode: Mode::Inspect,
        }
    }

    /// Why it could not do what it says.
    pub fn fault(&self) -> Option<&'static str> {
        let host = self.host.exact();
        Some(match self.mode {
            _ if self.methods.as_ref().is_some_and(Vec::is_empty) => {
                "`methods` is empty; leave it out to allow any"
            }
            _ if self.paths.as_ref().is_some_and(Vec::is_empty) => {
                "`paths` is empty; leave it out to allow any"
            }
            _ if self.port.get() == 53 => "port 53 cannot be opened: the gateway answers DNS itself",
            _ if host.as_ref().is_some_and(|it| [INTERNAL_HOST, "localhost"].contains(&it.as_str())) => {
                "that name is reserved; `resolve` in the host's config can point another at a local service"
            }
            Mode::Passthrough | Mode::Tcp if self.methods.is_some() || self.paths.is_some() => {
                "`methods` and `paths` cannot be seen in this `mode`; leave out one or the other"
            }
            Mode::Tcp if host.is_none() => "a `tcp` rule needs an exact host, not a wildcard",
            _ => return None,
        })
    }
}

/// How much of a connection the gateway sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    /// TLS is opened, and each request is judged.
    #[default]
    Inspect,
    /// TLS goes through unopened, to the server that it names.
    Passthrough,
    /// Any bytes go through.
    Tcp,
}

impl Mode {
    fn is_inspect(&self) -> bool {
        *self == Self::Inspect
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Registry {
    Pip,
    Npm,
    Cargo,
    Apt,
}

impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An HTTP method, in any letter case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct Method(String);

impl Method {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Method {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        match (1..=32).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphabetic() || b == b'-') {
            true => Ok(Self(text.to_ascii_uppercase())),
            false => Err(InvalidName::new(&text, "method", "one word, such as GET")),
        }
    }
}

/// A whole path without its query. `*` stands for any characters, slashes included.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct PathPattern(String);

impl PathPattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for PathPattern {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        match text.starts_with('/') && text.len() <= 2048 && !text.contains(['?', '#']) {
            true => Ok(Self(text)),
            false => Err(InvalidName::new(&text, "path", "a path that starts with `/` and has no query")),
        }
    }
}

/// Asks why a sandbox can or cannot reach a URL.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Diagnose {
    pub url: String,
    /// The method to judge; GET by default. The upstream is only ever sent GET or HEAD.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    /// In order. Only the last can have failed.
    pub steps: Vec<Step>,
    /// After a denial, the rule that would allow the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggested_rule: Option<Rule>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = DiagnosisStep)]
pub struct Step {
    pub check: Check,
    pub ok: bool,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = DiagnosisCheck)]
pub enum Check {
    Sandbox,
    Policy,
    Secrets,
    Dns,
    Connection,
    Tls,
    Trust,
    Clock,
    Upstream,
    Timeout,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
