//! The host is killed at moments spread over each call, and another takes over.

use std::time::{Duration, Instant};

use corral_sandbox::{Base, Error, Limits, Memory, Sandbox, State};

use crate::{
    driver::Driver,
    images::bash,
    rig::{Rig, Shell, cgroup_of, id, settings},
};

const MOMENTS: u32 = 8;

/// Runs `command` once to time it, and then kills its host ever later into it. `check` looks at what
/// is left, and returns the sandbox to the state in which the command applies.
async fn interrupt(rig: &mut Rig, command: &str, mut check: impl AsyncFnMut(&Rig, Sandbox)) {
    let mut whole = Duration::ZERO;
    for moment in [None].into_iter().chain((0..MOMENTS).map(Some)) {
        let mut host = Driver::new(&rig.data());
        host.call("capabilities");
        let start = Instant::now();
        match moment {
            None => whole = (host.call(command), start.elapsed()).1,
            Some(moment) => {
                command.split(" ;; ").for_each(|command| host.send(command));
                // Squared, because most of the steps come before the runtime's long one.
                tokio::time::sleep(whole * moment.pow(2) / (MOMENTS - 1).pow(2)).await;
            }
        }
        drop(host);
        rig.reopen(settings()).await;
        check(rig, rig.sandbox(&id("a"))).await;
    }
    rig.collect_garbage().await.unwrap();
    assert_eq!(rig.count("scratch"), 0);
}

#[tokio::test]
async fn no_crash_during_a_suspend_or_a_resume_loses_memory() {
    let mut rig = Rig::new().await;
    rig.start("a").await.start_counter().await;
    let mut expected = 1..;
    let mut carry_on = async |sandbox: &Sandbox| {
        assert!(matches!(sandbox.state().await.unwrap(), State::Running | State::Suspended));
        sandbox.resume().await.unwrap();
        assert_eq!(Some(sandbox.count().await), expected.next());
    };
    interrupt(&mut rig, "suspend a", async |_, sandbox| carry_on(&sandbox).await).await;
    rig.sandbox(&id("a")).suspend().await.unwrap();
    interrupt(&mut rig, "resume a", async |_, sandbox| {
        carry_on(&sandbox).await;
        sandbox.suspend().await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_checkpoint_cut_short_is_whole_or_absent_and_the_sandbox_runs_on() {
    let mut rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.sh("date +%N > stamp").await;
    interrupt(&mut rig, "checkpoint a s+memory", async |rig, sandbox| {
        assert_eq!(sandbox.state().await.unwrap(), State::Running);
        match rig.create(&id("b"), Base::Snapshot(id("s"), Memory::With), Limits::default(), vec![]).await {
            Err(Error::NotFound(_)) => {}
            clone => {
                let clone = clone.unwrap();
                clone.resume().await.unwrap();
                assert_eq!(clone.sh("cat stamp").await, sandbox.sh("cat stamp").await);
                clone.destroy().await.unwrap();
                rig.delete_snapshot(&id("s")).await.unwrap();
            }
        }
        sandbox.sh("date +%N > stamp").await;
    })
    .await;
}

#[tokio::test]
async fn a_rollback_cut_short_leaves_the_old_run_or_the_new_files() {
    let mut rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.checkpoint(&id("s"), Memory::Without).await.unwrap();
    sandbox.sh("touch later").await;
    interrupt(&mut rig, "rollback a s", async |_, sandbox| {
        let state = sandbox.state().await.unwrap();
        sandbox.start().await.unwrap();
        assert_eq!(sandbox.sh("ls; touch later").await, if state == State::Running { "later" } else { "" });
    })
    .await;
}

#[tokio::test]
async fn a_create_cut_short_leaves_no_stray_process_or_cgroup() {
    let mut rig = Rig::new().await;
    rig.host_image().await;
    let mut cgroups = None;
    interrupt(&mut rig, "create cut ;; start cut", async |rig, _| {
        let sandbox = rig.sandbox(&id("cut"));
        if sandbox.start().await.is_ok() {
            sandbox.sh("true").await;
            cgroups = cgroup_of(sandbox.pid().await.unwrap().unwrap()).parent().map(ToOwned::to_owned);
        }
        sandbox.destroy().await.unwrap();
        assert_eq!(bash(cgroups.as_ref().unwrap(), "ls | grep corral-cut- || :"), "");
        assert_eq!(rig.count("live"), 0);
    })
    .await;
}

#[tokio::test]
async fn after_a_reboot_the_suspended_resume_and_the_rest_have_their_files() {
    let mut rig = Rig::new().await;
    let (suspended, running) = (rig.start("suspended").await, rig.start("running").await);
    suspended.start_counter().await;
    assert_eq!(suspended.count().await, 1);
    suspended.suspend().await.unwrap();
    running.sh("echo kept > file").await;

    // What a reboot leaves: a record from another boot, whose pid now belongs to somebody else.
    let bystander = rig.start("bystander").await;
    running.stop().await.unwrap();
    let stale = r#"mkdir live/running; sed 's/"boot":"/&0/' live/bystander/run.json > live/running/run.json"#;
    bash(&rig.data(), stale);
    rig.reopen(settings()).await;

    let (suspended, running) = (rig.sandbox(suspended.id()), rig.sandbox(running.id()));
    assert_eq!(running.state().await.unwrap(), State::Stopped);
    running.start().await.unwrap();
    suspended.resume().await.unwrap();
    assert_eq!((running.sh("cat file").await, suspended.count().await), ("kept".into(), 2));
    assert_eq!(bystander.sh("echo alive").await, "alive");
}
