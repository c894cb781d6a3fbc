//! The log, on standard error: text on a terminal, otherwise a JSON object on each line.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        Arc,
        mpsc::{SyncSender, sync_channel},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

/// Lines beyond these are dropped: a log that nobody reads must not stop the service.
const BACKLOG: usize = 1024;
/// Waking the writer for each line would add a twentieth to a short request's time.
const GATHER: Duration = Duration::from_millis(10);

enum Message {
    Line(Vec<u8>),
    Flush(SyncSender<()>),
}

struct Queue(SyncSender<Message>);

impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.try_send(Message::Line(line.into()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// When dropped, gives the last lines a moment to get out.
pub struct Flusher(Arc<Queue>);

impl Drop for Flusher {
    fn drop(&mut self) {
        let (done, flushed) = sync_channel(1);
        if self.0.0.try_send(Message::Flush(done)).is_ok() {
            let _ = flushed.recv_timeout(Duration::from_millis(500));
        }
    }
}

pub fn start() -> Result<Flusher> {
    let setting = std::env::var("CORRAL_LOG").unwrap_or_else(|_| "info".into());
    let filter: Targets = setting.parse().context("CORRAL_LOG must be a level such as `debug`")?;

    let (sender, messages) = sync_channel(BACKLOG);
    thread::Builder::new().name("log".into()).spawn(move || {
        while let Ok(first) = messages.recv() {
            for message in std::iter::once(first).chain(messages.try_iter()) {
                match message {
                    Message::Line(line) => drop(io::stderr().write_all(&line)),
                    Message::Flush(done) => drop(done.send(())),
                }
            }
            thread::sleep(GATHER);
        }
    })?;

    let queue = Arc::new(Queue(sender));
    let format = fmt::layer().with_target(false).with_writer(queue.clone());
    let format = match io::stderr().is_terminal() {
        true => format.boxed(),
        false => format.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(format.with_filter(filter)).try_init()?;
    Ok(Flusher(queue))
}
