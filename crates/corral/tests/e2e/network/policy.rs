//! What gets out, and what does not.

use std::{
    io::{Read, Write},
    process::Command,
};

use super::*;

/// The gateway's address in every sandbox.
const GATEWAY: &str = "127.77.0.1";

/// Sends `request` as it is, inside TLS for `api.test`, and gives the answers' status codes.
async fn raw(sandbox: &Sandbox, requests: &[&str]) -> String {
    write(sandbox, "raw.py", include_str!("../fixtures/raw.py")).await;
    write(sandbox, "requests.json", &json!(requests).to_string()).await;
    sandbox.sh("python3 raw.py < requests.json").await
}

#[tokio::test]
async fn a_sandbox_with_no_network_reaches_nothing_and_the_audit_says_so() {
    let world = World::new().await;
    let sandbox = world.host.create_sandbox(json!({"secrets": ["key"]})).await;
    expect(&sandbox, "https://api.test/echo", 0, "Could not resolve").await;
    expect_record(
        &sandbox,
        json!({"kind": "dns", "decision": "denied", "host": "api.test"}),
        "network.allow",
    )
    .await;
    expect(&sandbox, &format!("--resolve api.test:443:{GATEWAY} https://api.test/echo"), 0, "connect").await;
    expect(&sandbox, &format!("http://{}/echo", world.upstream.plain), 0, "connect").await;
    assert!(world.upstream.seen().is_empty());
    // The gateway takes no port that it does not need.
    let listen = "python3 -c \"import socket; [socket.create_server(('', port)) for port in (80, 443)]\"";
    assert_eq!(sandbox.run(Some("root"), listen).await["exitCode"], 0);
}

#[tokio::test]
async fn rules_go_by_host_method_and_path() {
    let world = World::new().await;
    let rules =
        json!([{"host": "api.test", "methods": ["POST"], "paths": ["/echo/v1/*"]}, {"host": "*.api.test"}]);
    let sandbox = world.sandbox(rules).await;
    for version in ["--http1.1", "--http2"] {
        let posted = echo(&sandbox, &format!("{version} -d hi 'https://API.Test./echo/v1/@a%2fb?q=1'")).await;
        assert_eq!(
            (&posted["path"], &posted["body"]["start"]),
            (&json!("/echo/v1/@a%2fb?q=1"), &json!("hi"))
        );
        assert_eq!(posted["version"], if version == "--http2" { "HTTP/2.0" } else { "HTTP/1.1" });
        expect(&sandbox, &format!("{version} https://api.test/echo/v1/a"), 403, "do not allow GET").await;
        expect(&sandbox, &format!("{version} -d hi https://api.test/echo/v2"), 403, "network_denied").await;
        expect(
            &sandbox,
            &format!("{version} -d hi https://api.test/echo/v1/%2e%2E/admin"),
            400,
            "dot segment",
        )
        .await;
    }
    // The refusal overtakes the body, and must still be what the client reports.
    let late = "(sleep 0.2; echo late) | curl -sS --http2 -T - https://api.test/echo";
    assert!(sandbox.sh(late).await.contains("do not allow PUT"));
    let overridden =
        echo(&sandbox, "-d hi -H 'X-HTTP-Method-Override: DELETE' https://api.test/echo/v1/a").await;
    assert!(overridden["headers"]["x-http-method-override"].is_null());
    echo(&sandbox, "https://www.api.test/echo").await;
    expect(&sandbox, "https://other.test/echo", 0, "Could not resolve").await;
    // A client that skips DNS is still told why, and not left with a broken handshake.
    expect(&sandbox, &format!("--resolve other.test:443:{GATEWAY} https://other.test/"), 403, "no rule")
        .await;
    expect_record(&sandbox, json!({"decision": "denied", "host": "other.test", "status": 403}), "no rule")
        .await;
    assert_eq!(world.upstream.seen().len(), 4);
}

#[tokio::test]
async fn a_request_that_disagrees_with_its_connection_or_itself_is_refused() {
    let world = World::new().await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}, {"host": "other.test"}])).await;
    let good = "GET /echo HTTP/1.1\r\nHost: api.test\r\n\r\n";
    let post = |headers| format!("POST /echo HTTP/1.1\r\nHost: api.test\r\n{headers}\r\n\r\n0\r\n\r\n");
    for (bad, status) in [
        ("GET /echo HTTP/1.1\r\nHost: other.test\r\n\r\n".into(), 403),
        ("GET /echo HTTP/1.1\r\nHost: api.test:8443\r\n\r\n".into(), 403),
        ("GET https://other.test/echo HTTP/1.1\r\nHost: api.test\r\n\r\n".into(), 403),
        ("GET /echo HTTP/1.1\r\nHost: api.test\r\nHost: other.test\r\n\r\n".into(), 403),
        ("CONNECT other.test:443 HTTP/1.1\r\nHost: api.test\r\n\r\n".into(), 400),
        (post("Content-Length: 5\r\nContent-Length: 4"), 400),
        (post("Content-Length: 5\r\nTransfer-Encoding: chunked"), 400),
        (post("Transfer-Encoding: chunked\r\nContent-Length: 5"), 400),
    ] {
        assert_eq!(raw(&sandbox, &[good, &bad]).await, format!("200 {status}"), "{bad}");
    }
    expect(&sandbox, "--http2 -H 'Host: other.test' https://api.test/echo", 403, "another host").await;
    assert!(world.upstream.seen().iter().all(|seen| seen.host == "api.test"));
    assert_eq!(world.upstream.seen().len(), 8);
    assert_eq!(
        raw(&sandbox, &[&post("Content-Length: 5"), &post("Transfer-Encoding: chunked")]).await,
        "200 200"
    );
}

