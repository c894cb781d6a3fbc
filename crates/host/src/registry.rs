//! Finds sandboxes by name or id.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
};

use corral_protocol::{Problem, ProblemKind, id::SandboxName};
use tokio_util::sync::CancellationToken;

use crate::slot::Slot;

#[derive(Default)]
pub struct Registry(Mutex<Names>);

#[derive(Default)]
struct Names {
    by_name: BTreeMap<String, Arc<Slot>>,
    by_id: HashMap<String, Arc<Slot>>,
    /// Sandboxes that are being created, each with the signal that this is over.
    reserved: HashMap<String, CancellationToken>,
}

/// Holds a name until it is dropped.
pub struct Reservation<'a> {
    registry: &'a Registry,
    name: String,
}

impl Registry {
    /// Waits out a creation under that name, so whoever was told that it is taken finds it.
    pub async fn find(&self, name_or_id: &str) -> Result<Arc<Slot>, Problem> {
        loop {
            let creating = {
                let names = self.lock();
                if let Some(slot) = names.by_name.get(name_or_id).or_else(|| names.by_id.get(name_or_id)) {
                    return Ok(slot.clone());
                }
                names.reserved.get(name_or_id).cloned()
            };
            let absent = || {
                ProblemKind::NotFound
                    .with(format!("there is no sandbox {name_or_id:?}; GET /v1/sandboxes lists them"))
            };
            creating.ok_or_else(absent)?.cancelled().await;
        }
    }

    pub async fn reserve(&self, name: &SandboxName) -> Result<Reservation<'_>, Problem> {
        loop {
            let creating = {
                let mut names = self.lock();
                if names.by_name.contains_key(name.as_str()) {
                    return Err(ProblemKind::Conflict.with(format!(
                        "there is already a sandbox named {name}; use it, or choose another name"
                    )));
                }
                let Some(creating) = names.reserved.get(name.as_str()).cloned() else {
                    names.reserved.insert(name.to_string(), CancellationToken::new());
                    return Ok(Reservation { registry: self, name: name.to_string() });
                };
                creating
            };
            creating.cancelled().await;
        }
    }

    pub fn insert(&self, slot: &Arc<Slot>) {
        let mut names = self.lock();
        names.by_name.insert(slot.record().view.name.to_string(), slot.clone());
        names.by_id.insert(slot.id.to_string(), slot.clone());
    }

    pub fn remove(&self, slot: &Slot) {
        let mut names = self.lock();
        names.by_name.remove(slot.record().view.name.as_str());
        names.by_id.remove(slot.id.as_str());
    }

    pub fn contains(&self, id: &str) -> bool {
        self.lock().by_id.contains_key(id)
    }

    /// The first `limit` sandboxes, by name, that come `after` a name and that `keep` accepts.
    pub fn select(&self, after: &str, limit: usize, keep: impl Fn(&Slot) -> bool) -> Vec<Arc<Slot>> {
        use std::ops::Bound::{Excluded, Unbounded};
        let names = self.lock();
        let later = names.by_name.range::<str, _>((Excluded(after), Unbounded)).map(|(_, slot)| slot);
        later.filter(|slot| keep(slot)).take(limit).cloned().collect()
    }

    pub fn all(&self) -> Vec<Arc<Slot>> {
        self.select("", usize::MAX, |_| true)
    }

    fn lock(&self) -> MutexGuard<'_, Names> {
        self.0.lock().expect("not poisoned")
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if let Some(over) = self.registry.lock().reserved.remove(&self.name) {
            over.cancel();
        }
    }
}
