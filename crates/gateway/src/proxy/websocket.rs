//! WebSockets, after their handshake has been judged like any request.

use std::sync::Arc;

use corral_protocol::{Problem, ProblemKind};
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message, Utf8Bytes,
        protocol::{CloseFrame, Role, WebSocketConfig},
    },
};

use super::tunnel;
use crate::{link::Flow, secrets::scrub::Scrubber};

/// A message that has to be scrubbed is held whole.
const MAX_MESSAGE: usize = 64 << 20;

pub async fn relay(flow: Arc<Flow>, client: OnUpgrade, upstream: OnUpgrade, scrubber: Scrubber) {
    let carry = async {
        let (client, upstream) = tokio::try_join!(client, upstream).map_err(broken)?;
        let (client, upstream) = (TokioIo::new(client), TokioIo::new(upstream));
        match scrubber.is_empty() {
            true => tunnel::splice(&flow, client, upstream).await,
            false => by_message(&flow, client, upstream, &scrubber).await,
        }
    };
    tunnel::run(&flow, carry).await;
}

/// Frames state their lengths, so scrubbing one means framing it again.
async fn by_message(
    flow: &Flow,
    client: TokioIo<Upgraded>,
    upstream: TokioIo<Upgraded>,
    scrubber: &Scrubber,
) -> Result<(), Problem> {
    let config = WebSocketConfig::default().read_buffer_size(4096).write_buffer_size(0);
    let config = Some(config.max_message_size(Some(MAX_MESSAGE)).max_frame_size(Some(MAX_MESSAGE)));
    let (to_client, from_client) =
        WebSocketStream::from_raw_socket(client, Role::Server, config).await.split();
    let (to_upstream, from_upstream) =
        WebSocketStream::from_raw_socket(upstream, Role::Client, config).await.split();
    let up = pass(from_client, to_upstream, |message| {
        flow.count_sent(message.len());
        Ok(message)
    });
    let down = pass(from_upstream, to_client, |message| {
        flow.count_received(message.len()).map(|()| scrub(message, scrubber))
    });
    // A side's stream ends once its close has been passed on and answered.
    tokio::select! {
        ended = up => ended,
        ended = down => ended,
    }
}

async fn pass(
    mut from: impl Stream<Item = Result<Message, Error>> + Unpin,
    mut to: impl Sink<Message, Error = Error> + Unpin,
    change: impl Fn(Message) -> Result<Message, Problem>,
) -> Result<(), Problem> {
    while let Some(message) = from.next().await {
        match message.map_err(broken)? {
            // Each side's pings have been answered here already.
            Message::Pong(_) => {}
            // The other side may be closing too.
            close @ Message::Close(_) => _ = to.send(change(close)?).await,
            message => to.send(change(message)?).await.map_err(broken)?,
        }
    }
    Ok(())
}

fn scrub(message: Message, scrubber: &Scrubber) -> Message {
    let text = |text: Utf8Bytes| match scrubber.whole(text.as_bytes()) {
        Some(clean) => String::from_utf8_lossy(&clean).into_owned().into(),
        None => text,
    };
    // A control frame has no room to grow, so it loses a payload that holds a secret.
    let is_clean = |payload: &[u8]| scrubber.whole(payload).is_none();
    match message {
        Message::Text(it) => Message::Text(text(it)),
        Message::Binary(it) => Message::Binary(scrubber.whole(&it).map_or(it, Into::into)),
        Message::Ping(it) if !is_clean(&it) => Message::Ping(Default::default()),
        Message::Close(Some(it)) if !is_clean(it.reason.as_bytes()) => {
            Message::Close(Some(CloseFrame { reason: Default::default(), ..it }))
        }
        other => other,
    }
}

fn broken(error: impl std::fmt::Display) -> Problem {
    ProblemKind::UpstreamFailed.with(format!("the WebSocket broke: {error}"))
}
