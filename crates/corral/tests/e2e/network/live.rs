//! Changes to a running sandbox, and to the host under it.

use corral_testkit::until;

use super::*;

/// Starts an endless download, and returns once it flows. The file `NAME.end` marks its end.
async fn stream(sandbox: &Sandbox, name: &str, args: &str) {
    sandbox.start(&format!("curl -sN {args} >{name}; touch {name}.end")).await;
    sandbox.sh(&format!("until [ -s {name} ]; do sleep 0.02; done")).await;
}

async fn ends(sandbox: &Sandbox, name: &str) {
    sandbox.sh(&format!("until [ -e {name}.end ]; do sleep 0.02; done")).await;
}

async fn still_flows(sandbox: &Sandbox, name: &str) {
    let grows =
        format!("was=$(wc -l <{name}); until [ $(wc -l <{name}) -gt $((was + 4)) ]; do sleep 0.02; done");
    sandbox.sh(&grows).await;
}

#[tokio::test]
async fn open_connections_obey_a_tighter_policy_and_a_revoked_secret() {
    let world = World::new().await;
    let (api, other) = (json!({"host": "api.test"}), json!({"host": "other.test"}));
    let sandbox = world.sandbox(json!([api, other, {"host": "www.api.test", "mode": "passthrough"}])).await;
    stream(&sandbox, "keyed", &format!("{WITH_KEY} https://api.test/ticks")).await;
    stream(&sandbox, "plain", "https://api.test/ticks").await;
    stream(&sandbox, "other", "--http1.1 https://other.test/ticks").await;
    stream(&sandbox, "passed", "https://www.api.test/ticks").await;

    sandbox.patch(json!({"network": {"allow": [api]}})).await.expect(200);
    assert_eq!(records(&sandbox).await.len(), 2);
    expect_record(&sandbox, json!({}), "the policy changed").await;
    ends(&sandbox, "other").await;
    ends(&sandbox, "passed").await;
    still_flows(&sandbox, "keyed").await;

    world.host.delete("/v1/secrets/key").await.expect(204);
    expect_record(&sandbox, json!({"secrets": ["key"]}), "was revoked").await;
    ends(&sandbox, "keyed").await;
    still_flows(&sandbox, "plain").await;
    echo(&sandbox, &format!("{WITH_KEY} https://api.test/echo")).await;
    assert!(!world.upstream.last().header("authorization").contains(KEY));

    // The deleted secret does not stand in the way of other changes.
    sandbox.patch(json!({"network": {}})).await.expect(200);
    ends(&sandbox, "plain").await;
}

#[tokio::test]
async fn a_port_that_the_sandbox_holds_is_named_and_keeps_no_old_grant_alive() {
    let world = World::new().await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}])).await;
    sandbox.start("python3 -m http.server 8080").await;
    until("the server listens", async || curl(&sandbox, "http://localhost:8080/").await.0 == 200).await;
    let rules = json!([{"host": "other.test"}, {"host": "other.test", "port": 8080}]);
    sandbox.patch(json!({"network": {"allow": rules}})).await.problem(409, "holds port 8080");
    expect(&sandbox, "https://api.test/echo", 0, "Could not resolve").await;
    echo(&sandbox, "https://other.test/echo").await;
}

#[tokio::test]
async fn with_the_host_dead_nothing_gets_out() {
    let mut world = World::new().await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}])).await;
    let tries =
        "curl -s --resolve api.test:443:127.77.0.1 https://api.test/echo; curl -s https://api.test/echo";
    sandbox
        .start(&format!("for i in $(seq 2000); do {tries}; echo >>tries; sleep 0.02; done >/dev/null"))
        .await;
    until("requests get out", async || !world.upstream.seen().is_empty()).await;

    world.host.kill();
    let tries = format!("/proc/{}/root/workspace/tries", sandbox.pids().into_iter().min().unwrap());
    let tried = || std::fs::metadata(&tries).map_or(0, |file| file.len());
    let first = tried();
    until("what was on its way has arrived", async || tried() > first + 1).await;
    let arrived = world.upstream.seen().len();
    until("it has tried again", async || tried() > first + 5).await;
    assert_eq!(world.upstream.seen().len(), arrived);

    world.host.restart();
    until("requests get out again", async || world.upstream.seen().len() > arrived).await;
}

#[tokio::test]
async fn traffic_keeps_a_sandbox_awake_and_a_suspend_resets_what_is_open() {
    let world = World::new().await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}])).await;
    sandbox.start("for i in $(seq 12); do curl -s https://api.test/echo; sleep 0.3; done").await;
    sandbox.patch(json!({"idleSuspendSecs": 2})).await.expect(200);
    until("it is suspended", async || sandbox.status().await == "suspended").await;
    assert_eq!(records(&sandbox).await.len(), 12);

    sandbox
        .patch(json!({"idleSuspendSecs": 0, "network": {"allow": [{"host": "other.test"}]}}))
        .await
        .expect(200);
    assert_eq!(sandbox.status().await, "suspended");
    for round in ["first", "second"] {
        stream(&sandbox, round, "https://other.test/ticks").await;
        sandbox.suspend().await;
        expect_record(&sandbox, json!({"path": "/ticks"}), "suspended").await;
        sandbox.resume().await;
        ends(&sandbox, round).await;
    }
    stream(&sandbox, "kept", "https://other.test/ticks").await;
    sandbox.checkpoint(true).await;
    still_flows(&sandbox, "kept").await;
}
