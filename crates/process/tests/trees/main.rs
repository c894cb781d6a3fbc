use std::time::Duration;

use corral_process::{Child, Command, Signal, SpawnError, TerminalSize, User};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

const LONG: Duration = Duration::from_secs(30);

fn sh(script: &str) -> Command {
    Command::new("sh").args(["-c", script])
}

async fn stdout_of(command: Command) -> String {
    command.run(LONG, 1 << 20).await.unwrap().stdout.text()
}

/// A tree whose members leave the session, lose their parent or drop their variables, and their pids.
async fn scattered_tree() -> (Child, Vec<String>) {
    let script = r#"stay='trap "" TERM; echo $$; exec sleep 600'
        sh -c "$stay" & (setsid sh -c "$stay" &); env -i setsid sh -c "$stay" & wait"#;
    let mut child = sh(script).spawn().await.unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut pids = Vec::new();
    while pids.len() < 3 {
        pids.push(lines.next_line().await.unwrap().unwrap());
    }
    (child, pids)
}

fn is_alive(pid: &String) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[tokio::test]
async fn a_child_reads_its_input_and_reports_its_exit() {
    let mut child = sh("cat; exit 3").spawn().await.unwrap();
    child.stdin.take().unwrap().write_all(b"hello").await.unwrap();
    let mut output = String::new();
    child.stdout.take().unwrap().read_to_string(&mut output).await.unwrap();
    assert_eq!((output.as_str(), child.wait().await.code), ("hello", Some(3)));
    assert!(!child.has_descendants().await);
    assert!(child.signal(Signal::TERM).await.is_err());
}

#[tokio::test]
async fn ending_a_tree_reaches_every_member() {
    let (child, pids) = scattered_tree().await;
    assert!(child.has_descendants().await);
    assert_eq!(child.end(Duration::from_millis(50)).await.signal, Some(15));
    assert!(!pids.iter().any(is_alive));
}

#[tokio::test]
async fn dropping_a_child_kills_its_tree() {
    let (child, pids) = scattered_tree().await;
    drop(child);
    let gone = async {
        while pids.iter().any(is_alive) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(LONG, gone).await.expect("the tree outlived its owner");
}

#[tokio::test]
async fn a_child_starts_clean() {
    let _inheritable = rustix::io::dup(std::io::stdin()).unwrap();
    assert_eq!(stdout_of(sh("ls /proc/$$/fd")).await, "0\n1\n2\n");
    let masks = stdout_of(Command::new("grep").args(["-E", "^Sig(Blk|Ign)", "/proc/self/status"])).await;
    assert!(masks.lines().all(|line| line.ends_with("0000000")), "{masks}");
    assert_eq!(stdout_of(sh("cat /proc/self/oom_score_adj")).await, "500\n");
    let env = stdout_of(Command::new("env").env_clear().env("A", "1")).await;
    assert!(env.starts_with("A=1\nCORRAL_TREE=") && env.lines().count() == 2, "{env}");
}

#[tokio::test]
async fn a_terminal_has_its_size_and_controls_the_child() {
    let command = sh("stty size </dev/tty").terminal(TerminalSize { cols: 100, rows: 30 });
    assert_eq!(stdout_of(command).await, "30 100\r\n");
}

#[tokio::test]
async fn another_user_gets_its_own_ids_and_streams() {
    let command =
        sh("echo $(id -u) $(id -G) $USER >/dev/stdout").cwd("/").user(User::lookup("4321").unwrap());
    if rustix::process::geteuid().is_root() {
        assert_eq!(stdout_of(command).await, "4321 4321 4321\n");
    } else {
        assert!(matches!(command.spawn().await, Err(SpawnError::User { .. })));
    }
}

#[tokio::test]
async fn a_failed_start_names_its_step() {
    assert!(matches!(Command::new("no-such-program").spawn().await, Err(SpawnError::NotFound(_))));
    assert!(matches!(Command::new("/etc/passwd").spawn().await, Err(SpawnError::Program { .. })));
    assert!(matches!(sh("").cwd("/no/such").spawn().await, Err(SpawnError::Folder { .. })));
    assert!(matches!(sh("\0").spawn().await, Err(SpawnError::Invalid(_))));
}

#[tokio::test]
async fn children_started_in_other_ways_keep_their_exit_status() {
    for _ in 0..20 {
        let mut other = std::process::Command::new("true").spawn().unwrap();
        assert_eq!(stdout_of(sh("echo ours")).await, "ours\n");
        assert!(other.wait().unwrap().success());
    }
}
