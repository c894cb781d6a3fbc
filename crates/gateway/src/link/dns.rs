//! The sandbox's resolver. It answers from the policy alone, so no query ever leaves the machine.

use std::{
    net::Ipv4Addr,
    sync::Arc,
    time::{Duration, Instant},
};

use corral_protocol::{ProblemKind, audit::AuditKind, network::HostName};
use hickory_proto::{
    op::{Message, MessageType, OpCode, ResponseCode},
    rr::{RData, Record, RecordType},
};
use tokio::net::UdpSocket;

use super::Shared;

/// Short, so that a change of policy is soon seen by programs that cache.
const TTL: u32 = 5;
/// One look-up is several queries: for each kind of address, and again in each library on the way.
const SAME_LOOK_UP: Duration = Duration::from_millis(250);

pub async fn serve(link: Arc<Shared>, socket: UdpSocket) {
    let (mut packet, mut last_refused) = ([0; 512], None::<(String, Instant)>);
    while let Ok((length, client)) = socket.recv_from(&mut packet).await {
        let access = link.access();
        let Some((reply, refused)) = answer(&packet[..length], |host| access.policy.look_up(host)) else {
            continue;
        };
        if let Some(name) = refused
            && !last_refused.as_ref().is_some_and(|(last, at)| *last == name && at.elapsed() < SAME_LOOK_UP)
        {
            let reason = format!("no rule allows {name}; add one to the sandbox's `network.allow`");
            link.refuse(access.record(AuditKind::Dns, &name, None), &ProblemKind::NetworkDenied.with(reason))
                .await;
            last_refused = Some((name, Instant::now()));
        }
        let _ = socket.send_to(&reply, client).await;
    }
}

/// The reply to a packet, and the name if it was refused. `None` for what is no query.
fn answer(
    packet: &[u8],
    look_up: impl Fn(&HostName) -> Option<Ipv4Addr>,
) -> Option<(Vec<u8>, Option<String>)> {
    let query = Message::from_vec(packet).ok().filter(|it| it.metadata.message_type == MessageType::Query)?;
    let mut reply = Message::response(query.metadata.id, query.metadata.op_code);
    reply.metadata.recursion_desired = query.metadata.recursion_desired;
    reply.metadata.recursion_available = true;
    let ([question], OpCode::Query) = (&query.queries[..], query.metadata.op_code) else {
        reply.metadata.response_code = ResponseCode::NotImp;
        return Some((reply.to_vec().ok()?, None));
    };
    reply.add_query(question.clone());

    let name = question.name().to_ascii().trim_end_matches('.').to_ascii_lowercase();
    let address = match name.ends_with(".localhost") {
        true => Some(Ipv4Addr::LOCALHOST),
        false => name.parse().ok().and_then(|host| look_up(&host)),
    };
    match address {
        Some(address) if question.query_type() == RecordType::A => {
            reply.add_answer(Record::from_rdata(question.name().clone(), TTL, RData::A(address.into())));
        }
        Some(_) => {}
        None => reply.metadata.response_code = ResponseCode::NXDomain,
    }
    Some((reply.to_vec().ok()?, address.is_none().then_some(name)))
}

#[cfg(test)]
mod tests {
    use hickory_proto::op::Query;

    use super::*;

    fn query(name: &str, kind: RecordType) -> Vec<u8> {
        let name = hickory_proto::rr::Name::from_ascii(name).unwrap();
        Message::query().add_query(Query::query(name, kind)).to_vec().unwrap()
    }

    fn ask(packet: &[u8]) -> Option<(ResponseCode, usize, Option<String>)> {
        let (reply, refused) =
            answer(packet, |host| (host.as_str() == "a.test").then_some(Ipv4Addr::LOCALHOST))?;
        let reply = Message::from_vec(&reply).unwrap();
        Some((reply.metadata.response_code, reply.answers.len(), refused))
    }

    #[test]
    fn an_allowed_name_has_one_address_and_nothing_else() {
        assert_eq!(ask(&query("A.Test.", RecordType::A)), Some((ResponseCode::NoError, 1, None)));
        assert_eq!(ask(&query("a.test.", RecordType::TXT)), Some((ResponseCode::NoError, 0, None)));
        assert_eq!(
            ask(&query("B.test.", RecordType::A)),
            Some((ResponseCode::NXDomain, 0, Some("b.test".into())))
        );
    }

    #[test]
    fn no_part_of_a_query_is_answered() {
        let packet = query("a.test.", RecordType::A);
        (0..packet.len()).for_each(|length| assert_eq!(ask(&packet[..length]), None));
    }
}
