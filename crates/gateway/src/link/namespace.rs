//! Sockets inside another network namespace.
//!
//! A socket belongs for good to the namespace in which it was made. So one thread enters the
//! sandbox's, binds, and ends; the sockets are then served like any others. No process of the sandbox
//! holds them, so they are no part of a memory image.

use std::{
    fs::File,
    io,
    net::{Ipv4Addr, SocketAddrV4, TcpListener, UdpSocket},
    os::{fd::AsFd, unix::fs::MetadataExt},
    sync::Arc,
};

use rustix::{
    net::{self, AddressFamily, SocketFlags, SocketType},
    thread::{LinkNameSpaceType, move_into_link_name_space},
};
use tokio::sync::oneshot;

const DNS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 53);
const BACKLOG: i32 = 4096;

#[derive(Clone)]
pub struct Namespace(Arc<File>);

impl PartialEq for Namespace {
    fn eq(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|it| it.0.metadata().ok().map(|file| file.ino()));
        own.is_some() && own == other
    }
}

impl Namespace {
    /// The network namespace of a process or a thread.
    pub fn of(pid: i32) -> io::Result<Self> {
        File::open(format!("/proc/{pid}/ns/net")).map(|file| Self(file.into()))
    }

    /// Binds a listener for each endpoint, and with `dns` the resolver's socket.
    pub(super) async fn bind(&self, endpoints: Vec<SocketAddrV4>, dns: bool) -> io::Result<Bound> {
        let (namespace, (answer, answered)) = (self.0.clone(), oneshot::channel());
        let bind = move || {
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
            let mut all = Bound::default();
            match dns.then(|| bound(DNS, SocketType::DGRAM)).transpose() {
                Ok(socket) => all.dns = socket.map(UdpSocket::from),
                Err(error) => all.failure = Some(error),
            }
            for at in endpoints {
                match bound(at, SocketType::STREAM).and_then(|it| Ok(net::listen(&it, BACKLOG).map(|()| it)?))
                {
                    Ok(socket) => all.listeners.push((at, socket.into())),
                    Err(error) => all.failure = Some(error),
                }
            }
            Ok(all)
        };
        // Not a pool's thread: without root there is no way back out of the namespace.
        std::thread::Builder::new().stack_size(128 << 10).spawn(move || answer.send(bind()).is_ok())?;
        answered.await.map_err(io::Error::other)?
    }
}

#[derive(Default)]
pub struct Bound {
    pub dns: Option<UdpSocket>,
    pub listeners: Vec<(SocketAddrV4, TcpListener)>,
    /// Why a socket is missing. The others are of use without it.
    pub failure: Option<io::Error>,
}

fn bound(at: SocketAddrV4, kind: SocketType) -> io::Result<std::os::fd::OwnedFd> {
    let socket =
        net::socket_with(AddressFamily::INET, kind, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    // The connections of an earlier host may linger.
    net::sockopt::set_socket_reuseaddr(&socket, kind == SocketType::STREAM)?;
    net::bind(&socket, &at).map_err(|error| match error {
        rustix::io::Errno::ADDRINUSE => io::Error::new(
            io::ErrorKind::AddrInUse,
            format!(
                "a program in the sandbox holds port {}; stop it, or bind it to 127.0.0.1 alone",
                at.port()
            ),
        ),
        other => other.into(),
    })?;
    Ok(socket)
}
