//! The gateway, seen from real programs in real sandboxes.

mod agents;
mod audit;
mod clients;
mod doctor;
mod jobs;
mod live;
mod outbound;
mod policy;
mod registries;
mod secrets;
mod sources;

use axum::Router;
use corral_testkit::{Answer, Sandbox, Service, Setup, Upstream};
use serde_json::{Value, json};

const KEY: &str = "sk-made-up-0123456789abcdef";
const HOSTS: [&str; 3] = ["api.test", "other.test", "www.api.test"];
/// Sends the placeholder of the secret `key`.
const WITH_KEY: &str = r#"-H "Authorization: Bearer $API_KEY""#;

/// A host whose sandboxes can be allowed to reach [`HOSTS`], and which has the secret `key` for `api.test`.
struct World {
    host: Service,
    upstream: Upstream,
}

impl World {
    async fn new() -> Self {
        Self::with(Router::new(), |setup| setup).await
    }

    async fn with(routes: Router, configure: impl FnOnce(Setup) -> Setup) -> Self {
        let upstream = Upstream::start(&HOSTS, routes);
        let world = Self { host: configure(setup().with_upstream(&upstream, "")).start(), upstream };
        let key = json!({"value": KEY, "env": "API_KEY", "hosts": ["api.test"]});
        put_secret(&world.host, "key", key).await.expect(200);
        world
    }

    /// A sandbox with these rules and the secret `key`.
    async fn sandbox(&self, allow: Value) -> Sandbox {
        self.host.create_sandbox(json!({"network": {"allow": allow}, "secrets": ["key"]})).await
    }
}

fn setup() -> Setup {
    corral_testkit::real_agents::require_offline();
    Setup::host().config("[sandboxes]\nwarm = 0")
}

async fn put_secret(host: &Service, id: &str, body: Value) -> Answer {
    Answer::to(host.request("PUT", &format!("/v1/secrets/{id}")).json(&body)).await
}

/// What curl got: a status of 0 and its complaint, if no whole answer.
async fn curl(sandbox: &Sandbox, args: &str) -> (u16, String) {
    let ran = sandbox.run(None, &format!("curl -sS -w '\\n%{{http_code}}' {args}")).await;
    match ran["stdout"].as_str().unwrap().rsplit_once('\n').filter(|_| ran["exitCode"] == 0) {
        Some((body, status)) => (status.parse().unwrap(), body.into()),
        None => (0, ran["stderr"].as_str().unwrap().into()),
    }
}

/// Checks the status that curl gets, and that `text` is in what it says.
async fn expect(sandbox: &Sandbox, args: &str, status: u16, text: &str) {
    let got = curl(sandbox, args).await;
    assert!(got.0 == status && got.1.contains(text), "curl {args}: wanted {status} {text:?}, got {got:?}");
}

async fn echo(sandbox: &Sandbox, args: &str) -> Value {
    let (status, body) = curl(sandbox, args).await;
    assert_eq!(status, 200, "curl {args}: {body}");
    serde_json::from_str(&body).unwrap()
}

async fn records(sandbox: &Sandbox) -> Vec<Value> {
    serde_json::from_value(sandbox.control.get("/audit").await.expect(200)["records"].take()).unwrap()
}

/// Checks that the newest audit record has these fields, and `reason` in its reason.
async fn expect_record(sandbox: &Sandbox, fields: Value, reason: &str) {
    let record = records(sandbox).await.pop().expect("the audit log is empty");
    let has_fields = fields.as_object().unwrap().iter().all(|(name, value)| record[name] == *value);
    assert!(has_fields && record["reason"].as_str().unwrap_or_default().contains(reason), "{record:#}");
}

async fn write(sandbox: &Sandbox, path: &str, content: &str) {
    Answer::to(sandbox.request("PUT", &format!("/v1/fs/file?path={path}")).body(content.to_owned()))
        .await
        .expect(200);
}

/// Checks that `secret` is in no file under `folder`, which holds a host's sandboxes and its log.
fn assert_nowhere(folder: &std::path::Path, secret: &str) {
    let mut grep = std::process::Command::new("grep");
    let found = grep.args(["-rlF", "-D", "skip", "--", secret]).arg(folder).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}
