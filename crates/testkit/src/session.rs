//! One session, driven as a client would.

use serde_json::{Value, json};

use crate::{Answer, Api};

/// Reads the session's events in order, and remembers how far it has read.
#[derive(Clone)]
pub struct Session {
    pub api: Api,
    pub offset: u64,
}

impl Api {
    pub async fn create_session(&self, id: &str, body: Value) -> Session {
        self.post(&format!("/v1/sessions/{id}"), body).await.expect(201);
        self.session(id)
    }

    pub fn session(&self, id: &str) -> Session {
        Session { api: self.under(&format!("/v1/sessions/{id}")), offset: 0 }
    }
}

impl Session {
    pub async fn get(&self) -> Value {
        self.api.get("").await.expect(200)
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.api.post(path, body).await
    }

    /// Gives the turn's id.
    pub async fn send(&self, message: &str) -> String {
        let accepted = self.post("/messages", json!({ "message": message })).await.expect(202);
        accepted["turnId"].as_str().unwrap().into()
    }

    /// The unread events up to and including the next of this `type`. If a turn ends first, that is
    /// the failure, and it shows why.
    pub async fn through(&mut self, kind: &str) -> Vec<Value> {
        let mut stream = self.api.sse(&format!("/events/sse?offset={}", self.offset)).await;
        let mut events = Vec::new();
        loop {
            let event = stream.next().await.unwrap_or_else(|| panic!("no {kind} in {events:#?}"));
            self.offset += 1;
            assert_eq!(event["sequence"], self.offset);
            let (found, ended) = (event["type"] == kind, event["type"] == "turn.ended");
            events.push(event);
            if found {
                return events;
            }
            assert!(!ended || kind.starts_with("session."), "the turn ended with no {kind}: {events:#?}");
        }
    }

    /// The `data` of the next event of this `type`.
    pub async fn next(&mut self, kind: &str) -> Value {
        self.through(kind).await.pop().unwrap()["data"].take()
    }

    /// The rest of the turn, which must end for `reason`.
    pub async fn finish(&mut self, reason: &str) -> Vec<Value> {
        let events = self.through("turn.ended").await;
        assert_eq!(events.last().unwrap()["data"]["reason"], reason, "{events:#?}");
        events
    }

    /// Runs a whole turn, and gives what the agent said.
    pub async fn turn(&mut self, message: &str) -> String {
        self.send(message).await;
        said(&self.finish("completed").await)
    }

    /// Waits for a permission request, and gives the path at which to answer it.
    pub async fn permission(&mut self) -> String {
        format!(
            "/permissions/{}/reply",
            self.next("permission.requested").await["permission_id"].as_str().unwrap()
        )
    }

    /// Waits for a permission request, and answers it.
    pub async fn reply(&mut self, reply: &str) {
        let path = self.permission().await;
        self.post(&path, json!({ "reply": reply })).await.expect(204);
    }

    /// Every stored event, checked to have no gap.
    pub async fn events(&self) -> Vec<Value> {
        let mut events = Vec::new();
        loop {
            let mut page = self.api.get(&format!("/events?offset={}", events.len())).await.expect(200);
            events.append(page["events"].as_array_mut().unwrap());
            if page["hasMore"] == false {
                assert!(events.iter().zip(1..).all(|(event, n)| event["sequence"] == n), "{events:#?}");
                return events;
            }
        }
    }
}

/// The text of the agent's completed messages among `events`.
pub fn said(events: &[Value]) -> String {
    let items =
        events.iter().filter(|event| event["type"] == "item.completed").map(|event| &event["data"]["item"]);
    let parts =
        items.filter(|item| item["role"] == "assistant").flat_map(|item| item["content"].as_array().unwrap());
    parts.filter(|part| part["type"] == "text").map(|part| part["text"].as_str().unwrap()).collect()
}
