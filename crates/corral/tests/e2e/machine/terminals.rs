use corral_testkit::{PATIENCE, Setup};
use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio::net::TcpStream;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};

use super::*;

struct Terminal {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    screen: Vec<u8>,
}

impl Terminal {
    /// Also gives the `ready` frame.
    async fn attach(process: &Api, offset: usize) -> (Self, Value) {
        let (url, token) = (process.url.replacen("http", "ws", 1), process.token.as_ref().unwrap());
        let url = format!("{url}/terminal/ws?offset={offset}&access_token={token}");
        let mut terminal =
            Self { socket: tokio_tungstenite::connect_async(url).await.unwrap().0, screen: Vec::new() };
        let ready = terminal.read().await.unwrap();
        assert_eq!(ready["type"], "ready");
        (terminal, ready)
    }

    async fn send(&mut self, frame: Value) {
        self.socket.send(Message::text(frame.to_string())).await.unwrap();
    }

    /// Reads one message, and gives it if it is a text frame.
    async fn read(&mut self) -> Option<Value> {
        match tokio::time::timeout(PATIENCE, self.socket.next()).await.unwrap().unwrap().unwrap() {
            Message::Text(frame) => return Some(serde_json::from_str(&frame).unwrap()),
            Message::Binary(bytes) => self.screen.extend_from_slice(&bytes),
            _ => {}
        }
        None
    }

    async fn frame(&mut self) -> Value {
        loop {
            if let Some(frame) = self.read().await {
                return frame;
            }
        }
    }

    async fn see(&mut self, wanted: &str) {
        while !String::from_utf8_lossy(&self.screen).contains(wanted) {
            assert_eq!(self.read().await, None);
        }
    }
}

#[tokio::test]
async fn a_terminal_takes_keys_sizes_and_ctrl_c() {
    let server = Setup::server().start();
    let script = "trap 'exit 7' INT; echo $TERM; while read line; do echo \"$line: $(stty size)\"; done";
    let process = start(&server, script, json!({ "tty": true, "size": { "cols": 100, "rows": 30 } })).await;
    let (mut terminal, ready) = Terminal::attach(&process, 0).await;
    assert_eq!(ready["processId"], process.get("").await.body["id"]);
    terminal.see("xterm-256color\r\n").await;

    terminal.send(json!({ "type": "input", "data": "한\n" })).await;
    terminal.see("한: 30 100").await;
    terminal.send(json!({ "type": "resize", "cols": 90, "rows": 20 })).await;
    terminal.send(json!({ "type": "input", "data": "Ygo=", "encoding": "base64" })).await;
    terminal.see("b: 20 90").await;
    process.post("/terminal/resize", json!({ "cols": 70, "rows": 10 })).await.expect(200);
    process.post("/input", json!({ "data": "c\n", "encoding": "text" })).await.expect(200);
    terminal.see("c: 10 70").await;
    terminal.send(json!({ "type": "resize", "cols": 0, "rows": 0 })).await;
    assert_eq!(terminal.frame().await["type"], "error");

    terminal.socket.send(Message::binary(vec![3])).await.unwrap();
    assert_eq!(terminal.frame().await, json!({ "type": "exit", "exitCode": 7, "oomKilled": false }));
    assert!(terminal.socket.next().await.unwrap().unwrap().is_close());
    process.post("/terminal/resize", json!({ "cols": 1, "rows": 1 })).await.problem(409, "exited");
}

#[tokio::test]
async fn a_terminal_is_attached_again_from_any_byte() {
    let server = Setup::server().start();
    let process = start(&server, "seq 30000", json!({ "tty": true })).await;
    let mut screen = Vec::<u8>::new();
    loop {
        let (mut terminal, ready) = Terminal::attach(&process, screen.len()).await;
        assert_eq!((&ready["offset"], &ready["skipped"]), (&json!(screen.len()), &json!(0)));
        let mut last = None;
        while last.is_none() && terminal.screen.len() < 20_011 {
            last = terminal.read().await;
        }
        screen.extend(terminal.screen.iter().take(20_011));
        if last.is_some() {
            break;
        }
    }
    assert!(screen == numbers(30_000, "\r\n").as_bytes());
    process.get("/terminal/ws?offset=99999999").await.problem(400, "past");
}

#[tokio::test]
async fn a_client_is_told_how_much_output_it_missed() {
    let server = Setup::server().start();
    set_limit(&server, "maxLogBytesPerProcess", 20_000).await;
    let process = start(&server, "seq 30000", json!({ "tty": true })).await;
    exited(&process).await;
    let (mut terminal, ready) = Terminal::attach(&process, 5).await;
    let offset = ready["offset"].as_u64().unwrap() as usize;
    assert!(offset > 5 && ready["skipped"] == offset - 5, "{ready}");
    assert_eq!(terminal.frame().await["type"], "exit");
    assert!(terminal.screen == numbers(30_000, "\r\n").as_bytes()[offset..]);
}

#[tokio::test]
async fn detaching_leaves_the_process_running_and_only_a_terminal_can_be_attached() {
    let server = Setup::server().start();
    let process = start(&server, "cat", json!({ "tty": true })).await;
    let (mut terminal, _) = Terminal::attach(&process, 0).await;
    terminal.send(json!({ "type": "close" })).await;
    assert!(terminal.socket.next().await.unwrap().unwrap().is_close());
    process.post("/input", json!({ "eof": true })).await.expect(200);
    assert_eq!(exited(&process).await["exitCode"], 0);

    process.get("/terminal/ws").await.problem(400, "WebSocket");
    start(&server, "true", json!({})).await.get("/terminal/ws").await.problem(409, "tty");
}
