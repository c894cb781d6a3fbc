//! `corral doctor --sandbox N --url U`

use super::*;

#[tokio::test]
async fn the_first_step_that_fails_is_named() {
    let expired = Upstream::valid_until(2001, &["expired.test"], Router::new());
    let stranger = Upstream::start(&["stranger.test"], Router::new());
    let world = World::with(Router::new(), |setup| {
        let trusted = setup.root().join("upstream-ca.pem");
        std::fs::write(&trusted, std::fs::read_to_string(&trusted).unwrap() + &expired.authority).unwrap();
        let closed = "127.0.0.1:1".parse().unwrap();
        let leads = [
            ("expired", expired.tls),
            ("stranger", stranger.tls),
            ("plain", expired.plain),
            ("closed", closed),
        ];
        setup.config(&leads.map(|(name, address)| format!("\"{name}.test:443\" = \"{address}\"")).join("\n"))
    })
    .await;
    let network = json!({"allow": [{"host": "*.test", "timeoutSecs": 1, "methods": ["GET"]}]});
    let sandbox =
        world.host.create_sandbox(json!({"name": "a", "network": network, "secrets": ["key"]})).await;
    let doctor = |args: &[&str]| {
        let output =
            world.host.setup.cli(&["doctor", "--sandbox", "a", "--url"]).args(args).output().unwrap();
        let found: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let steps = found["steps"].as_array().unwrap().clone();
        assert_eq!(output.status.success(), steps.iter().all(|step| step["ok"] == true));
        (steps, found["suggestedRule"].clone())
    };

    let (steps, _) = doctor(&["https://api.test/echo"]);
    let checks: Vec<_> =
        steps.iter().filter(|it| it["ok"] == true).map(|it| it["check"].as_str().unwrap()).collect();
    assert_eq!(checks.join(" "), "sandbox policy secrets dns connection trust clock upstream timeout");
    assert_eq!(world.upstream.last().header("authorization"), "");
    for (url, check, detail) in [
        ("http://api.test/echo", "policy", "no rule allows api.test:80"),
        ("https://unknown.test/", "dns", "cannot resolve"),
        ("https://closed.test/", "connection", "refused"),
        ("https://plain.test/", "tls", "TLS with"),
        ("https://stranger.test/", "trust", "upstream_ca"),
        ("https://expired.test/", "clock", "set the host's clock"),
        ("https://api.test/status/503", "upstream", "503"),
        ("https://api.test/hang", "timeout", "timeoutSecs"),
    ] {
        let last = doctor(&[url]).0.pop().unwrap();
        let is_named = last["check"] == check && last["detail"].as_str().unwrap().contains(detail);
        assert!(is_named && last["ok"] == false, "{url}: {last}");
    }
    expect(&sandbox, "https://stranger.test/", 502, "TLS with stranger.test").await;

    let (_, rule) = doctor(&["https://api.test/echo/a?b", "--method", "post"]);
    assert_eq!(rule, json!({"host": "api.test", "port": 443, "methods": ["POST"], "paths": ["/echo/a"]}));
    sandbox.patch(json!({"network": {"allow": [rule]}, "autoResume": false})).await.expect(200);
    echo(&sandbox, "-d x 'https://api.test/echo/a?b'").await;

    sandbox.suspend().await;
    let (steps, _) = doctor(&["https://api.test/echo/a"]);
    assert!(steps.len() == 1 && steps[0]["detail"].as_str().unwrap().contains("suspended"), "{steps:?}");
}
