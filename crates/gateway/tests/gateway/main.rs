//! What no route of the host reaches. The rest is tested through real sandboxes, in `crates/corral`.

use std::{process::Command, sync::Arc};

use corral_gateway::{Caller, Gateway, Grants, Namespace, OpenError, Settings};
use corral_journal::Journal;
use corral_protocol::secret::PutSecret;
use http_body_util::{BodyExt, Full};
use hyper::Response;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

async fn open(dir: &std::path::Path) -> Result<Arc<Gateway>, OpenError> {
    Gateway::open(dir, Settings::default(), Journal::open(&dir.join("journal.db")).unwrap()).await
}

/// Moves this thread into a network namespace that has only loopback.
fn isolate() -> Namespace {
    #[expect(deprecated, reason = "it is unsafe only with flags that are not used here")]
    rustix::thread::unshare(rustix::thread::UnshareFlags::NEWNET)
        .expect("this test needs root: use scripts/test");
    assert!(Command::new("ip").args(["link", "set", "lo", "up"]).status().unwrap().success());
    Namespace::of(rustix::thread::gettid().as_raw_nonzero().get()).unwrap()
}

#[tokio::test]
async fn the_host_answers_at_its_reserved_name_and_knows_who_calls() {
    let dir = tempfile::tempdir().unwrap();
    let gateway = open(dir.path()).await.unwrap();
    gateway.serve_internal(Box::new(|caller, request| {
        let answer = format!("{} asked for {}", caller.name, request.uri());
        Box::pin(async { Response::new(Full::from(answer).map_err(Into::into).boxed_unsync()) })
    }));
    let link = gateway.attach(isolate());
    let caller = Caller { id: "sbx_1".into(), name: "first".into(), ..Caller::default() };
    let ask = async || {
        let (mut stream, mut answer) =
            (tokio::net::TcpStream::connect("127.77.0.1:80").await.unwrap(), String::new());
        stream
            .write_all(b"GET /who HTTP/1.1\r\nHost: corral.internal\r\nConnection: close\r\n\r\n")
            .await
            .unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    };

    link.set(caller.clone(), Grants { internal: true, ..Grants::default() }).await.unwrap();
    assert!(ask().await.ends_with("first asked for /who"));
    let network =
        serde_json::from_str(r#"{"publicWeb": true, "allow": [{"host": "*.internal", "port": 80}]}"#)
            .unwrap();
    link.set(caller, Grants { network, ..Grants::default() }).await.unwrap();
    assert!(ask().await.starts_with("HTTP/1.1 403"));
    let records = gateway.audit("sbx_1", 0, 10).await.unwrap().records;
    assert_eq!(records.iter().map(|it| it.rule.as_deref()).collect::<Vec<_>>(), [Some("internal"), None]);
}

#[tokio::test]
async fn secrets_belong_to_their_owner_and_need_their_key() {
    let dir = tempfile::tempdir().unwrap();
    let secret = PutSecret { value: Some("made-up".into()), ..PutSecret::default() };
    open(dir.path()).await.unwrap().put_secret("ann", "key".parse().unwrap(), secret).await.unwrap();

    let gateway = open(dir.path()).await.unwrap();
    let grants = Grants { secrets: vec!["key".parse().unwrap()], ..Grants::default() };
    assert!(gateway.check("ann", &grants).is_ok());
    assert!(gateway.check("bob", &grants).is_err() && gateway.secrets("bob").is_empty());

    let key = dir.path().join("secrets.key");
    std::fs::write(&key, "x".repeat(64)).unwrap();
    assert!(open(dir.path()).await.err().unwrap().to_string().contains("the key is not the one"));
    std::fs::remove_file(&key).unwrap();
    assert!(open(dir.path()).await.is_err() && !key.exists());
}
