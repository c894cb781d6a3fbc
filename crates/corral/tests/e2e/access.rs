//! Who gets in, and what never gets out.

use std::os::unix::fs::PermissionsExt;

use corral_testkit::{Answer, Api, Setup, Signal};
use serde_json::{Value, json};

use crate::unruly;

async fn get(api: &Api, path: &str, headers: &[(&str, &str)]) -> Answer {
    Answer::to(
        headers.iter().fold(api.request("GET", path), |request, (name, value)| request.header(*name, *value)),
    )
    .await
}

#[tokio::test]
async fn by_default_a_token_is_made_kept_private_and_required() {
    let mut server = Setup::server().start();
    let mode = |path: &str| server.setup.data().join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("token"), mode("server/journal.db")), (0o600, 0o600));

    let (stranger, token) = (Api::new(&server.url, None), server.token.clone().unwrap());
    assert_eq!(stranger.get("/v1/health").await.expect(200), json!({"status": "ok"}));
    for path in ["/v1/sessions", "/v1/fs/file?path=/etc/passwd", "/v1/unknown"] {
        stranger.get(path).await.problem(401, "Bearer");
    }
    Api::new(&server.url, Some(format!("{token}0")))
        .get("/v1/sessions")
        .await
        .problem(401, "not this server's");
    stranger.get(&format!("/v1/sessions?access_token={token}")).await.expect(200);

    server.kill();
    server.restart();
    assert_eq!(server.token, Some(token));
}

#[tokio::test]
async fn a_web_page_cannot_call_a_server_with_no_token() {
    let server = Setup::server().args(&["--no-token", "--allow-host", "corral.test"]).start();
    let sessions = async |headers: &[_]| get(&server, "/v1/sessions", headers).await;
    sessions(&[]).await.expect(200);
    sessions(&[("origin", &server.url)]).await.expect(200);
    for host in ["localhost:1", "[::1]:1", "Corral.test:1"] {
        sessions(&[("host", host)]).await.expect(200);
    }

    for origin in ["https://evil.test", "null", "http://localhost:3000"] {
        sessions(&[("origin", origin)]).await.problem(403, "--cors-allow-origin");
    }
    sessions(&[("host", "rebound.test"), ("origin", "http://rebound.test")])
        .await
        .problem(403, "--allow-host");
    sessions(&[("host", "localhost.rebound.test")]).await.problem(403, "--allow-host");
    sessions(&[("sec-fetch-site", "cross-site"), ("sec-fetch-mode", "no-cors")]).await.problem(403, "embed");
    let socket = [("origin", "https://evil.test"), ("connection", "upgrade"), ("upgrade", "websocket")];
    get(&server, "/v1/processes/any/terminal/ws", &socket).await.problem(403, "evil.test");
}

#[tokio::test]
async fn cors_opens_only_the_origins_asked_for() {
    let server = Setup::server().args(&["--cors-allow-origin", "https://app.test"]).start();
    let preflight = async |origin| {
        let request =
            Api::new(&server.url, None).request("OPTIONS", "/v1/sessions/s").header("origin", origin);
        let request = request.header("access-control-request-method", "POST");
        Answer::to(request.header("access-control-request-headers", "authorization")).await.headers
    };
    assert_eq!(preflight("https://app.test").await["access-control-allow-headers"], "authorization");
    assert!(!preflight("https://app.test.evil.test").await.contains_key("access-control-allow-origin"));

    let refusal = get(&Api::new(&server.url, None), "/v1/sessions", &[("origin", "https://app.test")]).await;
    assert_eq!(
        refusal.headers["access-control-allow-origin"], "https://app.test",
        "a page can read the error"
    );
    get(&server, "/v1/sessions", &[("origin", "https://evil.test")]).await.problem(403, "evil.test");
}

#[tokio::test]
async fn the_token_reaches_no_agent_and_no_secret_reaches_the_log() {
    let setup = Setup::server().env("CORRAL_TOKEN", "token-0f3a").env("CORRAL_LOG", "trace");
    let mut server = unruly::with_unruly(setup).start();
    let mut session =
        server.create_session("s", json!({"agent": "unruly", "env": {"KEY": "key-77b1"}})).await;
    let environment = session.turn("env").await;
    assert!(environment.contains("key-77b1") && !environment.contains("token-0f3a"));
    server.get("/v1/sessions?access_token=token-0f3a").await.expect(200);
    server.stop(Signal::TERM).await;

    let log = server.setup.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["path"] == "/v1/sessions/s" && line["status"] == 201));
    assert!(!log.contains("token-0f3a") && !log.contains("key-77b1"));
}
