//! What the folder and the sandbox last had in common, from which each side's edits are told.
//!
//! It is kept in the caller's data folder, where the sandbox cannot forge it.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::{ffi::OsStringExt, fs::DirBuilderExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use corral_protocol::id::SandboxId;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use super::folder::Version;

const FORMAT: u32 = 1;
/// A file's name need not be UTF-8, but JSON must.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

pub type Versions = BTreeMap<PathBuf, Version>;

pub struct Record {
    file: PathBuf,
    folder: PathBuf,
    /// The run had no name, so its sandbox goes once nothing is left in it.
    pub temporary: bool,
    pub base: Versions,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    folder: String,
    temporary: bool,
    base: BTreeMap<String, Version>,
}

impl Record {
    /// A sandbox that has none yet has nothing in common with the folder.
    pub fn open(data_dir: &Path, id: &SandboxId, folder: &Path, temporary: bool) -> Result<Self> {
        let file = file(data_dir, id);
        let unreadable = || format!("cannot read {}", file.display());
        let stored: Stored = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self { file, folder: folder.into(), temporary, base: Versions::new() });
            }
            bytes => serde_json::from_slice(&bytes.with_context(unreadable)?).with_context(unreadable)?,
        };
        ensure!(stored.format == FORMAT, "{} was written by a newer Corral", file.display());
        let source = decode(&stored.folder);
        // A folder that is gone has been moved, most likely to here.
        ensure!(
            source == folder || !source.exists(),
            "that sandbox has a copy of {}; run this there, or give another --name",
            source.display()
        );
        let base = stored.base.into_iter().map(|(name, version)| (decode(&name), version)).collect();
        Ok(Self { file, folder: folder.into(), temporary: stored.temporary, base })
    }

    /// Notes that both sides now have `version` of a file, or that neither has it.
    pub fn agree(&mut self, name: PathBuf, version: Option<Version>) {
        match version {
            Some(version) => self.base.insert(name, version),
            None => self.base.remove(&name),
        };
    }

    pub async fn save(&self) -> Result<()> {
        let base = self.base.iter().map(|(name, version)| (encode(name), version.clone())).collect();
        let stored = Stored { format: FORMAT, folder: encode(&self.folder), temporary: self.temporary, base };
        let (file, bytes) = (self.file.clone(), serde_json::to_vec(&stored)?);
        self.private_folder()?;
        tokio::task::spawn_blocking(move || corral_files::write(&file, bytes.as_slice(), None)).await??;
        Ok(())
    }

    /// A file with no name, on a real disk.
    pub fn scratch_file(&self) -> Result<File> {
        self.private_folder().and_then(tempfile::tempfile_in).context("cannot write to the data folder")
    }

    fn private_folder(&self) -> io::Result<&Path> {
        let folder = self.file.parent().expect("the file is in a folder");
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map(|()| folder)
    }
}

/// Drops the record of a deleted sandbox, if it had one.
pub fn forget(data_dir: &Path, id: &SandboxId) {
    let _ = fs::remove_file(file(data_dir, id));
}

fn file(data_dir: &Path, id: &SandboxId) -> PathBuf {
    data_dir.join("runs").join(format!("{id}.json"))
}

fn encode(path: &Path) -> String {
    percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED).to_string()
}

fn decode(text: &str) -> PathBuf {
    OsString::from_vec(percent_decode_str(text).collect()).into()
}
