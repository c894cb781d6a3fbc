use std::fs;

use corral_sandbox::{Base, Error, Limits, Memory, Mount, State};

use futures_util::future::join_all;

use crate::rig::{Rig, Shell, cgroup_of, id, is_alive, settings, until};

#[tokio::test]
async fn files_outlive_a_stop_and_nothing_outlives_destroy() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox
        .sh("echo one > file; echo two > /tmp/file; echo three > ~user/file; sleep 600 >/dev/null 2>&1 &")
        .await;
    sandbox.root("echo four > /usr/local/bin/file").await;
    let pid = sandbox.pid().await.unwrap().unwrap();
    let cgroup = cgroup_of(pid);
    assert!(cgroup.exists());
    assert!(!fs::read_to_string("/proc/self/mountinfo").unwrap().contains("../sandboxes/"));

    sandbox.stop().await.unwrap();
    assert_eq!(sandbox.state().await.unwrap(), State::Stopped);
    assert!(!is_alive(pid) && !cgroup.exists());
    sandbox.start().await.unwrap();
    assert_eq!(
        sandbox.sh("cat file /tmp/file ~user/file /usr/local/bin/file").await,
        "one\ntwo\nthree\nfour"
    );
    assert!(!fs::exists("/usr/local/bin/file").unwrap());

    sandbox.freeze().await.unwrap();
    sandbox.destroy().await.unwrap();
    assert!(matches!(sandbox.state().await, Err(Error::NotFound(_))));
    assert_eq!(["sandboxes", "live", "scratch"].map(|area| rig.count(area)), [0, 0, 0]);
}

#[tokio::test]
async fn a_frozen_sandbox_gets_no_cpu() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.sh("(while :; do :; done) >/dev/null 2>&1 &").await;
    sandbox.freeze().await.unwrap();
    let frozen = sandbox.usage().await.unwrap();
    // Time passes, and a checkpoint leaves it as it found it.
    sandbox.checkpoint(&id("s"), Memory::Without).await.unwrap();
    assert_eq!(sandbox.state().await.unwrap(), State::Frozen);
    assert!(sandbox.usage().await.unwrap().cpu < frozen.cpu + std::time::Duration::from_millis(1));
    sandbox.thaw().await.unwrap();
    until("it works again", async || sandbox.usage().await.unwrap().cpu > frozen.cpu * 2).await;
}

#[tokio::test]
async fn the_death_of_pid_1_is_seen_with_its_last_words() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.ask("exit for a reason").await;
    sandbox.exited().await.unwrap();
    let error = sandbox.connect().await.unwrap_err().to_string();
    assert!(error.contains("for a reason"), "{error}");
    assert_eq!(sandbox.state().await.unwrap(), State::Stopped);
    assert_eq!(rig.count("live"), 0);
}

#[tokio::test]
async fn output_is_bounded_and_survives_a_resume_and_a_restart() {
    let mut rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.ask(&format!("say {}", "x".repeat(1 << 20))).await;
    sandbox.ask("say before").await;
    sandbox.suspend().await.unwrap();
    sandbox.resume().await.unwrap();
    sandbox.ask("say resumed").await;
    drop(sandbox);

    rig.reopen(settings()).await;
    let sandbox = rig.sandbox(&id("a"));
    sandbox.ask("say unattended").await;
    assert_eq!(sandbox.state().await.unwrap(), State::Running);
    let output = sandbox.output().await.unwrap();
    assert!(output.ends_with("x\nbefore\nresumed\nunattended\n"), "{}", output.trim_start_matches('x'));
    assert!(output.len() <= 128 << 10);
}

#[tokio::test]
async fn bad_requests_are_refused_with_the_cause() {
    let rig = Rig::new().await;
    let base = rig.host_image().await;
    let create = async |name, base: &Base, limits, mounts| {
        rig.create(&id(name), base.clone(), limits, mounts).await.map_err(|error| error.to_string())
    };
    let sandbox = create("a", &base, Limits::default(), vec![]).await.unwrap();
    let mount = |source: &str, target: &str| vec![Mount { source: source.into(), target: target.into() }];
    let snapshot = Base::Snapshot(id("none"), Memory::With);
    for (name, base, limits, mounts, cause) in [
        ("a", &base, Limits::default(), vec![], "sandbox a already exists"),
        ("b", &snapshot, Limits::default(), vec![], "snapshot none does not exist"),
        ("b", &base, Limits { cpus: f64::NAN, ..Limits::default() }, vec![], "CPU limit"),
        ("b", &base, Limits::default(), mount("/usr", "/run"), "needs /run/corral"),
        ("b", &base, Limits::default(), mount("/usr", "/x/../proc"), "without `..`"),
        ("b", &base, Limits::default(), mount("/no/such", "/x"), "not a folder"),
    ] {
        let error = create(name, base, limits, mounts).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(matches!(sandbox.suspend().await, Err(Error::WrongState { state: State::Stopped, .. })));
    assert_eq!((rig.sandbox_ids().await.unwrap(), rig.count("scratch")), (vec![id("a")], 0));
}

#[tokio::test]
async fn a_probe_really_dumps_and_restores() {
    let rig = Rig::new().await;
    let steps = rig.probe().await;
    assert!(steps.iter().all(|step| step.outcome.is_ok()), "{steps:#?}");
    assert!(steps.iter().any(|step| step.name == "restore its memory"));
    assert_eq!((rig.count("sandboxes"), rig.count("snapshots")), (0, 0));
}

#[tokio::test]
async fn a_hundred_sandboxes_start_at_once_while_garbage_is_collected() {
    let rig = Rig::new().await;
    let start = async |index: usize| {
        let sandbox = rig.start(&format!("s{index}")).await;
        assert_eq!(sandbox.sh(&format!("echo {index} >> file; cat file")).await, index.to_string());
        sandbox.checkpoint(sandbox.id(), Memory::Without).await.unwrap();
    };
    tokio::select! {
        _ = join_all((0..100).map(start)) => {}
        () = until("the starts end", async || rig.collect_garbage().await.unwrap() > 0) => panic!("a layer in use was freed"),
    }
    assert_eq!(rig.live_ids().await.unwrap().len(), 100);
    join_all(
        rig.sandbox_ids().await.unwrap().iter().map(async |id| rig.sandbox(id).destroy().await.unwrap()),
    )
    .await;
}
