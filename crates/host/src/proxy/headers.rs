//! What may cross between a caller and a sandbox. Each way has a list of what passes, so the host's
//! token never goes in, and nothing that a browser would obey comes out.

use axum::http::{HeaderMap, HeaderValue, header};

const INWARD: [&str; 11] = [
    "accept",
    "content-encoding",
    "content-length",
    "content-type",
    "idempotency-key",
    "if-match",
    "if-modified-since",
    "if-none-match",
    "if-range",
    "last-event-id",
    "range",
];
const OUTWARD: [&str; 10] = [
    "accept-ranges",
    "allow",
    "cache-control",
    "content-length",
    "content-range",
    "content-type",
    "etag",
    "last-modified",
    "retry-after",
    "x-accel-buffering",
];

pub fn inward(headers: &HeaderMap) -> HeaderMap {
    keep(headers, &INWARD)
}

pub fn outward(headers: &HeaderMap) -> HeaderMap {
    let mut kept = keep(headers, &OUTWARD);
    // Whatever the sandbox sends, it cannot become a page or a script of the host's origin.
    kept.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox; default-src 'none'"));
    kept.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    kept
}

fn keep(headers: &HeaderMap, names: &[&str]) -> HeaderMap {
    let listed = headers.iter().filter(|(name, _)| names.contains(&name.as_str()));
    listed.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// `?…` without `access_token`, however that is spelled, or nothing. The rest is not touched.
pub fn query_without_token(query: Option<&str>) -> String {
    let is_token =
        |pair: &&str| form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| name == "access_token");
    let kept: Vec<_> =
        query.into_iter().flat_map(|query| query.split('&')).filter(|pair| !is_token(pair)).collect();
    if kept.is_empty() { String::new() } else { format!("?{}", kept.join("&")) }
}

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_never_goes_in() {
        assert_eq!(query_without_token(Some("path=a+b%20&access%5Ftoken=t&access_token=t")), "?path=a+b%20");
        assert_eq!(query_without_token(Some("access_token=t")), "");
        let secret = HeaderValue::from_static("t");
        let headers =
            [header::AUTHORIZATION, header::COOKIE, header::REFERER].map(|name| (name, secret.clone()));
        assert!(inward(&headers.into_iter().collect()).is_empty());
    }
}
