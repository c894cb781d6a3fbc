//! Suspending and resuming, and what goes on across them.

use std::time::Duration;

use corral_testkit::said;
use futures_util::{SinkExt, StreamExt, future::join_all};
use tokio_tungstenite::tungstenite::Message;

use super::*;

#[tokio::test]
async fn files_memory_and_processes_survive_round_after_round() {
    let (_host, sandbox) = start().await;
    memorise(&sandbox, "0").await;
    for round in 1..=100 {
        sandbox.sh(&format!("echo {round} >> rounds")).await;
        sandbox.suspend().await;
        assert_eq!(sandbox.pids(), [0; 0]);
        if round % 2 == 0 {
            sandbox.resume().await;
        }
        assert_eq!(recall(&sandbox, &round.to_string()).await, Some((round - 1).to_string()));
    }
    assert_eq!(sandbox.sh("seq 100 | cmp - rounds && echo whole").await, "whole");
}

#[tokio::test]
async fn freezing_keeps_processes_in_memory_and_every_verb_may_be_repeated() {
    let (host, sandbox) = start().await;
    memorise(&sandbox, "kept").await;
    for _ in 0..2 {
        assert_eq!(
            sandbox.control.post("/suspend", json!({"mode": "freeze"})).await.expect(200)["status"],
            "frozen"
        );
    }
    assert!(sandbox.pids().len() > 1);
    assert_eq!(recall(&sandbox, "").await.unwrap(), "kept");
    sandbox.control.post("/suspend", json!({"mode": "freeze"})).await.expect(200);
    for _ in 0..2 {
        sandbox.suspend().await;
    }
    for _ in 0..2 {
        sandbox.resume().await;
    }
    assert_eq!(recall(&sandbox, "").await.unwrap(), "kept");
    let expected = [
        "created request",
        "frozen request",
        "resumed traffic",
        "frozen request",
        "suspended request",
        "resumed request",
    ];
    assert_eq!(changes(&host, &sandbox.id).await, expected);
}

#[tokio::test]
async fn reading_health_sessions_and_events_wakes_nothing() {
    let (_host, sandbox) = start().await;
    let mut session = sandbox.create_session("s", json!({"agent": "mock"})).await;
    session.send("run: touch done").await;
    let permission = session.permission().await;
    sandbox.suspend().await;

    sandbox.get("/v1/health").await.expect(200);
    assert_eq!(sandbox.get("/v1/sessions").await.expect(200)["sessions"][0]["status"], "waiting");
    assert_eq!(session.events().await.last().unwrap()["type"], "permission.requested");
    let mut stream = session.api.sse(&format!("/events/sse?offset={}", session.offset)).await;
    assert_eq!(sandbox.status().await, "suspended");

    sandbox.patch(json!({"autoResume": false})).await.expect(200);
    session.post(&permission, json!({"reply": "once"})).await.problem(409, "autoResume");
    sandbox.patch(json!({"autoResume": true})).await.expect(200);
    session.post(&permission, json!({"reply": "once"})).await.expect(204);
    assert_eq!(stream.through("turn.ended").await.pop().unwrap()["data"]["reason"], "completed");
    sandbox.sh("test -e done").await;
}

