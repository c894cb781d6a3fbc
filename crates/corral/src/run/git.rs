//! Asks git what it ignores, since only git knows all of its rules.

use std::{
    ffi::OsStr,
    fs,
    io::{self, BufRead, BufReader, ErrorKind, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub struct Git {
    folder: PathBuf,
    /// An empty repository, through which git reads the `.gitignore` files of a folder that is in none.
    stand_in: Option<TempDir>,
}

/// A running `git check-ignore`.
pub struct Ignores {
    child: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    _git: Git,
}

/// Some file systems ignore case.
pub fn is_internal(name: &Path) -> bool {
    name.iter().any(|part| part.eq_ignore_ascii_case(".git"))
}

/// Whether it is where a repository keeps a branch, a tag or its stash.
pub fn is_ref(name: &Path) -> bool {
    let within = name.iter().skip_while(|part| *part != ".git").nth(1);
    within.is_some_and(|part| part == "refs" || part == "reftable")
}

impl Git {
    /// `None` if git is not installed.
    pub fn open(folder: &Path) -> Result<Option<Self>> {
        let mut git = Self { folder: folder.into(), stand_in: None };
        let status = match git.command().args(["check-ignore", "--quiet", "."]).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            output => output.context("cannot run git")?.status.code(),
        };
        // 1 is a folder that its repository does not ignore. At the top, 0 only says that `*` is a rule.
        if status != Some(1) && !(status == Some(0) && folder.join(".git").exists()) {
            git.stand_in = Some(empty_repository(folder).context("cannot make a temporary folder")?);
        }
        Ok(Some(git))
    }

    /// The files that are not ignored. A repository within this one is listed as its folder.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let output = self.command().args(listing).output().context("cannot run git")?;
        ensure!(
            output.status.success(),
            "git cannot list the files: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let names = output.stdout.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| Path::new(OsStr::from_bytes(name)).components().collect()).collect())
    }

    pub fn ignores(self) -> Result<Ignores> {
        let mut command = self.command();
        command.args(["check-ignore", "-z", "--stdin", "--verbose", "--non-matching", "--no-index"]);
        command.env("GIT_FLUSH", "1").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().context("cannot run git")?;
        let (questions, answers) = child.stdin.take().zip(child.stdout.take()).context("git has no pipes")?;
        Ok(Ignores { child, questions, answers: BufReader::new(answers), _git: self })
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        // Files that came from a sandbox must not pass for a repository, nor name a program to run.
        command
            .args(["-c", "safe.bareRepository=explicit", "-c", "core.fsmonitor="])
            .current_dir(&self.folder);
        if let Some(stand_in) = &self.stand_in {
            command.env("GIT_DIR", stand_in.path()).env("GIT_WORK_TREE", &self.folder);
        }
        command
    }
}

fn empty_repository(folder: &Path) -> io::Result<TempDir> {
    let repository = tempfile::tempdir()?;
    for name in ["objects", "refs", "info"] {
        fs::create_dir(repository.path().join(name))?;
    }
    fs::write(repository.path().join("HEAD"), "ref: refs/heads/main\n")?;
    // The folder may be a repository that git distrusts, as another user owns it.
    let _ = fs::copy(folder.join(".git/info/exclude"), repository.path().join("info/exclude"));
    Ok(repository)
}

impl Ignores {
    /// `name` must not lie below a link.
    pub fn matches(&mut self, name: &Path) -> Result<bool> {
        // The `./` keeps a leading colon from being read as magic.
        self.questions
            .write_all(&[b"./", name.as_os_str().as_bytes(), b"\0"].concat())
            .context("git stopped")?;
        let mut fields = [const { Vec::new() }; 4];
        for field in &mut fields {
            ensure!(self.answers.read_until(0, field)? > 0, "git cannot tell if {name:?} is ignored");
        }
        let [_source, _line, pattern, _name] = fields;
        Ok(!matches!(pattern[0], 0 | b'!'))
    }
}

impl Drop for Ignores {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
