//! `network.registries`, with the real package managers.

use std::{fs, process::Command};

use axum::{
    extract::Path,
    http::StatusCode,
    response::{IntoResponse, Redirect},
    routing::get,
};
use tempfile::TempDir;

use super::*;

/// Indexes at `api.test`, whose downloads are at `other.test`, which redirects to `www.api.test`.
pub fn registries() -> (TempDir, Router) {
    let folder = tempfile::tempdir().unwrap();
    let mut build = Command::new("sh");
    assert!(
        build
            .args(["-ec", include_str!("../fixtures/packages.sh")])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    let root = folder.path().to_owned();
    let file = async move |Path(path): Path<String>| {
        let kind = if path.starts_with("simple") { "text/html" } else { "application/json" };
        let content = fs::read(root.join(path.replace('/', "_"))).map_err(|_| StatusCode::NOT_FOUND);
        ([("content-type", kind)], content).into_response()
    };
    let download =
        async |Path(name): Path<String>| Redirect::temporary(&format!("https://www.api.test/files/{name}"));
    (folder, Router::new().route("/files/{*path}", get(file)).route("/download/{*name}", get(download)))
}

const PIP_INSTALL: &str =
    "python3 -m pip install -q --disable-pip-version-check --target py tiny && PYTHONPATH=py python3 -m tiny";
const NPM_INSTALL: &str = "npm install --silent @scope/tiny && node -p 'require(\"@scope/tiny\")'";

#[tokio::test]
async fn the_indexes_that_pip_and_npm_are_set_to_use_open_read_only_with_their_download_hosts() {
    let (_folder, routes) = registries();
    let world = World::with(routes, |setup| setup).await;
    let env = json!({"PIP_INDEX_URL": "https://api.test/files/simple", "NPM_CONFIG_REGISTRY": "https://api.test/files/npm/"});
    let sandbox =
        world.host.create_sandbox(json!({"env": env, "network": {"registries": ["pip", "npm"]}})).await;
    assert_eq!(sandbox.sh(PIP_INSTALL).await, "from pip");
    assert_eq!(sandbox.sh(NPM_INSTALL).await, "from npm");
    expect(&sandbox, "-X PUT -d x https://api.test/files/npm/tiny", 403, "do not allow PUT").await;
    assert!(
        records(&sandbox)
            .await
            .iter()
            .any(|it| it["host"] == "www.api.test" && it["rule"] == "registries.pip")
    );

    sandbox.patch(json!({"network": {}})).await.expect(200);
    expect(&sandbox, "https://api.test/echo", 0, "Could not resolve").await;
}

#[tokio::test]
async fn a_sandbox_cannot_choose_its_registries_by_editing_its_settings() {
    let world = World::new().await;
    let source = world.host.create_sandbox(json!({})).await;
    source.sh("echo registry=https://other.test/ >~/.npmrc").await;
    let (snapshot, network) = (source.checkpoint(false).await, json!({"registries": ["npm"]}));
    let sandbox = world.host.create_sandbox(json!({"snapshot": snapshot, "network": network})).await;
    assert_eq!(sandbox.sh("npm config get registry").await, "https://other.test/");
    expect(&sandbox, "https://other.test/echo", 0, "Could not resolve").await;
}

#[tokio::test]
async fn the_operators_mirrors_take_the_place_of_the_images_indexes() {
    let (_folder, routes) = registries();
    let mirrors = "[gateway.mirrors]\npip = \"https://api.test/files/simple/\"\nnpm = \"https://api.test/files/npm\"\n\
                   apt = \"https://api.test/files/debian\"";
    let world = World::with(routes, |setup| setup.config(mirrors)).await;
    let sandbox = world.host.create_sandbox(json!({})).await;
    sandbox.patch(json!({"network": {"registries": ["pip", "npm", "apt"]}})).await.expect(200);
    assert_eq!(sandbox.sh(PIP_INSTALL).await, "from pip");
    assert_eq!(sandbox.sh(NPM_INSTALL).await, "from npm");
    let apt = "rm -rf /etc/apt/sources.list.d /etc/apt/apt.conf.d/*; \
               echo 'deb [trusted=yes] https://api.test/files/debian ./' >/etc/apt/sources.list; \
               apt-get update && apt-cache show tiny";
    let ran = sandbox.run(Some("root"), apt).await;
    assert!(ran["stdout"].as_str().unwrap().contains("from apt"), "{ran}");
}

#[tokio::test]
async fn cargo_and_apt_are_asked_for_their_registries() {
    let (_folder, routes) = registries();
    let toolchain = std::path::Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
    let settings = tempfile::tempdir().unwrap();
    fs::set_permissions(&settings, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let cargo = "[source.crates-io]\nreplace-with = \"a\"\n[source.a]\nregistry = \"sparse+https://api.test/files/cargo/\"";
    fs::write(settings.path().join("config.toml"), cargo).unwrap();
    fs::write(settings.path().join("a.list"), "deb http://other.test/debian stable main").unwrap();

    let upstream = Upstream::start(&HOSTS, routes);
    let mounts = format!("mounts = {}", json!([toolchain, settings.path()]));
    let host = setup().config(&mounts).with_upstream(&upstream, "").start();
    let mounts = [
        (toolchain, "/opt/rust"),
        (settings.path(), "/.cargo"),
        (settings.path(), "/etc/apt/sources.list.d"),
    ];
    let mounts = mounts.map(|(source, target)| json!({"source": source, "target": target}));
    let (env, network) = (json!({"PATH": "/opt/rust/bin:/usr/bin"}), json!({"registries": ["cargo", "apt"]}));
    let sandbox = host.create_sandbox(json!({"mounts": mounts, "env": env, "network": network})).await;
    let fetch = "cargo new -q --vcs none app && cd app && echo 'tiny = \"1\"' >>Cargo.toml && cargo fetch -q && \
                 cat ~/.cargo/registry/src/*/tiny-1.0.0/src/lib.rs";
    assert_eq!(sandbox.sh(fetch).await, "// from cargo");
    echo(&sandbox, "http://other.test/echo").await;
    expect_record(&sandbox, json!({"rule": "registries.apt"}), "").await;
}
