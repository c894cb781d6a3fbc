//! Server-sent events.

use std::{io::Write, time::Duration};

use axum::{
    body::Body,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use corral_protocol::{Problem, ProblemKind};
use futures_util::{Stream, StreamExt, stream};

/// Well under the idle limits of common proxies.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// Appends one event to `out`. `json` must be on one line.
pub fn frame(out: &mut Vec<u8>, id: u64, json: &[u8]) {
    let _ = write!(out, "id: {id}\ndata: ");
    out.extend_from_slice(json);
    out.extend_from_slice(b"\n\n");
}

/// Streams `frames`, with a comment whenever they fall silent. An error breaks the connection, so
/// that a client can tell it from the stream's end and come back with its cursor.
pub fn respond(frames: impl Stream<Item = Result<Bytes, Problem>> + Send + 'static) -> Response {
    let beating = stream::unfold(Box::pin(frames), async |mut frames| {
        let next = tokio::time::timeout(HEARTBEAT, frames.next()).await;
        Some((next.unwrap_or(Some(Ok(Bytes::from_static(b": heartbeat\n\n"))))?, frames))
    });
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache, no-transform"),
        (header::HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(beating)).into_response()
}

/// Where a stream starts. A reconnecting `EventSource` repeats its first URL, so `Last-Event-ID`
/// wins over `offset`.
pub fn cursor(headers: &HeaderMap, offset: u64) -> Result<u64, Problem> {
    let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) else { return Ok(offset) };
    id.to_str().ok().and_then(|id| id.parse().ok()).ok_or_else(|| {
        ProblemKind::InvalidRequest.with(format!("Last-Event-ID must be an event's `id`, not {id:?}"))
    })
}
