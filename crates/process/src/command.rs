use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::process::{Gid, Uid};

use crate::exec::{Failure, Plan, Step};
use crate::members::{MARKER, Marker};
use crate::{Child, Profile, SpawnError, TerminalSize, User, stdio, supervisor};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A child to start. It begins with the current [`Profile`], and with pipes for all three streams.
#[derive(Clone)]
#[must_use]
pub struct Command {
    program: OsString,
    args: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
    directory: PathBuf,
    user: Option<User>,
    stdin: bool,
    terminal: Option<TerminalSize>,
}

impl Command {
    /// A program without a slash is looked for on the child's own `PATH`.
    pub fn new(program: impl Into<OsString>) -> Self {
        let Profile { env, user, directory } = Profile::clone(&Profile::current());
        Self { program: program.into(), args: Vec::new(), env, directory, user, stdin: true, terminal: None }
    }

    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        vars: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.env.extend(vars.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.remove(name.as_ref());
        self
    }

    /// Drops all variables so far. The child still gets `CORRAL_TREE`, by which its descendants are found.
    pub fn env_clear(mut self) -> Self {
        self.env.clear();
        self
    }

    /// A relative folder is taken from the profile's.
    pub fn cwd(mut self, directory: impl AsRef<Path>) -> Self {
        self.directory.push(directory);
        self
    }

    /// Runs as this user. For another than the profile's, it also sets `HOME`, `USER` and `LOGNAME`.
    pub fn user(mut self, user: User) -> Self {
        if self.user.as_ref().map_or(user.is_current(), |default| default.uid == user.uid) {
            return self;
        }
        self = self.env("HOME", &user.home).env("USER", &user.name).env("LOGNAME", &user.name);
        Self { user: Some(user), ..self }
    }

    /// Runs as the server's own user, whatever the profile says.
    pub fn as_server(self) -> Self {
        Self { user: None, ..self }
    }

    /// Gives the child an empty standard input in place of a pipe.
    pub fn no_stdin(self) -> Self {
        Self { stdin: false, ..self }
    }

    /// Gives the child a terminal in place of pipes. All it shows arrives on [`Child::stdout`].
    pub fn terminal(self, size: TerminalSize) -> Self {
        Self { terminal: Some(size), ..self }
    }

    /// Starts the child, and returns once its program runs.
    pub async fn spawn(&self) -> Result<Child, SpawnError> {
        let (ends, stdio) = match self.terminal {
            Some(size) => stdio::terminal(size).map_err(SpawnError::during("open a terminal"))?,
            None => stdio::pipes(self.stdin).map_err(SpawnError::during("open pipes"))?,
        };
        let credentials = self.user.as_ref().filter(|user| !user.is_current()).map(|user| {
            let (uid, gid) = (Uid::from_raw(user.uid), Gid::from_raw(user.gid));
            // Only its owner can open a stream again, as `> /dev/stderr` does. `/dev/null` is left alone.
            for fd in &stdio[usize::from(ends.stdin.is_none())..] {
                let _ = rustix::fs::fchown(fd, Some(uid), None);
            }
            (uid, gid, user.group_ids())
        });
        let marker = Marker::next();
        let args = std::iter::once(&self.program).chain(&self.args);
        let plan = Plan {
            candidates: self.candidates()?,
            args: args.map(|arg| c_string("an argument", arg.as_bytes())).collect::<Result<_, _>>()?,
            env: self.variables(&marker)?,
            directory: c_string("the folder", self.directory.as_os_str().as_bytes())?,
            stdio,
            terminal: self.terminal.is_some(),
            credentials,
        };
        let supervisor = supervisor::get().map_err(SpawnError::during("start the supervising thread"))?;
        // The `Child` is made over there, so that it is dropped, and ended, if this future is.
        let started = supervisor.call(move |children| Ok(Child::new(children.start(&plan, marker)?, ends)));
        started.await.map_err(|failure| self.explain(failure))
    }

    fn candidates(&self) -> Result<Vec<CString>, SpawnError> {
        let program = self.program.as_bytes();
        if program.is_empty() {
            return Err(SpawnError::Invalid("the command is empty; name a program to run".into()));
        }
        if program.contains(&b'/') {
            return Ok(vec![c_string("the command", program)?]);
        }
        let path = self.env.get(OsStr::new("PATH")).map_or(OsStr::new(DEFAULT_PATH), OsString::as_os_str);
        std::env::split_paths(path)
            .map(|folder| c_string("the command", folder.join(&self.program).as_os_str().as_bytes()))
            .collect()
    }

    fn variables(&self, marker: &Marker) -> Result<Vec<CString>, SpawnError> {
        let marker = marker.value();
        let given = self.env.iter().filter(|(name, _)| *name != MARKER);
        let all = given.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        all.chain([(MARKER.as_bytes(), marker.as_bytes())])
            .map(|(name, value)| {
                if name.is_empty() || name.contains(&b'=') {
                    return Err(SpawnError::Invalid("a variable's name is empty or holds \"=\"".into()));
                }
                c_string("a variable", [name, b"=", value].concat())
            })
            .collect()
    }

    fn explain(&self, (step, errno): Failure) -> SpawnError {
        let (program, cause) = (self.program.to_string_lossy().into_owned(), errno.into());
        match step {
            Step::Create => SpawnError::System { step: "create a process", cause },
            Step::Prepare => SpawnError::System { step: "prepare the new process", cause },
            Step::User => SpawnError::User {
                name: self.user.as_ref().map(|user| user.name.clone()).unwrap_or_default(),
                cause,
            },
            Step::Folder => SpawnError::Folder { path: self.directory.clone(), cause },
            Step::Program if errno == Errno::NOENT => SpawnError::NotFound(program),
            Step::Program => SpawnError::Program { program, cause },
        }
    }
}

fn c_string(what: &str, bytes: impl Into<Vec<u8>>) -> Result<CString, SpawnError> {
    CString::new(bytes)
        .map_err(|_| SpawnError::Invalid(format!("{what} holds a NUL byte, which no program can take")))
}
