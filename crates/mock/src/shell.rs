//! Runs a command while the agent still listens for a cancel.

use std::{
    io::{self, Read},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::link::{Arrival, Cancelled, Link};

const OUTPUT_BYTES: usize = 64 << 10;
/// How long to wait for the pipe to close. A process left in the background keeps it open.
const LINGER: Duration = Duration::from_millis(100);

/// The command's output, as an error if it failed.
pub fn run(command: &str, folder: &Path, link: &mut Link) -> Result<Result<String, String>, Cancelled> {
    let (mut child, output) = match start(command, folder) {
        Ok(started) => started,
        Err(error) => return Ok(Err(format!("cannot start sh: {error}"))),
    };
    let (group, arrivals) = (Pid::from_child(&child), link.arrivals.clone());
    let waiter = thread::spawn(move || {
        let status = child.wait();
        let _ = arrivals.send(Arrival::CommandEnded);
        status
    });
    let mut outcome = Ok(());
    loop {
        match link.wait() {
            Ok(Arrival::CommandEnded) => break,
            Ok(_) => {}
            Err(cancelled) => {
                let _ = kill_process_group(group, Signal::KILL);
                outcome = Err(cancelled);
            }
        }
    }
    outcome?;
    let bytes: Vec<u8> = std::iter::from_fn(|| output.recv_timeout(LINGER).ok()).flatten().collect();
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    if bytes.len() >= OUTPUT_BYTES {
        text.push_str("… [truncated]");
    }
    Ok(match waiter.join() {
        Ok(Ok(status)) if status.success() => Ok(text),
        Ok(Ok(status)) => Err(format!("{text}({status})")),
        _ => Err(text),
    })
}

/// The channel brings the first [`OUTPUT_BYTES`] of both streams; the rest is read and dropped.
fn start(command: &str, folder: &Path) -> io::Result<(Child, mpsc::Receiver<Vec<u8>>)> {
    let (mut pipe, writer) = io::pipe()?;
    let child = Command::new("/bin/sh")
        .args(["-c", command])
        .current_dir(folder)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let (chunks, output) = mpsc::channel();
    thread::spawn(move || {
        let (mut head, mut buffer) = ((&mut pipe).take(OUTPUT_BYTES as u64), [0; 8192]);
        while let Ok(count @ 1..) = head.read(&mut buffer) {
            let _ = chunks.send(buffer[..count].to_vec());
        }
        drop(chunks);
        io::copy(&mut pipe, &mut io::sink())
    });
    Ok((child, output))
}
