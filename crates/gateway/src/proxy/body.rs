//! Bodies on their way through: counted, limited, scrubbed, and never gathered.

use std::{
    error::Error,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use corral_protocol::{Problem, ProblemKind};
use futures_util::future::BoxFuture;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::{
    HeaderMap,
    body::{Body as HttpBody, Frame, SizeHint},
};

use super::{decode::Decoder, headers, received::Received};
use crate::{error::root_cause, link::Flow, secrets::scrub::Scrubber};

type BoxError = Box<dyn Error + Send + Sync>;
pub type Body = UnsyncBoxBody<Bytes, BoxError>;
type Polled = Poll<Option<Result<Frame<Bytes>, BoxError>>>;

/// A flow, as a body watches it.
struct Watch {
    flow: Arc<Flow>,
    stopped: Option<BoxFuture<'static, Problem>>,
}

impl Watch {
    fn check(&mut self, cx: &mut Context) -> Result<(), Problem> {
        let stopped = self.stopped.get_or_insert_with(|| {
            let flow = self.flow.clone();
            Box::pin(async move { flow.stopped().await })
        });
        let Poll::Ready(why) = stopped.as_mut().poll(cx) else { return Ok(()) };
        self.stopped = None;
        Err(why)
    }
}

/// A request's body. It is passed on unchanged, placeholders and all.
pub struct Upload {
    body: Received,
    watch: Watch,
}

impl Upload {
    pub fn new(body: Received, flow: Arc<Flow>) -> Self {
        Self { body, watch: Watch { flow, stopped: None } }
    }
}

impl HttpBody for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        self.watch.check(cx)?;
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose()?;
        self.watch.flow.count_sent(frame.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len));
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// An answer's body. Its end is the end of the flow.
pub struct Download {
    body: Body,
    watch: Watch,
    decoder: Option<Decoder>,
    /// Received, and not yet decoded.
    input: Bytes,
    scrubber: Scrubber,
    /// Once the data has ended: the trailers that have yet to be sent.
    ended: Option<Option<HeaderMap>>,
}

impl Download {
    pub fn new(body: Body, flow: Arc<Flow>, decoder: Option<Decoder>, scrubber: Scrubber) -> Self {
        let ended = body.is_end_stream().then(|| flow.finish()).map(|()| None);
        Self { body, watch: Watch { flow, stopped: None }, decoder, input: Bytes::new(), scrubber, ended }
    }

    /// The next data, which may be empty.
    fn poll_data(&mut self, cx: &mut Context) -> Poll<Result<Bytes, Problem>> {
        let broken = |error: &(dyn Error + 'static)| {
            ProblemKind::UpstreamFailed.with(format!("the answer broke off: {}", root_cause(error)))
        };
        self.watch.check(cx)?;
        let mut trailers = None;
        if self.input.is_empty() {
            let frame =
                ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose().map_err(|it| broken(&*it))?;
            match frame.map(Frame::into_data) {
                Some(Ok(data)) => self.input = data,
                last => trailers = Some(last.and_then(|frame| frame.err()?.into_trailers().ok())),
            }
        }
        let mut data = match &mut self.decoder {
            Some(decoder) => decoder.decode(&mut self.input).map_err(|error| broken(&error))?,
            None => std::mem::take(&mut self.input),
        };
        data = self.scrubber.push(data);
        let is_last = trailers.is_some() || (self.input.is_empty() && self.body.is_end_stream());
        if is_last {
            self.decoder.as_mut().map_or(Ok(()), Decoder::finish).map_err(|error| broken(&error))?;
            let rest = self.scrubber.finish();
            data = if rest.is_empty() { data } else { [data, rest].concat().into() };
        }
        self.watch.flow.count_received(data.len())?;
        // Recorded before the last bytes are sent, so that whoever has the answer finds the record.
        if is_last {
            self.watch.flow.finish();
            self.ended = Some(trailers.flatten());
        }
        Poll::Ready(Ok(data))
    }
}

impl HttpBody for Download {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        let this = self.get_mut();
        while this.ended.is_none() {
            let data = ready!(this.poll_data(cx)).inspect_err(|why| this.watch.flow.cut(why.clone()))?;
            if !data.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(data))));
            }
        }
        Poll::Ready(this.ended.as_mut().and_then(Option::take).map(|mut trailers| {
            headers::scrub(&mut trailers, &this.scrubber);
            Ok(Frame::trailers(trailers))
        }))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self.ended, Some(None))
    }

    fn size_hint(&self) -> SizeHint {
        if self.scrubber.is_empty() || self.is_end_stream() {
            self.body.size_hint()
        } else {
            SizeHint::default()
        }
    }
}
