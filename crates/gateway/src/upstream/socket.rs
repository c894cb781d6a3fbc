//! A TCP stream that reads in large pieces under TLS, and holds no buffer while it is quiet.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};
use tokio_util::io::poll_read_buf;

const READ_AHEAD: usize = 120 << 10;

/// rustls asks for 4 KiB at a time, which would make a download cost a system call for each.
pub struct Socket {
    stream: TcpStream,
    ahead: BytesMut,
    /// The last read got all that it asked for, so more is probably waiting.
    busy: bool,
}

impl Socket {
    pub fn new(stream: TcpStream) -> Self {
        Self { stream, ahead: BytesMut::new(), busy: false }
    }
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, out: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Self { stream, ahead, busy } = self.get_mut();
        if ahead.is_empty() {
            if !*busy {
                ready!(Pin::new(stream).poll_read(cx, out))?;
                *busy = out.remaining() == 0;
                return Poll::Ready(Ok(()));
            }
            ahead.reserve(READ_AHEAD);
            if poll_read_buf(Pin::new(stream), cx, ahead)?.is_pending() {
                (*ahead, *busy) = (BytesMut::new(), false);
                return Poll::Pending;
            }
        }
        let count = ahead.len().min(out.remaining());
        out.put_slice(&ahead[..count]);
        ahead.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        data: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, data)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
