//! Taking a snapshot: freeze, copy what changed, thaw, and only then flatten and sync.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rustix::time::ClockId;

use super::{Memory, State, recover::Locked};
use crate::{
    Error, Id, Result, Snapshot, capabilities, durable,
    error::Step,
    layer::{self, Baseline, Layer, Node, Split, Volume},
    snapshot,
    store::{Area, Draft},
};

impl Locked<'_> {
    pub fn checkpoint(&self, id: &Id, memory: Memory) -> Result<Snapshot> {
        let store = &self.shared.store;
        if store.path(Area::Snapshots, id).exists() {
            return Err(Error::Exists(format!("snapshot {id}")));
        }
        let generation = self.generation();
        generation.prepare(self.record.image.volumes(), self.shared.users)?;
        let (before, _lease) = Baseline::load(&generation.baseline())
            .and_then(|before| {
                store.lease(before.layers.iter().map(|layer| &layer.id)).map(|lease| (before, lease))
            })
            .unzip();

        let (draft, delta) = (store.draft()?, store.draft()?);
        let image = draft.path.join(snapshot::MEMORY);
        let (memory_bytes, (trees, changed_bytes), taken_ns) = self.while_frozen(|| {
            let memory_bytes = if memory == Memory::With { self.take_memory(&image)? } else { None };
            Ok((memory_bytes, self.take_files(before.as_ref(), &delta.path)?, file_clock_ns()))
        })?;

        let mut layers = before.map_or_else(|| self.record.layers.clone(), |before| before.layers);
        if changed_bytes > 0 {
            delta.publish(Area::Layers, &delta.id)?;
            layers.insert(0, Layer { id: delta.id.clone(), bytes: changed_bytes });
        }
        let _merged = self.flatten(&mut layers)?;
        let snapshot = Snapshot {
            id: id.clone(),
            created: SystemTime::now(),
            image: self.record.image.clone(),
            limits: self.record.limits,
            mounts: self.record.mounts.clone(),
            init: memory_bytes.map(|_| self.record.init.clone()),
            layers: layers.clone(),
            memory_bytes,
            changed_bytes,
        };
        if changed_bytes > 0 {
            Baseline { layers, taken_ns, trees }.save(&generation.baseline())?;
        }
        durable::write_unsynced(&draft.path.join(snapshot::RECORD), &snapshot)?;
        draft.publish(Area::Snapshots, id)?;
        Ok(snapshot)
    }

    /// Answers the image's size, or `None` if there is no memory.
    fn take_memory(&self, image: &Path) -> Result<Option<u64>> {
        let step = "save the snapshot's memory";
        match self.state() {
            State::Stopped => return Ok(None),
            // A restore only reads an image, so sharing its files is safe.
            State::Suspended => durable::link_files(&self.generation().memory(), image).step(step)?,
            State::Running | State::Frozen => {
                capabilities::memory_snapshots(self.shared)?;
                fs::create_dir(image).step(step)?;
                self.dump(image)?;
            }
        }
        durable::size_of_files(image).map(Some).step(step)
    }

    fn take_files(&self, before: Option<&Baseline>, layer: &Path) -> Result<(Vec<Node>, u64)> {
        let (marks, step) = (self.shared.users.marks(), "copy the sandbox's changed files");
        let (mut trees, mut bytes) = (Vec::new(), 0);
        for (index, &volume) in self.record.image.volumes().iter().enumerate() {
            let since_ns = before.map_or(0, |before| before.taken_ns);
            if let Some(split) = Split::find(&self.generation().work(volume), since_ns).step(step)? {
                self.with_overlay(volume, |overlay| split.rejoin(overlay).step(step))?;
            }
            let upper = self.generation().upper(volume);
            let now = Node::scan(&upper, marks).step(step)?;
            let before = before.and_then(|before| before.trees.get(index));
            if before.is_some() || now.children().next().is_some() {
                bytes +=
                    layer::write_delta(&upper, before, &now, &layer.join(volume.name()), marks).step(step)?;
            }
            wait_for_clock_to_pass(now.newest_ctime_ns());
            trees.push(now);
        }
        Ok((trees, bytes))
    }

    /// Shortens a chain that has grown too deep. The draft leases the new layer.
    fn flatten(&self, layers: &mut Vec<Layer>) -> Result<Option<Draft<'_>>> {
        let Some(count) = layer::layers_to_merge(layers) else { return Ok(None) };
        let store = &self.shared.store;
        let draft = store.draft()?;
        let mut bytes = 0;
        for &volume in self.record.image.volumes() {
            let dir = |id| store.path(Area::Layers, id).join(volume.name());
            let dirs = |layers: &[Layer]| -> Vec<PathBuf> {
                layers
                    .iter()
                    .map(|layer| store.path(Area::Layers, &layer.id).join(volume.name()))
                    .filter(|dir| dir.exists())
                    .collect()
            };
            let mut beneath = dirs(&layers[count..]);
            beneath.push(if volume == Volume::Usr { "/usr".into() } else { dir(&self.record.image.layer) });
            let (to, marks) = (draft.path.join(volume.name()), self.shared.users.marks());
            bytes += layer::merge(&dirs(&layers[..count]), &beneath, &to, marks)
                .step("flatten the sandbox's layers")?;
        }
        draft.publish(Area::Layers, &draft.id)?;
        layers.splice(..count, [Layer { id: draft.id.clone(), bytes }]);
        Ok(Some(draft))
    }
}

/// Files are stamped from a clock that ticks every few milliseconds. A write within the same tick as
/// the last one that was copied would look like no change.
fn wait_for_clock_to_pass(ctime_ns: i64) {
    for _ in 0..25 {
        if file_clock_ns() > ctime_ns {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn file_clock_ns() -> i64 {
    let now = rustix::time::clock_gettime(ClockId::RealtimeCoarse);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}
