//! A request's body, as it comes from the sandbox.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{
    Request, Version,
    body::{Body, Frame, Incoming, SizeHint},
};

const LINGER: Duration = Duration::from_secs(1);

/// Dropping an unread HTTP/2 body resets its stream, and curl then reports that in place of the
/// refusal that it was sent. So what is left of one is read for a moment, and thrown away.
pub struct Received {
    /// Taken only on drop.
    body: Option<Incoming>,
    lingers: bool,
}

impl Received {
    pub fn wrap(request: Request<Incoming>) -> Request<Self> {
        let lingers = request.version() == Version::HTTP_2;
        request.map(|body| Self { body: Some(body), lingers })
    }
}

impl Body for Received {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.body.as_mut().map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(Incoming::size_hint).unwrap_or_default()
    }
}

impl Drop for Received {
    fn drop(&mut self) {
        if let Some(mut body) = self.body.take().filter(|body| self.lingers && !body.is_end_stream())
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
            runtime.spawn(tokio::time::timeout(LINGER, drain));
        }
    }
}
