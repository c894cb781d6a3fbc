use corral_testkit::{Setup, Signal, Sse};
use serde_json::json;

use super::*;

#[tokio::test]
async fn a_log_is_read_by_stream_cursor_and_tail() {
    let server = Setup::server().start();
    let process =
        start(&server, "echo one; read _; echo two >&2; read _; echo three", json!({ "interactive": true }))
            .await;
    for line in ["one", "two"] {
        output_with(&process, line).await;
        process.post("/input", json!({ "data": "Cg==" })).await.expect(200);
    }
    exited(&process).await;
    for (query, expected) in [
        ("", "one\ntwo\nthree\n"),
        ("?since=1", "two\nthree\n"),
        ("?since=3", ""),
        ("?stream=stdout", "one\nthree\n"),
        ("?stream=stderr&tail=1", "two\n"),
        ("?tail=2", "two\nthree\n"),
    ] {
        assert_eq!(output(&process, query).await, expected, "{query}");
    }
    process.get("/logs?since=4").await.problem(400, "ends at entry 3");
    let events = process.sse("/logs?follow=true&tail=1").await.rest().await;
    assert_eq!(
        (text(&events[..1]), &events[1..]),
        ("three\n".into(), &[json!({ "exitCode": 0, "oomKilled": false })][..])
    );
}

#[tokio::test]
async fn a_follower_that_is_cut_off_again_and_again_misses_nothing() {
    let server = Setup::server().start();
    let process =
        start(&server, "for i in $(seq 0 19); do seq ${i}0001 $((i + 1))0000; sleep 0.01; done", json!({}))
            .await;
    let (mut entries, mut cursor) = (Vec::new(), 0);
    'following: loop {
        let mut stream =
            Sse::open(process.request("GET", "/logs?follow=true&since=0").header("last-event-id", cursor))
                .await;
        for _ in 0..7 {
            let event = stream.next().await.unwrap();
            if event.get("exitCode").is_some() {
                break 'following;
            }
            cursor += 1;
            assert_eq!((stream.last_id, &event["sequence"]), (Some(cursor), &json!(cursor)));
            entries.push(event);
        }
    }
    assert!(text(&entries) == numbers(200_000, "\n"));
}

#[tokio::test]
async fn endless_output_takes_bounded_memory_and_is_flagged() {
    let server = Setup::server().start();
    let before = peak_mb(&server);
    let ran = run(&server, "yes 한 | head -c 200000000", json!({ "maxOutputBytes": 10 })).await;
    assert_eq!(
        [&ran["stdout"], &ran["stdoutTruncated"], &ran["stderrTruncated"]],
        [&json!("한\n한\n"), &json!(true), &json!(false)]
    );

    let unread = start(&server, "yes | head -c 200000000", json!({})).await;
    exited(&unread).await;
    let stalled = start(&server, "read _; yes | head -c 200000000", json!({ "interactive": true })).await;
    let mut stream = stalled.sse("/logs?follow=true").await;
    stalled.post("/input", json!({ "eof": true })).await.expect(200);
    exited(&stalled).await;
    assert!(peak_mb(&server) - before < 60, "{before} MB became {} MB", peak_mb(&server));

    while stream.line().await.unwrap().expect("no word of the gap") != "event: truncated" {}
    assert_eq!(unread.get("/logs").await.expect(200)["truncated"], true);
    assert_eq!(unread.get("/logs?tail=1").await.expect(200)["truncated"], false);
}

#[tokio::test]
async fn with_backpressure_a_process_waits_for_its_reader() {
    let server = Setup::server().start();
    set_limit(&server, "maxLogBytesPerProcess", 400_000).await;
    let process = start(&server, "seq 300000", json!({ "backpressure": true })).await;
    // The same work, begun later, ends while this one waits.
    exited(&start(&server, "seq 300000", json!({})).await).await;
    assert_eq!(process.get("").await.body["status"], "running");

    let mut events = process.sse("/logs?follow=true").await.rest().await;
    assert_eq!(events.pop().unwrap()["exitCode"], 0);
    assert!(text(&events) == numbers(300_000, "\n"));
}

#[tokio::test]
async fn stopping_the_server_ends_streams_and_processes() {
    let mut server = Setup::server().start();
    let process = start(&server, "trap '' TERM; echo $$; sleep 600", json!({})).await;
    let mut stream = process.sse("/logs?follow=true").await;
    let pid = text(&[stream.next().await.unwrap()]).trim().parse().unwrap();
    assert!(server.stop(Signal::TERM).await.success());
    assert_eq!(stream.next().await, None);
    assert!(!corral_testkit::is_alive(pid));
}
