//! The least that a pid 1 can be, for this crate's tests and benchmark.
//!
//! Each connection sends `UID SCRIPT`, and gets the script's exit code on one line and then its output.

use std::{
    io::{self, Read, Write},
    os::unix::{
        net::{UnixListener, UnixStream},
        process::CommandExt,
    },
    process::{Command, Stdio},
};

use corral_sandbox::{CONTROL_SOCKET, WORKSPACE};
use rustix::process::{WaitOptions, wait};

fn main() -> io::Result<()> {
    let listener = UnixListener::bind(CONTROL_SOCKET)?;
    eprintln!("listening");
    for connection in listener.incoming() {
        if let Err(error) = serve(connection?) {
            eprintln!("{error}");
        }
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
    }
    Ok(())
}

fn serve(mut connection: UnixStream) -> io::Result<()> {
    let mut request = String::new();
    connection.read_to_string(&mut request)?;
    match request.split_once(' ') {
        Some(("say", text)) => eprintln!("{text}"),
        Some(("exit", text)) => panic!("{text}"),
        Some((user, script)) => {
            let user = user.parse().map_err(io::Error::other)?;
            let script = format!("exec 2>&1; trap '' XFSZ\n{script}");
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", &script]).uid(user).gid(user).current_dir(WORKSPACE).stdin(Stdio::null());
            let output = shell.output()?;
            writeln!(connection, "{}", output.status.code().unwrap_or(-1))?;
            connection.write_all(&output.stdout)?;
        }
        None => {}
    }
    Ok(())
}
