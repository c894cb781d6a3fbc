//! The few small files that come with a hello.

use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use corral_process::User;

use super::wire::Hello;

/// A file that cannot be written, as on a full disk, does not keep the sandbox from running.
pub fn write(hello: &Hello, user: &User) {
    for (path, content) in &hello.files {
        let written = match path.strip_prefix("~/").zip(hello.env.0.get("HOME")) {
            Some((rest, home)) => {
                user.act(|| replace(&Path::new(home).join(rest), content)).map_err(io::Error::other).flatten()
            }
            None => replace(Path::new(path), content),
        };
        if let Err(error) = written {
            tracing::warn!(path, %error, "cannot write a file for the host");
        }
    }
}

/// Leaves a file that is right alone, so that a checkpoint finds no change. Opens no pipe, which would
/// hold up the hello.
fn replace(path: &Path, content: &str) -> io::Result<()> {
    let is_like = |old: fs::Metadata| old.is_file() && old.len() == content.len() as u64;
    if path.symlink_metadata().is_ok_and(is_like) && fs::read(path)? == content.as_bytes() {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let _ = fs::remove_file(path);
    OpenOptions::new().write(true).create_new(true).mode(0o644).open(path)?.write_all(content.as_bytes())
}
