//! Secrets whose values the host fetches.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
};

use axum::{Json, http::HeaderMap, routing::post};
use corral_testkit::until;

use super::*;

const SOURCES: &str = r#"
[secret_sources.variable]
type = "env"
name = "FROM_ENV"
hosts = ["*.test"]
[secret_sources.file]
type = "file"
path = "token.txt"
[secret_sources.command]
type = "command"
command = ["sh", "-c", "echo >>runs; echo from-run-$(wc -l <runs)"]
[secret_sources.broken]
type = "command"
command = ["sh", "-c", "echo made-up-output; echo made-up-output >&2; exit 3"]
[secret_sources.oauth]
type = "oauth"
token_url = "https://other.test/token"
client_id = "app"
client_secret_env = "FROM_ENV"
scope = "read all"
"#;

#[tokio::test]
async fn values_come_from_a_variable_a_file_a_command_and_oauth() {
    let issued = Arc::new(AtomicU32::new(0));
    let count = issued.clone();
    let token = async move |headers: HeaderMap, form: String| {
        // app:from-a-variable
        assert_eq!(headers["authorization"], "Basic YXBwOmZyb20tYS12YXJpYWJsZQ==");
        assert_eq!(form, "grant_type=client_credentials&scope=read+all");
        let number = count.fetch_add(1, SeqCst);
        Json(
            json!({"access_token": format!("oauth-token-{number}"), "expires_in": if number == 0 { 1 } else { 3600 }}),
        )
    };
    let configure = |setup: Setup| setup.config(SOURCES).env("FROM_ENV", "from-a-variable");
    let world = World::with(Router::new().route("/token", post(token)), configure).await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}])).await;
    let choose = async |source: &str| {
        put_secret(&world.host, "key", json!({"source": source, "env": "API_KEY", "hosts": ["api.test"]}))
            .await
            .expect(200)
    };
    let request = "-H \"X-Key: $API_KEY\" https://api.test/echo";
    let sent = async || {
        let echoed = echo(&sandbox, request).await;
        assert!(echoed["headers"]["x-key"].as_str().unwrap().contains("placeholder"), "{echoed}");
        world.upstream.last().header("x-key").to_owned()
    };

    choose("variable").await;
    assert_eq!(sent().await, "from-a-variable");
    let elsewhere = json!({"source": "variable", "hosts": ["a.example"]});
    put_secret(&world.host, "key", elsewhere).await.problem(400, "*.test");

    choose("file").await;
    expect(&sandbox, request, 502, "token.txt").await;
    for value in ["from-a-file", "from-a-newer-file"] {
        fs::write(world.host.setup.root().join("token.txt"), format!("{value}\r\n")).unwrap();
        until("the file is read", async || curl(&sandbox, request).await.0 == 200 && sent().await == value)
            .await;
    }

    choose("command").await;
    assert_eq!([sent().await, sent().await], ["from-run-1"; 2]);
    choose("broken").await;
    let (status, said) = curl(&sandbox, request).await;
    assert!(status == 502 && said.contains("sh failed") && !said.contains("made-up-output"), "{said}");

    choose("oauth").await;
    assert_eq!(sent().await, "oauth-token-0");
    until("the token is renewed", async || sent().await == "oauth-token-1").await;
    assert_eq!((sent().await.as_str(), issued.load(SeqCst)), ("oauth-token-1", 2));
}
