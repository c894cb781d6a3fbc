use std::time::{Duration, Instant};

use corral_sandbox::{Enforcement, Limits, Sandbox, State};

use crate::rig::{Rig, Shell, until};

async fn limited(rig: &Rig, limits: Limits) -> Sandbox {
    // As a warm sandbox gets its limits: after it has started.
    let sandbox = rig.start("limited").await;
    sandbox.set_limits(limits).await.unwrap();
    sandbox
}

/// Runs a script while polling the disk, as a host does.
async fn polled(sandbox: &Sandbox, script: &str) -> (i32, String) {
    tokio::select! {
        answer = sandbox.try_as(1000, script) => answer,
        () = until("the script ends", async || sandbox.poll_disk().await.is_err()) => panic!("a poll failed"),
    }
}

#[tokio::test]
async fn a_memory_hog_is_killed_and_the_sandbox_lives() {
    let rig = Rig::new().await;
    assert_eq!(rig.capabilities().memory, Enforcement::Hard);
    let sandbox = limited(&rig, Limits { memory_mb: 64, ..Limits::default() }).await;
    for _ in ["as changed", "as restored"] {
        assert_eq!(sandbox.try_as(1000, "python3 -c 'b\"x\" * (256 << 20)'; exit $?").await.0, 137);
        assert_eq!(sandbox.usage().await.unwrap().oom_kills, 1);
        let counters =
            "cat /sys/fs/cgroup/memory/memory.oom_control /sys/fs/cgroup/memory.events 2>/dev/null || :";
        assert!(sandbox.root(counters).await.contains("oom_kill 1"));
        sandbox.suspend().await.unwrap();
        sandbox.resume().await.unwrap();
    }
    sandbox.set_limits(Limits::default()).await.unwrap();
    sandbox.sh("python3 -c 'b\"x\" * (256 << 20)'; head -c 100M /dev/zero > /dev/shm/held").await;
    let error = sandbox.set_limits(Limits { memory_mb: 64, ..Limits::default() }).await.unwrap_err();
    assert!(error.to_string().contains("more than the new limit"), "{error}");
}

#[tokio::test]
async fn a_fork_bomb_stops_neither_a_neighbour_nor_its_own_deletion() {
    let rig = Rig::new().await;
    let sandbox = limited(&rig, Limits { pids: 64, cpus: 0.2, ..Limits::default() }).await;
    let bomb = "import os, time\nend = time.time() + 120\nwhile time.time() < end:\n try: os.fork()\n except OSError: pass";
    sandbox.sh(&format!("python3 -c '{bomb}' >/dev/null 2>&1 &")).await;
    until("it is at its limit", async || sandbox.usage().await.unwrap().pids >= 64).await;

    let (start, before) = (Instant::now(), sandbox.usage().await.unwrap().cpu);
    assert_eq!(
        rig.start("neighbour").await.sh("python3 -c 'import time; time.sleep(1); print(1)'").await,
        "1"
    );
    let used = sandbox.usage().await.unwrap().cpu - before;
    assert!(used < start.elapsed().mul_f64(0.2) + Duration::from_millis(200), "{used:?}");
    sandbox.destroy().await.unwrap();
}

#[tokio::test]
async fn a_disk_filler_is_stopped_and_deleting_makes_room() {
    let rig = Rig::new().await;
    assert!(matches!(rig.capabilities().disk, Enforcement::Soft(_)));
    let sandbox = limited(&rig, Limits { disk_mb: 32, ..Limits::default() }).await;
    assert!(sandbox.try_as(1000, "fallocate -l 1G big").await.1.contains("not supported"));
    let fill = "for i in $(seq 2000); do head -c 1M /dev/zero >&3 || exit; done";
    let (code, output) = polled(&sandbox, &format!("exec 3>big; {fill}")).await;
    assert!(code != 0 && output.contains("File too large"), "{output}");

    // It stays full over a suspend, and can be cleaned up after it.
    sandbox.suspend().await.unwrap();
    sandbox.resume().await.unwrap();
    assert!(sandbox.poll_disk().await.unwrap().full);
    sandbox.sh("rm big").await;
    assert!(!sandbox.poll_disk().await.unwrap().full);
    sandbox.sh("echo fits > small").await;

    // A deleted file counts while it is open, and lifting the block gets the work killed.
    assert_ne!(polled(&sandbox, &format!("exec 3>big; rm big; {fill}")).await.0, 0);
    until("there is room", async || !sandbox.poll_disk().await.unwrap().full).await;
    let evade = "for i in $(seq 2000); do ulimit -Sf unlimited; head -c 1M /dev/zero >> big; done";
    assert_eq!(polled(&sandbox, evade).await.0, -1);
    assert_eq!(sandbox.state().await.unwrap(), State::Running);
}

#[tokio::test]
async fn endlessly_nested_folders_count_as_full_and_can_be_deleted() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.sh("python3 -c 'import os\nfor _ in range(5000): os.mkdir(\"d\"); os.chdir(\"d\")'").await;
    assert!(sandbox.poll_disk().await.unwrap().full);
    let error = sandbox.checkpoint(&crate::rig::id("s"), false.into()).await.unwrap_err();
    assert!(error.to_string().contains("nested more than"), "{error}");
    assert_eq!(sandbox.sh("echo alive").await, "alive");
    sandbox.destroy().await.unwrap();
    assert_eq!(rig.count("scratch"), 0);
}

#[tokio::test]
async fn a_sandbox_at_its_limits_is_restored_and_stays_bound_by_them() {
    let rig = Rig::new().await;
    let sandbox = limited(&rig, Limits { memory_mb: 48, pids: 16, ..Limits::default() }).await;
    sandbox.sh("head -c 40M /dev/urandom > /dev/shm/held; for i in 1 2 3 4 5 6 7 8 9 0 1 2 3 4; do sleep 600 >/dev/null 2>&1 & done").await;
    sandbox.suspend().await.unwrap();
    assert!(sandbox.set_limits(Limits { memory_mb: 32, ..Limits::default() }).await.is_err());
    sandbox.resume().await.unwrap();
    assert_eq!(sandbox.usage().await.unwrap().pids, 15);
    assert!(sandbox.try_as(1000, "sleep 600 >/dev/null 2>&1 & wait").await.1.contains("fork"));
}
