//! A command whose streams, signals and exit are this process's own.

use std::{
    io::{self, Write},
    pin::pin,
};

use anyhow::{Context, Result};
use corral_protocol::{
    Problem, ProblemKind,
    id::ProcessId,
    process::{
        Encoding, LogStream, ProcessCreateRequest, ProcessExit, ProcessInfo, ProcessInputRequest,
        ProcessLogEntry, ProcessLogsQuery, ProcessSignalRequest, base64,
    },
};
use futures_util::StreamExt;
use serde::Deserialize;
use tokio::{
    io::AsyncReadExt,
    signal::unix::{SignalKind, signal},
};

use super::{attach, reconnect, terminal_size};
use crate::{
    client::{Client, sse_data},
    output,
};

/// Runs a command with no limit on time or output, and loses none of the output.
///
/// With `tty` it gets this terminal, and `None` says that the person detached from it.
pub async fn exec(client: &Client, request: ProcessCreateRequest) -> Result<Option<ProcessExit>> {
    // Listening first, so that an early Ctrl-C cannot leave the command running.
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let size = terminal_size().filter(|_| request.tty);
    // A terminal may be left detached, and then must not wait for a reader.
    let request = ProcessCreateRequest { interactive: true, backpressure: !request.tty, size, ..request };
    let ProcessInfo { id, tty, .. } = client.call(client.post(&["v1", "processes"]).json(&request)).await?;
    if tty {
        return attach(client, &id).await;
    }

    let signals = async {
        loop {
            let signal = tokio::select! {
                _ = interrupt.recv() => "INT",
                _ = terminate.recv() => "TERM",
                _ = hangup.recv() => "HUP",
            };
            let request = client.post(&["v1", "processes", id.as_str(), "signal"]);
            unless_gone(
                client.send(request.json(&ProcessSignalRequest { signal: signal.into() })).await.map(drop),
            )?;
        }
    };
    let input = async {
        unless_gone(forward_input(client, &id, true).await)?;
        std::future::pending().await
    };
    let result = tokio::select! {
        exit = follow(client, &id, ProcessLogsQuery::default(), show) => exit.map(Some),
        failure = signals => failure,
        failure = input => failure,
    };
    if result.is_err() {
        // With no reader it would wait for good.
        let _ = client.send(client.post(&["v1", "processes", id.as_str(), "kill"])).await;
    }
    result
}

/// It is no failure that a command has exited or closed its input.
fn unless_gone(result: Result<()>) -> Result<()> {
    result.or_else(|error| if is(&error, ProblemKind::Conflict) { Ok(()) } else { Err(error) })
}

fn is(error: &anyhow::Error, kind: ProblemKind) -> bool {
    error.downcast_ref::<Problem>().is_some_and(|problem| problem.is(kind))
}

/// Sends standard input to a process, as fast as that reads it. With `close`, its end too.
pub async fn forward_input(client: &Client, id: &ProcessId, close: bool) -> Result<()> {
    let (mut stdin, mut buffer) = (tokio::io::stdin(), vec![0; 64 << 10]);
    loop {
        let count = stdin.read(&mut buffer).await.context("cannot read standard input")?;
        let input =
            ProcessInputRequest { data: base64(&buffer[..count]), encoding: None, eof: close && count == 0 };
        while let Err(error) =
            client.send(client.post(&["v1", "processes", id.as_str(), "input"]).json(&input)).await
        {
            if !is(&error, ProblemKind::LimitReached) {
                return Err(error);
            }
        }
        if count == 0 {
            return Ok(());
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum LogEvent {
    Entry(ProcessLogEntry),
    Truncated { skipped: u64 },
    Exit(ProcessExit),
}

/// Hands `each` a process's log until its exit, and goes on by cursor if the connection breaks.
pub async fn follow(
    client: &Client,
    id: &ProcessId,
    query: ProcessLogsQuery,
    mut each: impl FnMut(&LogEvent) -> Result<()>,
) -> Result<ProcessExit> {
    let mut query = ProcessLogsQuery { follow: true, ..query };
    let connect = async |query: &ProcessLogsQuery| {
        client.send(client.get(&["v1", "processes", id.as_str(), "logs"]).query(query)).await
    };
    let mut response = connect(&query).await?;
    loop {
        let mut events = pin!(sse_data(response));
        while let Some(Ok(data)) = events.next().await {
            // A cut connection may end in half an event.
            let Ok(event) = serde_json::from_str(&data) else { break };
            each(&event)?;
            match event {
                LogEvent::Entry(entry) => (query.since, query.tail) = (Some(entry.sequence), None),
                LogEvent::Truncated { .. } => {}
                LogEvent::Exit(exit) => return Ok(exit),
            }
        }
        response = reconnect(async || connect(&query).await).await?;
    }
}

/// Writes output, unchanged, to the stream of this process that matches its own.
pub fn show(event: &LogEvent) -> Result<()> {
    match event {
        LogEvent::Entry(entry) => {
            let bytes = Encoding::Base64.decode(entry.data.clone())?;
            let mut out: Box<dyn Write> = if entry.stream == LogStream::Stderr {
                Box::new(io::stderr())
            } else {
                Box::new(io::stdout())
            };
            out.write_all(&bytes)?;
            out.flush()?;
        }
        LogEvent::Truncated { skipped } => {
            output::note(&format!("[{skipped} pieces of output were dropped]"))
        }
        LogEvent::Exit(_) => {}
    }
    Ok(())
}
