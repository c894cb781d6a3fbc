//! Notices a request that states its length in two ways.
//!
//! hyper lets `Transfer-Encoding` win and hides the `Content-Length`. That alone is safe, as every
//! request is framed afresh for the upstream, but such a request is never honest and so is refused.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

const MAX_HEAD: usize = 16 << 10;
const MAX_HEADERS: usize = 100;

/// What the client has sent since it was last answered, up to the end of a request's head.
#[derive(Clone, Default)]
pub struct LastHead(Arc<Mutex<Vec<u8>>>);

impl LastHead {
    pub fn has_content_length(&self) -> bool {
        let (head, mut headers) =
            (self.0.lock().expect("not poisoned"), [httparse::EMPTY_HEADER; MAX_HEADERS]);
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).is_ok()
            && request.headers.iter().any(|it| it.name.eq_ignore_ascii_case("content-length"))
    }
}

pub struct Tap<S> {
    stream: S,
    head: LastHead,
    state: State,
}

#[derive(PartialEq)]
enum State {
    Answered,
    InHead,
    InBody,
}

impl<S> Tap<S> {
    pub fn new(stream: S, head: LastHead) -> Self {
        Self { stream, head, state: State::Answered }
    }

    fn keep(&mut self, read: &[u8]) {
        let mut head = self.head.0.lock().expect("not poisoned");
        if self.state == State::Answered {
            head.clear();
        }
        let end = memchr::memmem::find(read, b"\r\n\r\n").map(|at| at + 4);
        let room = MAX_HEAD - head.len();
        head.extend_from_slice(&read[..end.unwrap_or(read.len()).min(room)]);
        self.state = if end.is_some() || head.len() == MAX_HEAD { State::InBody } else { State::InHead };
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Tap<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, out: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = out.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, out))?;
        if self.state != State::InBody {
            self.keep(&out.filled()[before..]);
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Tap<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(data)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        data: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.state = State::Answered;
        Pin::new(&mut self.stream).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
