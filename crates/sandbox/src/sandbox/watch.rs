//! What this process keeps in memory for each live sandbox. All of it can be rebuilt.

use std::{
    collections::HashMap,
    fs::File,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::task::AbortHandle;

use super::{disk::Reading, output::Output, record::Paths, run::Run};
use crate::{Id, Result, error::Step, runtime::Shared};

#[derive(Default)]
pub struct Watches(Mutex<HashMap<Id, Watch>>);

struct Watch {
    pump: Option<Pump>,
    disk: Option<Reading>,
}

struct Pump {
    output: Arc<Output>,
    task: AbortHandle,
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Watches {
    /// Starts collecting a new run's output, and returns the end that pid 1 writes to.
    pub(super) fn open_output(&self, shared: &Shared, paths: &Paths) -> Result<File> {
        let (output, writer) = Output::create(paths).step("create a pipe for the sandbox's output")?;
        self.insert(shared, &paths.id, Some(output));
        Ok(writer)
    }

    /// Takes up a run that an earlier process started.
    pub(super) fn reattach(&self, shared: &Shared, paths: &Paths, run: &Run) {
        if !self.lock().contains_key(&paths.id) {
            self.insert(shared, &paths.id, run.init.and_then(|init| Output::reattach(&init, paths).ok()));
        }
    }

    pub(super) fn forget(&self, id: &Id) {
        let watch = self.lock().remove(id);
        if let Some(pump) = watch.and_then(|watch| watch.pump) {
            pump.output.drain();
        }
    }

    pub(super) fn output(&self, id: &Id) -> Option<Arc<Output>> {
        Some(self.lock().get(id)?.pump.as_ref()?.output.clone())
    }

    pub(super) fn disk(&self, id: &Id) -> Option<Reading> {
        self.lock().get(id)?.disk
    }

    pub(super) fn set_disk(&self, id: &Id, reading: Reading) {
        if let Some(watch) = self.lock().get_mut(id) {
            watch.disk = Some(reading);
        }
    }

    fn insert(&self, shared: &Shared, id: &Id, output: Option<Output>) {
        let pump = output.map(Arc::new).map(|output| {
            let task = shared.tokio.spawn(output.clone().pump()).abort_handle();
            Pump { output, task }
        });
        self.lock().insert(id.clone(), Watch { pump, disk: None });
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Id, Watch>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
