//! Decides what a sandbox may reach. No I/O.

pub mod path;
pub mod rate;
#[cfg(test)]
mod tests;
mod validate;

use std::{
    collections::BTreeSet,
    fmt,
    net::{Ipv4Addr, SocketAddrV4},
    sync::Arc,
    time::{Duration, Instant},
};

pub use corral_protocol::network::INTERNAL_HOST;
use corral_protocol::{
    Problem, ProblemKind,
    network::{HostName, Mode, Rule},
};
use rate::Rate;
pub use validate::validate;

/// What names resolve to in a sandbox. The name comes along in SNI or `Host`.
pub const SHARED_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);

/// Where a connection or a request is going.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub host: HostName,
    pub port: u16,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// What a sandbox wants of a target.
#[derive(Clone, Debug)]
pub enum Use {
    Request { method: hyper::Method, path: String },
    Passthrough,
    Tcp,
}

/// The terms on which a rule lets something through.
pub struct Permit {
    /// How the audit log names the rule.
    pub name: String,
    pub timeout: Option<Duration>,
    pub max_response_bytes: Option<u64>,
    pub limits_methods: bool,
    rate: Option<Rate>,
}

impl Permit {
    fn unlimited(name: &str) -> Self {
        Self { name: name.into(), timeout: None, max_response_bytes: None, limits_methods: false, rate: None }
    }

    /// Counts one use against the rule's rate, or says how long to wait.
    pub fn take(&self, now: Instant) -> Result<(), Duration> {
        self.rate.as_ref().map_or(Ok(()), |rate| rate.take(now))
    }

    pub fn is_stricter_than(&self, other: &Self) -> bool {
        fn lower<T: Ord>(new: Option<T>, old: Option<T>) -> bool {
            new.is_some_and(|new| old.is_none_or(|old| new < old))
        }
        lower(self.timeout, other.timeout) || lower(self.max_response_bytes, other.max_response_bytes)
    }
}

struct Entry {
    rule: Rule,
    /// The rule's paths, normalised.
    paths: Option<Vec<String>>,
    permit: Arc<Permit>,
}

impl Entry {
    fn new(name: String, rule: Rule) -> Self {
        let paths = rule.paths.as_ref();
        let paths = paths.map(|paths| paths.iter().map(|it| path::normalise(it.as_str()).into()).collect());
        let permit = Permit {
            name,
            timeout: rule.timeout_secs.map(|secs| Duration::from_secs(secs.get().into())),
            max_response_bytes: rule.max_response_bytes,
            limits_methods: rule.methods.is_some(),
            rate: rule.requests_per_minute.map(|count| Rate::new(count.get(), Duration::from_secs(60))),
        };
        Self { rule, paths, permit: permit.into() }
    }

    fn names(&self, target: &Target) -> bool {
        self.rule.port.get() == target.port && self.rule.host.matches(&target.host)
    }

    fn admits(&self, method: &str, path: &str) -> bool {
        self.rule.methods.as_ref().is_none_or(|methods| methods.iter().any(|it| it.as_str() == method))
            && self.paths.as_ref().is_none_or(|paths| paths.iter().any(|it| path::matches(it, path)))
    }
}

#[derive(Default)]
pub struct Policy {
    entries: Vec<Entry>,
    public_web: Option<Arc<Permit>>,
    internal: Option<Arc<Permit>>,
}

impl Policy {
    /// `rules` come with their names, and the first that admits a request sets its limits.
    pub fn new(rules: impl IntoIterator<Item = (String, Rule)>, public_web: bool, internal: bool) -> Self {
        Self {
            entries: rules.into_iter().map(|(name, rule)| Entry::new(name, rule)).collect(),
            public_web: public_web.then(|| Permit::unlimited("publicWeb").into()),
            internal: internal.then(|| Permit::unlimited("internal").into()),
        }
    }

    /// Keeps what the unchanged rules of `earlier` have used of their rates.
    pub fn succeeding(mut self, earlier: &Self) -> Self {
        for entry in self.entries.iter_mut().filter(|entry| entry.permit.rate.is_some()) {
            let same = |old: &&Entry| old.rule == entry.rule && old.permit.name == entry.permit.name;
            if let Some(old) = earlier.entries.iter().find(same) {
                entry.permit = old.permit.clone();
            }
        }
        self
    }

    /// The address that a sandbox is given for `host`, if it may reach any port of it.
    pub fn look_up(&self, host: &HostName) -> Option<Ipv4Addr> {
        if host.as_str() == INTERNAL_HOST {
            return self.internal.as_ref().map(|_| SHARED_ADDRESS);
        }
        let mut named = self.entries.iter().filter(|entry| entry.rule.host.matches(host));
        if named.clone().any(|entry| entry.rule.mode == Mode::Tcp) {
            return Some(own_address(host));
        }
        (named.next().is_some() || self.on_public_web(host).is_some()).then_some(SHARED_ADDRESS)
    }

