//! A running `corral server` or `corral host`, cut off from this machine's own settings and keys.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    io::{BufRead, BufReader},
    ops::Deref,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicU16, Ordering},
};

use tempfile::TempDir;

use crate::{Api, Signal, binary, eventually};

/// A service's folders and settings.
pub struct Setup {
    /// The `corral` to run. A test of upgrades replaces it.
    pub binary: PathBuf,
    role: &'static str,
    args: Vec<String>,
    env: BTreeMap<String, OsString>,
    config: String,
    root: TempDir,
}

impl Setup {
    pub fn server() -> Self {
        Self::new("server")
    }

    pub fn host() -> Self {
        Self::new("host")
    }

    fn new(role: &'static str) -> Self {
        let root = tempfile::Builder::new().prefix("corral-test-").tempdir().unwrap();
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let setup = Self {
            binary: binary(),
            role,
            args: Vec::new(),
            env: BTreeMap::new(),
            config: String::new(),
            root,
        };
        for folder in [setup.home(), setup.work()] {
            fs::create_dir(folder).unwrap();
        }
        let (home, data) = (setup.home(), setup.data());
        setup.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").env("HOME", home).env("CORRAL_DATA_DIR", data)
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(ToString::to_string));
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Adds to the config file.
    pub fn config(mut self, toml: &str) -> Self {
        self.config += toml;
        self.config += "\n";
        let path = self.root().join("config.toml");
        fs::write(&path, &self.config).unwrap();
        self.env("CORRAL_CONFIG", path)
    }

    /// The temporary folder that holds all the others.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    pub fn data(&self) -> PathBuf {
        self.root().join("data")
    }

    /// The working folder of the service and of the CLI.
    pub fn work(&self) -> PathBuf {
        self.root().join("work")
    }

    /// `corral ARGS` in the service's environment, in which the CLI finds it and its token.
    pub fn cli(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    /// Any program in the service's environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.work()).stdin(Stdio::null());
        command
    }

    /// What the service has written to standard error, over all its starts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.root().join("log")).unwrap_or_default()).into_owned()
    }

    pub fn start(self) -> Service {
        // An address of its own, so that its port is still free when it restarts.
        static NEXT: AtomicU16 = AtomicU16::new(2);
        let [high, low] = NEXT.fetch_add(1, Ordering::Relaxed).to_be_bytes();
        let (child, api) = self.spawn(&format!("127.{}.{high}.{low}", 1 + std::process::id() % 200), "0");
        Service { child, api, setup: self }
    }

    fn spawn(&self, host: &str, port: &str) -> (Child, Api) {
        let log = File::options().create(true).append(true).open(self.root().join("log")).unwrap();
        let mut command = self.cli(&[self.role, "--host", host, "--port", port]);
        let mut child = command.args(&self.args).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let Some(url) = line.trim().strip_prefix("Listening on ") else {
            panic!("corral {} did not start ({:?}):\n{}", self.role, child.wait(), self.log());
        };
        let given = self.env.get("CORRAL_TOKEN").map(|token| token.to_string_lossy().into_owned());
        let token =
            given.or_else(|| Some(fs::read_to_string(self.data().join("token")).ok()?.trim().to_owned()));
        (child, Api::new(url, token))
    }
}

/// Derefs to its [`Api`]. Dropping it stops it, and prints its log if the test is failing.
pub struct Service {
    child: Child,
    pub api: Api,
    pub setup: Setup,
}

impl Service {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        crate::signal(self.pid(), signal);
        eventually("the service exits", async || self.child.try_wait().unwrap()).await
    }

    /// Starts it again, after [`Self::kill`] or [`Self::stop`], on the same address and data.
    pub fn restart(&mut self) {
        let (host, port) = self.api.url.trim_start_matches("http://").split_once(':').unwrap();
        (self.child, self.api) = self.setup.spawn(host, port);
    }

    /// Runs the CLI, which must succeed, and parses what it prints.
    pub fn cli_json(&self, args: &[&str]) -> serde_json::Value {
        let output = self.setup.cli(args).output().unwrap();
        assert!(output.status.success(), "corral {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }
}

impl Deref for Service {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if self.setup.role == "host" {
            if !matches!(self.child.try_wait(), Ok(None)) {
                self.restart();
            }
            crate::sandbox::delete_all(self.api.clone());
        }
        if let Ok(None) = self.child.try_wait() {
            crate::signal(self.pid(), Signal::TERM);
            let _ = self.child.wait();
        }
        if std::thread::panicking() {
            let log = self.setup.log();
            let lines: Vec<_> = log.lines().filter(|line| !line.contains(r#""method":"GET""#)).collect();
            eprintln!(
                "the end of the service's log:\n{}",
                lines[lines.len().saturating_sub(25)..].join("\n")
            );
        }
    }
}
