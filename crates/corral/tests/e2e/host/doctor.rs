//! `corral doctor` and `corral setup`.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::MetadataExt,
    process::{Command, Stdio},
};

use corral_testkit::{Api, Setup};
use serde_json::Value;

fn doctor(setup: &Setup) -> (bool, Value) {
    let output = setup.cli(&["doctor"]).output().unwrap();
    let report = serde_json::from_slice(&output.stdout);
    (
        output.status.success(),
        report.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr))),
    )
}

fn check<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()
}

#[test]
fn the_doctor_restores_a_real_sandbox_and_leaves_nothing() {
    let setup = Setup::host();
    let (ok, report) = doctor(&setup);
    assert!(ok && check(&report, "restore its memory")["status"] == "ok", "{report}");
    assert_eq!(check(&report, "limit disk")["status"], "soft");
    assert!(!setup.data().join("doctor").exists());
}

#[test]
fn the_doctor_names_what_is_missing_and_the_remedy() {
    let (ok, report) = doctor(&Setup::host().config("[runtime]\ncriu = '/no/criu'"));
    assert!(
        ok && check(&report, "save its memory")["remedy"].as_str().unwrap().contains("corral setup"),
        "{report}"
    );
    let (ok, report) = doctor(&Setup::host().config("[runtime]\npath = '/no/runc'"));
    assert!(
        !ok && check(&report, "start a sandbox")["reason"].as_str().unwrap().contains("/no/runc"),
        "{report}"
    );
}

#[tokio::test]
async fn setup_writes_a_service_whose_token_only_its_user_is_given() {
    let setup = Setup::host();
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    // `daemon` is a user that every machine has.
    let prepare =
        r#"chmod 755 .; mkdir -p ".$(echo ~daemon)"; chown daemon ".$(echo ~daemon)"; echo -n ~daemon"#;
    let home = Command::new("bash").args(["-ec", prepare]).current_dir(root).output().unwrap().stdout;
    let theirs = root.join(&str::from_utf8(&home).unwrap()[1..]).join(".local/share/corral");
    let run = || {
        let output = setup.cli(&["setup", "--root"]).arg(root).env("SUDO_USER", "daemon").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        fs::read_to_string(theirs.join("token")).unwrap()
    };
    let token = run();
    assert_eq!(fs::read_to_string(root.join("var/lib/corral/token")).unwrap(), token);
    let meta = fs::metadata(theirs.join("token")).unwrap();
    assert_eq!((meta.uid(), meta.mode() & 0o777), (1, 0o600));

    // Again, after the operator chose a port: the token and the config stay.
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    fs::write(root.join("etc/corral/config.toml"), format!("port = {port}\n[sandboxes]\nwarm = 0")).unwrap();
    assert_eq!(run(), token);

    // The unit's own command line gives a host that answers to what the user was given.
    let unit = fs::read_to_string(root.join("etc/systemd/system/corral-host.service")).unwrap();
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let script = format!("exec {start}").replace(" /", " ./");
    let mut command = Command::new("sh");
    command.args(["-c", &script]).env_clear().current_dir(root).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut host = command.spawn().unwrap();
    let listening =
        BufReader::new(host.stdout.take().unwrap()).lines().next().expect("the host ended").unwrap();
    let status = Api::new(listening.trim_start_matches("Listening on "), Some(token.trim().into()))
        .get("/v1/host")
        .await
        .status;
    host.kill().unwrap();
    host.wait().unwrap();
    assert_eq!(status, 200);
    assert!(listening.ends_with(fs::read_to_string(theirs.join("host/endpoint")).unwrap().trim()));
}
