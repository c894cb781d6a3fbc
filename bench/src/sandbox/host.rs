//! A `corral host` with a data folder of its own.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use super::PATH;
use crate::{
    Options,
    http::{Body, Connection, PATIENCE, TOKEN},
};

/// Dropping it ends the host and its sandboxes.
pub struct Host {
    pub api: Api,
    pub address: SocketAddr,
    /// How many warm sandboxes it keeps.
    warm: u64,
    process: Child,
    command: Command,
    home: TempDir,
}

impl Host {
    /// `settings` go under `[sandboxes]`.
    pub async fn new(options: &Options, settings: &str) -> Result<Self> {
        // Beside the build and not in /tmp, which may be memory, where a sync costs nothing.
        let home = tempfile::tempdir_in(&options.tools)?;
        fs::write(home.path().join("corral.toml"), format!("[sandboxes]\n{settings}\n"))?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let log = fs::File::create(home.path().join("log"))?;
        let mut command = Command::new(&options.corral);
        command.args(["host", "--config", "corral.toml", "--data-dir", "data", "--token", TOKEN]);
        command.args(["--port", &address.port().to_string()]).current_dir(&home).process_group(0);
        command.env_clear().env("HOME", home.path()).env("PATH", PATH);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);

        let mut process = command.spawn().context("cannot start the host")?;
        let api = Api(Connection::once_listening(address, &mut process, &home.path().join("log")).await?);
        // The default of `warm`. Were it another, `settle` would give up.
        let warm = if settings.contains("warm = 0") { 0 } else { 2 };
        Ok(Self { api, address, warm, process, command, home })
    }

    pub fn runtime_dir(&self) -> PathBuf {
        self.home.path().join("data/host/runtime")
    }

    pub fn stop(&mut self) -> Result<()> {
        if self.process.try_wait()?.is_none() {
            kill_process(Pid::from_child(&self.process), Signal::TERM)?;
        }
        Ok(self.process.wait().map(drop)?)
    }

    /// Starts it again after [`Self::stop`].
    pub async fn start(&mut self) -> Result<()> {
        self.process = self.command.spawn()?;
        let log = self.home.path().join("log");
        self.api = Api(Connection::once_listening(self.address, &mut self.process, &log).await?);
        Ok(())
    }

    /// Waits until the warm pool is full and the disk is clean, so that no side pays for earlier work.
    pub async fn settle(&mut self) -> Result<()> {
        let started = Instant::now();
        while self.api.0.get("/v1/host").await?["warmSandboxes"] != self.warm {
            ensure!(started.elapsed() < PATIENCE, "the warm pool does not come to {}", self.warm);
            sleep(Duration::from_millis(10)).await;
        }
        rustix::fs::syncfs(fs::File::open(&self.home)?)?;
        // The kernel takes namespaces and cgroups apart in the background.
        sleep(Duration::from_millis(50)).await;
        Ok(())
    }

    pub async fn delete_all(&mut self) -> Result<()> {
        // The server closes a connection that was left unused during a long measure.
        self.api = Api::open(self.address).await?;
        self.api.delete_where(|_| true).await
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let address = self.address;
        // A suspended sandbox is only files, which go with the folder.
        let deleting = async move { Api::open(address).await?.delete_where(|it| it != "suspended").await };
        let _ = std::thread::spawn(move || crate::runtime()?.block_on(deleting)).join();
        let _ = self.stop();
    }
}

/// Calls that fail unless they did all that was asked.
pub struct Api(pub Connection);

impl Api {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        Connection::open(address).await.map(Self)
    }

    /// Gives the sandbox's id.
    pub async fn create(&mut self, name: &str) -> Result<String> {
        let sandbox = self.0.post("/v1/sandboxes", &json!({ "name": name })).await?;
        Ok(sandbox["id"].as_str().context("the sandbox has no id")?.into())
    }

    /// Gives the command's output.
    pub async fn run(&mut self, name: &str, line: &[&str]) -> Result<String> {
        let answer = self.0.post(&format!("/s/{name}/v1/processes/run"), &program(line)).await?;
        ensure!(answer["exitCode"] == 0, "{answer}");
        Ok(answer["stdout"].as_str().unwrap_or_default().into())
    }

    pub async fn spawn(&mut self, name: &str, line: &[&str]) -> Result<()> {
        self.0.post(&format!("/s/{name}/v1/processes"), &program(line)).await.map(drop)
    }

    pub async fn suspend(&mut self, name: &str) -> Result<()> {
        let sandbox = self.0.post(&format!("/v1/sandboxes/{name}/suspend"), &json!({})).await?;
        ensure!(sandbox["status"] == "suspended", "{sandbox}");
        Ok(())
    }

    /// Fails if the sandbox woke without its memory.
    pub async fn check_resumed(&mut self, name: &str) -> Result<()> {
        let sandbox = self.0.get(&format!("/v1/sandboxes/{name}")).await?;
        ensure!(sandbox["status"] == "running" && sandbox["statusReason"].is_null(), "{sandbox}");
        Ok(())
    }

    pub async fn delete(&mut self, name: &str) -> Result<()> {
        let path = format!("/v1/sandboxes/{name}");
        self.0.send("DELETE", &path, "application/json", Body::default()).await.map(drop)
    }

    async fn delete_where(&mut self, status: impl Fn(&Value) -> bool) -> Result<()> {
        let list = self.0.get("/v1/sandboxes").await?;
        for sandbox in list["sandboxes"].as_array().into_iter().flatten().filter(|it| status(&it["status"])) {
            self.delete(sandbox["name"].as_str().unwrap_or_default()).await?;
        }
        Ok(())
    }
}

fn program(line: &[&str]) -> Value {
    json!({ "command": line[0], "args": line[1..] })
}

/// The proportional memory of some sandboxes' processes. A sandbox's cgroup is named by its id.
pub fn proportional_mb(ids: &[String]) -> Result<f64> {
    let mut kib = 0.0;
    for entry in fs::read_dir("/proc")? {
        let process = entry?.path();
        let read = |file| fs::read_to_string(process.join(file)).unwrap_or_default();
        let cgroup = read("cgroup");
        if ids.iter().any(|id| cgroup.contains(id)) {
            let sums = read("smaps_rollup");
            let pss = sums.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"));
            // A zombie has none.
            kib += pss.map_or(Ok(0.0), |pss| pss.trim().parse())?;
        }
    }
    Ok(kib * 1024.0 / 1e6)
}
