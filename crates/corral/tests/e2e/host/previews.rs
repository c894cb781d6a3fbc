//! Preview links to a server inside a sandbox.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use corral_testkit::{Answer, PATIENCE, binary, real_agents::require_offline};
use futures_util::{SinkExt, StreamExt};
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::{WebSocketStream, client_async};

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/fixtures");

/// A visitor's view: the host's address, the link's name, and no token.
#[derive(Clone)]
struct Link {
    host: Api,
    name: String,
}

impl Link {
    async fn open(host: &Api, sandbox: &Sandbox, port: u16, body: Value) -> Self {
        let link = sandbox.control.post(&format!("/ports/{port}"), body).await.expect(200);
        let name = link["url"].as_str().unwrap().strip_prefix("http://").unwrap().strip_suffix('/').unwrap();
        Self { host: Api::new(&host.url, None), name: name.into() }
    }

    fn request(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        self.host.request(method, path).header("host", &self.name)
    }

    async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path)).await
    }

    /// A socket that has carried a message each way.
    async fn socket(&self) -> WebSocketStream<TcpStream> {
        let stream = TcpStream::connect(self.host.url.trim_start_matches("http://")).await.unwrap();
        let (mut socket, _) = client_async(format!("ws://{}/live", self.name), stream).await.unwrap();
        socket.send("ping 한".into()).await.unwrap();
        assert_eq!(socket.next().await.unwrap().unwrap(), "ping 한".into());
        socket
    }
}

async fn assert_closes(mut socket: WebSocketStream<TcpStream>) {
    let last = timeout(PATIENCE, socket.next()).await.expect("the socket stayed open");
    assert!(!matches!(last, Some(Ok(_))), "{last:?}");
}

async fn upload(sandbox: &Sandbox, path: &str, text: &'static str) {
    Answer::to(sandbox.request("PUT", &format!("/v1/fs/file?path={path}")).body(text)).await.expect(200);
}

/// A sandbox that runs `web_app.py`, and a link to it.
async fn site(host: &Api) -> (Sandbox, Link) {
    let sandbox = host.create_sandbox(json!({"name": "box"})).await;
    upload(&sandbox, "app.py", include_str!("../fixtures/web_app.py")).await;
    sandbox.start("exec python3 app.py").await;
    sandbox.sh("until [ -e listening ]; do sleep 0.02; done").await;
    let link = Link::open(host, &sandbox, 3000, json!({})).await;
    (sandbox, link)
}

#[tokio::test]
async fn a_link_serves_a_port_at_the_root_of_its_own_origin_with_no_token() {
    let host = setup("").start();
    let (sandbox, link) = site(&host).await;
    let (_, port) = host.url.rsplit_once(':').unwrap();
    assert!(link.name.ends_with(&format!(".localhost:{port}")), "{}", link.name);
    assert_ne!(Link::open(&host, &sandbox, 3000, json!({})).await.name, link.name);

    let seen = link.get("/").await.expect(200);
    assert_eq!(seen["request"], "GET /");
    assert_eq!(seen["headers"]["host"], "localhost:3000");
    assert_eq!(seen["headers"]["x-forwarded-host"], link.name);

    let post = link.request("POST", "/a%20b?c=d+e").header("cookie", "session=1").body("한".repeat(100_000));
    let made = Answer::to(post).await;
    assert_eq!(made.headers["location"], "/made");
    assert_eq!(made.headers["set-cookie"], "session=1");
    assert_eq!(made.headers["referrer-policy"], "same-origin");
    let seen = made.expect(201);
    assert_eq!(seen["request"], "POST /a%20b?c=d+e");
    assert_eq!(seen["headers"]["cookie"], "session=1");
    assert!(seen["body"] == "한".repeat(100_000));
}

#[tokio::test]
async fn a_link_needs_its_own_secret_and_its_sandbox() {
    let host = setup("").start();
    let (sandbox, link) = site(&host).await;
    let other = host.create_sandbox(json!({})).await;
    let other = Link::open(&host, &other, 3000, json!({})).await;
    let ((id, rest), (other_id, other_rest)) =
        (link.name.split_once('-').unwrap(), other.name.split_once('-').unwrap());
    let guessed = format!("{id}-{}{}", "0".repeat(32), &rest[32..]);
    for name in [guessed, format!("{id}-{other_rest}"), format!("{other_id}-{rest}")] {
        Link { name, ..link.clone() }.get("/").await.problem(404, "preview link");
    }
    assert_eq!(link.get("/").await.expect(200)["visit"], 1);

    sandbox.control.delete("").await.expect(204);
    site(&host).await;
    link.get("/").await.problem(404, "preview link");
}

