//! Keys reach their hosts, and nothing else.

use std::{io::Write, process::Stdio};

use corral_testkit::Signal;

use super::*;

#[tokio::test]
async fn a_placeholder_is_swapped_only_in_a_header_to_its_host_over_tls() {
    let world = World::new().await;
    let rules = json!([{"host": "api.test"}, {"host": "api.test", "port": 80}, {"host": "other.test"}]);
    let sandbox = world.sandbox(rules.clone()).await;
    let placeholder = sandbox.sh("echo $API_KEY").await;
    let arrived = || world.upstream.last().header("authorization").to_owned();

    let echoed = echo(&sandbox, &format!("{WITH_KEY} -d $API_KEY https://api.test/echo")).await;
    assert_eq!(arrived(), format!("Bearer {KEY}"));
    assert_eq!(echoed["body"], json!({"start": placeholder, "length": placeholder.len()}));
    expect_record(&sandbox, json!({"secrets": ["key"], "decision": "allowed"}), "").await;

    let stranger = world.host.create_sandbox(json!({"network": {"allow": rules}})).await;
    let redirect = "--location-trusted https://api.test/redirect?https://other.test/echo";
    for (from, url) in [
        (&sandbox, "https://other.test/echo"),
        (&sandbox, "http://api.test/echo"),
        (&sandbox, redirect),
        (&stranger, "https://api.test/echo"),
    ] {
        echo(from, &format!("-H 'Authorization: {placeholder}' {url}")).await;
        assert_eq!(arrived(), placeholder, "{url}");
        expect_record(from, json!({"secrets": [], "secretsWithheld": ["key"]}), "").await;
    }
    expect(&sandbox, "-L https://api.test/redirect?https://www.api.test/echo", 0, "Could not resolve").await;
    assert_ne!(world.sandbox(json!([])).await.sh("echo $API_KEY").await, placeholder);
}

#[tokio::test]
async fn a_key_that_the_upstream_echoes_comes_back_as_the_placeholder() {
    let world = World::new().await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}])).await;
    let bearer = sandbox.sh("echo Bearer $API_KEY").await;
    let basic = sandbox.sh("echo Basic $(printf me:$API_KEY | base64 -w0)").await;
    for (credentials, expected) in [(WITH_KEY, &bearer), ("-u me:$API_KEY", &basic)] {
        for options in ["--http1.1", "--http2 --compressed"] {
            for path in ["leak/split", "leak/gzip"] {
                let got = curl(&sandbox, &format!("{credentials} {options} https://api.test/{path}")).await;
                assert_eq!(got, (200, expected.clone()), "{options} {path}");
            }
            for path in ["leak/header", "echo"] {
                expect(
                    &sandbox,
                    &format!("-i {credentials} {options} https://api.test/{path}"),
                    200,
                    expected,
                )
                .await;
            }
        }
    }
    expect(&sandbox, &format!("{WITH_KEY} https://api.test/leak/br"), 502, "cannot be checked").await;
}

#[tokio::test]
async fn an_exclusive_secret_shuts_out_the_sandboxs_own_credentials() {
    let world = World::new().await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}])).await;
    echo(&sandbox, "-H 'X-Api-Key: mine' https://api.test/echo").await;
    let exclusive = json!({"value": KEY, "env": "API_KEY", "hosts": ["api.test"], "exclusive": true});
    put_secret(&world.host, "key", exclusive).await.expect(200);
    for own in ["-u me:mine", &format!("{WITH_KEY} -H 'X-Api-Key: mine'")] {
        expect(&sandbox, &format!("{own} https://api.test/echo"), 403, "only the secret key").await;
    }
    echo(&sandbox, &format!("{WITH_KEY} -b session=mine https://api.test/echo")).await;
    assert_eq!(world.upstream.last().header("cookie"), "");
}

#[tokio::test]
async fn a_fork_inherits_grants_and_a_sandbox_made_from_a_snapshot_does_not() {
    let world = World::new().await;
    let network = json!({"allow": [{"host": "api.test"}]});
    let source = world.sandbox(network["allow"].clone()).await;
    // This shell's memory holds the source's placeholder.
    source.sh("mkfifo go done").await;
    source.start(&format!("while :; do cat go; curl -s {WITH_KEY} https://api.test/echo >done; done")).await;
    let sends_key = async |sandbox: &Sandbox| {
        assert!(sandbox.sh("echo >go; cat done").await.contains("Bearer"));
        world.upstream.last().header("authorization").contains(KEY)
    };
    assert!(sends_key(&source).await);

    let forked = source.control.post("/fork", json!({})).await.body;
    let fork = world.host.sandbox(&forked["sandboxes"][0]);
    assert!(sends_key(&fork).await);
    assert_ne!(fork.sh("echo $API_KEY").await, source.sh("echo $API_KEY").await);

    let clone = world.host.create_sandbox(json!({"snapshot": source.checkpoint(true).await})).await;
    assert_eq!(clone.sh("echo >go; cat done; echo $API_KEY").await, "");
    clone.patch(json!({ "network": network })).await.expect(200);
    assert!(!sends_key(&clone).await);
    clone.patch(json!({"secrets": ["key"]})).await.expect(200);
    assert!(sends_key(&clone).await);
}

#[tokio::test]
async fn secrets_are_write_only_encrypted_and_outlive_the_host() {
    let mut world = World::new().await;
    let set = ["secret", "set", "typed", "--env", "TYPED", "--host", "api.test"];
    let mut cli = world.host.setup.cli(&set).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    cli.stdin.take().unwrap().write_all(b"\xef\xbb\xbfmade-up-and-piped-in\r\n").unwrap();
    assert!(cli.wait().unwrap().success());
    let listed = world.host.cli_json(&["secret", "list"]);
    assert_eq!(listed["secrets"][1]["hosts"], json!(["api.test"]));
    assert!(!listed.to_string().contains("made-up"));

    let network = json!({"allow": [{"host": "api.test"}]});
    let sandbox = world.host.create_sandbox(json!({"network": network, "secrets": ["typed"]})).await;
    sandbox.sh("echo $TYPED >kept").await;
    world.host.stop(Signal::TERM).await;
    world.host.restart();
    echo(&sandbox, "-H \"X-Key: $(cat kept)\" https://api.test/echo").await;
    assert_eq!(world.upstream.last().header("x-key"), "made-up-and-piped-in");
    assert_nowhere(world.host.setup.root(), "made-up-and-piped-in");

    world.host.cli_json(&["secret", "delete", "typed"]);
    world.host.delete("/v1/secrets/typed").await.problem(404, "no secret typed");
    for (body, cause) in [
        (json!({"env": "A"}), "either `value` or `source`"),
        (json!({"value": "made-up\nmore"}), "line break"),
        (json!({"value": 123_456_789}), "expected a string"),
        (json!({"value": "made-up", "env": "A=B"}), "`env`"),
        (json!({"source": "/etc/hostname"}), "secret_sources"),
    ] {
        let refused = put_secret(&world.host, "bad", body).await;
        assert!(!refused.body.to_string().contains("made-up") && !refused.body.to_string().contains("123"));
        refused.problem(400, cause);
    }
}
