//! Slow requests that can say how far they are.

use axum::{
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use corral_protocol::{Problem, Progress};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::watch;

use crate::{ApiError, Json, sse};

/// Takes the steps of slow work. A client that falls behind skips to the newest.
#[derive(Clone, Default)]
pub struct Reporter(watch::Sender<String>);

impl Reporter {
    pub fn step(&self, message: &str) {
        self.0.send_replace(message.into());
    }
}

/// Answers with the result of `work`. A client that accepts `text/event-stream` gets a stream of
/// [`Progress`] instead, whose last event is that result.
pub async fn respond<T, F>(
    headers: &HeaderMap,
    status: StatusCode,
    work: impl FnOnce(Reporter) -> F,
) -> Response
where
    T: Serialize + Send + 'static,
    F: Future<Output = Result<T, Problem>> + Send + 'static,
{
    let reporter = Reporter::default();
    let (steps, work) = (reporter.0.subscribe(), Box::pin(work(reporter)));
    if !headers.get(header::ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/event-stream"))
    {
        return work.await.map(|value| (status, Json(value))).map_err(ApiError).into_response();
    }
    let events = stream::unfold(Some((steps, work)), async |state| {
        let (mut steps, mut work) = state?;
        tokio::select! {
            biased;
            Ok(()) = steps.changed() => {
                let message = steps.borrow_and_update().clone();
                Some((Progress::Step { message }, Some((steps, work))))
            }
            result = &mut work => Some(match result {
                Ok(result) => (Progress::Done { result }, None),
                Err(problem) => (Progress::Failed { problem }, None),
            }),
        }
    });
    sse::respond(events.map(|event| Ok(Bytes::from(format!("data: {}\n\n", serde_json::json!(event))))))
}
