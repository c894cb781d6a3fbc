//! The user whom the host is set up for. Their files are touched with their rights and not root's, so
//! a link in their home leads nowhere that they could not go themselves.

use std::{
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

pub struct Account {
    uid: u32,
    gid: u32,
    home: PathBuf,
}

impl Account {
    pub fn find(name: &str) -> Result<Self> {
        // Not libc's look-up, which a static binary cannot rely on.
        let found =
            Command::new("getent").args(["passwd", "--", name]).output().context("cannot run getent")?;
        let entry = String::from_utf8_lossy(&found.stdout);
        let parse = || {
            let [_, _, uid, gid, _, home, ..] = entry.split(':').collect::<Vec<_>>()[..] else { return None };
            Some(Self { uid: uid.parse().ok()?, gid: gid.parse().ok()?, home: home.into() })
        };
        parse().with_context(|| format!("there is no user {name:?}; see --user"))
    }

    /// The default one: sudo does not pass on the variables that could move it.
    pub fn data_folder(&self, root: &Path) -> PathBuf {
        root.join(self.home.strip_prefix("/").unwrap_or(&self.home)).join(".local/share/corral")
    }

    pub fn read_token(&self, path: &Path) -> Option<String> {
        let read = self.shell(r#"test -f "$0" && head -c 1024 "$0""#, path).output().ok()?;
        let token = String::from_utf8(read.stdout).ok()?.trim().to_owned();
        (!token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())).then_some(token)
    }

    pub fn write(&self, path: &Path, line: &str) -> Result<()> {
        let script = r#"umask 077 && mkdir -p "${0%/*}" && cat >"$0.new" && mv -f "$0.new" "$0""#;
        let mut shell = self.shell(script, path).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // If the shell has failed already, its message says more than this error would.
        let _ = writeln!(shell.stdin.take().context("no pipe to the shell")?, "{line}");
        let done = shell.wait_with_output()?;
        ensure!(
            done.status.success(),
            "cannot write {}: {}",
            path.display(),
            String::from_utf8_lossy(&done.stderr).trim()
        );
        Ok(())
    }

    fn shell(&self, script: &str, path: &Path) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).arg(path).uid(self.uid).gid(self.gid);
        shell.current_dir("/").env_clear().env("PATH", "/usr/bin:/bin");
        shell
    }
}
