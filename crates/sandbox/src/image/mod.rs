//! Images: the bottom layer of a sandbox, with the environment that goes with it.

mod archive;
mod host;
mod manifest;
mod prepare;
mod reference;
mod registry;
mod rootfs;
mod unpack;

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::{archive::Archive, reference::Reference, registry::Pull, rootfs::Rootfs};
use crate::{
    Id, Result, durable,
    error::{IfFound, Step},
    layer::Volume,
    machine::SYSTEM_PATH,
    runtime::{Shared, blocking},
    store::{Area, Draft, Store},
};

/// Raised when the same source would give a different image, so that it is built again.
const RECIPE: u32 = 1;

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

/// A source whose name has been checked.
enum Source {
    Host,
    Registry(Reference),
    Archive(PathBuf),
}

impl Source {
    fn new(shared: &Shared, source: &ImageSource) -> Result<Self> {
        Ok(match source {
            ImageSource::Host => Self::Host,
            ImageSource::Registry(text) => {
                Self::Registry(Reference::parse(text, &shared.settings.registries)?)
            }
            ImageSource::Archive(path) => Self::Archive(path.clone()),
        })
    }

    /// Names its record.
    fn key(&self) -> Result<Id> {
        let name = match self {
            Self::Host => "host".into(),
            Self::Registry(reference) => format!("registry {reference}"),
            Self::Archive(path) => format!("archive {path:?}"),
        };
        Id::new(format!("{:x}", Sha256::digest(name)))
    }

    fn version(&self) -> Result<String> {
        let version = match self {
            Self::Host => host::fingerprint(),
            Self::Registry(_) => String::new(),
            Self::Archive(path) => archive::version(path)?,
        };
        Ok(format!("{RECIPE} {version}"))
    }

    fn build(&self, shared: &Shared, draft: &Draft, report: &Report) -> Result<Image> {
        let begin = |step| report(Progress { step, done: 0, total: 0 });
        let rootfs = Rootfs::create(&draft.path.join(Volume::Root.name()), shared.users)?;
        let (name, (digest, mut env)) = match self {
            Self::Host => {
                begin("copying settings");
                let digest = host::fingerprint();
                host::build(&rootfs)?;
                ("host".into(), (digest, [("LANG".into(), "C.UTF-8".into())].into()))
            }
            Self::Registry(reference) => {
                begin("asking the registry");
                let settings =
                    shared.settings.registries.get(&reference.registry).cloned().unwrap_or_default();
                let mut pull = Pull::new(&shared.tokio, reference, settings)?;
                let root = pull.root_manifest()?;
                (reference.to_string(), manifest::unpack(&mut pull, root, &rootfs, report)?)
            }
            Self::Archive(path) => {
                begin("reading the archive");
                let mut archive = Archive::open(path, &draft.path)?;
                let root = archive.root_manifest()?;
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                (name, manifest::unpack(&mut archive, root, &rootfs, report)?)
            }
        };
        begin("saving");
        let host_usr = matches!(self, Self::Host);
        prepare::prepare(&rootfs, host_usr)?;
        draft.publish(Area::Layers, &draft.id)?;
        env.entry("PATH".into()).or_insert_with(|| SYSTEM_PATH.into());
        Ok(Image { name, digest, env, layer: draft.id.clone(), host_usr })
    }
}

pub(crate) async fn get(shared: &Arc<Shared>, source: &ImageSource, report: Report) -> Result<Image> {
    let (source, shared) = (Source::new(shared, source)?, shared.clone());
    let key = source.key()?;
    let turn = shared.images.turn(&key).lock_owned().await;
    blocking(move || {
        let _turn = turn;
        let (path, version) = (shared.store.path(Area::Images, &key), source.version()?);
        if let Some(known) = durable::read::<Record>(&path)?.filter(|known| known.version == version) {
            return Ok(known.image);
        }
        let draft = shared.store.draft()?;
        let image = source.build(&shared, &draft, &report)?;
        durable::write(&path, &Record { version, image: image.clone() })?;
        Ok(image)
    })
    .await
}

pub(crate) fn forget(shared: &Shared, source: &ImageSource) -> Result<()> {
    let path = shared.store.path(Area::Images, &Source::new(shared, source)?.key()?);
    std::fs::remove_file(&path).if_found().and_then(|_| durable::sync_parent(&path)).step("forget the image")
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
