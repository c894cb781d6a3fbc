//! Creating, finding, changing and deleting sandboxes, and the API inside one.

use corral_testkit::{Answer, said};
use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn a_sandbox_is_ready_for_commands_files_and_sessions() {
    let host = setup("").start();
    let body = json!({"name": "box", "env": {"GREETING": "hi there"}, "labels": {"team": "a"}});
    let created = host.post("/v1/sandboxes", body).await.expect(201);
    assert_eq!(created["url"], format!("{}/s/box", host.url));
    assert_eq!((&created["status"], &created["image"]), (&json!("running"), &json!("host")));
    assert!(!created.to_string().contains("hi there"));

    let sandbox = host.sandbox(&created);
    assert_eq!(
        sandbox.sh("echo $(id -un) $PWD $HOME $GREETING").await,
        "user /workspace /home/user hi there"
    );
    assert_eq!(sandbox.run(Some("root"), "id -u").await["stdout"], "0\n");
    assert_eq!(sandbox.sh("echo 6 7 | awk '{print $1 * $2}'").await, "42");

    let big = "한".repeat(10_000_000);
    Answer::to(sandbox.request("PUT", "/v1/fs/file?path=a%20b%2B.txt").body(big.clone())).await.expect(200);
    assert_eq!(sandbox.sh("stat -c '%U %s' 'a b+.txt'").await, "user 30000000");
    assert!(sandbox.get("/v1/fs/file?path=a%20b%2B.txt").await.expect(200) == big);
    let range = sandbox.request("GET", "/v1/fs/file?path=a%20b%2B.txt").header("range", "bytes=3-5");
    assert_eq!(Answer::to(range).await.expect(206), "한");

    let mut session = sandbox.create_session("s", json!({"agent": "mock"})).await;
    session.send("run: id -un > who").await;
    session.reply("once").await;
    session.finish("completed").await;
    assert_eq!(sandbox.sh("cat who").await, "user");
    let streamed = session.api.request("POST", "/messages/stream").json(&json!({"message": "hello"}));
    assert!(said(&corral_testkit::Sse::open(streamed).await.rest().await).contains("hello"));
    session.post("/fork", json!({"id": "copy"})).await.expect(201);
    session.api.delete("").await.expect(204);
    assert_eq!(sandbox.get("/v1/sessions").await.expect(200)["sessions"].as_array().unwrap().len(), 1);
    assert!(said(&sandbox.session("copy").events().await).contains("hello"));

    sandbox.get("/v1/nothing").await.problem(404, "/v1/nothing");
    sandbox
        .post("/v1/sessions/s/messages/stream", json!({"message": "x"}))
        .await
        .problem(404, "no session s");
    assert!(sandbox.get("/openapi.json").await.expect(200)["paths"]["/v1/fs/file"].is_object());
    assert!(host.get("/openapi.json").await.expect(200)["paths"]["/v1/sandboxes/{name}/fork"].is_object());
}

#[tokio::test]
async fn of_many_who_want_one_name_one_gets_it_and_the_rest_find_it() {
    let host = setup("").start();
    let get_or_create = async || {
        let status = host.post("/v1/sandboxes", json!({"name": "box"})).await.status;
        (status, host.get("/v1/sandboxes/box").await.expect(200)["id"].take())
    };
    let answers = join_all((0..6).map(|_| get_or_create())).await;
    assert_eq!(answers.iter().map(|(status, _)| status).sum::<u16>(), 201 + 5 * 409);
    assert!(answers.iter().all(|(_, id)| *id == answers[0].1));
}

#[tokio::test]
async fn a_deleted_sandbox_frees_its_name_and_keeps_its_history_under_its_id() {
    let (host, first) = start().await;
    let mut session = first.create_session("s", json!({"agent": "mock"})).await;
    session.send("run: true").await;
    session.permission().await;
    let following = session.api.sse("/events/sse").await;
    first.control.delete("").await.expect(204);
    assert_eq!(first.pids(), [0; 0]);
    let history = following.rest().await;
    assert_eq!(history.last().unwrap()["type"], "session.ended");
    first.control.get("").await.problem(404, "no sandbox");

    let second = host.create_sandbox(json!({"name": "box"})).await;
    assert_ne!(second.id, first.id);
    assert_eq!(second.create_session("s", json!({"agent": "mock"})).await.events().await.len(), 1);
    assert_eq!(host.get(&format!("/v1/sandboxes/{}", second.id)).await.expect(200)["name"], "box");

    let remains = host.under(&format!("/s/{}", first.id));
    assert_eq!(remains.session("s").events().await, history);
    remains.post("/v1/processes/run", json!({"command": "true"})).await.problem(404, "was deleted");
    remains.delete("/v1/sessions/s").await.expect(204);
    assert_eq!(remains.get("/v1/sessions").await.expect(200), json!({"sessions": []}));
    assert_eq!(changes(&host, &first.id).await, ["created request", "deleted request"]);
}

