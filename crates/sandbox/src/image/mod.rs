//! Images: the bottom layer of a sandbox, with the environment that goes with it.

mod host;
mod prepare;
mod rootfs;

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Error, Id, Result, durable,
    layer::Volume,
    runtime::{Shared, blocking},
    store::{Area, Store},
};

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageSource {
    /// This machine's `/usr`, with an `/etc` of its own.
    Host,
    /// `[REGISTRY/]NAME[:TAG][@DIGEST]`. A tag is pulled once and then kept.
    Registry(String),
    /// A tar file on the host, from `docker save` or in the OCI layout. Which files a caller of the
    /// API may name is not decided here.
    Archive(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// `host`, the reference, or the archive's file name.
    pub name: String,
    /// Changes when the content does. For `host` it is only a fingerprint of the installed packages.
    pub digest: String,
    /// The variables that the image sets, `PATH` always among them.
    pub env: BTreeMap<String, String>,
    pub(crate) layer: Id,
    pub(crate) host_usr: bool,
}

impl Image {
    pub(crate) fn volumes(&self) -> &'static [Volume] {
        if self.host_usr { &[Volume::Root, Volume::Usr] } else { &[Volume::Root] }
    }
}

/// How far an image has come.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// For people, such as "downloading".
    pub step: &'static str,
    /// In bytes. Both are 0 for a step that cannot be measured.
    pub done: u64,
    pub total: u64,
}

pub(crate) type Report = Arc<dyn Fn(Progress) + Send + Sync>;

/// One turn per source, so that a hundred sandboxes created at once build their image once.
#[derive(Default)]
pub(crate) struct Builds(Mutex<HashMap<Id, Weak<tokio::sync::Mutex<()>>>>);

impl Builds {
    fn turn(&self, key: &Id) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(key).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(key.clone(), Arc::downgrade(&turn));
        turn
    }
}

/// The image last made from a source, and what that source was like then.
#[derive(Serialize, Deserialize)]
struct Record {
    version: String,
    image: Image,
}

pub(crate) async fn get(shared: &Arc<Shared>, source: &ImageSource, report: Report) -> Result<Image> {
    let name = match source {
        ImageSource::Host => "host".into(),
        ImageSource::Registry(reference) => format!("registry {reference}"),
        ImageSource::Archive(path) => format!("archive {}", path.display()),
    };
    let key = Id::new(format!("{:x}", Sha256::digest(name)))?;
    let turn = shared.images.turn(&key).lock_owned().await;
    let (shared, source) = (shared.clone(), source.clone());
    blocking(move || {
        let _turn = turn;
        let version = match &source {
            ImageSource::Host => host::fingerprint(),
            _ => return Err(Error::Unsupported("only the `host` image is supported".into())),
        };
        let path = shared.store.path(Area::Images, &key);
        if let Some(known) = durable::read::<Record>(&path)?.filter(|known| known.version == version) {
            return Ok(known.image);
        }
        let draft = shared.store.draft()?;
        report(Progress { step: "preparing", done: 0, total: 0 });
        let rootfs = rootfs::Rootfs::create(&draft.path.join(Volume::Root.name()), shared.users)?;
        host::build(&rootfs)?;
        prepare::prepare(&rootfs)?;
        let env = [("PATH", crate::machine::SYSTEM_PATH), ("LANG", "C.UTF-8")];
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let image = Image {
            name: "host".into(),
            digest: version.clone(),
            env,
            layer: draft.id.clone(),
            host_usr: true,
        };
        draft.publish(Area::Layers, &draft.id)?;
        durable::write(&path, &Record { version, image: image.clone() })?;
        Ok(image)
    })
    .await
}

pub(crate) fn used_layers(store: &Store) -> Result<Vec<Id>> {
    let mut used = Vec::new();
    for key in store.list(Area::Images)? {
        used.extend(
            durable::read::<Record>(&store.path(Area::Images, &key))?.map(|record| record.image.layer),
        );
    }
    Ok(used)
}
