//! Measures of the event stream.

use anyhow::{Context, Result, ensure};
use hyper::body::Incoming;
use memchr::{memchr, memmem, memrchr};
use tokio::time::{Instant, timeout};

use super::side::{Agent, SIDES, Server, Side};
use crate::{
    Options,
    agent::MARK,
    http::{self, PATIENCE},
    report::{Row, Target, interleaved, median},
};

const SESSION: &str = "bench";

pub async fn burst(options: &Options) -> Result<Row> {
    const COUNT: u64 = 100_000;
    let mut lost = Vec::new();
    let sample = async |side| {
        let (mut server, events) = subscribed(options, SIDES[side]).await?;
        let started = Instant::now();
        let reading = async { Ok((count(events, SIDES[side], COUNT).await?, started.elapsed())) };
        let ((delivered, took), ()) = tokio::try_join!(reading, server.prompt(SESSION, COUNT))?;
        if SIDES[side] == Side::Peer {
            lost.push(percent_lost(delivered, COUNT));
        }
        Ok(delivered as f64 / took.as_secs_f64() / 1e3)
    };
    let medians = interleaved(11, sample).await?;
    let row =
        Row::new("Events delivered in a burst of 100,000", "thousand/s", medians, Target::RatioAtLeast(3.0));
    Ok(Row { remark: format!("({:.1}% lost)", median(lost)), ..row })
}

pub async fn stalled(options: &Options) -> Result<Row> {
    const COUNT: u64 = 1_000_000;
    let growth = async |side| {
        let (mut server, events) = subscribed(options, side).await?;
        let before = server.memory_mb("VmRSS")?;
        server.prompt(SESSION, COUNT).await?;
        timeout(PATIENCE, server.turn_ended(SESSION))
            .await
            .context("the stalled reader held up the turn")??;
        let delivered = count(events, side, COUNT).await?;
        anyhow::Ok((server.memory_mb("VmHWM")? - before, percent_lost(delivered, COUNT)))
    };
    let ((corral, _), (peer, lost)) = (growth(Side::Corral).await?, growth(Side::Peer).await?);
    let measure = "Memory growth over a million events with a stalled reader";
    Ok(Row {
        remark: format!("({lost:.1}% lost)"),
        ..Row::new(measure, "MB", [corral, peer], Target::Under(30.0))
    })
}

fn percent_lost(delivered: u64, sent: u64) -> f64 {
    100.0 * (sent - delivered) as f64 / sent as f64
}

async fn subscribed(options: &Options, side: Side) -> Result<(Server, Incoming)> {
    let mut server = Server::start(options, side, Agent::Burst).await?;
    server.create_session(SESSION).await?;
    let events = server.events(SESSION).await?;
    Ok((server, events))
}

/// Reads to the end of the turn, and counts the events that carry one of the agent's pieces.
///
/// Pieces have to come in order, and from Corral all of them, each in an event of its own.
async fn count(mut events: Incoming, side: Side, sent: u64) -> Result<u64> {
    let end = memmem::Finder::new(side.end_of_turn());
    let (mut pending, mut delivered, mut next) = (Vec::new(), 0, 0);
    loop {
        let chunk =
            timeout(PATIENCE, http::next_chunk(&mut events)).await.context("the stream fell silent")??;
        let chunk = chunk.context("the stream ended before the turn")?;
        pending.extend_from_slice(&chunk);
        let Some(last_break) = memrchr(b'\n', &chunk) else { continue };
        let whole = pending.len() - chunk.len() + last_break + 1;
        let mut rest = &pending[..whole];
        while let Some(mark) = memchr(MARK, rest) {
            let digits = rest[mark + 1..].iter().take_while(|byte| byte.is_ascii_digit());
            let number = digits.fold(0, |number, digit| number * 10 + u64::from(digit - b'0'));
            // The finished message repeats the pieces, from an earlier one.
            if number >= next {
                (delivered, next) = (delivered + 1, number + 1);
            }
            rest = &rest[mark + memchr(b'\n', &rest[mark..]).unwrap_or_default()..];
        }
        if end.find(&pending[..whole]).is_some() {
            ensure!(side == Side::Peer || delivered == sent, "Corral delivered {delivered} of {sent} events");
            return Ok(delivered);
        }
        pending.drain(..whole);
    }
}