#[tokio::test]
async fn a_sandbox_suspends_itself_only_when_nothing_is_at_work() {
    let host = setup("idle_suspend_secs = 1").start();
    let [computing, in_turn, in_request] =
        [(); 3].map(|()| host.create_sandbox(json!({"idleSuspendSecs": 0, "cpus": 0.3})));
    let (computing, in_turn, in_request) = tokio::join!(computing, in_turn, in_request);
    let spinner = computing.start("while :; do :; done").await;
    let mut working = in_turn.create_session("s", json!({"agent": "mock", "permissionMode": "bypass"})).await;
    working.send("run: sleep 600").await;
    working.next("turn.started").await;
    let request = tokio::spawn({
        let sandbox = in_request.clone();
        async move { sandbox.sh("sleep 600").await }
    });
    for sandbox in [&computing, &in_turn, &in_request] {
        sandbox.patch(json!({"idleSuspendSecs": 1})).await.expect(200);
    }

    // An agent that waits for a person is idle, whoever is following it. Two rounds outlast the others' time.
    let waiting = host.create_sandbox(json!({})).await;
    let mut session = waiting.create_session("s", json!({"agent": "mock"})).await;
    let _following = session.api.sse("/events/sse").await;
    let _logs = waiting.sse(&format!("{}/logs?follow=true", waiting.start("sleep 600").await)).await;
    for round in 0..2 {
        session.send(&format!("run: echo {round} >> rounds")).await;
        let permission = session.permission().await;
        until_status(&waiting, "suspended").await;
        session.post(&permission, json!({"reply": "once"})).await.expect(204);
        session.finish("completed").await;
    }
    assert_eq!(waiting.sh("cat rounds").await, "0\n1");
    assert_eq!(changes(&host, &waiting.id).await[1..3], ["suspended idle", "resumed traffic"]);

    for sandbox in [&computing, &in_turn, &in_request] {
        assert_eq!(changes(&host, &sandbox.id).await, ["created request", "updated request"]);
    }
    computing.post(&format!("{spinner}/kill"), json!({})).await.expect(200);
    working.post("/cancel", json!({})).await.expect(204);
    request.abort();
    join_all([&computing, &in_turn, &in_request].map(|sandbox| until_status(sandbox, "suspended"))).await;
}

#[tokio::test]
async fn requests_that_meet_a_change_of_state_wait_and_run_once() {
    let (_host, sandbox) = start().await;
    let writers = join_all((0..4).map(async |writer| {
        for n in 0..40 {
            sandbox.sh(&format!("echo {writer}.{n} >> log")).await;
        }
    }));
    let changes = async {
        for mode in ["disk", "freeze"].repeat(4) {
            sandbox.control.post("/suspend", json!({ "mode": mode })).await.expect(200);
            sandbox.checkpoint(mode == "disk").await;
            sandbox.resume().await;
        }
    };
    tokio::join!(writers, changes);
    assert_eq!(sandbox.sh("echo $(wc -l < log) $(sort -u log | wc -l)").await, "160 160");
}

#[tokio::test]
async fn a_command_under_way_is_answered_after_the_resume() {
    let (_host, sandbox) = start().await;
    let command = sandbox.sh("touch started; until [ -e go ]; do sleep 0.05; done; echo finished");
    let meanwhile = async {
        sandbox.sh("until [ -e started ]; do sleep 0.05; done").await;
        for _ in 0..2 {
            sandbox.suspend().await;
            assert_eq!(sandbox.pids(), [0; 0]);
            sandbox.resume().await;
        }
        sandbox.checkpoint(true).await;
        sandbox.sh("touch go").await;
    };
    assert_eq!(tokio::join!(command, meanwhile).0, "finished");
}

#[tokio::test]
async fn a_command_that_nobody_resumes_wakes_the_sandbox_at_its_deadline() {
    let (_host, sandbox) = start().await;
    let body = json!({"command": "sh", "args": ["-c", "touch started; sleep 600"], "timeoutMs": 3000});
    let suspend = async {
        sandbox.sh("until [ -e started ]; do sleep 0.05; done").await;
        sandbox.suspend().await;
    };
    assert_eq!(
        tokio::join!(sandbox.post("/v1/processes/run", body), suspend).0.expect(200)["timedOut"],
        true
    );
}

