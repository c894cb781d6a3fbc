//! Readers of every speed, and requests that are sent twice.

use corral_testkit::{Answer, Session, Setup, Sse, until};
use serde_json::json;

use crate::{
    sessions::{mock, types},
    unruly,
};

/// Reads to the end of the turn without parsing, and checks that no event is missed or repeated.
async fn count_deltas(stream: &mut Sse, mut sequence: u64) -> usize {
    let mut deltas = 0;
    loop {
        let data = stream.data().await.unwrap().unwrap();
        sequence += 1;
        assert_eq!(stream.last_id, Some(sequence));
        deltas += usize::from(data.contains(r#""type":"item.delta""#));
        if data.contains(r#""type":"turn.ended""#) {
            return deltas;
        }
    }
}

#[tokio::test]
async fn a_stalled_reader_holds_up_nobody_and_later_gets_a_million_events_in_order() {
    let (_server, session) = unruly::start(Setup::server()).await;
    let mut stalled = session.api.sse("/events/sse").await;
    session.send("burst 1000000").await;
    for _ in 0..5 {
        let from = session.get().await["lastSequence"].as_u64().unwrap();
        until("more is stored", async || {
            let state = session.get().await;
            state["status"] == "idle" || state["lastSequence"].as_u64().unwrap() > from + 200_000
        })
        .await;
    }
    until("the turn ends", async || session.get().await["status"] == "idle").await;
    assert_eq!(count_deltas(&mut stalled, 0).await, 1_000_000);
}

#[tokio::test]
async fn a_reader_that_keeps_reconnecting_during_a_burst_misses_nothing() {
    let (_server, session) = unruly::start(Setup::server()).await;
    session.send("burst 20000").await;
    let mut seen = 0;
    while seen < 18_000 {
        // As an EventSource does: the first URL again, with the last id.
        let request = session.api.request("GET", "/events/sse?offset=0").header("last-event-id", seen);
        let mut stream = Sse::open(request).await;
        for _ in 0..997 {
            stream.data().await.unwrap();
            seen += 1;
            assert_eq!(stream.last_id, Some(seen));
        }
    }
    assert!(count_deltas(&mut session.api.sse(&format!("/events/sse?offset={seen}")).await, seen).await > 0);
}

#[tokio::test]
async fn pages_follow_offset_and_limit_and_carry_raw_lines_on_request() {
    let (_server, mut session) = mock().await;
    session.turn("hello").await;
    let all = session.events().await;
    let page = async |query: String| session.api.get(&format!("/events?{query}")).await.expect(200);
    assert_eq!(page("offset=2&limit=2".into()).await, json!({"events": all[2..4], "hasMore": true}));
    assert_eq!(page(format!("limit={}", all.len())).await["hasMore"], false);
    assert_eq!(page(format!("offset={}", u64::MAX)).await, json!({"events": [], "hasMore": false}));

    assert!(all.iter().all(|event| event.get("raw").is_none()));
    let with_raw = page("include_raw=true".into()).await;
    let from_agent = with_raw["events"].as_array().unwrap().iter().find(|event| event["source"] == "agent");
    assert_eq!(from_agent.unwrap()["raw"]["method"], "session/update");
}

fn keyed(session: &Session, path: &str, message: &str) -> reqwest::RequestBuilder {
    session.api.request("POST", path).header("idempotency-key", "k").json(&json!({"message": message}))
}

#[tokio::test]
async fn the_same_key_starts_no_second_turn_even_after_a_restart() {
    let (mut server, mut session) = mock().await;
    let first = Answer::to(keyed(&session, "/messages", "once")).await.expect(202);
    session.finish("completed").await;
    server.kill();
    server.restart();
    assert_eq!(Answer::to(keyed(&session, "/messages", "once")).await.expect(202), first);
    Answer::to(keyed(&session, "/messages", "other")).await.problem(409, "Idempotency-Key");
    assert_eq!(session.events().await.len() as u64, session.offset);
}

#[tokio::test]
async fn hanging_up_on_a_turn_does_not_cancel_it_and_the_key_picks_it_up() {
    let (_server, mut session) = mock().await;
    let mut stream = Sse::open(keyed(&session, "/messages/stream", "run: true")).await;
    let seen = stream.through("permission.requested").await.pop().unwrap()["sequence"].as_u64().unwrap();
    drop(stream);
    session.reply("once").await;
    session.finish("completed").await;
    session.turn("a later turn").await;

    let again = keyed(&session, "/messages/stream", "run: true").header("last-event-id", seen);
    let rest = Sse::open(again).await.rest().await;
    assert_eq!(rest[0]["sequence"], seen + 1);
    assert_eq!(rest.last().unwrap()["data"]["reason"], "completed");
    assert_eq!(types(&rest).iter().filter(|kind| **kind == "turn.ended").count(), 1);
}

#[tokio::test]
async fn the_stream_of_a_queued_turn_beats_while_it_waits_and_shows_only_that_turn() {
    let (_server, mut session) = mock().await;
    session.send("run: true").await;
    let mut stream = Sse::open(keyed(&session, "/messages/stream", "mine")).await;
    assert_eq!(stream.line().await.unwrap().unwrap(), ": heartbeat");
    session.reply("once").await;
    let events = stream.rest().await;
    assert_eq!(events[0]["type"], "turn.started");
    assert!(events.iter().all(|event| event["turn_id"] == events[0]["turn_id"]));
}
