//! What a sandbox cannot reach, and how little harm it can do.

use std::fs;

use corral_testkit::Answer;

use super::*;

#[tokio::test]
async fn a_sandbox_finds_nothing_of_the_host_or_of_a_neighbour() {
    let host = setup("").env("HOST_ONLY", "secret-5d1c").start();
    let (sandbox, neighbour) = (host.create_sandbox(json!({})).await, host.create_sandbox(json!({})).await);
    neighbour.sh("echo private > /tmp/theirs").await;
    neighbour.start("exec sleep 4242").await;
    let as_root = async |line: &str| sandbox.run(Some("root"), line).await;

    assert_ne!(
        as_root(&format!("ls /tmp/theirs || ls {}", host.setup.data().display())).await["exitCode"],
        0
    );
    let seen = as_root("cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ /proc/net/unix /proc/net/tcp")
        .await
        .to_string();
    for foreign in ["4242", "secret-5d1c", host.token.as_ref().unwrap(), &neighbour.id] {
        assert!(!seen.replace(&sandbox.id, "").contains(&format!("{foreign}\\u0000")), "{foreign} in {seen}");
    }
    let (address, port) = host.url.trim_start_matches("http://").split_once(':').unwrap();
    let connect = |target: &str| {
        format!(
            "python3 -c \"import socket as s; c = {target}; c.send(b'HGET / HTTP/1.0\\r\\n\\r\\n'); assert c.recv(1)\""
        )
    };
    let to_host = as_root(&connect(&format!("s.create_connection(('{address}', {port}))"))).await;
    assert!(to_host["stderr"].as_str().unwrap().contains("refused"), "{to_host}");

    // Not even its root is served on the server's socket.
    let to_server = connect("s.socket(s.AF_UNIX); c.connect('/run/corral/control.sock')");
    assert!(sandbox.run(None, &to_server).await["stderr"].as_str().unwrap().contains("Permission denied"));
    assert_ne!(as_root(&to_server).await["exitCode"], 0);
    sandbox.post("/corral/quiesce", json!({})).await.problem(404, "no route");
}

#[tokio::test]
async fn the_host_offers_no_command_or_file_of_its_own_and_serves_no_page_of_a_sandbox() {
    let (host, sandbox) = start().await;
    host.post("/v1/processes/run", json!({"command": "true"})).await.problem(404, "no route");
    host.get("/v1/fs/file?path=/etc/passwd").await.problem(404, "no route");
    Api::new(&sandbox.url, None).get("/v1/sessions").await.problem(401, "Bearer");

    sandbox.sh("echo '<script>alert(1)</script>' > page.html").await;
    let page = sandbox.get("/v1/fs/file?path=page.html").await;
    assert!(page.headers["content-security-policy"].to_str().unwrap().starts_with("sandbox"));
    let as_user = Answer::to(sandbox.request("PUT", "/v1/fs/file?path=/etc/passwd").body("x")).await;
    as_user.problem(403, "/etc/passwd");
}

#[tokio::test]
async fn only_what_the_operator_allows_can_be_mounted_and_only_to_read() {
    let setup = setup("mounts = ['shared', '.']");
    let (root, shared) = (setup.root().to_owned(), setup.root().join("shared"));
    fs::create_dir_all(shared.join("sub")).unwrap();
    fs::write(shared.join("sub/file"), "from the host").unwrap();
    std::os::unix::fs::symlink("/etc", shared.join("link")).unwrap();
    let host = setup.start();

    let sandbox =
        host.create_sandbox(json!({"mounts": [{"source": shared.join("sub"), "target": "/data"}]})).await;
    sandbox.suspend().await;
    assert_eq!(sandbox.sh("cat /data/file").await, "from the host");
    assert!(
        sandbox.run(Some("root"), "touch /data/new").await["stderr"].as_str().unwrap().contains("Read-only")
    );
    // The data folder holds the token, so neither it nor a folder above it is ever mounted.
    for source in [shared.join("link"), shared.join("../.."), shared.join("absent"), host.setup.data(), root]
    {
        host.post("/v1/sandboxes", json!({"mounts": [{ "source": source }]}))
            .await
            .problem(403, "[sandboxes]");
    }
}

#[tokio::test]
async fn a_fork_bomb_a_memory_hog_and_a_disk_filler_hurt_only_their_own_sandbox() {
    let (host, bystander) = start().await;
    let limited = async || {
        host.create_sandbox(json!({"cpus": 0.5, "memoryMb": 128, "diskMb": 20, "maxProcesses": 64})).await
    };

    let bombed = limited().await;
    bombed.start("exec python3 -c 'import os, time\nwhile True:\n  try: os.fork()\n  except OSError: time.sleep(0.1)'").await;
    until("the bomb is at its limit", async || bombed.describe().await["usage"]["processes"] == 64).await;
    assert_eq!(bystander.sh("echo fine").await, "fine");
    assert_eq!(bombed.get("/v1/processes").await.status, 200);
    bombed.control.delete("").await.expect(204);
    assert_eq!(bombed.pids(), [0; 0]);

    let hog = limited().await;
    assert_eq!(hog.run(None, "exec python3 -c 'b\"x\" * 500_000_000'").await["oomKilled"], true);
    assert_eq!(hog.sh("echo alive").await, "alive");

    // Its events are on the host, so a full sandbox still keeps its promise.
    let filler = limited().await;
    let mut session = filler.create_session("s", json!({"agent": "mock"})).await;
    session.send("ask: Go on? | yes").await;
    session.next("question.requested").await;
    assert_ne!(filler.run(None, "cat /dev/zero > full").await["exitCode"], 0);
    Answer::to(filler.request("PUT", "/v1/fs/file?path=more").body("x")).await.problem(507, "more");
    session.post("/cancel", json!({})).await.expect(204);
    session.finish("cancelled").await;
    bystander.sh("head -c 30M /dev/zero > roomy").await;
    filler.sh("rm full").await;
    until("there is room again", async || filler.run(None, "echo x > small").await["exitCode"] == 0).await;
}

#[tokio::test]
async fn a_flood_of_events_stops_at_the_sandboxs_quota() {
    let host = crate::unruly::with_unruly(setup("history_mb = 1")).start();
    let (sandbox, bystander) = (host.create_sandbox(json!({})).await, host.create_sandbox(json!({})).await);
    let session = sandbox.create_session("s", json!({"agent": "unruly"})).await;
    session.send("noise 5000").await;
    let any_change = async || session.post("/permissions/none/reply", json!({"reply": "once"})).await;
    until("the quota is reached", async || any_change().await.status != 404).await;
    any_change().await.problem(507, "history_mb");
    assert!(session.get().await["lastSequence"].as_u64().unwrap() < 2000);
    bystander.create_session("s", json!({"agent": "mock"})).await.turn("hello").await;

    session.api.delete("").await.expect(204);
    sandbox.create_session("next", json!({"agent": "mock"})).await.turn("hello").await;
}
