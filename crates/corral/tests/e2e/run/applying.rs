//! What comes back, and what does not.

use std::{fs, os::unix::fs::MetadataExt};

use serde_json::json;

use super::{project, read, run, sandboxes, sh};
use crate::cli::Terminal;

#[test]
fn every_kind_of_change_is_applied() {
    let host = project(&[("gone/file", "1"), ("tool", "1"), ("was-file", "1"), ("was-folder/file", "1")]);
    let (setup, work) = (&host.setup, host.setup.work());
    sh(setup, "head -c 3000000 /dev/zero > large; ln -s tool was-link");
    let line = "run: rm -r gone was-*; chmod +x tool; mkdir was-file; echo a > was-file/in; echo b > was-folder; \
                echo c > was-link; ln -s tool link; printf '\\0' > \"$(printf 'odd \\377')\"; echo d > :colon";
    run(setup, &["--apply", line], "y\n").exited(0);
    let contents = ["was-file/in", "was-folder", "was-link", ":colon", "tool"].map(|name| read(setup, name));
    assert_eq!(contents, ["a\n", "b\n", "c\n", "d\n", "1"]);
    assert!(!work.join("gone").exists() && fs::metadata(work.join("tool")).unwrap().mode() & 0o100 != 0);
    sh(setup, "test $(readlink link) = tool; test -s \"$(printf 'odd \\377')\"");
    assert_eq!(sandboxes(&host), json!([]));
}

#[test]
fn a_file_edited_here_meanwhile_is_left_alone() {
    let host = project(&[("both", "old"), ("doomed", "old"), ("theirs", "old")]);
    let setup = &host.setup;
    run(setup, &["--name", "job", "run: rm doomed; echo agent | tee both theirs twin"], "y\nn\n").exited(0);
    sh(setup, "echo mine | tee both doomed twin");
    let ran = run(setup, &["--name", "job", "--apply"], "").exited(3);
    let expected = [
        "both modified left_alone",
        "doomed deleted left_alone",
        "theirs modified applied",
        "twin added left_alone",
    ];
    assert_eq!(ran.changes(), expected);
    assert_eq!(["both", "doomed", "twin"].map(|name| read(setup, name)), ["mine\n"; 3]);

    ran.noted("corral sandbox cp job:both ./both.sandbox");
    host.cli_json(&["sandbox", "cp", "job:both", "./both.sandbox"]);
    sh(setup, "mv both.sandbox both; rm doomed twin");
    assert_eq!(run(setup, &["--name", "job", "--apply"], "").exited(0).changes(), ["twin added applied"]);
}

#[test]
fn an_edit_made_while_the_diff_is_read_is_safe_too() {
    let host = project(&[("file", "old")]);
    let command = "corral run --agent mock --permission-mode bypass 'run: echo agent > file'";
    let mut terminal = Terminal::run(&host.setup, command);
    terminal.wait_for("Apply 1 change");
    sh(&host.setup, "echo mine > file");
    assert_eq!(terminal.press("y\n").wait_for("Left file alone").wait_for("is kept").exit_code(), 3);
    assert_eq!(read(&host.setup, "file"), "mine\n");
}

#[test]
fn nothing_is_written_outside_through_a_link_or_into_git() {
    let host = project(&[("../outside/file", "safe")]);
    let setup = &host.setup;
    sh(setup, "git init -q; ln -s ../outside door; ln -s ../outside/file window");
    let line = "run: mkdir -p door sub/.GIT .git/hooks; ln -s ../outside exit; \
                echo bad | tee door/file window .git/hooks/pre-commit sub/.GIT/config";
    let ran = run(setup, &["--apply", line], "y\n").exited(3).noted("left out links");
    assert_eq!(
        ran.changes(),
        ["door/file added left_alone", "exit added left_alone", "window added left_alone"]
    );
    assert_eq!(read(setup, "../outside/file"), "safe");
    sh(setup, "test ! -e .git/hooks/pre-commit; test ! -e sub; test ! -L exit");
}

#[test]
fn work_that_does_not_come_back_keeps_the_sandbox_but_a_cache_does_not() {
    let host = project(&[(".gitignore", "dist/\n")]);
    let setup = &host.setup;
    let commit = "git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m message";
    sh(setup, &format!("git init -q; git add .; {commit}"));
    let ran = run(setup, &["run: git status; mkdir __pycache__; touch __pycache__/a"], "y\n").exited(0);
    assert_eq!((ran.changes().len(), sandboxes(&host)), (0, json!([])));

    let ran = run(setup, &["run: mkdir dist; head -c 3000000 /dev/zero > dist/a"], "y\n").exited(0);
    assert_eq!((&ran.result()["ignored"], &ran.result()["kept"]), (&json!(["dist"]), &json!(true)));
    let ran = run(setup, &[&format!("run: {commit}")], "y\n").exited(0).noted("Commits stay");
    assert_eq!(ran.result()["kept"], true);
}