#[tokio::test]
async fn a_bad_create_names_its_cause_is_on_record_and_leaves_nothing() {
    let host = setup("").start();
    let create = async |body| host.post("/v1/sandboxes", body).await;
    create(json!({"name": "a/b"})).await.problem(400, "not a valid sandbox name");
    create(json!({"name": "sbx_1"})).await.problem(400, "sbx_");
    create(json!({"memory": 1})).await.problem(400, "unknown field `memory`");
    create(json!({"name": "box", "memoryMb": 1})).await.problem(400, "memory limit");
    create(json!({"cpus": -1})).await.problem(400, "CPU limit");
    create(json!({"env": {"": "x"}})).await.problem(400, "`env`");
    create(json!({"labels": {"a=b": ""}})).await.problem(400, "`labels`");
    create(json!({"snapshot": "nothing"})).await.problem(404, "no snapshot");
    create(json!({"snapshot": "x", "image": "host"})).await.problem(400, "not both");
    create(json!({"mounts": [{"source": "/etc"}]})).await.problem(403, "[sandboxes]");
    host.get("/s/box/v1/health").await.problem(404, "no sandbox");
    assert_eq!(host.get("/v1/sandboxes").await.expect(200)["sandboxes"], json!([]));

    let event = host.sse("/v1/events/sse").await.next().await.unwrap();
    assert_eq!((&event["type"], &event["sandbox_name"]), (&json!("sandbox.create_failed"), &json!("box")));
    assert!(event["data"]["reason"].as_str().unwrap().contains("memory limit"));
}

#[tokio::test]
async fn settings_change_on_a_live_sandbox_and_lists_filter_by_them() {
    let (host, sandbox) = start().await;
    host.create_sandbox(json!({"name": "other", "labels": {"team": "b"}})).await.suspend().await;
    let changed = sandbox
        .patch(json!({"labels": {"team": "a"}, "env": {"X": "new"}, "memoryMb": 200}))
        .await
        .expect(200);
    assert_eq!(changed["memoryMb"], 200);
    assert_eq!(sandbox.sh("echo $X").await, "new");
    sandbox.patch(json!({"memoryMb": 1, "labels": {}})).await.problem(400, "memory limit");
    assert!(sandbox.describe().await["usage"]["memoryBytes"].as_u64().unwrap() > 0);

    let names = async |query: &str| {
        let list = host.get(&format!("/v1/sandboxes?{query}")).await.expect(200);
        let names = list["sandboxes"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
        format!("{} {}", names.collect::<Vec<_>>().join(","), list["hasMore"])
    };
    assert_eq!(names("label=team").await, "box,other false");
    assert_eq!(names("label=team=a").await, "box false");
    assert_eq!(names("status=suspended").await, "other false");
    assert_eq!(names("limit=1").await, "box true");
    assert_eq!(names("limit=1&after=box").await, "other false");
}

#[tokio::test]
async fn a_time_to_live_deletes_even_a_suspended_sandbox_unless_it_is_renewed() {
    let host = setup("").start();
    let kept = host.create_sandbox(json!({"ttlSecs": 3600})).await;
    kept.patch(json!({"ttlSecs": 2})).await.expect(200);
    assert_eq!(kept.patch(json!({"ttlSecs": null})).await.expect(200)["expiresAt"], Value::Null);
    let doomed = host.create_sandbox(json!({})).await;
    doomed.suspend().await;
    doomed.patch(json!({"ttlSecs": 2})).await.expect(200);
    until("it expires", async || doomed.control.get("").await.status == 404).await;
    assert_eq!(changes(&host, &doomed.id).await.last().unwrap(), "deleted ttl");
    assert_eq!(kept.status().await, "running");
}

#[tokio::test]
async fn a_warm_sandbox_is_made_to_fit_and_the_pool_fills_again() {
    let host = Setup::host().config("[sandboxes]\nwarm = 1").start();
    for round in ["first", "second"] {
        until("the pool is full", async || host.get("/v1/host").await.expect(200)["warmSandboxes"] == 1)
            .await;
        let sandbox = host.create_sandbox(json!({"env": {"ROUND": round}, "memoryMb": 64})).await;
        assert_eq!(
            sandbox.sh("echo $ROUND $CORRAL_SANDBOX_ID; ls; touch used").await,
            format!("{round} {}", sandbox.id)
        );
        assert_eq!(sandbox.run(None, "exec python3 -c 'b\"x\" * 200_000_000'").await["oomKilled"], true);
    }
    let info = host.get("/v1/host").await.expect(200);
    assert_eq!(info["features"]["memorySnapshots"], json!({"available": true}));
    assert_eq!(info["limits"]["memory"]["enforcement"], "hard");
}

#[tokio::test]
async fn a_hundred_sandboxes_created_at_once_all_work() {
    let host = Setup::host().start();
    join_all((0..100).map(async |n| {
        let sandbox = host.create_sandbox(json!({"env": {"N": n.to_string()}})).await;
        assert_eq!(sandbox.sh("echo $N").await, n.to_string());
    }))
    .await;
}
