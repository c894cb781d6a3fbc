//! A journal's stream over HTTP: a page at a time, or followed as SSE.

use std::io::Write;

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use corral_journal::{Entry, Follower};
use corral_protocol::Problem;
use futures_util::{Stream, stream};

const DEFAULT_PAGE: usize = 1000;
const MAX_PAGE: usize = 10_000;
/// A page ends early once it is this large.
const MAX_PAGE_BYTES: usize = 8 << 20;

/// `{"events": […], "hasMore": …}`, put together from the stored bytes.
pub async fn page(mut follower: Follower, limit: Option<usize>) -> Result<Response, Problem> {
    let (limit, raws) = (limit.unwrap_or(DEFAULT_PAGE).min(MAX_PAGE), follower.has_raws());
    let (mut body, mut count, mut has_more) = (br#"{"events":["#.to_vec(), 0, false);
    while !has_more && let Some(chunk) = follower.next_stored().await? {
        for entry in chunk.entries() {
            has_more = count == limit || body.len() > MAX_PAGE_BYTES;
            if has_more {
                break;
            }
            body.extend((count > 0).then_some(b','));
            entry.render(&mut body, raws);
            count += 1;
        }
    }
    let _ = write!(body, r#"],"hasMore":{has_more}}}"#);
    Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
}

/// Every event, as SSE.
pub fn follow(follower: Follower) -> Response {
    corral_http::sse::respond(frames(follower, |_| Verdict { send: true, last: false }))
}

pub(crate) struct Verdict {
    pub send: bool,
    pub last: bool,
}

/// The next chunk is read only when the client has taken the last, so a stalled one costs nothing more.
pub(crate) fn frames(
    follower: Follower,
    judge: impl Fn(&Entry) -> Verdict + Send + 'static,
) -> impl Stream<Item = Result<Bytes, Problem>> {
    stream::try_unfold(Some((follower, judge)), async |state| {
        let Some((mut follower, judge)) = state else { return Ok(None) };
        let mut out = Vec::new();
        while out.is_empty() {
            let Some(chunk) = follower.next().await? else { return Ok(None) };
            out.reserve(chunk.size());
            for entry in chunk.entries() {
                let Verdict { send, last } = judge(&entry);
                if send {
                    out.extend_from_slice(b"id: ");
                    out.extend_from_slice(itoa::Buffer::new().format(entry.sequence).as_bytes());
                    out.extend_from_slice(b"\ndata: ");
                    entry.render(&mut out, follower.has_raws());
                    out.extend_from_slice(b"\n\n");
                }
                if last {
                    return Ok(Some((out.into(), None)));
                }
            }
        }
        Ok(Some((out.into(), Some((follower, judge)))))
    })
}
