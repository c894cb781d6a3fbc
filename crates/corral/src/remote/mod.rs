//! Working with a server's processes and files as if they were on this machine.

mod exec;
mod terminal;
mod transfer;

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use corral_protocol::{Problem, process::ProcessExit};
pub use exec::{LogEvent, exec, follow, forward_input, show};
pub use terminal::{attach, terminal_size};
use tokio::time::{Instant, sleep};
pub use transfer::{download, send_folder, upload, upload_folder};

use crate::output;

/// How long a server may be away.
const PATIENCE: Duration = Duration::from_secs(60);

/// The status that a shell would give for this exit.
pub fn exit_code(exit: ProcessExit) -> ExitCode {
    if exit.oom_killed {
        output::note("Killed for lack of memory.");
    }
    ExitCode::from(exit.exit_code.or(exit.signal.map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Opens a stream again after its connection broke.
async fn reconnect<T>(connect: impl AsyncFn() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    let may_pass =
        |error: &anyhow::Error| error.downcast_ref::<Problem>().is_none_or(|problem| problem.status == 503);
    loop {
        sleep(Duration::from_millis(200)).await;
        match connect().await {
            Err(error) if Instant::now() < deadline && may_pass(&error) => {}
            result => return result,
        }
    }
}
