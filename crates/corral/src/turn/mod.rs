//! A turn at the terminal: shown as it happens, with the agent's requests put to the person.

mod answers;
mod ask;
mod print;
mod resume;

use std::{pin::pin, process::ExitCode};

pub use answers::Answers;
use anyhow::{Result, bail};
use ask::Asker;
use corral_protocol::{
    Problem, ProblemKind,
    event::{EndDetail, EventData, TurnEndReason},
    id::{SessionId, fresh},
    session::SendMessage,
};
use futures_util::TryStreamExt;
pub use print::{Printer, describe_usage, subject};
pub use resume::resuming;
use serde::Deserialize;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    api::sessions::path,
    client::Client,
    output::{self, Output, word},
};

/// Sends `message` and stays until its turn ends. That fails unless the turn completed.
pub async fn run(
    client: &Client,
    id: &SessionId,
    message: &SendMessage,
    key: Option<String>,
    answers: &mut Answers,
    output: Output,
) -> Result<ExitCode> {
    // With a key, the request can be repeated to pick up a broken stream.
    let key = key.unwrap_or_else(|| fresh("cli"));
    let request =
        client.post(&path(id, &["messages", "stream"])).header("idempotency-key", key).json(message);
    let mut events = pin!(resuming(client, request, 0, "turn.ended"));
    let (mut printer, mut asker) = (Printer::new(output, false), Asker::new(id.clone()));
    let mut interrupts = signal(SignalKind::interrupt())?;
    // While the turn is queued, a cancel would end someone else's.
    let (mut started, mut cancelled) = (false, false);
    loop {
        tokio::select! {
            biased;
            _ = interrupts.recv() => {
                if !started || std::mem::replace(&mut cancelled, true) {
                    output::note("\nLeaving. The message stays with the session.");
                    return Ok(ExitCode::from(130));
                }
                output::note("\nCancelling the turn. Ctrl-C again leaves at once.");
                client.send(client.post(&path(id, &["cancel"]))).await?;
            }
            event = events.try_next() => {
                let Some(event) = event? else { bail!("the session ended before the turn did") };
                started = true;
                printer.print(&event)?;
                match EventData::deserialize(&event) {
                    Ok(EventData::TurnEnded { reason, detail, .. }) => return outcome(reason, detail, cancelled),
                    Ok(data) => asker.observe(data),
                    Err(_) => {}
                }
            }
            answer = asker.answer(client, answers) => match client.send(answer).await {
                Err(error) if error.downcast_ref::<Problem>().is_some_and(|it| it.is(ProblemKind::Conflict)) => {
                    output::note("That was already answered elsewhere.");
                }
                result => drop(result?),
            },
        }
    }
}

fn outcome(reason: TurnEndReason, detail: EndDetail, cancelled_here: bool) -> Result<ExitCode> {
    match reason {
        TurnEndReason::Completed => Ok(ExitCode::SUCCESS),
        TurnEndReason::Cancelled if cancelled_here => Ok(ExitCode::from(130)),
        _ => {
            let lines =
                [Some(format!("the turn ended as `{}`", word(&reason))), detail.message, detail.stderr];
            bail!(lines.into_iter().flatten().collect::<Vec<_>>().join("\n").trim_end().to_owned())
        }
    }
}