#[tokio::test]
async fn a_link_expires_with_its_sockets_and_then_wakes_nothing() {
    let host = setup("").start();
    let (sandbox, lasting) = site(&host).await;
    sandbox.control.post("/ports/3000", json!({"ttlSecs": 0})).await.problem(400, "ttlSecs");
    let brief = Link::open(&host, &sandbox, 3000, json!({"ttlSecs": 4})).await;
    assert_closes(brief.socket().await).await;
    until("the link has expired", async || brief.get("/").await.status == 404).await;
    lasting.get("/").await.expect(200);

    sandbox.suspend().await;
    brief.get("/").await.problem(404, "expired");
    assert_eq!(sandbox.status().await, "suspended");
}

#[tokio::test]
async fn a_link_says_when_nothing_is_listening() {
    let (host, sandbox) = start().await;
    // The host itself listens on this port, outside of the sandbox.
    let port = host.url.rsplit_once(':').unwrap().1.parse().unwrap();
    Link::open(&host, &sandbox, port, json!({})).await.get("/").await.problem(502, "nothing is listening");
}

#[tokio::test]
async fn a_link_outlives_the_host_and_wakes_its_sandbox() {
    let mut host = setup("").start();
    let (sandbox, link) = site(&host).await;
    assert_eq!(link.get("/").await.expect(200)["visit"], 1);
    let socket = link.socket().await;
    sandbox.suspend().await;
    assert_closes(socket).await;
    host.kill();
    host.restart();

    assert_eq!(link.get("/").await.expect(200)["visit"], 2);
    sandbox.suspend().await;
    link.socket().await;

    sandbox.patch(json!({"autoResume": false})).await.expect(200);
    sandbox.suspend().await;
    link.get("/").await.problem(409, "autoResume");
}

#[tokio::test]
async fn a_links_pages_cannot_reach_the_api_even_on_a_host_with_no_token() {
    let host = setup("").args(&["--no-token"]).start();
    let (_sandbox, link) = site(&host).await;
    for path in ["/v1/sandboxes", "/s/box/v1/processes", "/openapi.json"] {
        assert_eq!(link.get(path).await.expect(200)["request"], format!("GET {path}"));
    }
    let from_its_page =
        host.request("POST", "/v1/sandboxes").header("origin", format!("http://{}", link.name));
    Answer::to(from_its_page.json(&json!({}))).await.problem(403, "may not call");
}

#[tokio::test]
async fn vite_updates_a_page_in_chromium_through_a_link() {
    require_offline();
    let tools = binary().ancestors().nth(2).unwrap().join("test-web");
    assert!(tools.join("node").exists(), "Vite is not installed in {}: use scripts/test", tools.display());
    let host = setup(&format!("mounts = [{tools:?}]")).start();
    let sandbox = host.create_sandbox(json!({"mounts": [{"source": tools, "target": "/opt/web"}]})).await;
    upload(&sandbox, "index.html", r#"<h1></h1><script type="module" src="/main.js"></script>"#).await;
    upload(
        &sandbox,
        "main.js",
        "document.querySelector('h1').textContent = 'one'; import.meta.hot.accept();",
    )
    .await;
    sandbox.start("exec /opt/web/node /opt/web/node_modules/vite/bin/vite.js --port 5173").await;
    let link = Link::open(&host, &sandbox, 5173, json!({})).await;
    until("Vite answers", async || link.get("/").await.status == 200).await;

    let (address, _) = host.url.trim_start_matches("http://").split_once(':').unwrap();
    let mut browser = host.setup.program(tools.join("node"));
    browser.args([&format!("{FIXTURES}/watch-page.cjs"), &format!("http://{}/", link.name), address]);
    let mut browser =
        browser.env("NODE_PATH", tools.join("node_modules")).stdout(Stdio::piped()).spawn().unwrap();
    let mut headings = BufReader::new(browser.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(headings.next().as_deref(), Some("one"));
    sandbox.sh("sed -i s/one/two/ main.js").await;
    assert_eq!(headings.next().as_deref(), Some("two, in place"));
    assert!(browser.wait().unwrap().success());
}
