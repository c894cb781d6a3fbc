//! Mounting a sandbox's files and handing them to the OCI runtime.

use std::{
    fs::{self, DirBuilder, File},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::{State, record::Record, recover::Locked, run::Run};
use crate::{
    AGENTS_DIR, Error, INIT_PATH, Mount, Result,
    error::Step,
    init::INIT_DIR,
    layer::Volume,
    machine::{
        SYSTEM_PATH,
        cgroup::{self, Cgroup},
        mounts::{self, Overlay, Owners},
        process::Process,
    },
    oci::{
        CRIU_CONFIG, Oci,
        spec::{Access, Bind, Spec},
    },
    store::Area,
};

impl Locked<'_> {
    pub fn start(&mut self) -> Result<()> {
        match self.state() {
            State::Running => return Ok(()),
            State::Frozen => return self.set_frozen(false),
            State::Suspended => self.stop()?,
            State::Stopped => {}
        }
        if self.record.init != self.shared.init {
            self.save(Record { init: self.shared.init.clone(), ..self.record.clone() })?;
        }
        self.launch(|oci, output| oci.run(output))
    }

    /// Sets everything up for `begin`, which answers the pid of pid 1. A failure leaves nothing behind.
    pub fn launch(&mut self, begin: impl FnOnce(&Oci, &File) -> Result<i32> + Send) -> Result<()> {
        let cgroup = self.shared.cgroups.as_ref().map(|cgroups| cgroups.child(self.id()));
        let mut run = Run::new(self.record.generation.clone(), cgroup);
        let launched = self.create_live_dir().and_then(|()| run.save(self.paths)).and_then(|()| {
            let output = self.shared.watches.open_output(self.shared, self.paths)?;
            let pid = self.in_stage(&run, |oci| begin(oci, &output).inspect_err(|_| oci.delete()))?;
            run.init = Process::find(pid);
            // A pid 1 that is gone already is a death like any other, told by `connect` or `state`.
            run.init.map_or(Ok(()), |_| run.save(self.paths))
        });
        let alive = run.init.is_some();
        self.run = Some(run);
        if launched.is_err() || !alive {
            self.end_run()?;
        }
        launched
    }

    /// The folders of the host that the sandbox sees, the agents included.
    pub fn host_mounts(&self) -> Vec<Mount> {
        let agents =
            self.shared.settings.agents_dir.clone().map(|source| Mount { source, target: AGENTS_DIR.into() });
        agents.into_iter().chain(self.record.mounts.iter().cloned()).collect()
    }

    fn create_live_dir(&self) -> Result<()> {
        let step = "create the sandbox's runtime folder";
        // The sandbox's root passes through here while it is restored, by way of the stage.
        for dir in [self.paths.live.clone(), self.paths.live.join("state")] {
            fs::create_dir(&dir).step(step)?;
            fs::set_permissions(dir, fs::Permissions::from_mode(0o711)).step(step)?;
        }
        DirBuilder::new().mode(0o700).create(self.paths.control()).step(step)?;
        self.shared.users.chown(&self.paths.control(), 0, 0).step(step)
    }

    /// Runs `work` where the sandbox's mounts exist and its bundle describes them.
    fn in_stage<T: Send>(&self, run: &Run, work: impl FnOnce(&Oci) -> Result<T> + Send) -> Result<T> {
        let (shared, oci, host_mounts) = (self.shared, self.oci()?, self.host_mounts());
        let programs = [shared.store.dir(), oci.program].into_iter().chain(oci.criu);
        let stage =
            mounts::choose_stage(programs.chain(host_mounts.iter().map(|mount| mount.source.as_path())))?;
        self.generation().prepare(self.record.image.volumes(), shared.users)?;
        mounts::in_private_namespace(stage, || {
            let mut binds = self.mount_all(stage, &host_mounts)?;
            if let Some(cgroup) = &run.cgroup {
                binds.extend(cgroup_binds(cgroup, stage).step("create the sandbox's cgroup")?);
            }
            self.write_config(run, &stage.join(Volume::Root.name()), &binds)?;
            work(&Oci { bundle: stage.join("bundle"), ..oci })
        })
    }

    fn mount_all(&self, stage: &Path, host_mounts: &[Mount]) -> Result<Vec<Bind>> {
        let bind = |source: &Path, name: &str, owners| {
            let at = stage.join(name);
            self.shared
                .binder
                .bind(source, &at, owners)
                .step(format_args!("mount {}", source.display()))
                .map(|()| at)
        };
        let read_only =
            |source, target: &Path| Bind { source, target: target.into(), access: Access::ReadOnly };
        let mut binds = Vec::new();
        // Relative paths keep the options short, and the host's paths out of the sandbox's mount table.
        rustix::process::chdir(self.shared.store.area(Area::Layers)).step("enter the layers' folder")?;
        self.mount_volume(Volume::Root, Path::new(self.record.image.layer.as_str()).join("root"), stage)?;
        if self.record.image.volumes().contains(&Volume::Usr) {
            let source =
                self.mount_volume(Volume::Usr, bind(Path::new("/usr"), "host-usr", Owners::Shifted)?, stage)?;
            binds.push(Bind { source, target: "/usr".into(), access: Access::ReadWrite });
        }
        let control = bind(&self.paths.live, "bundle", Owners::Unchanged)?.join("control");
        binds.push(Bind {
            source: control,
            target: super::connect::CONTROL_DIR.into(),
            access: Access::ReadWrite,
        });
        let init = self.shared.store.path(Area::Layers, &self.record.init);
        binds.push(read_only(bind(&init, "init", Owners::Unchanged)?, Path::new(INIT_DIR)));
        for (index, mount) in host_mounts.iter().enumerate() {
            binds.push(read_only(bind(&mount.source, &index.to_string(), Owners::ToUser)?, &mount.target));
        }
        Ok(binds)
    }

    fn mount_volume(&self, volume: Volume, bottom: PathBuf, stage: &Path) -> Result<PathBuf> {
        let generation = super::record::Generation(
            Path::new("../sandboxes").join(self.id()).join(&self.record.generation),
        );
        let layers = self.record.layers.iter().map(|layer| Path::new(layer.id.as_str()).join(volume.name()));
        let overlay = Overlay {
            lower: layers.filter(|dir| dir.exists()).chain([bottom]).collect(),
            upper: generation.upper(volume),
            work: generation.work(volume),
        };
        if let Some(lost) = self.record.layers.iter().find(|layer| !Path::new(layer.id.as_str()).exists()) {
            return Err(Error::NotFound(format!("layer {} of sandbox {}", lost.id, self.id())));
        }
        let at = stage.join(volume.name());
        overlay.mount(&at, self.shared.users.marks()).step("mount the sandbox's files with overlayfs")?;
        Ok(at)
    }

    fn write_config(&self, run: &Run, root: &Path, binds: &[Bind]) -> Result<()> {
        let init = &self.shared.settings.init;
        let command = self.record.command.clone();
        let args =
            command.unwrap_or_else(|| [INIT_PATH.into()].into_iter().chain(init.args.clone()).collect());
        let mut env = init.env.clone();
        env.entry("PATH".into()).or_insert_with(|| SYSTEM_PATH.into());
        let env: Vec<_> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let spec = Spec {
            kind: self.shared.settings.runtime,
            users: self.shared.users,
            root,
            binds,
            args: &args,
            env: &env,
            limits: &self.record.limits,
            cgroup: run.cgroup.as_ref(),
            criu_config: &self.paths.live.join(CRIU_CONFIG),
        };
        fs::write(self.paths.live.join("config.json"), spec.to_json().to_string())
            .step("write the OCI configuration")
    }
}

fn cgroup_binds(cgroup: &Cgroup, stage: &Path) -> std::io::Result<Vec<Bind>> {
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
    let skeleton = stage.join("bundle/cgroup");
    let mut binds = vec![bind(&skeleton, "")];
    for (dir, name) in exposed {
        fs::create_dir_all(skeleton.join(name))?;
        binds.push(bind(dir, name));
    }
    Ok(binds)
}
