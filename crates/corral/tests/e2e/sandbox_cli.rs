//! `corral sandbox`, piped and on a terminal.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Output, Stdio},
};

use corral_testkit::{Service, Setup};
use serde_json::{Value, json};

use crate::{cli::Terminal, host};

/// Runs the CLI with `input` piped to it.
pub fn piped(setup: &Setup, args: &[&str], input: &str) -> Output {
    let mut command = setup.cli(args);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

fn sandbox(host: &Service, line: &str) -> Value {
    host.cli_json(&["sandbox"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
}

#[tokio::test]
async fn a_sandbox_goes_through_its_whole_life() {
    let host = host::setup("").start();
    let created = sandbox(&host, "create box --memory-mb 300 --label team=a --env WORD=kept");
    assert_eq!((&created["status"], &created["memoryMb"]), (&json!("running"), &json!(300)));
    let inside = host.sandbox(&created);
    inside.sh("echo $WORD > file").await;

    let snapshot = sandbox(&host, "checkpoint box")["id"].as_str().unwrap().to_owned();
    inside.sh("rm file").await;
    sandbox(&host, &format!("rollback box {snapshot}"));
    assert_eq!(sandbox(&host, "suspend box")["status"], "suspended");
    assert_eq!(sandbox(&host, "resume box")["status"], "running");
    assert_eq!(sandbox(&host, "suspend box --mode freeze")["status"], "frozen");
    let forks = sandbox(&host, "fork box --count 2 --no-memory");
    assert_eq!(host.sandbox(&forks["sandboxes"][1]).sh("cat file").await, "kept");

    assert_eq!(sandbox(&host, "update box --label team=b")["memoryMb"], 300);
    assert_eq!(sandbox(&host, "list --label team=a")["sandboxes"].as_array().unwrap().len(), 2);
    assert!(sandbox(&host, "port box 8000")["url"].as_str().unwrap().starts_with("http://"));
    assert_eq!(sandbox(&host, "snapshots list box")["snapshots"][0]["id"], snapshot);
    sandbox(&host, &format!("snapshots delete {snapshot}"));
    assert_eq!(host.get(&format!("/v1/snapshots/{snapshot}")).await.status, 404);

    let deleted = piped(&host.setup, &["sandbox", "delete", "none", "box"], "");
    assert!(!deleted.status.success() && stderr(&deleted).contains("none"));
    let events = sandbox(&host, "events box")["events"].take();
    assert_eq!(events.as_array().unwrap().last().unwrap()["type"], "sandbox.deleted");
}

#[tokio::test]
async fn exec_has_the_streams_and_the_exit_code_of_its_command() {
    let (host, inside) = host::start().await;
    inside.suspend().await;
    let ran = piped(&host.setup, &["sandbox", "exec", "box", "sh", "-c", "cat; pwd >&2; exit 7"], "in\n");
    assert_eq!((ran.status.code(), &ran.stdout[..], &*stderr(&ran)), (Some(7), &b"in\n"[..], "/workspace\n"));
}

#[tokio::test]
async fn shell_is_interactive() {
    let (host, _) = host::start().await;
    let mut terminal = Terminal::run(&host.setup, "corral sandbox shell box");
    terminal.wait_for("$ ").press("test -t 0 && echo $((6 * 7))x\n").wait_for("42x").press("exit 5\n");
    assert_eq!(terminal.exit_code(), 5);
}

#[tokio::test]
async fn cp_copies_files_and_folders_both_ways() {
    let (host, inside) = host::start().await;
    let work = host.setup.work();
    fs::create_dir_all(work.join("tree/deep")).unwrap();
    fs::write(work.join("tree/deep/leaf"), "leaf").unwrap();
    fs::write(work.join("a:b"), "colon").unwrap();
    sandbox(&host, "cp tree box:copy");
    sandbox(&host, "cp ./a:b box:");
    assert_eq!(inside.sh("cat copy/deep/leaf a:b").await, "leafcolon");

    sandbox(&host, "cp box:/workspace/copy back");
    assert_eq!(sandbox(&host, "cp box:a:b back")["bytes"], 5);
    assert_eq!(fs::read_to_string(work.join("back/deep/leaf")).unwrap(), "leaf");
    assert_eq!(fs::read_to_string(work.join("back/a:b")).unwrap(), "colon");
    assert!(stderr(&piped(&host.setup, &["sandbox", "cp", "tree", "other"], "")).contains("NAME:PATH"));
}

#[tokio::test]
async fn a_status_reason_is_always_shown() {
    let host = host::setup("").args(&["--allow-mount", "."]).start();
    sandbox(&host, "create box");
    let snapshot = sandbox(&host, "checkpoint box --memory")["id"].take();
    let args =
        ["sandbox", "create", "copy", "--mount", ".:/mnt/work", "--snapshot", snapshot.as_str().unwrap()];
    let said = stderr(&piped(&host.setup, &args, ""));
    assert!(said.contains("only the snapshot's files"), "{said}");
    for command in ["list", "get copy"] {
        let mut terminal = Terminal::run(&host.setup, &format!("corral sandbox {command}"));
        assert_eq!(terminal.wait_for("running").wait_for("only the snapshot's files").exit_code(), 0);
    }
}

#[tokio::test]
async fn events_can_be_followed() {
    let (host, inside) = host::start().await;
    let mut follower = host.setup.cli(&["sandbox", "events", "-f"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let first = lines.next();
    inside.control.delete("").await;
    let second = lines.next();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert!(first.unwrap().unwrap().contains("sandbox.created"));
    assert!(second.unwrap().unwrap().contains("sandbox.deleted"));
}
