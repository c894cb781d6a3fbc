//! `corral guest`: the server, as pid 1 of a sandbox.

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result, ensure};
use corral_sandbox::CONTROL_SOCKET;
use tokio::net::UnixListener;

pub fn run() -> Result<ExitCode> {
    ensure!(std::process::id() == 1, "only `corral host` starts this; you may want `corral server`");
    super::share_one_heap();
    let _log = super::log::start()?;
    corral_process::survive_file_size_limit();
    // One thread: there may be thousands of these, and each thread is more to dump and restore.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let _ = std::fs::remove_file(CONTROL_SOCKET);
        let listener = UnixListener::bind(CONTROL_SOCKET).context("cannot listen for the host")?;
        corral_process::adopt_orphans(Path::new("/")).context("cannot take charge of child processes")?;
        corral_server::guest::serve(listener).await
    })
}