#[tokio::test]
async fn a_turn_and_a_log_that_are_streaming_have_no_gap_across_suspends() {
    let host = crate::unruly::with_unruly(setup("")).start();
    let sandbox = host.create_sandbox(json!({})).await;
    let mut session = sandbox.create_session("s", json!({"agent": "unruly"})).await;
    session.send("drip 2000").await;
    let process = sandbox.start("for n in $(seq 500); do echo $n; sleep 0.002; done").await;
    let mut log = sandbox.sse(&format!("{process}/logs?follow=true")).await;

    let mut sequence = 0;
    while let Some(entry) = log.next().await.filter(|entry| entry.get("exitCode").is_none()) {
        sequence += 1;
        assert_eq!(entry["sequence"], sequence);
        if sequence % 100 == 1 {
            sandbox.suspend().await;
            sandbox.resume().await;
        }
    }
    let stored = sandbox.get(&format!("{process}/logs")).await.expect(200);
    assert_eq!(stored["entries"].as_array().unwrap().len(), sequence);
    let events = session.finish("completed").await;
    let deltas = events
        .iter()
        .filter(|event| event["type"] == "item.delta")
        .map(|event| event["data"]["delta"].as_str().unwrap());
    let expected: String = (0..2000).map(|n| format!("{n} ")).collect();
    assert!(deltas.collect::<String>() == expected && said(&events) == expected);
}

#[tokio::test]
async fn a_terminal_stays_attached_does_not_keep_the_sandbox_awake_and_a_key_wakes_it() {
    let (host, sandbox) = start().await;
    let body = json!({"command": "sh", "args": ["-c", "stty -echo; echo on; while read x; do all=$all$x; echo $all; done"], "tty": true});
    let process = sandbox.post("/v1/processes", body).await.body["id"].take();
    let (base, token) = (sandbox.url.replacen("http", "ws", 1), host.token.as_ref().unwrap());
    let url = |id: &str| format!("{base}/v1/processes/{id}/terminal/ws?access_token={token}");
    assert!(tokio_tungstenite::connect_async(url("none")).await.unwrap_err().to_string().contains("404"));
    let (mut socket, _) = tokio_tungstenite::connect_async(url(process.as_str().unwrap())).await.unwrap();
    sandbox.patch(json!({"idleSuspendSecs": 1})).await.expect(200);

    let (mut screen, mut frames) = (String::new(), Vec::new());
    for (wanted, keys) in
        [("on\r\n", "a\n"), ("on\r\na\r\n", "b\n"), ("on\r\na\r\nab\r\n", "\x04"), ("never", "")]
    {
        while screen != wanted {
            match tokio::time::timeout(Duration::from_secs(60), socket.next())
                .await
                .unwrap()
                .unwrap()
                .unwrap()
            {
                Message::Binary(bytes) => screen += str::from_utf8(&bytes).unwrap(),
                Message::Text(frame) => {
                    frames.push(serde_json::from_str::<Value>(&frame).unwrap()["type"].take())
                }
                Message::Close(_) => return assert_eq!(frames, ["ready", "exit"]),
                _ => {}
            }
        }
        until_status(&sandbox, "suspended").await;
        socket.send(Message::binary(keys)).await.unwrap();
    }
}

#[tokio::test]
async fn a_sandbox_that_cannot_be_dumped_is_frozen_and_the_answer_says_why() {
    let (_host, sandbox) = start().await;
    memorise(&sandbox, "kept").await;
    // CRIU cannot save a netlink socket with an answer that has not been read.
    let knot = "import socket as s, time; e = s.socket(s.AF_NETLINK, s.SOCK_RAW); \
                e.send(bytes([20,0,0,0,18,0,1,3]) + bytes(12)); open('tied', 'w'); time.sleep(600)";
    sandbox.start(&format!("exec python3 -c \"{knot}\"")).await;
    sandbox.sh("until [ -e tied ]; do sleep 0.05; done").await;

    let answer = sandbox.control.post("/suspend", json!({})).await.expect(200);
    assert_eq!(answer["status"], "frozen");
    assert!(answer["statusReason"].as_str().unwrap().contains("memory could not be saved"), "{answer}");
    assert_eq!(recall(&sandbox, "").await.unwrap(), "kept");
    sandbox
        .control
        .post("/checkpoint", json!({"memory": true}))
        .await
        .problem(409, "memory could not be saved");
    let fork = sandbox.control.post("/fork", json!({})).await.expect(201)["sandboxes"][0].take();
    assert!(fork["statusReason"].as_str().unwrap().contains("only its source's files"), "{fork}");
    assert_eq!(recall(&sandbox, "").await.unwrap(), "kept");
}
