//! The connection to the client, and the one queue in which all that the agent waits for arrives.

use std::{
    collections::VecDeque,
    io::{self, Write},
    sync::mpsc::{Receiver, SyncSender, sync_channel},
    thread,
};

use serde_json::{Value, json};

pub enum Arrival {
    Message(Value),
    InputEnded,
    CommandEnded,
}

/// The client cancelled the turn, or left.
pub struct Cancelled;

pub struct Link {
    pub session: String,
    /// Prompts that were sent in mid-turn.
    pub steering: VecDeque<Value>,
    pub arrivals: SyncSender<Arrival>,
    queue: Receiver<Arrival>,
    ended: bool,
    last_request: u64,
}

impl Link {
    pub fn open() -> Self {
        let (arrivals, queue) = sync_channel(16);
        let input = arrivals.clone();
        thread::spawn(move || {
            let messages =
                io::stdin().lines().map_while(Result::ok).flat_map(|line| serde_json::from_str(&line));
            messages.map(Arrival::Message).chain([Arrival::InputEnded]).try_for_each(|it| input.send(it))
        });
        Self {
            session: String::new(),
            steering: VecDeque::new(),
            arrivals,
            queue,
            ended: false,
            last_request: 0,
        }
    }

    /// The next message between turns.
    pub fn next(&mut self) -> Option<Value> {
        while !self.ended {
            match self.queue.recv() {
                Ok(Arrival::Message(message)) => return Some(message),
                Ok(Arrival::CommandEnded) => {}
                Ok(Arrival::InputEnded) | Err(_) => self.ended = true,
            }
        }
        None
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.ended |= io::stdout().write_all(format!("{message}\n").as_bytes()).is_err();
    }

    pub fn update(&mut self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        self.send(
            json!({"method": "session/update", "params": {"sessionId": self.session, "update": update}}),
        );
    }

    /// Asks the client, and waits for the result.
    pub fn request(&mut self, method: &str, mut params: Value) -> Result<Value, Cancelled> {
        self.last_request += 1;
        params["sessionId"] = self.session.as_str().into();
        self.send(json!({"id": self.last_request, "method": method, "params": params}));
        loop {
            if let Arrival::Message(response) = self.wait()?
                && response["id"] == self.last_request
            {
                return Ok(response["result"].clone());
            }
        }
    }

    /// Waits, in mid-turn, for a response or the end of a command.
    pub fn wait(&mut self) -> Result<Arrival, Cancelled> {
        loop {
            match self.queue.recv() {
                Ok(Arrival::Message(message)) if message["method"] == "session/cancel" => {
                    return Err(Cancelled);
                }
                Ok(Arrival::Message(message)) if message["method"] == "_session/steering" => {
                    self.steering.push_back(message["params"]["prompt"].clone());
                    self.send(json!({"id": message["id"], "result": {"outcome": "injected"}}));
                }
                Ok(Arrival::InputEnded) | Err(_) => {
                    self.ended = true;
                    return Err(Cancelled);
                }
                Ok(arrival) => return Ok(arrival),
            }
        }
    }
}
