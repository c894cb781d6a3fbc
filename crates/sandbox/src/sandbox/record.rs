//! What lasts of a sandbox, and where it is kept.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use crate::{
    Id, Image, Limits, Mount, Result, durable,
    error::Step,
    layer::{Layer, Volume},
    machine::users::Users,
    store::{Area, Store},
};

pub const RECORD: &str = "sandbox.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub image: Image,
    /// Between the image and the upper folder, top first.
    pub layers: Vec<Layer>,
    /// Names the folder with its own files. A rollback starts a new one by rewriting this record.
    pub generation: Id,
    /// The pid 1 that its processes, live or saved, were started with.
    pub init: Id,
    pub limits: Limits,
    pub mounts: Vec<Mount>,
    /// Runs instead of the init program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
}

pub struct Paths {
    pub id: Id,
    pub dir: PathBuf,
    /// The present run's folder, which is also its OCI bundle.
    pub live: PathBuf,
}

impl Paths {
    pub fn new(store: &Store, id: &Id) -> Self {
        Self { id: id.clone(), dir: store.path(Area::Sandboxes, id), live: store.path(Area::Live, id) }
    }

    pub fn record(&self) -> Result<Record> {
        durable::read(&self.dir.join(RECORD))?.ok_or_else(|| super::not_found(&self.id))
    }

    pub fn generation(&self, record: &Record) -> Generation {
        Generation(self.dir.join(&record.generation))
    }

    /// Mounted at the folder of [`CONTROL_SOCKET`](crate::CONTROL_SOCKET).
    pub fn control(&self) -> PathBuf {
        self.live.join("control")
    }
}

/// The folder with a sandbox's own files and saved memory.
pub struct Generation(pub PathBuf);

impl Generation {
    pub fn upper(&self, volume: Volume) -> PathBuf {
        self.0.join("upper").join(volume.name())
    }

    pub fn work(&self, volume: Volume) -> PathBuf {
        self.0.join("work").join(volume.name())
    }

    pub fn baseline(&self) -> PathBuf {
        self.0.join("baseline")
    }

    /// A sandbox is suspended exactly when this exists.
    pub fn memory(&self) -> PathBuf {
        self.0.join("memory")
    }

    /// A memory image whose processes may have run since.
    pub fn spent_memory(&self) -> PathBuf {
        self.0.join("memory.spent")
    }

    /// Creates the folders that overlayfs needs, unless they are there.
    pub fn prepare(&self, volumes: &[Volume], users: Users) -> Result<()> {
        let step = "create the sandbox's writable layer";
        for &volume in volumes {
            // The work folder comes last, and so tells that the upper one is complete.
            if !self.work(volume).exists() {
                let upper = self.upper(volume);
                fs::create_dir_all(&upper).step(step)?;
                fs::set_permissions(&upper, fs::Permissions::from_mode(0o755)).step(step)?;
                users.chown(&upper, 0, 0).step(step)?;
                DirBuilder::new().recursive(true).mode(0o700).create(self.work(volume)).step(step)?;
            }
        }
        Ok(())
    }
}

pub fn used_layers(store: &Store) -> Result<Vec<Id>> {
    let mut used = Vec::new();
    for id in store.list(Area::Sandboxes)? {
        if let Some(record) = durable::read::<Record>(&store.path(Area::Sandboxes, &id).join(RECORD))? {
            used.extend(
                record.layers.into_iter().map(|layer| layer.id).chain([record.image.layer, record.init]),
            );
        }
    }
    Ok(used)
}
