//! A request's body, for a thread that blocks.

use std::{io, time::Duration};

use axum::body::{Body, BodyDataStream};
use corral_protocol::{Problem, ProblemKind};
use futures_util::{StreamExt, stream};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};
use tokio_util::io::{StreamReader, SyncIoBridge};

/// Each holds a thread, and the rest of the server needs some too.
const MAX_TRANSFERS: usize = 256;
/// How long a transfer may stand still.
pub const STALL: Duration = Duration::from_secs(300);
const LINGER: Duration = Duration::from_secs(10);

/// One of the places for uploads and archive downloads.
pub fn transfer_slot() -> Result<SemaphorePermit<'static>, Problem> {
    static SLOTS: Semaphore = Semaphore::const_new(MAX_TRANSFERS);
    SLOTS.try_acquire().map_err(|_| {
        ProblemKind::LimitReached.with(format!("{MAX_TRANSFERS} transfers are under way; try again shortly"))
    })
}

pub struct Content {
    chunks: BodyDataStream,
    runtime: Handle,
    _slot: SemaphorePermit<'static>,
}

impl Content {
    pub fn new(body: Body) -> Result<Self, Problem> {
        Ok(Self { chunks: body.into_data_stream(), runtime: Handle::current(), _slot: transfer_slot()? })
    }

    pub fn reader(&mut self) -> impl io::BufRead {
        let chunks = stream::unfold(&mut self.chunks, async |chunks| {
            let chunk = match timeout(STALL, chunks.next()).await {
                Ok(chunk) => chunk?.map_err(io::Error::other),
                Err(_) => Err(io::ErrorKind::TimedOut.into()),
            };
            Some((chunk, chunks))
        });
        SyncIoBridge::new_with_handle(StreamReader::new(Box::pin(chunks.fuse())), self.runtime.clone())
    }
}

impl Drop for Content {
    /// Closing on a client that is still sending would reset the connection, and it would never see why
    /// its upload failed. So the rest is read and dropped for a while.
    fn drop(&mut self) {
        let mut rest = std::mem::replace(&mut self.chunks, Body::empty().into_data_stream());
        self.runtime.spawn(async move {
            timeout(LINGER, async { while let Some(Ok(_)) = rest.next().await {} }).await
        });
    }
}
