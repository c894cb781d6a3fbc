//! A sandbox's way to its journal, which the host keeps.
//!
//! While the host is away, calls wait. Their sessions wait with them and their agents stall on a
//! full pipe, so nothing is lost and little is held.

use std::{collections::BTreeMap, io, sync::Mutex};

use bytes::Bytes;
use corral_journal::Commit;
use corral_protocol::{Problem, ProblemKind, id::SessionId};
use futures_util::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    net::UnixStream,
    sync::{oneshot, watch},
};
use tokio_util::codec::{FramedRead, FramedWrite};

use super::wire::{self, Answer, Call};

#[derive(Default)]
pub struct Uplink {
    /// At most one for each session.
    waiting: watch::Sender<BTreeMap<u64, Waiting>>,
    last_id: Mutex<u64>,
}

struct Waiting {
    frame: Bytes,
    reply: oneshot::Sender<Result<Value, Problem>>,
}

impl Uplink {
    pub async fn call<T: DeserializeOwned>(
        &self,
        session: &SessionId,
        commit: Option<Commit>,
    ) -> Result<T, Problem> {
        let (reply, answer) = oneshot::channel();
        {
            // Held until the call is in line, so that ids are in order there.
            let mut id = self.last_id.lock().expect("not poisoned");
            *id += 1;
            let frame = Call { id: *id, session: session.clone(), commit }.encode();
            if frame.len() > wire::MAX_FRAME_BYTES {
                return Err(ProblemKind::TooLarge.with("that is more than the host stores at once"));
            }
            self.waiting.send_modify(|waiting| drop(waiting.insert(*id, Waiting { frame, reply })));
        }
        let value = answer.await.map_err(|error| ProblemKind::Internal.with(error))??;
        serde_json::from_value(value)
            .map_err(|error| ProblemKind::Internal.with(format!("bad answer from the host: {error}")))
    }

    /// Returns once the host has answered every call.
    pub async fn drained(&self) {
        let _ = self.waiting.subscribe().wait_for(BTreeMap::is_empty).await;
    }

    /// Carries calls over `stream` until the host closes it.
    pub async fn carry(&self, stream: &mut UnixStream) -> io::Result<()> {
        let (reader, writer) = stream.split();
        let send = async {
            let (mut frames, mut waiting, mut next) =
                (FramedWrite::new(writer, wire::codec()), self.waiting.subscribe(), 0);
            loop {
                let unsent =
                    waiting.borrow_and_update().range(next..).next().map(|(id, it)| (*id, it.frame.clone()));
                match unsent {
                    Some((id, frame)) => (next, ()) = (id + 1, frames.send(frame).await?),
                    None => waiting.changed().await.map_err(io::Error::other)?,
                }
            }
        };
        let receive = async {
            let mut frames = FramedRead::new(reader, wire::codec());
            while let Some(frame) = frames.next().await {
                let Answer { id, result } = serde_json::from_slice(&frame?)?;
                self.waiting
                    .send_modify(|waiting| drop(waiting.remove(&id).map(|call| call.reply.send(result))));
            }
            Ok(())
        };
        tokio::select! {
            result = send => result,
            result = receive => result,
        }
    }
}
