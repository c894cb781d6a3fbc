//! Giving a sandbox its files: when it is made, and again at a rollback.

use std::{fs, path::Path};

use super::{
    Memory, State,
    record::{Generation, RECORD, Record},
    recover::Locked,
};
use crate::{
    Base, Error, Id, Limits, Mount, Result, durable,
    error::Step,
    runtime::Shared,
    snapshot,
    store::{Area, Lease},
};

const MAX_MOUNTS: usize = 64;

pub fn create(
    shared: &Shared,
    id: &Id,
    base: Base,
    limits: Limits,
    mut mounts: Vec<Mount>,
    command: Option<Vec<String>>,
) -> Result<()> {
    limits.validate()?;
    if mounts.len() > MAX_MOUNTS {
        return Err(Error::Invalid(format!("a sandbox can have at most {MAX_MOUNTS} mounts")));
    }
    mounts.iter().try_for_each(Mount::validate)?;
    mounts.sort_by(|a, b| a.target.cmp(&b.target));
    if let Some([outer, inner]) = mounts.windows(2).find(|pair| pair[1].target.starts_with(&pair[0].target)) {
        return Err(Error::Invalid(format!(
            "the mounts at {:?} and {:?} overlap",
            outer.target, inner.target
        )));
    }
    let draft = shared.store.draft()?;
    let (record, _lease) = begin_generation(shared, &draft.path, base, limits, mounts)?;
    durable::write_unsynced(&draft.path.join(RECORD), &Record { command, ..record })?;
    match draft.publish(Area::Sandboxes, id) {
        Err(Error::Exists(_)) => Err(Error::Exists(format!("sandbox {id}"))),
        result => result,
    }
}

impl Locked<'_> {
    pub fn rollback(&mut self, snapshot: &Id, memory: Memory) -> Result<State> {
        let Record { limits, mounts, .. } = self.record.clone();
        let base = Base::Snapshot(snapshot.clone(), memory);
        let (record, _lease) = begin_generation(self.shared, &self.paths.dir, base, limits, mounts)?;
        self.save(record)?;
        self.end_run()?;
        self.remove_old_generations()?;
        Ok(self.state())
    }
}

/// A record for a fresh generation in `dir`, and a lease to hold until that record is saved.
fn begin_generation<'a>(
    shared: &'a Shared,
    dir: &Path,
    base: Base,
    limits: Limits,
    mounts: Vec<Mount>,
) -> Result<(Record, Lease<'a>)> {
    let generation = Id::random();
    let mut init = shared.init.clone();
    let (image, layers, lease) = match base {
        Base::Image(image) => {
            let lease = shared.store.lease([&image.layer]);
            let lease =
                lease.ok_or_else(|| Error::NotFound(format!("this version of image {}", image.name)))?;
            (image, Vec::new(), lease)
        }
        Base::Snapshot(id, memory) => {
            let snapshot = snapshot::load(&shared.store, &id)?;
            let lease = shared.store.lease(snapshot.used_layers()).ok_or_else(|| snapshot::not_found(&id))?;
            if let (Memory::With, Some(source)) = (memory, snapshot.memory_dir(&shared.store)) {
                let files = Generation(dir.join(&generation));
                let linked =
                    fs::create_dir(&files.0).and_then(|()| durable::link_files(&source, &files.memory()));
                // Had the snapshot been deleted meanwhile, some files could be missing.
                snapshot::load(&shared.store, &id)?;
                linked
                    .and_then(|()| durable::sync_parent(&files.memory()))
                    .step("take the snapshot's memory")?;
                init = snapshot.init.unwrap_or(init);
            }
            (snapshot.image, snapshot.layers, lease)
        }
    };
    Ok((Record { image, layers, generation, init, limits, mounts, command: None }, lease))
}