    /// The name that has `address` to itself.
    pub fn owner_of(&self, address: Ipv4Addr) -> Option<HostName> {
        self.tcp_hosts().find(|host| own_address(host) == address)
    }

    /// Where the gateway has to listen. No more than that, as each takes a port from the sandbox.
    pub fn endpoints(&self) -> BTreeSet<SocketAddrV4> {
        let tcp_hosts: Vec<_> = self.tcp_hosts().collect();
        let web_ports = self.public_web.iter().flat_map(|_| [80, 443]);
        let mut endpoints = BTreeSet::new();
        for port in web_ports {
            let addresses = tcp_hosts.iter().map(own_address).chain([SHARED_ADDRESS]);
            endpoints.extend(addresses.map(|address| SocketAddrV4::new(address, port)));
        }
        for Entry { rule, .. } in &self.entries {
            let own = tcp_hosts.iter().filter(|host| rule.host.matches(host)).map(own_address);
            let addresses = own.chain((rule.mode != Mode::Tcp).then_some(SHARED_ADDRESS));
            endpoints.extend(addresses.map(|address| SocketAddrV4::new(address, rule.port.get())));
        }
        endpoints.extend(self.internal.as_ref().map(|_| SocketAddrV4::new(SHARED_ADDRESS, 80)));
        endpoints
    }

    pub fn judge(&self, target: &Target, what: &Use) -> Result<&Arc<Permit>, Problem> {
        if matches!(what, Use::Request { path, .. } if path::is_evasive(path)) {
            return Err(
                ProblemKind::InvalidRequest.with("the path has a dot segment or a NUL, plain or encoded")
            );
        }
        let named = self.entries.iter().filter(|entry| entry.names(target));
        let in_mode = |mode| named.clone().find(|entry| entry.rule.mode == mode).map(|entry| &entry.permit);
        let found = match what {
            _ if target.host.as_str() == INTERNAL_HOST => {
                self.internal.as_ref().filter(|_| target.port == 80 && matches!(what, Use::Request { .. }))
            }
            Use::Tcp => in_mode(Mode::Tcp),
            _ if named.clone().next().is_none() => {
                self.on_public_web(&target.host).filter(|_| matches!(target.port, 80 | 443))
            }
            // A rule that asks to see requests would otherwise be void.
            Use::Passthrough if in_mode(Mode::Inspect).is_some() => None,
            Use::Passthrough => in_mode(Mode::Passthrough),
            Use::Request { method, path } => {
                let (path, inspected) = (path::normalise(path), in_mode(Mode::Inspect).is_some());
                let mut usable = named.clone().filter(|it| !inspected || it.rule.mode == Mode::Inspect);
                usable.find(|entry| entry.admits(method.as_str(), &path)).map(|entry| &entry.permit)
            }
        };
        found.ok_or_else(|| self.denial(target, what))
    }

    /// Whether only `publicWeb` can be what allows `target`.
    pub fn is_unnamed(&self, target: &Target) -> bool {
        !self.entries.iter().any(|entry| entry.names(target))
    }

    fn denial(&self, target: &Target, what: &Use) -> Problem {
        let cause = match what {
            _ if self.is_unnamed(target) => format!("no rule allows {target}"),
            Use::Request { method, .. } => {
                format!("the rules for {target} do not allow {method} on this path")
            }
            _ => format!("the rules for {target} do not allow a connection that is not inspected"),
        };
        ProblemKind::NetworkDenied.with(format!("{cause}; add one to the sandbox's `network.allow`"))
    }

    /// A name with no dot can only be a neighbour's, found through a search domain.
    fn on_public_web(&self, host: &HostName) -> Option<&Arc<Permit>> {
        self.public_web.as_ref().filter(|_| host.as_str().contains('.'))
    }

    fn tcp_hosts(&self) -> impl Iterator<Item = HostName> {
        self.entries.iter().filter(|it| it.rule.mode == Mode::Tcp).filter_map(|it| it.rule.host.exact())
    }
}

/// Plain TCP does not say what name it is for, so such a name has an address of its own. It follows
/// from the name alone, and so stays true in a resumed sandbox and in a clone.
fn own_address(host: &HostName) -> Ipv4Addr {
    let hash = ring::digest::digest(&ring::digest::SHA256, host.as_str().as_bytes());
    let hash = hash.as_ref();
    Ipv4Addr::new(127, 128 + hash[0] % 127, hash[1], hash[2])
}
