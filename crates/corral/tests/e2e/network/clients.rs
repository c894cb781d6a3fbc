//! Everyday programs and protocols, with no flags.

use std::{fs, process::Command};

use axum::{
    extract::Path,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::get,
};

use super::*;

#[tokio::test]
async fn streams_flow_in_both_directions_as_they_are_written() {
    let world = World::new().await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}, {"host": "other.test"}])).await;
    write(&sandbox, "streams.py", include_str!("../fixtures/streams.py")).await;
    let placeholder = sandbox.sh("echo $API_KEY").await;
    // The first is scrubbed, and the second is not.
    for (host, sent) in [("api.test", KEY), ("other.test", &placeholder)] {
        let said = sandbox.sh(&format!("python3 streams.py socket {host}")).await;
        assert_eq!(said, format!("101\n{placeholder}\none\ntwo"));
        assert_eq!(world.upstream.last().header("authorization"), sent);
        assert_eq!(sandbox.sh(&format!("python3 streams.py mirror {host}")).await, "200\none\ntwo");
        for version in ["--http1.1", "--http2"] {
            let events = sandbox.sh(&format!("curl -sN {version} https://{host}/ticks | head -n 3")).await;
            assert_eq!(events, "data: 0\n\ndata: 1");
            expect(&sandbox, &format!("-I {version} https://{host}/echo"), 200, "content-type").await;
            expect(&sandbox, &format!("{version} https://{host}/status/204"), 204, "").await;
        }
    }
}

#[tokio::test]
async fn large_bodies_pass_whole_and_take_no_memory() {
    let world = World::new().await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}])).await;
    let peak_kb = || {
        let status = fs::read_to_string(format!("/proc/{}/status", world.host.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    sandbox.sh("truncate -s 100000000 large").await;
    let before = peak_kb();
    for version in ["--http1.1", "--http2"] {
        let sent = echo(&sandbox, &format!("{version} -T large https://api.test/echo")).await;
        assert_eq!(sent["body"]["length"], 100_000_000);
        let received =
            sandbox.sh(&format!("curl -sS {version} https://api.test/bytes/100000000 | wc -c")).await;
        assert_eq!(received, "100000000");
    }
    assert!(peak_kb() - before < 40_000, "the host grew by {} kB", peak_kb() - before);
}

#[tokio::test]
async fn node_java_and_chromium_trust_the_gateway() {
    let world = World::new().await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}])).await;
    let java = r#"class Get { public static void main(String[] args) throws Exception {
        System.out.write(new java.net.URI(args[0]).toURL().openStream().readAllBytes());
        System.out.flush();
    } }"#;
    write(&sandbox, "Get.java", java).await;
    for program in [
        "node -e 'fetch(process.argv[1]).then(it => it.text()).then(console.log)'",
        "java Get.java",
        "chromium --headless --no-sandbox --disable-gpu --dump-dom",
    ] {
        let printed = sandbox.sh(&format!("{program} https://api.test/echo/trusted")).await;
        assert!(printed.contains(r#""path":"/echo/trusted""#), "{program}: {printed}");
    }
}

#[tokio::test]
async fn git_clones_with_a_placeholder_as_its_password() {
    let folder = tempfile::tempdir().unwrap();
    let make = "git init -q . && echo hello >file && git add . && \
                git -c user.name=a -c user.email=a@a.test commit -qm first && git update-server-info";
    let mut shell = Command::new("sh");
    shell.args(["-c", make]).current_dir(&folder).env_clear().env("PATH", "/usr/bin:/bin");
    assert!(shell.status().unwrap().success());
    let repository = folder.path().join(".git");
    let serve = async move |Path(path): Path<String>, headers: HeaderMap| {
        // git:KEY
        if headers
            .get("authorization")
            .is_none_or(|it| it != "Basic Z2l0OnNrLW1hZGUtdXAtMDEyMzQ1Njc4OWFiY2RlZg==")
        {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic realm=\"git\"")]).into_response();
        }
        fs::read(repository.join(path)).map_err(|_| StatusCode::NOT_FOUND).into_response()
    };
    let world = World::with(Router::new().route("/repo.git/{*path}", get(serve)), |setup| setup).await;
    let sandbox = world.sandbox(json!([{"host": "api.test"}])).await;
    assert_eq!(
        sandbox.sh("git clone -q https://git:$API_KEY@api.test/repo.git && cat repo/file").await,
        "hello"
    );
}
