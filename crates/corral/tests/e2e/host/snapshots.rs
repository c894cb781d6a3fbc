//! Checkpoints, and what is made from them: new sandboxes, rollbacks and forks.

use std::collections::HashSet;

use corral_testkit::Session;

use super::*;

#[tokio::test]
async fn a_snapshot_is_a_template_that_outlives_its_source() {
    let host = setup("").start();
    let source = host.create_sandbox(json!({"env": {"A": "1", "B": "1"}, "memoryMb": 300})).await;
    memorise(&source, "thought").await;
    assert_eq!(
        source.run(Some("root"), "echo 'echo tool' > /usr/bin/tool; chmod +x /usr/bin/tool").await["exitCode"],
        0
    );
    source.sh("echo early > file").await;
    let (files, whole) = (source.checkpoint(false).await, source.checkpoint(true).await);
    source.sh("echo late > file").await;
    assert_eq!(recall(&source, "changed").await.unwrap(), "thought");
    source.control.delete("").await.expect(204);

    let listed =
        host.get(&format!("/v1/snapshots?sandbox={}", source.id)).await.expect(200)["snapshots"].take();
    assert_eq!(
        (&listed[0]["memory"], &listed[1]["memory"], &listed[1]["parent"]),
        (&json!(false), &json!(true), &json!(files))
    );
    for (snapshot, memory) in [(&files, None), (&whole, Some("thought"))] {
        let copy = host.create_sandbox(json!({"snapshot": snapshot, "env": {"B": "2"}})).await;
        host.delete(&format!("/v1/snapshots/{snapshot}")).await.expect(204);
        host.get(&format!("/v1/snapshots/{snapshot}")).await.problem(404, "no snapshot");
        copy.suspend().await;
        assert_eq!(copy.sh("echo $(cat file) $(tool) $A$B").await, "early tool 12");
        assert_eq!(copy.describe().await["memoryMb"], 300);
        assert_eq!(recall(&copy, "").await.as_deref(), memory);
    }
}

#[tokio::test]
async fn forks_have_their_sources_memory_and_history_and_go_their_own_ways() {
    let (host, source) = start().await;
    memorise(&source, "shared").await;
    let mut session = source.create_session("s", json!({"agent": "mock"})).await;
    session.turn("before").await;
    let past = session.events().await;
    source.suspend().await;
    source.control.post("/fork", json!({"count": 0})).await.problem(400, "`count`");
    let forks = source.control.post("/fork", json!({"count": 3})).await.expect(201)["sandboxes"].take();
    assert_eq!((source.status().await.as_str(), &forks[0]["forkedFrom"]), ("suspended", &json!(source.id)));
    assert_eq!(host.get("/v1/snapshots").await.expect(200)["snapshots"], json!([]));

    let all: Vec<_> =
        forks.as_array().unwrap().iter().map(|fork| host.sandbox(fork)).chain([source]).collect();
    let mut new_ids = HashSet::new();
    for sandbox in &all {
        assert_eq!(recall(sandbox, &sandbox.id).await.unwrap(), "shared");
        assert_eq!(sandbox.sh("echo $CORRAL_SANDBOX_ID >> who; cat who").await, sandbox.id);
        let mut session = Session { offset: past.len() as u64, ..sandbox.session("s") };
        assert!(new_ids.insert(session.send("recall").await), "clones do not repeat ids");
        let events = session.finish("completed").await;
        assert!(corral_testkit::said(&events).contains("before"));
        assert!(events.iter().all(|event| new_ids.insert(event["event_id"].to_string())));
        assert_eq!(session.events().await[..past.len()], past);
    }
    for sandbox in &all {
        assert_eq!(recall(sandbox, "").await.unwrap(), sandbox.id);
    }
}

#[tokio::test]
async fn a_rollback_takes_files_and_conversations_back_while_sequences_go_on() {
    let (_host, sandbox) = start().await;
    let mut session = sandbox.create_session("s", json!({"agent": "mock", "permissionMode": "bypass"})).await;
    session.turn("run: echo early > file").await;
    let (snapshot, then) = (sandbox.checkpoint(false).await, session.offset);
    session.turn("run: echo late > file").await;
    let mut younger = sandbox.create_session("younger", json!({"agent": "mock"})).await;
    younger.send("run: true").await;
    younger.permission().await;
    let mut stream = session.api.sse(&format!("/events/sse?offset={}", session.offset)).await;

    sandbox.control.post("/rollback", json!({"snapshot": "none"})).await.problem(404, "no snapshot");
    assert_eq!(
        sandbox.control.post("/rollback", json!({ "snapshot": snapshot })).await.expect(200)["status"],
        "running"
    );
    assert_eq!(sandbox.sh("cat file").await, "early");
    assert_eq!(session.next("session.rewound").await, json!({ "to_sequence": then }));
    assert_eq!(stream.next().await.unwrap()["sequence"], session.offset);
    let recalled = session.turn("recall").await;
    assert!(recalled.contains("early") && !recalled.contains("late"), "{recalled}");

    younger.finish("interrupted").await;
    assert_eq!(younger.next("session.rewound").await, json!({"to_sequence": 0}));
    assert!(!younger.turn("recall").await.contains("true"));
}

