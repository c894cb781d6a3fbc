use corral_sandbox::{Base, Error, Limits, Memory, State};

use crate::rig::{Rig, Shell, cgroup_of, id, is_alive};

#[tokio::test]
async fn every_round_of_suspend_and_resume_keeps_memory_and_files() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.start_counter().await;
    for round in 1..=5 {
        assert_eq!(sandbox.count().await, round);
        sandbox.sh(&format!("echo -n {round} | tee -a log /dev/shm/log")).await;
        let pid = sandbox.pid().await.unwrap().unwrap();
        let cgroup = cgroup_of(pid);
        if round % 2 == 0 {
            sandbox.freeze().await.unwrap();
        }
        sandbox.suspend().await.unwrap();
        assert!(!is_alive(pid) && !cgroup.exists());
        assert_eq!(sandbox.state().await.unwrap(), State::Suspended);
        sandbox.resume().await.unwrap();
    }
    assert_eq!(sandbox.sh("cat log /dev/shm/log").await, "1234512345");
}

#[tokio::test]
async fn clones_and_rollbacks_carry_on_from_the_same_memory() {
    let rig = Rig::new().await;
    let source = rig.start("source").await;
    source.start_counter().await;
    source.sh("echo kept > file").await;
    assert_eq!(source.count().await, 1);
    source.checkpoint(&id("s"), Memory::With).await.unwrap();
    source.sh("echo later > file").await;
    assert_eq!((source.count().await, source.count().await), (2, 3));

    let limits = Limits { pids: 77, ..Limits::default() };
    for name in ["a", "b"] {
        let clone =
            rig.create(&id(name), Base::Snapshot(id("s"), Memory::With), limits, vec![]).await.unwrap();
        clone.resume().await.unwrap();
        assert_eq!((clone.count().await, clone.sh("cat file").await), (2, "kept".into()));
        // A clone has a cgroup of its own, and sees that one.
        assert_eq!(clone.sh("cat $(find /sys/fs/cgroup -name pids.max)").await, "77");
    }
    assert_eq!(source.rollback(&id("s"), Memory::With).await.unwrap(), State::Suspended);
    source.resume().await.unwrap();
    assert_eq!((source.count().await, source.sh("cat file").await), (2, "kept".into()));

    // A clone can be suspended and cloned in its turn, with its ancestors gone.
    source.destroy().await.unwrap();
    rig.delete_snapshot(&id("s")).await.unwrap();
    rig.collect_garbage().await.unwrap();
    let clone = rig.sandbox(&id("a"));
    clone.suspend().await.unwrap();
    clone.checkpoint(&id("t"), Memory::With).await.unwrap();
    let second = rig.create(&id("c"), Base::Snapshot(id("t"), Memory::With), limits, vec![]).await.unwrap();
    for sandbox in [clone, second] {
        sandbox.resume().await.unwrap();
        assert_eq!(sandbox.count().await, 3);
    }
}

#[tokio::test]
async fn a_failed_dump_says_why_and_the_sandbox_runs_on() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.start_counter().await;
    let connection = sandbox.connect().await.unwrap();
    let error = sandbox.suspend().await.unwrap_err();
    assert!(matches!(&error, Error::DumpFailed(why) if why.contains("unix")), "{error}");
    assert!(matches!(sandbox.checkpoint(&id("s"), Memory::With).await, Err(Error::DumpFailed(_))));
    drop(connection);
    assert_eq!((sandbox.state().await.unwrap(), sandbox.count().await), (State::Running, 1));
    assert_eq!((rig.count("scratch"), rig.count("snapshots")), (0, 0));
    sandbox.suspend().await.unwrap();
}
