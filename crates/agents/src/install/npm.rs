//! Runs npm, with the user's own settings for registry, proxy and login.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use corral_process::{Command, SpawnError};
use corral_protocol::{Problem, ProblemKind};

use super::Progress;

const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
const REPORT_EVERY: Duration = Duration::from_secs(2);

pub async fn install(package: &str, folder: &Path, progress: Progress<'_>) -> Result<(), Problem> {
    let failed = |why: String| ProblemKind::InstallFailed.with(format!("cannot install {package}: {why}"));
    // No script of the package runs. A platform's binary is an optional dependency, hence `--include`.
    let npm = Command::new("npm")
        .args(["install", "--ignore-scripts", "--include=optional", "--global=false", "--no-package-lock"])
        .args(["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error", "--prefix"])
        .arg(folder)
        .arg(package)
        .cwd(folder)
        .as_server();
    let (started, mut running) = (Instant::now(), std::pin::pin!(npm.run(TIME_LIMIT, 16 << 10)));
    let outcome = loop {
        match tokio::time::timeout(REPORT_EVERY, &mut running).await {
            Ok(outcome) => break outcome,
            Err(_) => {
                let folder = folder.to_owned();
                let megabytes = crate::blocking(move || size(&folder)).await / 1_000_000;
                progress(&format!(
                    "downloading {package}: {megabytes} MB after {} s",
                    started.elapsed().as_secs()
                ));
            }
        }
    };
    match outcome {
        Err(SpawnError::NotFound(_)) => Err(failed(
            "npm is not on PATH; install Node.js, or name the agent's program in the config".into(),
        )),
        Err(error) => Err(failed(error.to_string())),
        Ok(npm) if npm.timed_out => Err(failed(format!("npm took over {} s", TIME_LIMIT.as_secs()))),
        Ok(npm) if npm.exit.success() => Ok(()),
        Ok(npm) => {
            Err(failed(format!("npm {}\n{}", npm.exit, (npm.stdout.text() + &npm.stderr.text()).trim())))
        }
    }
}

fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => {
            path.read_dir().into_iter().flatten().flatten().map(|entry| size(&entry.path())).sum()
        }
        other => other.map_or(0, |metadata| metadata.len()),
    }
}
