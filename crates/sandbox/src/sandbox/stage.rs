//! The mounts that make up a sandbox, gathered in a private namespace for the OCI runtime to pick up.

use std::{
    fs::{self, File},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use rustix::fs::{Gid, Mode, Uid};

use super::{connect::CONTROL_DIR, record::Generation, recover::Locked, run::Run};
use crate::{
    AGENTS_DIR, Error, Mount, Result, RuntimeKind, USER_HOME, USER_ID, WORKSPACE,
    error::Step,
    init::INIT_DIR,
    layer::{self, Volume},
    machine::{
        cgroup::{self, Cgroup},
        mounts::{self, Access, Overlay, Owners},
        users::Users,
    },
    oci::spec::Bind,
    store::Area,
};

/// The name in the stage of the sandbox's runtime folder.
pub const BUNDLE: &str = "bundle";

impl Locked<'_> {
    /// The folders of the host that the sandbox sees, the agents included.
    pub fn host_mounts(&self) -> Vec<Mount> {
        let settings = &self.shared.settings;
        let shared =
            [(&settings.agents_dir, AGENTS_DIR), (&settings.trust_dir, crate::TRUST_DIR)].into_iter();
        let shared =
            shared.filter_map(|(dir, target)| Some(Mount { source: dir.clone()?, target: target.into() }));
        shared.chain(self.record.mounts.iter().cloned()).collect()
    }

    /// Runs `work` with an empty folder to mount things in, which nobody else sees.
    pub fn in_stage<T: Send>(&self, work: impl FnOnce(&Path) -> Result<T> + Send) -> Result<T> {
        let (shared, host_mounts) = (self.shared, self.host_mounts());
        let own =
            [Some(shared.store.dir()), shared.program().ok(), shared.criu.as_deref()].into_iter().flatten();
        let stage = mounts::choose_stage(own.chain(host_mounts.iter().map(|mount| mount.source.as_path())))?;
        self.generation().prepare(self.record.image.volumes(), shared.users)?;
        mounts::in_private_namespace(stage, || {
            // Relative paths keep overlayfs's options short, and free of characters that need escaping.
            rustix::process::chdir(shared.store.area(Area::Layers)).step("enter the layers' folder")?;
            work(stage)
        })
    }

    /// Mounts the root in the stage, and lists what the runtime is to mount on it.
    pub fn mount_all(&self, stage: &Path, run: &Run) -> Result<(PathBuf, Vec<Bind>)> {
        let bind = |source, target: &Path, access| Bind { source, target: target.into(), access };
        let root = self.mount_volume(Volume::Root, stage)?;
        let mut binds = Vec::new();
        if self.record.image.host_usr {
            binds.push(bind(self.mount_volume(Volume::Usr, stage)?, Path::new("/usr"), Access::ReadWrite));
        }
        // gVisor covers an empty /tmp with memory, unless something is mounted there.
        if self.shared.settings.runtime == RuntimeKind::Runsc
            && let Ok(tmp) =
                self.bind(&root.join("tmp"), stage.join("tmp"), Owners::Unchanged, Access::ReadWrite)
        {
            binds.push(bind(tmp, Path::new("/tmp"), Access::ReadWrite));
        }
        let bundle = self.bind(&self.paths.live, stage.join(BUNDLE), Owners::Unchanged, Access::ReadWrite)?;
        binds.push(bind(bundle.join("control"), Path::new(CONTROL_DIR), Access::ReadWrite));
        let init = self.shared.store.path(Area::Layers, &self.record.init);
        let init = self.bind(&init, stage.join("init"), Owners::Unchanged, Access::ReadOnly)?;
        binds.push(bind(init, Path::new(INIT_DIR), Access::ReadOnly));
        for (index, mount) in self.host_mounts().iter().enumerate() {
            // A failure here is the runtime's to report, as it makes the mount point.
            let _ = make_users_folders(&root, &mount.target, self.shared.users);
            let source =
                self.bind(&mount.source, stage.join(index.to_string()), Owners::ToUser, Access::ReadOnly)?;
            binds.push(bind(source, &mount.target, Access::ReadOnly));
        }
        if let Some(cgroup) = &run.cgroup {
            binds.extend(cgroup_binds(cgroup, &bundle).step("create the sandbox's cgroup")?);
        }
        Ok((root, binds))
    }

    /// Runs `work` on a volume as the sandbox sees it, whether that has processes or not.
    pub fn with_overlay(
        &self,
        volume: Volume,
        work: impl FnOnce(OwnedFd) -> Result<()> + Send,
    ) -> Result<()> {
        let step = "open the sandbox's files";
        let Some(init) = self.run.as_ref().and_then(|run| run.init) else {
            return self
                .in_stage(|stage| work(File::open(self.mount_volume(volume, stage)?).step(step)?.into()));
        };
        if self.shared.settings.runtime == RuntimeKind::Runsc {
            // Its overlays are out of reach, and do not use the index that a run under runc left.
            return Ok(());
        }
        let root = File::open(init.path("root")).step(step)?;
        work(if volume == Volume::Usr { layer::open_dir(root, "usr").step(step)? } else { root.into() })
    }

    fn mount_volume(&self, volume: Volume, stage: &Path) -> Result<PathBuf> {
        let layers = self.record.layers.iter().map(|layer| Path::new(layer.id.as_str()));
        if let Some(lost) = layers.clone().find(|layer| !layer.exists()) {
            return Err(Error::NotFound(format!("layer {} of sandbox {}", lost.display(), self.id())));
        }
        let bottom = match volume {
            Volume::Root => Path::new(self.record.image.layer.as_str()).join(volume.name()),
            Volume::Usr => {
                self.bind(Path::new("/usr"), stage.join("host-usr"), Owners::Shifted, Access::ReadOnly)?
            }
        };
        let generation = Generation(Path::new("../sandboxes").join(self.id()).join(&self.record.generation));
        let overlay = Overlay {
            lower: layers
                .map(|layer| layer.join(volume.name()))
                .filter(|dir| dir.exists())
                .chain([bottom])
                .collect(),
            upper: generation.upper(volume),
            work: generation.work(volume),
            index: self.shared.settings.runtime == RuntimeKind::Runc,
        };
        let at = stage.join(volume.name());
        overlay.mount(&at, self.shared.users.marks()).step("mount the sandbox's files with overlayfs")?;
        Ok(at)
    }

    fn bind(&self, source: &Path, at: PathBuf, owners: Owners, access: Access) -> Result<PathBuf> {
        self.shared
            .binder
            .bind(source, &at, owners, access)
            .step(format_args!("mount {}", source.display()))
            .map(|()| at)
    }
}

