use std::{fmt, path::Path, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Names a sandbox or a snapshot: 1 to 64 of `A-Z a-z 0-9 _ -`, not starting with `-`.
///
/// It becomes a folder, a cgroup, a mount option and an argument, and is safe as each.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

impl Id {
    pub fn new(id: impl Into<String>) -> Result<Self> {
        let id = id.into();
        let plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if plain && (1..=64).contains(&id.len()) && !id.starts_with('-') {
            return Ok(Self(id));
        }
        Err(Error::Invalid(format!("{id:?} is not an id: use 1 to 64 letters, digits, `_` and `-`")))
    }

    /// Short, because a mount's options hold a whole chain of layers in one page.
    pub(crate) fn random() -> Self {
        let bits = getrandom::u64().expect("the kernel has random numbers");
        Self(format!("{bits:016x}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Id {
    type Error = Error;

    fn try_from(id: String) -> Result<Self> {
        Self::new(id)
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        Self::new(id)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl AsRef<Path> for Id {
    fn as_ref(&self) -> &Path {
        Path::new(&self.0)
    }
}
