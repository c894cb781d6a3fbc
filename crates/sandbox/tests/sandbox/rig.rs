use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use corral_sandbox::{Base, Id, ImageSource, Init, Limits, Memory, Mount, Runtime, Sandbox, Settings};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// A runtime in a folder of its own. Dropping it destroys its sandboxes.
pub struct Rig {
    pub runtime: Runtime,
    pub dir: TempDir,
}

pub fn id(id: &str) -> Id {
    Id::new(id).unwrap()
}

pub fn example(name: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples").join(name);
    assert!(path.exists(), "build the examples first: cargo build -p corral-sandbox --examples");
    path
}

pub fn settings() -> Settings {
    Settings::new(Init { program: example("tiny_init"), args: vec![], env: Default::default() })
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(|_, _| {}).await
    }

    pub async fn with(change: impl FnOnce(&mut Settings, &Path)) -> Self {
        // Not /tmp, which may be a tmpfs. The name has what would break a mount option or CRIU's configuration.
        let dir = tempfile::Builder::new().prefix("corral a,b ").tempdir_in("/var/tmp").unwrap();
        let mut settings = settings();
        change(&mut settings, dir.path());
        let runtime = Runtime::open(dir.path().join("data"), settings).await.expect("these tests need root");
        Self { runtime, dir }
    }

    pub fn data(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// As a restart of the host would.
    pub async fn reopen(&mut self, settings: Settings) {
        self.runtime = Runtime::open(self.data(), settings).await.unwrap();
    }

    pub async fn host_image(&self) -> Base {
        Base::Image(self.image(&ImageSource::Host, |_| {}).await.unwrap())
    }

    pub async fn start(&self, name: &str) -> Sandbox {
        self.start_with(name, self.host_image().await, Limits::default(), vec![]).await
    }

    pub async fn start_from(&self, name: &str, snapshot: &str) -> Sandbox {
        self.start_with(name, Base::Snapshot(id(snapshot), Memory::Without), Limits::default(), vec![]).await
    }

    pub async fn start_with(&self, name: &str, base: Base, limits: Limits, mounts: Vec<Mount>) -> Sandbox {
        let sandbox = self.create(&id(name), base, limits, mounts).await.unwrap();
        sandbox.start().await.unwrap();
        sandbox
    }

    pub fn count(&self, area: &str) -> usize {
        fs::read_dir(self.data().join(area)).unwrap().count()
    }
}

impl Deref for Rig {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let destroy = async {
            for id in self.sandbox_ids().await.unwrap() {
                self.sandbox(&id).destroy().await.unwrap();
            }
        };
        let tokio = || tokio::runtime::Builder::new_current_thread().build().unwrap();
        std::thread::scope(|scope| scope.spawn(|| tokio().block_on(destroy)).join().unwrap());
    }
}

/// Talks to `tiny_init`.
pub trait Shell {
    async fn ask(&self, request: &str) -> String;

    async fn try_as(&self, user: u32, script: &str) -> (i32, String) {
        let answer = self.ask(&format!("{user} {script}")).await;
        let (code, output) = answer.split_once('\n').unwrap_or_else(|| panic!("no answer to {script}"));
        (code.parse().unwrap(), output.trim_end().into())
    }

    async fn run_as(&self, user: u32, script: &str) -> String {
        let (code, output) = self.try_as(user, &format!("set -e\n{script}")).await;
        assert_eq!(code, 0, "{script}\n{output}");
        output
    }

    async fn sh(&self, script: &str) -> String {
        self.run_as(1000, script).await
    }

    async fn root(&self, script: &str) -> String {
        self.run_as(0, script).await
    }

    /// Starts a server that counts its requests in memory. As real programs do, it holds a terminal,
    /// a lock, a deleted file, a watch on a folder and a connection to itself.
    async fn start_counter(&self) {
        self.sh(&format!("python3 -c '{COUNTER}' >/dev/null 2>&1 &")).await;
        self.sh("until grep -q ':1F40 0*:0000 0A' /proc/net/tcp; do sleep 0.01; done").await;
    }

    async fn count(&self) -> u32 {
        self.sh("bash -c 'cat </dev/tcp/127.0.0.1/8000'").await.parse().unwrap()
    }
}

const COUNTER: &str = r#"
import ctypes, fcntl, itertools, os, socket
terminal = os.openpty()
lock = open("/tmp/lock", "w"); fcntl.flock(lock, fcntl.LOCK_EX)
deleted = open("/tmp/deleted", "w+"); os.remove("/tmp/deleted")
local = socket.create_server("/tmp/socket", family=socket.AF_UNIX)
libc = ctypes.CDLL(None)
assert libc.inotify_add_watch(libc.inotify_init(), b"/workspace", 0x100) > 0
inner = socket.create_server(("127.0.0.1", 0))
near = socket.create_connection(inner.getsockname())
far = inner.accept()[0]
server = socket.create_server(("127.0.0.1", 8000))
for count in itertools.count(1):
    with server.accept()[0] as client:
        socket.socket(socket.AF_UNIX).connect("/tmp/socket"); local.accept()
        os.pwrite(deleted.fileno(), b"x", count - 1)
        near.sendall(b"%d" % os.pread(deleted.fileno(), 999, 0).count(b"x"))
        client.sendall(far.recv(16))
"#;

impl Shell for Sandbox {
    async fn ask(&self, request: &str) -> String {
        let mut stream = self.connect().await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream.shutdown().await.unwrap();
        let mut answer = Vec::new();
        let read = tokio::time::timeout(Duration::from_secs(120), stream.read_to_end(&mut answer));
        read.await.unwrap_or_else(|_| panic!("no answer to {request}")).unwrap();
        String::from_utf8_lossy(&answer).into_owned()
    }
}

pub async fn until(what: &str, mut met: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !met().await {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Whether a process exists and is no zombie.
pub fn is_alive(pid: i32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// The folder of the cgroup that counts a process's children.
pub fn cgroup_of(pid: i32) -> PathBuf {
    let groups = fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap();
    let v1 = groups.lines().find_map(|line| Some(format!("pids{}", line.split_once(":pids:")?.1)));
    Path::new("/sys/fs/cgroup").join(v1.unwrap_or_else(|| groups.trim().trim_start_matches("0::/").into()))
}
