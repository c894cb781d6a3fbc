//! A session's messages, on disk: one JSON string a line.

use std::{
    env,
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use corral_protocol::id::{SessionId, fresh};

pub struct History {
    pub id: String,
    path: PathBuf,
}

impl History {
    pub fn create() -> io::Result<Self> {
        let history = Self::named(&fresh("mock"))?;
        File::create_new(&history.path)?;
        Ok(history)
    }

    pub fn open(id: &str) -> io::Result<Self> {
        let history = Self::named(id)?;
        history.path.metadata()?;
        Ok(history)
    }

    pub fn fork(&self) -> io::Result<Self> {
        let fork = Self::create()?;
        fs::copy(&self.path, &fork.path)?;
        Ok(fork)
    }

    pub fn add(&self, message: &str) -> io::Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        File::options().create(true).append(true).open(&self.path)?.write_all(line.as_bytes())
    }

    pub fn messages(&self) -> io::Result<Vec<String>> {
        let lines = fs::read(&self.path)?;
        Ok(lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    fn named(id: &str) -> io::Result<Self> {
        let id = id.parse::<SessionId>().map_err(io::Error::other)?.to_string();
        Ok(Self { path: folder()?.join(format!("{id}.v1.jsonl")), id })
    }
}

/// Under the home folder, or the temporary one for a user who has no home to write in.
fn folder() -> io::Result<PathBuf> {
    let create =
        |folder: PathBuf| DirBuilder::new().recursive(true).mode(0o700).create(&folder).map(|()| folder);
    let in_home = env::var_os("HOME")
        .and_then(|home| create(PathBuf::from(home).join(".local/state/corral/mock")).ok());
    let user = rustix::process::getuid().as_raw();
    in_home.map_or_else(|| create(env::temp_dir().join(format!("corral-mock-{user}"))), Ok)
}
