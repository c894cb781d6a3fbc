//! What a sandbox holds in place of a secret.
//!
//! A placeholder is a part that differs for each sandbox and a keyed tag that names the secret. So
//! one that a clone inherited is still recognised, with no table of ancestors. It is no credential:
//! what counts is whether the sandbox that sends it was granted the secret.

use corral_protocol::id::{SecretId, hex};
use memchr::memmem;
use ring::hmac;

const PREFIX: &str = "corral_placeholder_";
const PART: usize = 16;
const LENGTH: usize = PREFIX.len() + 2 * PART;

pub fn issue(key: &hmac::Key, sandbox_id: &str, owner: &str, id: &SecretId) -> String {
    let own = tag(key, sandbox_id.as_bytes(), owner, id);
    format!("{PREFIX}{own}{}", tag(key, own.as_bytes(), owner, id))
}

/// Whether `placeholder`, as [`find`] gave it, was issued for this secret to any sandbox.
pub fn stands_for(key: &hmac::Key, placeholder: &[u8], owner: &str, id: &SecretId) -> bool {
    let (own, given) = placeholder[PREFIX.len()..].split_at(PART);
    tag(key, own, owner, id).as_bytes() == given
}

/// The parts of `text` that have a placeholder's shape, with their positions.
pub fn find(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let starts = (text.len() >= LENGTH).then(|| memmem::find_iter(text, PREFIX)).into_iter().flatten();
    starts
        .filter_map(|at| Some((at, text.get(at..at + LENGTH)?)))
        .filter(|(_, found)| found[PREFIX.len()..].iter().all(u8::is_ascii_hexdigit))
}

fn tag(key: &hmac::Key, seed: &[u8], owner: &str, id: &SecretId) -> String {
    let message = [seed, owner.as_bytes(), id.as_str().as_bytes()].join(&0);
    hex(&hmac::sign(key, &message).as_ref()[..PART / 2])
}
