//! Adds to an image what every sandbox has: the user, its folders, a hosts file and mount points.

use std::{io, path::Path};

use rustix::fs::OFlags;

use super::rootfs::{Meta, Rootfs};
use crate::{
    AGENTS_DIR, HOSTNAME, Result, USER_HOME, USER_ID, USER_NAME, WORKSPACE, error::Step, init::INIT_DIR,
};

pub fn prepare(rootfs: &Rootfs, host_usr: bool) -> Result<()> {
    add_user(rootfs, host_usr)
        .and_then(|()| add_files(rootfs))
        .step("add the sandbox's user and folders to the image")
}

fn add_user(rootfs: &Rootfs, host_usr: bool) -> io::Result<()> {
    let bash = Path::new("/bin/bash");
    let has_bash = if host_usr { bash.exists() } else { rootfs.open(bash, OFlags::PATH).is_ok() };
    let shell = if has_bash { "/bin/bash" } else { "/bin/sh" };
    let tables = [
        (
            "etc/passwd",
            format!("root:x:0:0:root:/root:{shell}"),
            format!("x:{USER_ID}:{USER_ID}::{USER_HOME}:{shell}"),
        ),
        ("etc/group", "root:x:0:".into(), format!("x:{USER_ID}:")),
    ];
    for (path, root, user) in tables {
        let table = with_user(&rootfs.read(Path::new(path))?, &root, &format!("{USER_NAME}:{user}"));
        rootfs.file(Path::new(path), Meta::root(0o644), table.as_bytes())?;
    }
    let shadow = rootfs.read(Path::new("etc/shadow"))?;
    let shadow = with_user(&shadow, "root:*:::::::", &format!("{USER_NAME}:*:::::::"));
    rootfs.file(Path::new("etc/shadow"), Meta::root(0o600), shadow.as_bytes()).map(drop)
}

/// Puts `user` right after root, so that a look-up by id finds it before an image's own user 1000,
/// whose name keeps working.
fn with_user(table: &str, root: &str, user: &str) -> String {
    let named = |line: &str, name: &str| line.split(':').next() == Some(name);
    let root = table.lines().find(|line| named(line, "root")).unwrap_or(root);
    let others = table.lines().filter(|line| !named(line, "root") && !named(line, USER_NAME));
    [root, user].into_iter().chain(others).flat_map(|line| [line, "\n"]).collect()
}

fn add_files(rootfs: &Rootfs) -> io::Result<()> {
    let hosts = format!("127.0.0.1\tlocalhost {HOSTNAME}\n::1\tlocalhost ip6-localhost ip6-loopback\n");
    let files = [
        ("etc/hosts", hosts),
        ("etc/hostname", format!("{HOSTNAME}\n")),
        ("etc/resolv.conf", "nameserver 127.0.0.1\n".into()),
    ];
    for (path, content) in files {
        rootfs.file(Path::new(path), Meta::root(0o644), content.as_bytes())?;
    }
    // With its mount points in the image, a sandbox that did nothing has changed no file.
    for dir in ["/proc", "/sys", "/dev", "/run/corral", INIT_DIR, AGENTS_DIR, crate::TRUST_DIR] {
        rootfs.dir(Path::new(dir), Meta::root(0o755))?;
    }
    // The user can pass through, to a toolchain that is mounted at its path on the host.
    rootfs.dir(Path::new("/root"), Meta::root(0o711))?;
    rootfs.dir(Path::new("/tmp"), Meta::root(0o1777))?;
    for dir in [USER_HOME, WORKSPACE] {
        rootfs.dir(Path::new(dir), Meta { uid: USER_ID, gid: USER_ID, mode: 0o755 })?;
    }
    Ok(())
}
