//! Puts secrets' values in a request's headers, in place of their placeholders.

use std::sync::Arc;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use bytes::Bytes;
use corral_protocol::{
    Problem, ProblemKind,
    id::SecretId,
    network::{HostName, HostPattern},
};
use hyper::{
    HeaderMap,
    header::{self, HeaderValue},
};

use super::{
    Credential, Secret, Secrets, placeholder,
    scrub::{Needles, Scrubber},
};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
/// Stands for a ChatGPT account's id, which Codex looks for in the list of its accounts.
pub const ACCOUNT_PLACEHOLDER: &str = "corral-account";
/// Telling whose a placeholder is takes a hash for each secret.
const MAX_PLACEHOLDERS: usize = 16;
const CREDENTIAL_HEADERS: [&str; 7] =
    ["authorization", "x-api-key", "api-key", "apikey", "x-goog-api-key", "x-auth-token", "private-token"];

/// A secret that a sandbox may use.
pub struct Granted {
    pub secret: Arc<Secret>,
    pub placeholder: Bytes,
    pub hosts: Vec<HostPattern>,
    pub exclusive: bool,
}

impl Granted {
    pub fn id(&self) -> &SecretId {
        &self.secret.info.id
    }

    pub fn goes_to(&self, host: &HostName) -> bool {
        self.hosts.iter().any(|pattern| pattern.matches(host))
    }
}

pub struct Swap<'a> {
    pub secrets: &'a Secrets,
    pub owner: &'a str,
    pub granted: &'a [Granted],
    pub host: &'a HostName,
    pub encrypted: bool,
}

#[derive(Default)]
pub struct Swapped {
    pub sent: Vec<SecretId>,
    pub withheld: Vec<SecretId>,
    /// For the answer. Empty if no secret of the sandbox ever goes to this host.
    pub scrubber: Scrubber,
}

impl Swap<'_> {
    pub async fn apply(&self, headers: &mut HeaderMap) -> Result<Swapped, Problem> {
        let here: Vec<_> = self.granted.iter().filter(|it| it.goes_to(self.host)).collect();
        let mut values = Vec::with_capacity(here.len());
        // Even with no placeholder in this request: the answer may hold what an earlier one sent.
        for granted in &here {
            values.push(granted.secret.credential().await);
        }
        let exclusive = here.iter().find(|it| it.exclusive).map(|it| it.id());
        if exclusive.is_some() {
            headers.remove(header::COOKIE);
        }

        let (mut outcome, mut account, mut count) = (Swapped::default(), None, 0);
        for (name, value) in headers.iter_mut() {
            let basic = basic_credentials(value).filter(|_| name == header::AUTHORIZATION);
            let text = basic.as_deref().unwrap_or(value.as_bytes());
            let (mut swapped, mut done) = (Vec::new(), 0);
            for (at, found) in placeholder::find(text) {
                count += 1;
                if count > MAX_PLACEHOLDERS {
                    let detail =
                        format!("a request's headers may hold {MAX_PLACEHOLDERS} placeholders at most");
                    return Err(ProblemKind::InvalidRequest.with(detail));
                }
                let Some(index) = self.position(&here, found).filter(|_| self.encrypted) else {
                    add(&mut outcome.withheld, self.secrets.identify(found, self.owner));
                    continue;
                };
                let credential: &Credential = values[index].as_ref().map_err(Clone::clone)?;
                swapped.extend_from_slice(&text[done..at]);
                swapped.extend_from_slice(credential.value.expose().as_bytes());
                done = at + found.len();
                account = credential.account.clone().or(account);
                add(&mut outcome.sent, Some(here[index].id().clone()));
            }
            if done > 0 {
                swapped.extend_from_slice(&text[done..]);
                if let Some(original) = &basic {
                    let token = BASE64.encode(&swapped);
                    outcome.scrubber.add(Needles::exactly(token.as_bytes()), BASE64.encode(original).into());
                    swapped = format!("Basic {token}").into();
                }
                *value =
                    HeaderValue::from_bytes(&swapped).map_err(|error| ProblemKind::Internal.with(error))?;
                // Keeps it out of HTTP/2's compression table, where its length could be probed.
                value.set_sensitive(true);
            } else if let Some(id) = exclusive.filter(|_| CREDENTIAL_HEADERS.contains(&name.as_str())) {
                let detail =
                    format!("only the secret {id} may be sent to {}, and `{name}` is not it", self.host);
                return Err(ProblemKind::NetworkDenied.with(detail));
            }
        }
        if let Some(account) = account.filter(|id| !id.is_empty()) {
            outcome.scrubber.add(Needles::exactly(account.as_bytes()), ACCOUNT_PLACEHOLDER.into());
            headers.insert("chatgpt-account-id", account);
        }
        for granted in here {
            granted
                .secret
                .each_value(|it| outcome.scrubber.add(it.needles.clone(), granted.placeholder.clone()));
        }
        Ok(outcome)
    }

    fn position(&self, among: &[&Granted], found: &[u8]) -> Option<usize> {
        let own = among.iter().position(|it| it.placeholder == found);
        own.or_else(|| among.iter().position(|it| self.secrets.stands_for(found, self.owner, it.id())))
    }
}

fn add(ids: &mut Vec<SecretId>, id: Option<SecretId>) {
    if let Some(id) = id.filter(|id| !ids.contains(id)) {
        ids.push(id);
    }
}

/// The `user:password` in a header of the Basic scheme.
fn basic_credentials(value: &HeaderValue) -> Option<Vec<u8>> {
    let (scheme, token) = value.as_bytes().split_at_checked("basic ".len())?;
    scheme.eq_ignore_ascii_case(b"basic ").then(|| BASE64.decode(token.trim_ascii()).ok())?
}
