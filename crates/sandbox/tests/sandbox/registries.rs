use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use axum::{
    Router,
    extract::{Path, RawQuery},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect},
    routing::get,
};
use corral_sandbox::{ImageSource, Registry};
use tokio::net::TcpListener;

use crate::{
    images::{bash, build_image, expect_built_image},
    rig::{Rig, settings},
};

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

async fn log_in(rig: &mut Rig, host: &str, password: &str) {
    let mut settings = settings();
    let login =
        Registry { username: Some("ann".into()), password: Some(password.into()), ..Registry::default() };
    settings.registries.insert(host.into(), login);
    rig.reopen(settings).await;
}

async fn refusal(rig: &Rig, reference: String) -> String {
    rig.image(&ImageSource::Registry(reference), |_| {}).await.unwrap_err().to_string()
}

#[tokio::test]
async fn an_image_is_pulled_from_a_real_registry_with_a_login() {
    let mut rig = Rig::new().await;
    let dir = rig.dir.path().to_owned();
    build_image(&dir);
    bash(
        &dir,
        "htpasswd -Bbn ann made-up > users
         echo '{version: 0.1, storage: {inmemory: {}}, http: {addr: \"127.0.0.1:0\"},
                auth: {htpasswd: {realm: test, path: users}}}' > registry.yml",
    );
    let mut command = Command::new("docker-registry");
    command.args(["serve", "registry.yml"]).current_dir(&dir).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut registry = Killed(command.spawn().expect("run scripts/install-test-tools"));
    let mut log = BufReader::new(registry.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    let host =
        log.find_map(|line| Some(line.split_once("listening on ")?.1.split_once('"')?.0.to_owned())).unwrap();
    std::thread::spawn(|| log.count());
    let push =
        "skopeo copy -q --dest-tls-verify=false --dest-creds ann:made-up --digestfile digest --format v2s2";
    let digest = bash(&dir, &format!("{push} oci:layout:v1 docker://{host}/team/app:v1; cat digest"));

    assert!(refusal(&rig, format!("{host}/team/app:v1")).await.contains("needs a login"));
    log_in(&mut rig, &host, "mistyped").await;
    let error = refusal(&rig, format!("{host}/team/app:v1")).await;
    assert!(error.contains("refuses the configured login") && !error.contains("mistyped"), "{error}");
    log_in(&mut rig, &host, "made-up").await;
    assert!(refusal(&rig, format!("{host}/team/app:v2")).await.contains("no such image"));
    let tagged = ImageSource::Registry(format!("{host}/team/app:v1"));
    expect_built_image(&rig, "a", tagged.clone()).await;
    expect_built_image(&rig, "b", ImageSource::Registry(format!("{host}/team/app@{digest}"))).await;

    drop(registry);
    rig.image(&tagged, |_| {}).await.unwrap();
    rig.forget_image(&tagged).await.unwrap();
    assert!(refusal(&rig, format!("{host}/team/app:v1")).await.contains("refused"));
}

/// As public registries work: a token from a second service, an index, and blobs on another host.
#[tokio::test]
async fn a_token_is_fetched_and_does_not_follow_a_redirect() {
    let mut rig = Rig::new().await;
    build_image(rig.dir.path());
    let layout = rig.dir.path().join("layout");
    let (front, back) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (host, store) = (front.local_addr().unwrap().to_string(), back.local_addr().unwrap());

    let token = async |RawQuery(query): RawQuery, headers: HeaderMap| {
        assert_eq!(query.unwrap(), "service=test&scope=repository%3Aapp%3Apull");
        assert_eq!(headers[header::AUTHORIZATION], "Basic YW5uOm1hZGUtdXA=");
        r#"{"token": "granted"}"#
    };
    let challenge = format!(r#"Bearer realm="http://{host}/token",service="test""#);
    let registry = async move |Path((_, name)): Path<(String, String)>, headers: HeaderMap| match headers
        .get(header::AUTHORIZATION)
        .is_some_and(|value| value == "Bearer granted")
    {
        true => Redirect::temporary(&format!("http://{store}/{name}")).into_response(),
        false => (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, challenge)]).into_response(),
    };
    let blob = async move |Path(name): Path<String>, headers: HeaderMap| {
        assert!(!headers.contains_key(header::AUTHORIZATION));
        if name != "latest" {
            return std::fs::read(layout.join("blobs").join(name.replace(':', "/"))).unwrap();
        }
        let foreign = format!(
            r#"[{{"digest": "sha256:{:064}", "size": 1, "platform": {{"os": "linux", "architecture": "s390x"}}}},"#,
            0
        );
        std::fs::read_to_string(layout.join("index.json")).unwrap().replacen('[', &foreign, 1).into_bytes()
    };
    let registry = Router::new().route("/token", get(token)).route("/v2/app/{kind}/{name}", get(registry));
    tokio::spawn(axum::serve(front, registry).into_future());
    tokio::spawn(axum::serve(back, Router::new().route("/{name}", get(blob))).into_future());

    log_in(&mut rig, &host, "made-up").await;
    expect_built_image(&rig, "a", ImageSource::Registry(format!("{host}/app"))).await;
}
