//! Snapshots: a record that names its layers, and beside it the memory image, if there is one.

use std::{path::PathBuf, time::SystemTime};

use serde::{Deserialize, Serialize};

use crate::{
    Error, Id, Image, Limits, Mount, Result, durable,
    layer::Layer,
    store::{Area, Store},
};

pub(crate) const RECORD: &str = "snapshot.json";
pub(crate) const MEMORY: &str = "memory";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: Id,
    pub created: SystemTime,
    pub image: Image,
    /// Those of its source.
    pub limits: Limits,
    pub mounts: Vec<Mount>,
    /// The size of its memory image; `None` if it holds only files.
    pub memory_bytes: Option<u64>,
    /// The size of the files that changed since its source's previous checkpoint.
    pub changed_bytes: u64,
    /// Above the image, top first.
    pub(crate) layers: Vec<Layer>,
    /// The pid 1 that its memory maps.
    pub(crate) init: Option<Id>,
}

impl Snapshot {
    /// The size of its files above the image, most of which it may share with others.
    pub fn file_bytes(&self) -> u64 {
        self.layers.iter().map(|layer| layer.bytes).sum()
    }

    pub(crate) fn used_layers(&self) -> impl Iterator<Item = &Id> {
        self.layers.iter().map(|layer| &layer.id).chain([&self.image.layer]).chain(&self.init)
    }

    pub(crate) fn memory_dir(&self, store: &Store) -> Option<PathBuf> {
        self.memory_bytes.map(|_| store.path(Area::Snapshots, &self.id).join(MEMORY))
    }
}

pub(crate) fn not_found(id: &Id) -> Error {
    Error::NotFound(format!("snapshot {id}"))
}

pub(crate) fn load(store: &Store, id: &Id) -> Result<Snapshot> {
    durable::read(&store.path(Area::Snapshots, id).join(RECORD))?.ok_or_else(|| not_found(id))
}

pub(crate) fn used_layers(store: &Store) -> Result<Vec<Id>> {
    let mut used = Vec::new();
    for id in store.list(Area::Snapshots)? {
        let snapshot = durable::read::<Snapshot>(&store.path(Area::Snapshots, &id).join(RECORD))?;
        used.extend(snapshot.iter().flat_map(Snapshot::used_layers).cloned());
    }
    Ok(used)
}
