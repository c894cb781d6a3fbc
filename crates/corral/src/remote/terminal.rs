//! This terminal, joined to a process's.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use corral_protocol::{
    id::ProcessId,
    process::{ProcessExit, TerminalSize},
    terminal::{ClientFrame, ServerFrame, TerminalQuery},
};
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use reqwest::{Upgraded, header};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::{
    io::{AsyncReadExt, Stdin},
    signal::unix::{Signal, SignalKind, signal},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message, handshake::client::generate_key, protocol::Role},
};

use super::reconnect;
use crate::{client::Client, output};

/// Ctrl-], as in telnet.
const DETACH: u8 = 0x1d;
const CTRL_D: u8 = 4;

/// Shows a process's terminal and sends it the keys, until it exits or the person detaches (`None`).
///
/// After a broken connection it goes on from the byte that it had reached.
pub async fn attach(client: &Client, id: &ProcessId) -> Result<Option<ProcessExit>> {
    let mut socket = connect(client, id, 0).await?;
    let mut keyboard =
        Keyboard { stdin: Some(tokio::io::stdin()), resized: signal(SignalKind::window_change())? };
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let attached = async {
        let mut offset = 0;
        loop {
            let raw = RawMode::enter()?;
            let (sink, frames) = socket.split();
            let outcome = tokio::select! {
                outcome = display(frames, &mut offset) => outcome?,
                detached = keyboard.forward(sink) => detached.map(|()| Outcome::Detached)?,
            };
            // While the server is away, Ctrl-C works as usual.
            drop(raw);
            match outcome {
                Outcome::Exited(exit) => return anyhow::Ok(Some(exit)),
                Outcome::Detached => return Ok(None),
                Outcome::Cut => socket = reconnect(async || connect(client, id, offset).await).await?,
            }
        }
    };
    // Dying of a signal would leave the terminal raw.
    let exit = tokio::select! {
        exit = attached => exit?,
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
        _ = hangup.recv() => None,
    };
    if exit.is_none() {
        output::note(&format!("\nDetached; process {id} runs on."));
    }
    Ok(exit)
}

pub fn terminal_size() -> Option<TerminalSize> {
    let size = tcgetwinsize(io::stdout()).or_else(|_| tcgetwinsize(io::stdin())).ok()?;
    Some(TerminalSize { cols: size.ws_col.try_into().ok()?, rows: size.ws_row.try_into().ok()? })
}

enum Outcome {
    Exited(ProcessExit),
    Detached,
    Cut,
}

/// Upgrades an ordinary request, so that TLS, proxies and refusals work as for any other.
async fn connect(client: &Client, id: &ProcessId, offset: u64) -> Result<WebSocketStream<Upgraded>> {
    let request = client
        .get(&["v1", "processes", id.as_str(), "terminal", "ws"])
        .query(&TerminalQuery { offset })
        .header(header::CONNECTION, "upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key());
    let stream = client.send(request).await?.upgrade().await.context("cannot open a WebSocket")?;
    Ok(WebSocketStream::from_raw_socket(stream, Role::Client, None).await)
}

async fn display(
    mut frames: impl Stream<Item = tungstenite::Result<Message>> + Unpin,
    offset: &mut u64,
) -> Result<Outcome> {
    let aside = |text: &str| write!(io::stderr(), "\r\n[{}]\r\n", output::line(text));
    while let Some(Ok(message)) = frames.next().await {
        match message {
            Message::Binary(bytes) => {
                io::stdout().write_all(&bytes)?;
                io::stdout().flush()?;
                *offset += bytes.len() as u64;
            }
            Message::Text(frame) => match serde_json::from_str(&frame) {
                Ok(ServerFrame::Ready { offset: next, skipped, .. }) => {
                    *offset = next;
                    if skipped > 0 {
                        aside(&format!("{skipped} bytes of output were dropped"))?;
                    }
                }
                Ok(ServerFrame::Exit(exit)) => return Ok(Outcome::Exited(exit)),
                Ok(ServerFrame::Error { message }) => aside(&message)?,
                // A newer server may know more frames.
                Err(_) => {}
            },
            _ => {}
        }
    }
    Ok(Outcome::Cut)
}

struct Keyboard {
    /// `None` after its end.
    stdin: Option<Stdin>,
    resized: Signal,
}

impl Keyboard {
    /// Returns when the person detaches. A broken connection is left for the reading side to find.
    async fn forward(&mut self, mut sink: impl Sink<Message> + Unpin) -> Result<()> {
        let resize = || {
            terminal_size()
                .map(|size| Message::text(serde_json::json!(ClientFrame::Resize(size)).to_string()))
        };
        let (mut next, mut buffer) = (resize(), [0; 4096]);
        loop {
            if let Some(message) = next
                && sink.send(message).await.is_err()
            {
                return std::future::pending().await;
            }
            next = tokio::select! {
                _ = self.resized.recv() => resize(),
                Some(count) = async { Some(self.stdin.as_mut()?.read(&mut buffer).await) } => {
                    match &buffer[..count.context("cannot read standard input")?] {
                        [DETACH] if io::stdin().is_terminal() => return Ok(()),
                        [] => self.stdin.take().map(|_| Message::binary(vec![CTRL_D])),
                        keys => Some(Message::binary(keys.to_vec())),
                    }
                }
            };
        }
    }
}

/// Hands over each key as it is pressed, Ctrl-C too, until dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> Result<Option<Self>> {
        let Ok(before) = tcgetattr(io::stdin()) else { return Ok(None) };
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw).context("cannot set up the terminal")?;
        Ok(Some(Self(before)))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