#[tokio::test]
async fn a_rollback_with_memory_asks_the_same_question_again() {
    let (_host, sandbox) = start().await;
    let mut session = sandbox.create_session("s", json!({"agent": "mock"})).await;
    session.send("run: touch made").await;
    let permission = session.permission().await;
    let snapshot = sandbox.checkpoint(true).await;
    for (reply, files) in [("once", "made"), ("reject", ""), ("once", "made")] {
        assert_eq!(session.get().await["status"], "waiting");
        session.post(&permission, json!({ "reply": reply })).await.expect(204);
        session.finish("completed").await;
        assert_eq!(sandbox.sh("ls").await, files);
        sandbox.control.post("/rollback", json!({ "snapshot": snapshot })).await.expect(200);
        session.next("session.rewound").await;
    }
}

#[tokio::test]
async fn what_nothing_uses_any_more_is_freed() {
    let (host, sandbox) = start().await;
    let megabytes = || {
        let du = host.setup.program("du").arg("-smx").arg(host.setup.data()).output().unwrap();
        String::from_utf8(du.stdout).unwrap().split('\t').next().unwrap().parse::<u64>().unwrap()
    };
    let before = megabytes();
    sandbox.sh("head -c 60M /dev/urandom > big").await;
    let first = sandbox.checkpoint(false).await;
    sandbox.sh("echo small > small").await;
    let second = sandbox.checkpoint(false).await;
    assert!(
        host.get(&format!("/v1/snapshots/{second}")).await.expect(200)["changedBytes"].as_u64().unwrap()
            < 1 << 20
    );

    sandbox.control.delete("").await.expect(204);
    host.delete(&format!("/v1/snapshots/{first}")).await.expect(204);
    let copy = host.create_sandbox(json!({ "snapshot": second })).await;
    assert_eq!(copy.sh("stat -c %s big").await, (60 << 20).to_string());
    copy.control.delete("").await.expect(204);
    host.delete(&format!("/v1/snapshots/{second}")).await.expect(204);
    until("the layers are freed", async || megabytes() < before + 10).await;
}

#[tokio::test]
async fn a_thousand_checkpoints_in_a_row_each_restore() {
    let (host, sandbox) = start().await;
    let mut session = sandbox.create_session("s", json!({"agent": "mock"})).await;
    let mut taken = Vec::new();
    for n in 1..=1000 {
        corral_testkit::Answer::to(sandbox.request("PUT", "/v1/fs/file?path=n").body(n.to_string()))
            .await
            .expect(200);
        if n % 250 == 0 {
            session.turn("hello").await;
        }
        taken.push((n, sandbox.checkpoint(false).await, session.offset.max(1)));
    }
    for (n, snapshot, events) in taken.into_iter().step_by(333) {
        let copy = host.create_sandbox(json!({ "snapshot": snapshot })).await;
        assert_eq!(copy.sh("cat n").await, n.to_string());
        assert_eq!(copy.session("s").events().await.len() as u64, events);
    }
}

#[tokio::test]
async fn a_program_may_open_its_sqlite_database_again_in_a_fork() {
    let (host, source) = start().await;
    // Truncating the index would crash whoever reads it at that moment. The padding shows whether it was.
    let program = "import os, sqlite3
first = sqlite3.connect('db'); first.executescript('pragma journal_mode = wal; create table t (x)')
os.truncate('db-shm', 65536); open('ask').read()
sqlite3.connect('db').execute('select * from t'); print(os.path.getsize('db-shm'), file=open('told', 'w'))";
    source.sh("mkfifo ask told").await;
    source.start(&format!("exec python3 -c \"{program}\"")).await;
    source.sh("until [ \"$(stat -c %s db-shm)\" = 65536 ]; do sleep 0.05; done").await;
    let fork = source.control.post("/fork", json!({"memory": true})).await.expect(201)["sandboxes"][0].take();
    assert_eq!(recall(&host.sandbox(&fork), "").await.unwrap(), "65536");
}
