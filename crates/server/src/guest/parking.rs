//! Requests that outlast a suspend.
//!
//! No connection can be open during a dump. So at `quiesce` a request that is still at work is told
//! that it was parked, and works on; after the resume the host comes back for its answer.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    http::{HeaderValue, StatusCode},
    response::{IntoResponse, Response},
};
use corral_http::ApiError;
use corral_protocol::ProblemKind;
use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::{oneshot, watch};

use super::wire::CALL_HEADER;

/// How long an answer waits to be collected. In a clone of the sandbox, nobody ever comes.
const UNCLAIMED: Duration = Duration::from_secs(60);

type Work = BoxFuture<'static, Response>;

#[derive(Default)]
pub struct Parking {
    pub quiescing: watch::Sender<bool>,
    /// A way to ask each parked request's keeper for it.
    parked: Mutex<HashMap<HeaderValue, oneshot::Sender<oneshot::Sender<Work>>>>,
}

impl Parking {
    /// The answer of `work`, or word that it was parked as `call`.
    pub async fn attend(self: Arc<Self>, call: HeaderValue, mut work: Work) -> Response {
        let mut quiescing = self.quiescing.subscribe();
        tokio::select! {
            biased;
            response = &mut work => return response,
            _ = quiescing.wait_for(|quiescing| *quiescing) => {}
        }
        let (claim, claimed) = oneshot::channel();
        self.parked.lock().expect("not poisoned").insert(call.clone(), claim);
        tokio::spawn(self.keep(call.clone(), work, claimed));
        (StatusCode::ACCEPTED, [(CALL_HEADER, call)]).into_response()
    }

    async fn keep(
        self: Arc<Self>,
        call: HeaderValue,
        mut work: Work,
        mut claimed: oneshot::Receiver<oneshot::Sender<Work>>,
    ) {
        let claim = tokio::select! {
            claim = &mut claimed => claim.ok(),
            response = &mut work => {
                work = std::future::ready(response).boxed();
                tokio::time::timeout(UNCLAIMED, claimed).await.ok().and_then(Result::ok)
            }
        };
        match claim {
            Some(hand_over) => drop(hand_over.send(work)),
            None => drop(self.parked.lock().expect("not poisoned").remove(&call)),
        }
    }

    /// Takes a parked request up again.
    pub async fn collect(self: Arc<Self>, call: HeaderValue) -> Response {
        let (hand_over, handed) = oneshot::channel();
        let keeper = self.parked.lock().expect("not poisoned").remove(&call);
        drop(keeper.map(|keeper| keeper.send(hand_over)));
        match handed.await {
            Ok(work) => self.attend(call, work).await,
            Err(_) => {
                let detail = "the sandbox was restarted or rolled back before this request was answered";
                ApiError(ProblemKind::Unavailable.with(detail)).into_response()
            }
        }
    }
}
