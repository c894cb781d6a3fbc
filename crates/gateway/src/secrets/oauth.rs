//! Calls to an OAuth token endpoint.

use std::{sync::Arc, time::Duration};

use hyper::{Request, header, http::request::Builder};
use serde_json::Value;

use crate::upstream::{self, Chooser, Dialer};

/// For an endpoint that does not say.
const LIFETIME: Duration = Duration::from_secs(600);
const MAX_LIFETIME: Duration = Duration::from_secs(366 * 24 * 60 * 60);

pub struct Grant {
    pub access_token: String,
    pub lifetime: Duration,
    /// The whole answer.
    pub fields: Value,
}

pub fn post(url: &str, content_type: &str) -> Builder {
    Request::post(url).header(header::CONTENT_TYPE, content_type).header(header::ACCEPT, "application/json")
}

/// An error never quotes the answer, which may hold a token, beyond its standard error code.
pub async fn exchange(dialer: &Arc<Dialer>, request: Builder, body: String) -> Result<Grant, String> {
    let request = request.body(body.into()).map_err(|error| error.to_string())?;
    let response = upstream::fetch(dialer, Chooser::Operator, request).await?;
    let fields: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let Some(access_token) = fields["access_token"].as_str().filter(|_| response.status().is_success())
    else {
        let code = fields["error"].as_str().or(fields["error"]["code"].as_str());
        let code = code.filter(|it| it.len() < 40 && it.bytes().all(|b| b.is_ascii_lowercase() || b == b'_'));
        return Err(format!(
            "the token endpoint answered {} ({})",
            response.status(),
            code.unwrap_or("no token")
        ));
    };
    let secs = fields["expires_in"].as_u64().or_else(|| fields["expires_in"].as_str()?.parse().ok());
    let lifetime = secs.map_or(LIFETIME, Duration::from_secs).min(MAX_LIFETIME);
    Ok(Grant { access_token: access_token.into(), lifetime, fields })
}
