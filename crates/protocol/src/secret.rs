//! Values that travel on the wire but must never reach a log.

use std::{collections::BTreeMap, fmt};

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::ToSchema;

use crate::{Problem, ProblemKind, Time, id::SecretId, network::HostPattern};

/// A key, a token or a password.
#[derive(Clone, Debug, ToSchema)]
#[schema(value_type = String, format = Password)]
pub struct SecretValue(SecretString);

impl SecretValue {
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl<T: Into<SecretString>> From<T> for SecretValue {
    fn from(value: T) -> Self {
        Self(value.into())
    }
}

impl Serialize for SecretValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.expose())
    }
}

impl<'de> Deserialize<'de> for SecretValue {
    /// Serde's own error would quote what was sent.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from).map_err(|_| de::Error::custom("expected a string"))
    }
}

/// Has either a `value` or a `source`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PutSecret {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<SecretValue>,
    /// The name of one of the `[secret_sources]` in the host's config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The variable that holds the placeholder in a sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<String>,
    /// Where the value may be sent. With none, it serves only as an agent's key, for that agent's API.
    #[serde(default)]
    pub hosts: Vec<HostPattern>,
    /// Refuse requests to those hosts that carry any other credential.
    #[serde(default)]
    pub exclusive: bool,
}

/// All that can be read of a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretInfo {
    pub id: SecretId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<String>,
    pub hosts: Vec<HostPattern>,
    pub exclusive: bool,
    pub updated_at: Time,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SecretList {
    pub secrets: Vec<SecretInfo>,
}

/// Environment variables or HTTP headers. Any value may be a key, so none is ever printed.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Vars(pub BTreeMap<String, String>);

impl Vars {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Refuses what a process's environment cannot hold.
    pub fn check(&self) -> Result<(), Problem> {
        let unfit = |(name, value): &(&String, &String)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        };
        match self.0.iter().find(unfit) {
            Some((name, _)) => Err(ProblemKind::InvalidRequest.with(format!(
                "`env` cannot hold {name:?}: a name has no `=`, and neither it nor its value a NUL"
            ))),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Vars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Vars {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
