//! What a proxy changes in the headers that it passes on.

use hyper::{
    HeaderMap,
    header::{self, HeaderName, HeaderValue},
};

use crate::secrets::scrub::Scrubber;

/// These describe one connection, and not the message.
const HOP_BY_HOP: [HeaderName; 8] = [
    header::CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    header::PROXY_AUTHENTICATE,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];
/// With these, many frameworks run another method than the one that was judged.
pub const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];
/// With these, a server behind the upstream may serve another host or path than was judged.
pub const ROUTE_OVERRIDES: [&str; 3] = ["x-forwarded-host", "x-original-url", "x-rewrite-url"];

/// The items of a header that is a list, without their parameters.
pub fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or("?"));
    let items = values.flat_map(|value| value.split(',')).filter_map(|item| item.split(';').next());
    items.map(str::trim).filter(|item| !item.is_empty())
}

pub fn lists(headers: &HeaderMap, name: HeaderName, item: &str) -> bool {
    items(headers, name).any(|it| it.eq_ignore_ascii_case(item))
}

pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let named: Vec<HeaderName> =
        items(headers, header::CONNECTION).filter_map(|name| name.parse().ok()).collect();
    for name in named.iter().chain(&HOP_BY_HOP) {
        headers.remove(name);
    }
}

pub fn add_websocket_upgrade(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

/// HTTP/2 sends cookies one by one, and an HTTP/1 server expects one line.
pub fn join_cookies(headers: &mut HeaderMap) {
    let cookies: Vec<_> = headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1
        && let Ok(line) = HeaderValue::from_bytes(&cookies.join(&b"; "[..]))
    {
        headers.insert(header::COOKIE, line);
    }
}

/// Asks for an answer in a form that can be scrubbed.
pub fn ask_for_readable(headers: &mut HeaderMap) {
    let gzip = lists(headers, header::ACCEPT_ENCODING, "gzip") && !headers.contains_key(header::RANGE);
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(if gzip { "gzip" } else { "identity" }));
    headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
}

pub fn scrub(headers: &mut HeaderMap, scrubber: &Scrubber) {
    for value in headers.values_mut() {
        if let Some(clean) = scrubber.whole(value.as_bytes()) {
            *value = HeaderValue::from_bytes(&clean).unwrap_or(HeaderValue::from_static(""));
        }
    }
}
