//! What a policy as a whole has to satisfy.

use std::collections::BTreeSet;

use corral_protocol::{
    Problem, ProblemKind,
    network::{HostName, Mode, Network},
};

use super::own_address;

const MAX_RULES: usize = 1000;
/// Each takes a listener.
const MAX_PORTS: usize = 64;

/// Refuses rules that could not do what they say.
pub fn validate(network: &Network) -> Result<(), Problem> {
    let invalid = |detail: String| Err(ProblemKind::InvalidRequest.with(detail));
    let ports: BTreeSet<_> = network.allow.iter().map(|rule| rule.port).collect();
    let tcp: Vec<_> = network.allow.iter().filter(|rule| rule.mode == Mode::Tcp).collect();
    if network.allow.len() > MAX_RULES || ports.len() > MAX_PORTS || tcp.len() > MAX_PORTS {
        return invalid(format!(
            "network.allow may have {MAX_RULES} rules, {MAX_PORTS} ports and {MAX_PORTS} `tcp` rules at most"
        ));
    }
    for (index, rule) in network.allow.iter().enumerate() {
        let collides = |host: HostName| {
            let mut others = tcp.iter().filter_map(|rule| rule.host.exact());
            others.any(|other| other != host && own_address(&other) == own_address(&host))
        };
        let fault = match rule.fault() {
            Some(fault) => fault,
            None if rule.mode == Mode::Tcp && rule.host.exact().is_some_and(collides) => {
                "its host would share an address with another `tcp` rule's; use another name for one"
            }
            None => continue,
        };
        return invalid(format!("network.allow[{index}]: {fault}"));
    }
    Ok(())
}