#[tokio::test]
async fn a_rule_limits_time_size_and_rate() {
    let world = World::new().await;
    let sandbox = world
        .sandbox(json!([
            {"host": "other.test", "paths": ["/hang", "/ticks"], "timeoutSecs": 1},
            {"host": "other.test", "paths": ["/bytes/*"], "maxResponseBytes": 100_000},
            {"host": "other.test", "paths": ["/echo/large"], "maxResponseBytes": 10},
            {"host": "other.test", "paths": ["/echo"], "requestsPerMinute": 2},
        ]))
        .await;
    expect(&sandbox, "https://other.test/hang", 504, "timeoutSecs").await;
    expect(&sandbox, "https://other.test/ticks", 0, "curl").await;
    expect_record(&sandbox, json!({"status": 200, "rule": "allow[0]"}), "timeoutSecs").await;

    assert_eq!(curl(&sandbox, "https://other.test/bytes/100000").await.1.len(), 100_000);
    expect(&sandbox, "--http1.1 https://other.test/bytes/100001", 0, "curl").await;
    expect_record(&sandbox, json!({"rule": "allow[1]"}), "maxResponseBytes").await;
    expect(&sandbox, "https://other.test/echo/large", 502, "maxResponseBytes").await;

    for (status, text) in [(200, ""), (200, ""), (429, "retry-after: ")] {
        expect(&sandbox, "-i https://other.test/echo", status, text).await;
    }
}

#[tokio::test]
async fn a_rule_can_pass_tls_through_or_carry_plain_tcp() {
    let database = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let resolve = format!("\"db.test:5432\" = \"{}\"", database.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, mut query) = (database.accept().unwrap().0, String::new());
        stream.write_all(b"ready ").unwrap();
        stream.read_to_string(&mut query).unwrap();
        stream.write_all(query.to_uppercase().as_bytes()).unwrap();
    });
    let world = World::with(Router::new(), |setup| setup.config(&resolve)).await;
    let rules = json!([{"host": "api.test", "mode": "passthrough"}, {"host": "db.test", "port": 5432, "mode": "tcp"}]);
    let sandbox = world.sandbox(rules).await;

    write(&sandbox, "pinned.pem", &world.upstream.authority).await;
    let echoed = echo(&sandbox, &format!("--cacert pinned.pem {WITH_KEY} https://api.test/echo")).await;
    assert!(echoed["headers"]["authorization"].as_str().unwrap().contains("placeholder"));

    let script = "import socket; s = socket.create_connection(('db.test', 5432)); print(s.recv(6).decode(), end=''); \
                  s.sendall(b'select'); s.shutdown(socket.SHUT_WR); print(s.makefile().read())";
    assert_eq!(sandbox.sh(&format!("python3 -c \"{script}\"")).await, "ready SELECT");
    server.join().unwrap();
    expect_record(
        &sandbox,
        json!({"kind": "tcp", "host": "db.test", "bytesSent": 6, "bytesReceived": 12}),
        "",
    )
    .await;
    assert_eq!(records(&sandbox).await[0]["kind"], "tls");
}

#[tokio::test]
async fn the_public_web_is_opened_only_for_a_secret_or_a_rule() {
    let world = World::new().await;
    let network = json!({"publicWeb": true, "allow": [{"host": "www.api.test", "methods": ["GET"]}]});
    let sandbox = world.host.create_sandbox(json!({"network": network, "secrets": ["key"]})).await;
    write(&sandbox, "pinned.pem", &world.upstream.authority).await;
    echo(&sandbox, "--cacert pinned.pem https://other.test/echo").await;
    echo(&sandbox, "http://other.test/echo").await;
    echo(&sandbox, &format!("{WITH_KEY} https://api.test/echo")).await;
    assert_eq!(world.upstream.last().header("authorization"), format!("Bearer {KEY}"));
    expect(&sandbox, "-d x https://www.api.test/echo", 403, "do not allow POST").await;
    let seen: Vec<_> =
        records(&sandbox).await.iter().map(|it| format!("{} {}", it["kind"], it["rule"])).collect();
    assert_eq!(seen.join(",").replace('"', ""), "tls publicWeb,http publicWeb,https publicWeb,https null");

    expect(&sandbox, "--capath /none --cacert pinned.pem https://api.test/echo", 0, "certificate").await;
    corral_testkit::until("the failed handshake is recorded", async || records(&sandbox).await.len() == 5)
        .await;
    expect_record(&sandbox, json!({"kind": "tls", "host": "api.test"}), "passthrough").await;
}

