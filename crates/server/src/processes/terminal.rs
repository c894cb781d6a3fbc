//! A process's terminal over a WebSocket.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code},
    response::Response,
};
use corral_protocol::{
    Problem, ProblemKind,
    process::Encoding,
    terminal::{ClientFrame, ServerFrame},
};
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::{sync::mpsc, time::timeout};
use tokio_util::sync::CancellationToken;

use super::process::Process;

/// Keeps proxies from closing a quiet terminal, and finds a client that has vanished.
const PING: Duration = Duration::from_secs(15);
const MAX_FRAME_BYTES: usize = 4 << 20;
/// How long a client has to answer a close. It may have output left to read first.
const CLOSE_WAIT: Duration = Duration::from_secs(30);

type Sink = SplitSink<WebSocket, Message>;

pub fn attach(
    process: Arc<Process>,
    offset: u64,
    upgrade: Option<WebSocketUpgrade>,
    stop: CancellationToken,
) -> Result<Response, Problem> {
    process.require_terminal()?;
    let invalid = |detail: &str| ProblemKind::InvalidRequest.with(detail);
    let (cursor, start) =
        process.log.seek(offset).ok_or_else(|| invalid("`offset` is past the terminal's output"))?;
    let upgrade =
        upgrade.ok_or_else(|| invalid("this route is a WebSocket; connect with a WebSocket client"))?;
    let upgrade =
        upgrade.read_buffer_size(4096).max_message_size(MAX_FRAME_BYTES).max_frame_size(MAX_FRAME_BYTES);
    Ok(upgrade.on_upgrade(async move |socket| {
        let (mut sink, mut frames) = socket.split();
        let (refuse, refusals) = mpsc::channel(8);
        let shown = Shown { process: &process, cursor, offset: start };
        let code = tokio::select! {
            _ = shown.run(start - offset, &mut sink, refusals) => close_code::NORMAL,
            () = listen(&process, &mut frames, refuse) => close_code::NORMAL,
            () = stop.cancelled() => close_code::AWAY,
        };
        // Closing with keys unread would reset the connection, and lose the output still on its way.
        let closing = async {
            let _ = sink.send(Message::Close(Some(CloseFrame { code, reason: "".into() }))).await;
            while let Some(Ok(_)) = frames.next().await {}
        };
        let _ = timeout(CLOSE_WAIT, closing).await;
    }))
}

/// How far a client has come in the output.
struct Shown<'a> {
    process: &'a Process,
    cursor: u64,
    offset: u64,
}

impl Shown<'_> {
    /// Sends output until the exit.
    async fn run(
        mut self,
        skipped: u64,
        sink: &mut Sink,
        mut refusals: mpsc::Receiver<Problem>,
    ) -> Result<(), axum::Error> {
        sink.send(self.ready(skipped)).await?;
        loop {
            let batch = tokio::select! {
                batch = self.process.log.next(self.cursor) => batch,
                Some(refusal) = refusals.recv() => {
                    sink.send(text(&ServerFrame::Error { message: refusal.detail })).await?;
                    continue;
                }
                () = tokio::time::sleep(PING) => {
                    sink.send(Message::Ping(Default::default())).await?;
                    continue;
                }
            };
            for entry in batch.entries {
                if let skipped @ 1.. = entry.offset.saturating_sub(self.offset) {
                    self.offset = entry.offset;
                    sink.feed(self.ready(skipped)).await?;
                }
                let unseen = entry.data.slice((self.offset - entry.offset) as usize..);
                (self.cursor, self.offset) = (entry.sequence, self.offset + unseen.len() as u64);
                sink.feed(Message::Binary(unseen)).await?;
            }
            if let Some(exit) = batch.exit {
                return sink.send(text(&ServerFrame::Exit(exit))).await;
            }
            sink.flush().await?;
        }
    }

    fn ready(&self, skipped: u64) -> Message {
        text(&ServerFrame::Ready { process_id: self.process.id().clone(), offset: self.offset, skipped })
    }
}

/// Carries out the client's frames until it leaves.
async fn listen(process: &Process, frames: &mut SplitStream<WebSocket>, refuse: mpsc::Sender<Problem>) {
    while let Some(Ok(message)) = frames.next().await {
        let done = match message {
            Message::Binary(keys) => process.send(keys.into(), false).await,
            Message::Text(frame) => match serde_json::from_str(&frame) {
                Ok(ClientFrame::Input { data, encoding }) => {
                    match encoding.unwrap_or(Encoding::Utf8).decode(data) {
                        Ok(keys) => process.send(keys, false).await,
                        Err(problem) => Err(problem),
                    }
                }
                Ok(ClientFrame::Resize(size)) => process.resize(size),
                Ok(ClientFrame::Close) => return,
                Err(error) => Err(ProblemKind::InvalidRequest.with(format!("bad terminal frame: {error}"))),
            },
            Message::Close(_) => return,
            Message::Ping(_) | Message::Pong(_) => Ok(()),
        };
        if let Err(problem) = done {
            let _ = refuse.try_send(problem);
        }
    }
}

fn text(frame: &ServerFrame) -> Message {
    Message::text(serde_json::json!(frame).to_string())
}