/// Creates the folders above a mount in the user's own folders. The runtime would make them root's, and
/// a mount at `~/.local/share/uv` would then lock the user out of `~/.local`.
fn make_users_folders(root: &Path, target: &Path, users: Users) -> std::io::Result<()> {
    let Some(parent) = target.parent().filter(|dir| dir.starts_with(USER_HOME) || dir.starts_with(WORKSPACE))
    else {
        return Ok(());
    };
    let (mut dir, user) = (OwnedFd::from(File::open(root)?), users.outside(USER_ID));
    for name in parent.iter().skip(1) {
        let created = rustix::fs::mkdirat(&dir, name, Mode::from_raw_mode(0o755)).is_ok();
        dir = layer::open_dir(&dir, name)?;
        if created {
            rustix::fs::fchown(&dir, Some(Uid::from_raw(user)), Some(Gid::from_raw(user)))?;
        }
    }
    Ok(())
}

fn cgroup_binds(cgroup: &Cgroup, bundle: &Path) -> std::io::Result<Vec<Bind>> {
    let bind = |source: &Path, name: &str| Bind {
        source: source.into(),
        target: Path::new(cgroup::MOUNT).join(name).components().collect(),
        access: Access::ReadOnly,
    };
    let exposed = cgroup.expose()?;
    if let [(dir, "")] = exposed[..] {
        return Ok(vec![bind(dir, "")]);
    }
    // v1 has a mount for each controller, and sysfs no folders to put them on.
    let skeleton = bundle.join("cgroup");
    let mut binds = vec![bind(&skeleton, "")];
    for (dir, name) in exposed {
        fs::create_dir_all(skeleton.join(name))?;
        binds.push(bind(dir, name));
    }
    Ok(binds)
}
