//! Checks an install by running it: npm reports success also when a platform's binary is missing.

use std::{fs, path::Path, time::Duration};

use corral_process::{Command, Profile};
use corral_protocol::{Problem, ProblemKind};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Ways to get an empty network namespace: as root, and as anyone where user namespaces are allowed.
const OFFLINE: [&[&str]; 2] = [&["--net"], &["--net", "--map-root-user"]];

/// Runs `program --version` with none of the user's keys or files and, if possible, no network.
pub async fn runs(program: &Path, package: &str) -> Result<(), Problem> {
    let failed = |why: String| {
        ProblemKind::InstallFailed.with(format!("{package} does not run on this machine: {why}"))
    };
    let home = program.with_file_name("home");
    let folder = home.clone();
    crate::blocking(|| fs::create_dir(folder)).await.map_err(|error| failed(error.to_string()))?;
    let path = Profile::current().var("PATH").map(|path| ("PATH", path.to_owned()));
    let bare =
        |command: Command| command.as_server().env_clear().envs(path.clone()).env("HOME", &home).cwd(&home);
    let mut command = Command::new(program);
    for flags in OFFLINE {
        let unshare = Command::new("unshare").args(flags);
        if bare(unshare.clone().arg("true")).run(TIME_LIMIT, 0).await.is_ok_and(|probe| probe.exit.success())
        {
            command = unshare.arg(program);
            break;
        }
    }
    let ran = bare(command).arg("--version").run(TIME_LIMIT, 4096).await;
    let ran = ran.map_err(|error| failed(error.to_string()))?;
    if !ran.exit.success() {
        return Err(failed(format!("it {}\n{}", ran.exit, (ran.stdout.text() + &ran.stderr.text()).trim())));
    }
    crate::blocking(|| fs::remove_dir_all(home)).await.map_err(|error| failed(error.to_string()))
}
