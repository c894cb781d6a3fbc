//! The first command on a machine, with no host running.

use std::{fs, net::TcpListener, time::Instant};

use corral_testkit::{PATIENCE, Setup, Signal, binary, is_alive, signal};
use serde_json::Value;

use super::{Ran, copying::make_toolchains, read, run, sh};
use crate::sandbox_cli::piped;

const HELLO: &str = "run: echo hello > hello.txt";

/// A host that a command said it had started. Dropping it deletes its sandboxes and stops it.
struct Started<'a> {
    setup: &'a Setup,
    pid: u32,
}

impl<'a> Started<'a> {
    fn by(ran: &Ran, setup: &'a Setup) -> Self {
        let (_, rest) = ran.notes.split_once("To stop it: kill ").expect(&ran.notes);
        Self { setup, pid: rest.lines().next().unwrap().parse().unwrap() }
    }
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        let list = piped(self.setup, &["sandbox", "list"], "").stdout;
        let list: Value = serde_json::from_slice(&list).unwrap_or_default();
        for sandbox in list["sandboxes"].as_array().into_iter().flatten() {
            piped(self.setup, &["sandbox", "delete", sandbox["id"].as_str().unwrap()], "");
        }
        signal(self.pid, Signal::TERM);
        let since = Instant::now();
        while is_alive(self.pid) && since.elapsed() < PATIENCE {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }
}

/// A machine on which something else has the host's port, so that no test calls another's host.
fn fresh_machine() -> (Setup, TcpListener) {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    (Setup::host().config(&format!("port = {}", taken.local_addr().unwrap().port())), taken)
}

#[test]
fn the_first_run_starts_a_host_that_allows_the_toolchains() {
    let (setup, _taken) = fresh_machine();
    make_toolchains(&setup);
    let ran = run(&setup, &[HELLO], "y\ny\n");
    let _host = Started::by(&ran, &setup);
    ran.exited(0).noted("nvm, pyenv, rustup, uv");
    assert_eq!(read(&setup, "hello.txt"), "hello\n");

    let home = setup.home().display().to_string();
    let line = format!(
        "run: (node; python; cargo; uv; grep -r made-up-key {home}; touch {home}/.cargo/bin/new || echo read-only) > seen"
    );
    let again = run(&setup, &["--apply", &line], "y\n").exited(0);
    assert!(!again.notes.contains("Started a host"));
    let programs = ".nvm/versions/node/v20.1.0/bin/node\n.pyenv/versions/3.12.4/bin/python\n.cargo/bin/cargo";
    assert_eq!(read(&setup, "seen"), format!("{programs}\n.local/bin/uv\nread-only\n"));
}

#[test]
fn an_ordinary_user_needs_no_set_up_either() {
    let (setup, _taken) = fresh_machine();
    make_toolchains(&setup);
    // The build folder may be closed to that user.
    let program = setup.root().join("corral");
    fs::hard_link(binary(), &program).or_else(|_| fs::copy(binary(), &program).map(drop)).unwrap();
    sh(&setup, "mkdir ../data; chown -R 65534:65534 . ../home ../data");
    let mut command = setup.program("sh");
    let line = "yes | setpriv --reuid 65534 --regid 65534 --clear-groups ../corral run --agent mock 'run: uv > seen'";
    let ran = Ran::of(command.args(["-c", line]).output().unwrap());
    let _host = Started::by(&ran, &setup);
    ran.exited(0);
    assert_eq!(read(&setup, "seen"), ".local/bin/uv\n");
}

#[test]
fn without_runc_the_error_names_the_remedy_and_no_host_stays() {
    let (setup, _taken) = fresh_machine();
    // Hidden in a mount namespace of this command's own.
    let line = r#"for runc in /usr/*bin/runc /usr/local/*bin/runc; do [ ! -e $runc ] || mount --bind /dev/null $runc; done
                  exec "$0" run --agent mock hi"#;
    let output =
        setup.program("unshare").args(["--mount", "sh", "-ec", line]).arg(binary()).output().unwrap();
    Ran::of(output).exited(1).noted("sudo corral setup");
    assert!(fs::File::open(setup.data().join("host/lock")).unwrap().try_lock().is_ok());
}

#[test]
fn no_host_is_started_for_an_endpoint_that_was_named() {
    let setup = Setup::host();
    run(&setup, &["--endpoint", "http://127.0.0.1:1", HELLO], "").exited(1).noted("cannot reach");
    assert!(!setup.data().exists());
}