#[tokio::test]
async fn an_allowed_name_that_leads_to_loopback_is_refused_before_connecting() {
    let world = World::with(Router::new(), |setup| {
        // Only this thread, and the host that it starts, see the other hosts file.
        #[expect(deprecated, reason = "it is unsafe only with flags that are not used here")]
        rustix::thread::unshare(rustix::thread::UnshareFlags::NEWNS).unwrap();
        std::fs::write(setup.root().join("hosts"), "127.0.0.1 inside.test\n").unwrap();
        let mount = "mount --make-rprivate / && mount --bind hosts /etc/hosts";
        assert!(Command::new("sh").args(["-c", mount]).current_dir(setup.root()).status().unwrap().success());
        setup
    })
    .await;
    let port = world.upstream.plain.port();
    let network = json!({"publicWeb": true, "allow": [{"host": "inside.test", "port": port}]});
    let sandbox = world.host.create_sandbox(json!({ "network": network })).await;
    for url in ["https://inside.test/echo".into(), format!("http://inside.test:{port}/echo")] {
        expect(&sandbox, &url, 403, "a loopback address").await;
    }
    expect_record(
        &sandbox,
        json!({"decision": "denied", "address": format!("127.0.0.1:{port}")}),
        "loopback",
    )
    .await;
    assert!(world.upstream.seen().is_empty());
}

#[tokio::test]
async fn a_mistake_in_a_policy_is_named() {
    let host = setup().start();
    for (body, cause) in [
        (json!({"network": {"allow": [{"host": "https://a.test/"}]}}), "network.allow[0].host"),
        (json!({"network": {"allow": [{"host": "*"}]}}), "publicWeb"),
        (json!({"network": {"allow": [{"host": "a.test", "method": ["GET"]}]}}), "unknown field `method`"),
        (json!({"network": {"allow": [{"host": "a.test", "port": 0}]}}), "network.allow[0].port"),
        (json!({"network": {"allow": [{"host": "*.a.test", "mode": "tcp"}]}}), "exact host"),
        (json!({"network": {"registries": ["gem"]}}), "`pip`"),
        (json!({"secrets": ["absent"]}), "corral secret set absent"),
        (json!({"agents": {"claude": "absent"}}), "agents.claude"),
    ] {
        host.post("/v1/sandboxes", body).await.problem(400, cause);
    }
    for (config, complaint) in [
        ("[gateway]\nupstream-ca = \"a.pem\"", "line 2: unknown field `upstream-ca`"),
        ("[gateway.resolve]\n\"a.test\" = \"127.0.0.1:1\"", "line 2: expected a name with its port"),
        ("[gateway]\nproxy = \"socks5://me:hunter2@proxy.test\"", "line 2: expected a URL"),
        ("\n[secret_sources.a]\ntype = \"env\"\nvar = \"A\"", "line 2: unknown field `var`"),
        ("[gateway]\nupstream_ca = \"absent.pem\"", "absent.pem as gateway.upstream_ca"),
    ] {
        let setup = Setup::host().config(config);
        let output = setup.cli(&["host", "--port", "0"]).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(said.contains(complaint) && !said.contains("hunter2"), "{config}: {said}");
    }
}

#[tokio::test]
async fn flags_and_a_file_make_a_policy_and_a_mistake_is_named_by_its_line() {
    let World { host, upstream: _upstream } = World::new().await;
    let file = host.setup.work().join("policy");
    std::fs::write(&file, "\u{feff}[[allow]]\r\nhost = \"other.test\"\r\nmethods = [\"GET\"]\r\n").unwrap();
    let flags = "sandbox create a --network policy --allow api.test,api.test:80 --secret key";
    let sandbox = host.sandbox(&host.cli_json(&flags.split(' ').collect::<Vec<_>>()));
    echo(&sandbox, "http://api.test/echo").await;
    echo(&sandbox, &format!("{WITH_KEY} https://api.test/echo")).await;
    expect_record(&sandbox, json!({"rule": "allow[1]", "secrets": ["key"]}), "").await;
    expect(&sandbox, "-d x https://other.test/echo", 403, "POST").await;
    assert_eq!(host.cli_json(&["sandbox", "audit", "a", "--denied"])["host"], "other.test");

    for (policy, complaint) in [
        ("[[allow]]\nhost = \"a.test\"\nmethod = [\"GET\"]", "line 3: unknown field `method`"),
        (
            "[[allow]]\nhost = \"a.test\"\n[[allow]]\nhost = \"*.a.test\"\nmode = \"tcp\"",
            "line 3: a `tcp` rule",
        ),
        ("{\"allow\": [\n{\"host\": \"https://a.test\"}]}", "port or path at line 2"),
    ] {
        std::fs::write(&file, policy).unwrap();
        let output = host.setup.cli(&["sandbox", "update", "a", "--network", "policy"]).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(complaint), "{output:?}");
    }
    host.cli_json(&["sandbox", "update", "a", "--no-network"]);
    expect(&sandbox, "https://api.test/echo", 0, "Could not resolve").await;
}
