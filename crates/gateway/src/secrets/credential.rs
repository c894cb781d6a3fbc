//! One value of a secret, ready to be sent and to be recognised.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use corral_protocol::secret::SecretValue;
use hyper::header::HeaderValue;
use serde_json::Value;

use super::scrub::Needles;

/// Servers refuse headers far shorter than this.
pub const MAX_BYTES: usize = 16 << 10;

pub struct Credential {
    pub value: SecretValue,
    pub needles: Needles,
    /// The ChatGPT account that a Codex login belongs to, which has to be named beside it.
    pub account: Option<HeaderValue>,
}

impl Credential {
    /// Takes `text` as a file or a command gives it. The error says what is wrong with it.
    pub fn new(text: &str) -> Result<Self, String> {
        let value = text.trim_start_matches('\u{feff}').trim();
        if value.is_empty() {
            return Err("is empty".into());
        } else if value.len() > MAX_BYTES {
            return Err(format!("is longer than {MAX_BYTES} bytes"));
        } else if value.contains(char::is_control) {
            return Err("has a line break or a control character, which no HTTP header can carry".into());
        }
        let account = claims(value)["https://api.openai.com/auth"]["chatgpt_account_id"].take();
        let account = account.as_str().and_then(|id| id.parse().ok());
        Ok(Self { value: value.into(), needles: Needles::forms_of(value), account })
    }
}

/// What a JSON Web Token says of itself, unverified. Null for any other text.
pub fn claims(token: &str) -> Value {
    let payload = token.split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    payload.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
}
