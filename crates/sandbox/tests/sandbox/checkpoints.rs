use corral_sandbox::{Base, Limits, Memory, Sandbox, Snapshot, State};

use crate::rig::{Rig, Shell, id};

async fn checkpoint(sandbox: &Sandbox, name: &str) -> Snapshot {
    sandbox.checkpoint(&id(name), Memory::Without).await.unwrap()
}

/// Everything about the files in a folder that a checkpoint must keep.
async fn describe(sandbox: &Sandbox, dirs: &str) -> String {
    let script = format!(
        r"find {dirs} -type d -printf '%p/ %m %U:%G %T@\n' -o -printf '%p %y %m %U:%G %n %s %T@ %l\n' | sort
          find {dirs} -type f -size -1000 | sort | xargs -rd '\n' md5sum
          getfattr -Rhdm- {dirs} 2>/dev/null | sort"
    );
    sandbox.root(&script).await
}

#[track_caller]
fn assert_same(restored: &str, original: &str, when: &str) {
    let only_in = |a: &str, b: &str| -> Vec<String> {
        a.lines().filter(|line| !b.lines().any(|other| other == *line)).map(Into::into).collect()
    };
    let (gained, lost) = (only_in(restored, original), only_in(original, restored));
    assert!(restored == original, "after {when}\ngained {gained:#?}\nlost {lost:#?}");
}

#[tokio::test]
async fn a_checkpoint_keeps_every_kind_of_file_and_change() {
    let rig = Rig::new().await;
    let source = rig.start("source").await;
    let dirs = "/workspace /etc/apt /usr/share/base-files";
    let rounds = [
        r#"mkdir -p a/b gone; echo 1 > a/b/file; ln a/b/file hard; ln -s /etc/shadow link; mkfifo pipe; echo 2 > gone/file
           printf x > "$(printf 'odd %%+\377')"; truncate -s 5G sparse; echo end >> sparse
           cp /bin/true suid; chown 5:6 suid; chmod 4711 suid; setfattr -n user.note -v hello a hard
           setfacl -d -m u:7:rx a; rm /usr/share/base-files/motd; rm -r /etc/apt/apt.conf.d"#,
        "echo more >> hard; rm -r gone pipe; mkdir pipe; echo 3 > gone; mkdir /etc/apt/apt.conf.d; mv /etc/apt/keyrings keys",
        "mv a moved; mv keys moved/b/; chmod 700 /workspace; echo back > /usr/share/base-files/motd",
    ];
    for (round, script) in rounds.iter().enumerate() {
        source.root(script).await;
        let snapshot = checkpoint(&source, &format!("s{round}")).await;
        assert!(snapshot.changed_bytes < 1 << 20, "holes were copied");
        let copy = rig.start_from(&format!("copy{round}"), snapshot.id.as_str()).await;
        assert_same(&describe(&copy, dirs).await, &describe(&source, dirs).await, script);
    }
}

#[tokio::test]
async fn a_checkpoint_copies_only_what_changed() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.sh("head -c 20M /dev/urandom > big; mkdir many; cd many; seq 500 | xargs touch").await;
    assert!(checkpoint(&sandbox, "first").await.changed_bytes > 20 << 20);
    assert_eq!(checkpoint(&sandbox, "same").await.changed_bytes, 0);
    sandbox.sh("echo x > many/7").await;
    assert!(checkpoint(&sandbox, "small").await.changed_bytes < 32 << 10);

    let clone = rig.start_from("b", "small").await;
    clone.sh("python3 -c 'import os; os.rename(\"many\", \"renamed\")'").await;
    assert!(checkpoint(&clone, "renamed").await.changed_bytes < 32 << 10);
}

#[tokio::test]
async fn a_write_through_a_mapping_is_seen_by_the_next_checkpoint() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    let writer = "import mmap; f = open('db', 'r+b'); m = mmap.mmap(f.fileno(), 1)
while True: m[:] = open('in', 'rb').read(); open('out', 'w').close()";
    sandbox.sh(&format!("echo 0 > db; mkfifo in out; python3 -c \"{writer}\" >/dev/null 2>&1 &")).await;
    for value in ["1", "2", "3"] {
        sandbox.sh(&format!("printf {value} > in; cat out")).await;
        checkpoint(&sandbox, value).await;
        assert_eq!(rig.start_from(value, value).await.sh("cat db").await, value);
    }
}

#[tokio::test]
async fn a_change_to_one_name_of_a_snapshots_file_reaches_the_others() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.sh("mkdir far; echo -n 0 > one; ln one two; ln one far/three").await;
    checkpoint(&sandbox, "s0").await;
    for (round, change, seen) in [(1, "echo -n 1 >> one", "01 3"), (2, "echo -n 2 >> two; rm two", "012 2")] {
        let clone = rig.start_from(&format!("b{round}"), &format!("s{}", round - 1)).await;
        clone.sh(change).await;
        if round == 2 {
            clone.stop().await.unwrap();
        }
        checkpoint(&clone, &format!("s{round}")).await;
        let copy = rig.start_from(&format!("c{round}"), &format!("s{round}")).await;
        assert_eq!(copy.sh("cat far/three; stat -c ' %h' one").await, seen);
    }
}

