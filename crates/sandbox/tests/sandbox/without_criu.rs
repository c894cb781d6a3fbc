//! The host as an unprivileged user, and under gVisor.

use std::{fs, process::Command};

use tempfile::TempDir;

use crate::{
    driver::Driver,
    images::bash,
    rig::{Rig, Shell, example, id},
};

/// A folder of `nobody`'s, with the programs in it. Dropping it destroys the sandboxes.
struct Home {
    dir: TempDir,
    subordinate_ids: &'static str,
}

impl Home {
    fn new(subordinate_ids: &'static str) -> Self {
        let dir = tempfile::tempdir_in("/var/tmp").unwrap();
        for program in ["drive", "tiny_init"] {
            fs::copy(example(program), dir.path().join(program)).unwrap();
        }
        bash(dir.path(), "chown nobody .");
        Self { dir, subordinate_ids }
    }

    /// The ids are granted in a mount namespace, so the machine's own files stay as they are.
    fn host(&self) -> Driver {
        fs::write(self.dir.path().join("ids"), self.subordinate_ids).unwrap();
        let script = "mount --bind ids /etc/subuid; mount --bind ids /etc/subgid
                      exec setpriv --reuid nobody --regid nogroup --clear-groups ./drive data tiny_init";
        Driver::spawn(Command::new("unshare").args(["--mount", "sh", "-ec", script]).current_dir(&self.dir))
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.host().call("destroy a ;; destroy b");
    }
}

/// Everything but memory, across a restart of the host.
fn works_without_criu(host: impl Fn() -> Driver, why: &str) {
    let mut first = host();
    first.call("create a ;; start a ;; sh a echo one > file; mkdir dir; touch dir/x; (while :; do :; done) >/dev/null 2>&1 &");
    first.call("checkpoint a s1 ;; root a rm -r /etc/apt; mkdir /etc/apt ;; sh a rm -r dir; echo two >> file ;; checkpoint a s2");
    assert!(first.try_call("suspend a").unwrap_err().contains(why));
    assert!(first.try_call("checkpoint a s3+memory").unwrap_err().contains(why));
    first.call("freeze a");
    drop(first);

    let mut host = host();
    assert_eq!(host.call("state a"), "frozen");
    let frozen = host.call("usage a");
    assert_eq!(host.call("create b s2 ;; start b ;; sh b cat file; ls; ls /etc/apt"), "one\ntwo\nfile");
    assert_eq!(host.call("usage a").split(',').next(), frozen.split(',').next());
    assert_eq!(host.call("thaw a ;; sh a cat file"), "one\ntwo");
    assert_eq!(host.call("rollback a s1 ;; start a ;; sh a cat file; ls dir"), "one\nx");
}

fn blocks_writes_when_full(host: &mut Driver) {
    host.call("limit-disk b 1 ;; sh b head -c 2M /dev/zero > big");
    assert!(host.call("poll-disk b").contains("full: true"));
    assert!(host.try_call("sh b echo more > other").is_err());
    assert_eq!(host.call("sh b rm big ;; poll-disk b ;; sh b echo more > other; cat other"), "more");
}

#[test]
fn without_root_all_but_memory_works() {
    let home = Home::new("nobody:1900000000:65536\n");
    works_without_criu(|| home.host(), "CRIU needs root");
    let mut host = home.host();
    blocks_writes_when_full(&mut host);
    assert_eq!(host.call("sh a id -un"), "user");
    assert!(host.call("capabilities").contains("rootless: true"));
}

#[test]
fn without_subordinate_ids_work_runs_as_the_sandboxs_root() {
    let home = Home::new("");
    works_without_criu(|| home.host(), "CRIU needs root");
    let mut host = home.host();
    blocks_writes_when_full(&mut host);
    assert_eq!(host.call("sh a id -un"), "root");
    assert!(host.call("capabilities").contains("no subordinate ids"));
}

#[tokio::test]
async fn under_gvisor_all_but_memory_works() {
    let rig = Rig::new().await;
    let host = || {
        Driver::spawn(Command::new(example("drive")).arg(rig.data()).arg(example("tiny_init")).arg("runsc"))
    };
    works_without_criu(host, "gVisor");
    let mut host = host();
    assert!(host.call("sh a dmesg").contains("gVisor"));
    assert_eq!(host.call("sh a echo kept > /tmp/file ;; stop a ;; start a ;; sh a cat /tmp/file"), "kept");
    let sandbox = rig.sandbox(&id("a"));
    sandbox.sh("python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &").await;
    // Its loopback is one that the host can enter, and there is no other interface.
    let inside = format!("nsenter -t {} -n", sandbox.pid().await.unwrap().unwrap());
    let script = format!(
        "timeout 60 {inside} bash -c 'until true </dev/tcp/127.0.0.1/8000; do sleep 0.05; done'; {inside} ip -br link show up"
    );
    assert!(
        matches!(bash(rig.dir.path(), &script).lines().collect::<Vec<_>>()[..], [line] if line.starts_with("lo "))
    );

    host.call("limit-disk b 1 ;; sh b head -c 2M /dev/zero > big ;; poll-disk b ;; sh b head -c 20M /dev/zero > more");
    host.call("poll-disk b");
    rig.sandbox(&id("b")).exited().await.unwrap();

    drop(host);
    sandbox.ask("say unattended").await;
    sandbox.state().await.unwrap();
    assert!(sandbox.output().await.unwrap().contains("unattended"));
}
