//! Hosts that cannot save memory: without root, without a working CRIU, and under gVisor.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use corral_testkit::{Api, Sandbox, Setup, binary};
use serde_json::json;

use super::{memorise, recall, setup};

/// Commands, file checkpoints and freezing work, and the host names `cause` for the rest.
async fn works_without_memory(host: &Api, cause: &str) -> Sandbox {
    let sandbox = host.create_sandbox(json!({"name": "box"})).await;
    sandbox.sh("echo before > file").await;
    let snapshot = sandbox.checkpoint(false).await;
    memorise(&sandbox, "word").await;

    let suspended = sandbox.control.post("/suspend", json!({})).await.expect(200);
    assert!(
        suspended["status"] == "frozen" && suspended["statusReason"].to_string().contains(cause),
        "{suspended}"
    );
    let memory = &host.get("/v1/host").await.expect(200)["features"]["memorySnapshots"];
    assert!(memory["available"] == false && memory["reason"].to_string().contains(cause), "{memory}");
    assert_eq!(recall(&sandbox, "").await.as_deref(), Some("word"));

    // Only the gateway can say this, and only to a client that trusts it.
    sandbox.patch(json!({"network": {"allow": [{"host": "a.test", "methods": ["POST"]}]}})).await.expect(200);
    assert!(sandbox.sh("curl -sS https://a.test/").await.contains("network_denied"));

    sandbox.sh("echo after > file").await;
    sandbox.control.post("/rollback", json!({"snapshot": snapshot})).await.expect(200);
    assert_eq!(sandbox.sh("cat file").await, "before");
    sandbox
}

#[tokio::test]
async fn with_a_broken_criu_a_suspend_freezes_and_the_host_says_why() {
    let setup = setup("[runtime]\ncriu = 'criu'");
    std::os::unix::fs::symlink("/bin/false", setup.root().join("criu")).unwrap();
    works_without_memory(&setup.start(), "criu").await;
}

#[tokio::test]
async fn gvisor_is_one_setting_away() {
    let host = setup("[runtime]\nkind = 'runsc'").start();
    let sandbox = works_without_memory(&host, "gVisor").await;
    assert!(sandbox.sh("dmesg").await.contains("gVisor"));
}

/// A host run by `nobody`. Dropping it deletes its sandbox and stops it.
struct Rootless {
    child: Child,
    api: Api,
    _setup: Setup,
}

impl Rootless {
    /// The ids are granted in a mount namespace, so the machine's own files stay as they are.
    fn start(subordinate_ids: &str) -> Self {
        let setup = setup("").env("CORRAL_TOKEN", "token");
        fs::write(setup.work().join("ids"), subordinate_ids).unwrap();
        let script = r#"cp "$0" corral; chown -R nobody ..; mount --bind ids /etc/subuid; mount --bind ids /etc/subgid
                        exec setpriv --reuid nobody --regid nogroup --clear-groups ./corral host --port 0"#;
        let mut command = setup.program("unshare");
        command.args(["--mount", "sh", "-ec", script]).arg(binary()).env("CORRAL_LOG", "error");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let line =
            BufReader::new(child.stdout.take().unwrap()).lines().next().expect("the host ended").unwrap();
        let api = Api::new(line.trim_start_matches("Listening on "), Some("token".into()));
        Self { child, api, _setup: setup }
    }
}

impl Drop for Rootless {
    fn drop(&mut self) {
        let tokio = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::scope(|scope| {
            drop(scope.spawn(|| tokio().block_on(self.api.delete("/v1/sandboxes/box"))).join())
        });
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[tokio::test]
async fn a_host_runs_without_root() {
    for (subordinate_ids, user) in [("nobody:1900000000:65536\n", "user"), ("", "root")] {
        let host = Rootless::start(subordinate_ids);
        let sandbox = works_without_memory(&host.api, "root").await;
        assert_eq!(sandbox.sh("id -un").await, user);
        let info = host.api.get("/v1/host").await.expect(200);
        assert!(
            info["rootless"] == true && info["features"]["separateUser"]["available"] == (user == "user"),
            "{info}"
        );
    }
}
