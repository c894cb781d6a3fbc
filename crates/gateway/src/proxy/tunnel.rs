//! Connections whose bytes go through unread.

use std::sync::Arc;

use bytes::BytesMut;
use corral_protocol::{
    Problem, ProblemKind,
    audit::{AuditKind, Decision},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    link::{Flow, Shared},
    policy::{Target, Use},
    upstream::{Chooser, WINDOW},
};

const MIN_BUFFER: usize = 4096;

pub struct Tunnel {
    flow: Arc<Flow>,
    upstream: TcpStream,
}

/// Judges a connection and dials its target. A failure has been recorded when it is returned.
pub async fn open(link: &Arc<Shared>, target: Target, what: Use) -> Result<Tunnel, Problem> {
    let kind = if matches!(what, Use::Tcp) { AuditKind::Tcp } else { AuditKind::Tls };
    let flow = Flow::begin(link, kind, target, what).await?;
    let dial = async {
        let (dialer, target) = (&link.gateway.dialer, &flow.target);
        let dial = async {
            dialer.connect(target, false, &dialer.route(target, false, Chooser::Caller).await?).await
        };
        dial.await.inspect_err(|error| flow.reached(error.address())).map_err(|error| error.problem())
    };
    let upstream = flow.unless_stopped(dial).await.inspect_err(|problem| {
        if problem.is(ProblemKind::NetworkDenied) {
            flow.note(|record| record.decision = Decision::Denied);
        }
        flow.cut(problem.clone());
    })?;
    flow.reached(upstream.peer_addr().ok());
    Ok(Tunnel { flow, upstream })
}

impl Tunnel {
    /// `first` is what has been read from the client already.
    pub async fn carry(mut self, mut client: TcpStream, first: Vec<u8>) {
        let (from_client, to_client) = client.split();
        let client = tokio::io::join(std::io::Cursor::new(first).chain(from_client), to_client);
        run(&self.flow, splice(&self.flow, client, &mut self.upstream)).await;
    }
}

/// Runs what carries a flow's bytes, and records how that ended.
pub async fn run(flow: &Flow, carry: impl Future<Output = Result<(), Problem>>) {
    match flow.unless_stopped(carry).await {
        Ok(()) => flow.finish(),
        Err(why) => flow.cut(why),
    }
}

/// Copies both ways until both have ended.
pub async fn splice(
    flow: &Flow,
    client: impl AsyncRead + AsyncWrite,
    upstream: impl AsyncRead + AsyncWrite,
) -> Result<(), Problem> {
    let ((from_client, to_client), (from_upstream, to_upstream)) =
        (tokio::io::split(client), tokio::io::split(upstream));
    let sent = |bytes| {
        flow.count_sent(bytes);
        Ok(())
    };
    let down = copy(from_upstream, to_client, |bytes| flow.count_received(bytes));
    tokio::try_join!(copy(from_client, to_upstream, sent), down).map(drop)
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    count: impl Fn(usize) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let broken = |error| ProblemKind::UpstreamFailed.with(format!("the connection broke: {error}"));
    let mut buffer = BytesMut::with_capacity(MIN_BUFFER);
    loop {
        let read = from.read_buf(&mut buffer).await.map_err(broken)?;
        if read == 0 {
            // The other side may be gone already, which its own direction will find.
            let _ = to.shutdown().await;
            return Ok(());
        }
        count(read)?;
        to.write_all(&buffer).await.map_err(broken)?;
        to.flush().await.map_err(broken)?;
        buffer.clear();
        // The buffer follows the traffic, so that a quiet connection holds little.
        let fitting = (2 * read).next_power_of_two().clamp(MIN_BUFFER, WINDOW);
        if fitting != buffer.capacity() {
            buffer = BytesMut::with_capacity(fitting);
        }
    }
}