/// Random changes, with folders of lower layers renamed among them, across deltas, rollbacks and flattening.
#[tokio::test]
async fn any_history_restores_to_the_files_it_had() {
    const CHANGES: &str = r#"
import os, random, shutil, sys
random.seed(int(sys.argv[1]))
for _ in range(6):
    tree = sorted(os.walk("/workspace"))
    dirs = [dir for dir, _, _ in tree]
    entries = dirs[1:] + sorted(f"{dir}/{name}" for dir, _, names in tree for name in names)
    new, old = f"{random.choice(dirs)}/{random.choice('abcd')}", random.choice(entries or ["none"])
    try:
        match random.choice("dddfffmmmmrwwl"):
            case "d": os.makedirs(new + "/" + random.choice("abcd"))
            case "f": open(new, "x").write(str(random.random()))
            case "w": open(old, "a").write("+")
            case "l": os.link(old, new) 
            case "m": os.rename(random.choice([old, *dirs[1:]]), new)
            case "r": shutil.rmtree(old) if os.path.isdir(old) else os.remove(old)
    except OSError:
        pass
"#;
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.sh(&format!("cat > /tmp/changes.py <<'EOF'{CHANGES}EOF")).await;
    let mut history = Vec::new();
    for round in 0..90 {
        sandbox.sh(&format!("python3 -SE /tmp/changes.py {round}")).await;
        let name = format!("s{round}");
        checkpoint(&sandbox, &name).await;
        let files = describe(&sandbox, "/workspace").await;
        if round % 7 == 6 {
            sandbox.rollback(&id(&name), Memory::Without).await.unwrap();
            sandbox.start().await.unwrap();
            assert_same(&describe(&sandbox, "/workspace").await, &files, &name);
        }
        history.push((name, files));
    }
    for (name, files) in history.iter().step_by(4) {
        assert_same(&describe(&rig.start_from(name, name).await, "/workspace").await, files, name);
    }
}

#[tokio::test]
async fn a_thousand_checkpoints_in_a_row_restore_and_are_freed() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    let layers = rig.count("layers");
    sandbox.sh("head -c 8M /dev/urandom > big").await;
    for round in 1..=1000 {
        sandbox.sh(&format!("echo {round} > last; echo {round} >> all")).await;
        checkpoint(&sandbox, &format!("s{round}")).await;
    }
    let last = rig.snapshot(&id("s1000")).await.unwrap();
    assert!(last.file_bytes() < 10 << 20, "the chain was not flattened");
    let middle = rig.start_from("b", "s500").await;

    // What was made from a snapshot needs neither it nor its source.
    sandbox.destroy().await.unwrap();
    for round in 1..1000 {
        std::fs::remove_dir_all(rig.data().join(format!("snapshots/s{round}"))).unwrap();
    }
    assert!(rig.collect_garbage().await.unwrap() > 900);
    middle.stop().await.unwrap();
    middle.start().await.unwrap();
    assert_eq!(middle.sh("cat last; wc -l < all; wc -c < big").await, "500\n500\n8388608");
    middle.rollback(&last.id, Memory::With).await.unwrap();
    rig.delete_snapshot(&last.id).await.unwrap();
    rig.collect_garbage().await.unwrap();
    middle.start().await.unwrap();
    assert_eq!(middle.sh("cat last; wc -l < all; wc -c < big").await, "1000\n1000\n8388608");

    middle.destroy().await.unwrap();
    rig.collect_garbage().await.unwrap();
    assert_eq!((rig.count("layers"), rig.count("scratch")), (layers, 0));
}

#[tokio::test]
async fn a_checkpoint_is_whole_after_the_one_before_it_was_freed() {
    let rig = Rig::new().await;
    let sandbox = rig.start("a").await;
    sandbox.sh("echo 1 > one").await;
    checkpoint(&sandbox, "first").await;
    rig.delete_snapshot(&id("first")).await.unwrap();
    assert_eq!(rig.collect_garbage().await.unwrap(), 1);
    sandbox.sh("echo 2 > two").await;
    sandbox.stop().await.unwrap();
    assert_eq!(sandbox.checkpoint(&id("second"), Memory::With).await.unwrap().memory_bytes, None);

    let copy = rig
        .create(&id("b"), Base::Snapshot(id("second"), Memory::With), Limits::default(), vec![])
        .await
        .unwrap();
    assert_eq!(copy.state().await.unwrap(), State::Stopped);
    copy.start().await.unwrap();
    assert_eq!(copy.sh("cat one two").await, "1\n2");
}
