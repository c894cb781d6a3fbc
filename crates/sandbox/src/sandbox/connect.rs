//! Connecting to pid 1, in a folder that the sandbox's root can write to.

use std::{
    io,
    os::{fd::AsRawFd, unix::net::UnixStream},
    time::{Duration, Instant},
};

use rustix::{
    fs::{FileType, Mode, OFlags},
    io::Errno,
    net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType},
};

use super::{State, output, record::Paths, run::Run};
use crate::{Error, Result, error::Step, runtime::Shared};

/// The two halves of [`CONTROL_SOCKET`](crate::CONTROL_SOCKET).
pub const CONTROL_DIR: &str = "/run/corral";
pub const SOCKET: &str = "control.sock";
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn connect(shared: &Shared, paths: &Paths) -> Result<UnixStream> {
    let step = "connect to the sandbox's pid 1";
    let start = Instant::now();
    let problem = loop {
        match try_connect(paths) {
            Ok(stream) => return Ok(stream),
            Err(Errno::NOENT | Errno::CONNREFUSED | Errno::AGAIN) => {}
            Err(Errno::NOTSOCK) => {
                return Err(io::Error::other("its socket was replaced by another file")).step(step);
            }
            Err(error) => return Err(error).step(step),
        }
        if Run::live(paths)?.is_none() {
            break "it is not running";
        }
        if start.elapsed() > TIMEOUT {
            break "it does not listen";
        }
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_micros(200), Duration::from_millis(20)),
        );
    };
    if paths.generation(&paths.record()?).memory().exists() {
        return Err(Error::WrongState { state: State::Suspended, action: "be connected to" });
    }
    let output = output::read(shared, paths)?;
    let last = output[output.ceil_char_boundary(output.len().saturating_sub(2000))..].trim();
    let detail =
        if last.is_empty() { problem.into() } else { format!("{problem}; its last output: {last:?}") };
    Err(Error::Program { step: step.into(), detail })
}

fn try_connect(paths: &Paths) -> Result<UnixStream, Errno> {
    // `connect` follows links, which would lead to the host's own sockets. A descriptor cannot be
    // swapped after it is checked, and its path is never too long for a socket address.
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = rustix::fs::open(paths.control().join(SOCKET), flags, Mode::empty())?;
    if FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) != FileType::Socket {
        return Err(Errno::NOTSOCK);
    }
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?)?;
    Ok(socket.into())
}
