//! Names of images in registries: `[REGISTRY/]NAME[:TAG][@DIGEST]`.

use std::{collections::BTreeMap, fmt};

use super::manifest::Digest;
use crate::{Error, Registry, Result};

/// Every part is safe in a URL as it is.
#[derive(Debug, PartialEq, Eq)]
pub struct Reference {
    pub registry: String,
    pub name: String,
    pub tag: String,
    /// Wins over the tag.
    pub digest: Option<Digest>,
}

impl Reference {
    pub fn parse(text: &str, registries: &BTreeMap<String, Registry>) -> Result<Self> {
        let invalid = |why: &str| Error::Invalid(format!("{text:?} is not an image: {why}"));
        let (rest, digest) = match text.split_once('@') {
            Some((rest, digest)) => (rest, Some(Digest::try_from(digest.to_owned()).map_err(invalid)?)),
            None => (text, None),
        };
        let (registry, rest) = match rest.split_once('/') {
            Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => (Some(host), rest),
            _ => (None, rest),
        };
        let (name, tag) = rest.rsplit_once(':').unwrap_or((rest, "latest"));
        let word = |text: &str, extra: &str| {
            (1..=255).contains(&text.len())
                && !text.starts_with(['.', '-'])
                && text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        if !name.split('/').all(|part| word(part, "._-")) || name.contains(char::is_uppercase) {
            return Err(invalid("a name has lower-case letters, digits, `.`, `_`, `-` and `/`"));
        }
        if !word(tag, "._-") || !registry.is_none_or(|host| word(host, ".-:[]")) {
            return Err(invalid("write it as REGISTRY/NAME:TAG"));
        }
        let default =
            || registries.iter().find(|(_, settings)| settings.default).map(|(host, _)| host.as_str());
        // Where short names are in use, official images live under `library`.
        let prefix = if registry.is_none() && !name.contains('/') { "library/" } else { "" };
        let registry = registry.or_else(default).ok_or_else(|| {
            invalid("it names no registry. Write REGISTRY/NAME:TAG, or make one registry the default in the config")
        })?;
        Ok(Self { registry: registry.into(), name: [prefix, name].concat(), tag: tag.into(), digest })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { registry, name, tag, digest } = self;
        match digest {
            Some(digest) => write!(f, "{registry}/{name}@{digest}"),
            None => write!(f, "{registry}/{name}:{tag}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<String> {
        let registries = [("hub.test".into(), Registry { default: true, ..Registry::default() })];
        Reference::parse(text, &registries.into()).map(|reference| reference.to_string())
    }

    #[test]
    fn short_names_are_completed() {
        let pinned = format!("r.test/a@sha256:{}", "0".repeat(64));
        for (short, full) in [
            ("debian", "hub.test/library/debian:latest"),
            ("team/app:v1.2", "hub.test/team/app:v1.2"),
            ("localhost:5000/app", "localhost:5000/app:latest"),
            (&pinned.replace('@', ":old@"), &pinned),
        ] {
            assert_eq!(parse(short).unwrap(), full);
        }
        assert!(Reference::parse("debian", &BTreeMap::new()).is_err());
    }

    #[test]
    fn nothing_that_could_change_a_url_passes() {
        for text in [
            "",
            "r.test/",
            "r.test/../a",
            "r.test/a?b",
            "r.test/a:b#c",
            "u:p@r.test/a",
            "r.test?x/a",
            "a@sha256:1",
            "https://r.test/a",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
