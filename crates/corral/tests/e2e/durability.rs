//! The server is killed, stopped, or runs out of disk.

use std::{path::PathBuf, process::Command};

use corral_testkit::{Setup, Signal, children, is_alive, said, until};
use serde_json::{Value, json};

use crate::{sessions::mock, unruly};

#[tokio::test]
async fn whenever_the_server_is_killed_every_event_that_was_seen_is_still_there() {
    let (mut server, session) = unruly::start(Setup::server()).await;
    let mut seen = Vec::<Value>::new();
    for (prompt, kill_after) in
        [("drip 100000", 7), ("burst 300000", 900), ("drip 100000", 150), ("drip 9000", 1)]
    {
        let mut stream = session.api.sse(&format!("/events/sse?offset={}", seen.len())).await;
        session.send(prompt).await;
        for _ in 0..kill_after {
            seen.push(stream.next().await.unwrap());
        }
        server.kill();
        while let Ok(Some(data)) = stream.data().await {
            seen.push(serde_json::from_str(&data).unwrap());
        }

        server.restart();
        let stored = session.events().await;
        assert!(stored[..seen.len()] == seen);
        assert_eq!(stored.last().unwrap()["data"]["reason"], "interrupted");
        seen = stored;
    }
}

#[tokio::test]
async fn after_a_kill_open_requests_are_interrupted_and_queued_messages_run() {
    let (mut server, mut session) = mock().await;
    session.turn("remember me").await;
    session.send("run: touch file").await;
    let permission = session.permission().await;
    let queued = session.send("recall").await;
    server.kill();
    server.restart();

    assert_eq!(session.next("permission.resolved").await["status"], "interrupted");
    session.finish("interrupted").await;
    let events = session.finish("completed").await;
    assert!(events[0]["turn_id"] == queued && said(&events).contains("remember me"));
    session.post(&permission, json!({"reply": "once"})).await.problem(409, "interrupted");
    assert!(!server.setup.work().join("file").exists());
}

#[tokio::test]
async fn a_killed_server_leaves_no_orphans() {
    let (mut server, mut session) = unruly::start(Setup::server()).await;
    let grandchild = session.turn("child").await.parse().unwrap();
    session.send("hang").await;
    session.next("item.delta").await;
    let agent = children(server.pid())[0];
    server.kill();
    until("the agent dies with the server", async || !is_alive(agent)).await;
    server.restart();
    until("what it started is swept up", async || !is_alive(grandchild)).await;
}

#[tokio::test]
async fn a_signal_closes_turns_ends_streams_properly_and_leaves_nothing() {
    for signal in [Signal::TERM, Signal::INT] {
        let (mut server, mut session) = unruly::start(Setup::server()).await;
        session.send("hang").await;
        session.next("item.delta").await;
        let (stream, agent) = (session.api.sse("/events/sse").await, children(server.pid())[0]);

        let (status, events) = tokio::join!(server.stop(signal), stream.rest());
        assert!(status.success(), "{status}");
        assert_eq!(events.last().unwrap()["data"]["reason"], "interrupted");
        assert!(!is_alive(agent));
    }
}

struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(path: PathBuf) -> Self {
        std::fs::create_dir(&path).unwrap();
        let mount = Command::new("mount").args(["-t", "tmpfs", "-o", "size=2m", "tmpfs"]).arg(&path).status();
        assert!(mount.unwrap().success(), "this test must mount a small disk; run it with scripts/test");
        Self(path)
    }

    fn grow(&self) {
        assert!(
            Command::new("mount").args(["-o", "remount,size=200m"]).arg(&self.0).status().unwrap().success()
        );
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[tokio::test]
async fn on_a_full_disk_messages_are_refused_and_the_agent_waits_with_nothing_lost() {
    let setup = Setup::server();
    let disk = SmallDisk::mount(setup.data());
    let (server, mut session) = unruly::start(setup).await;
    session.send("noise 1000").await;
    until("the journal is full", async || server.setup.log().contains("cannot store events")).await;
    session.post("/messages", json!({"message": "refused"})).await.problem(507, "full");

    disk.grow();
    let events = session.finish("completed").await;
    assert_eq!(events.iter().filter(|event| event["type"] == "item.delta").count(), 1000);
    assert_eq!(session.get().await["status"], "idle");
    drop(disk);
}
