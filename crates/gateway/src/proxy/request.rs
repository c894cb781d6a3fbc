//! One request: judged, given its secrets, sent on, and answered.

use std::sync::Arc;

use corral_protocol::{Problem, ProblemKind, audit::Decision};
use http_body_util::{BodyExt, Full};
use hyper::{
    Method, Request, Response, StatusCode, Uri, Version,
    body::Body as _,
    ext::ReasonPhrase,
    header::{self, HeaderValue},
    http::uri::Authority,
};

use super::{
    Body, Connection, Upload,
    body::Download,
    decode::Decoder,
    headers::{self, METHOD_OVERRIDES, ROUTE_OVERRIDES},
    received::Received,
    websocket,
};
use crate::{
    INTERNAL_HOST, Recorder,
    error::{chain, root_cause},
    link::Flow,
    policy::{Target, Use},
    secrets::{scrub::Scrubber, swap::Swap},
    upstream::{self, DialError, Peer},
};

pub async fn handle(connection: &Connection, request: Request<Received>) -> Result<Response<Body>, Problem> {
    if let Some(failure) = &connection.failure {
        return Err(failure.clone());
    }
    let (link, kind) = (&connection.link, connection.kind());
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let target = match target(connection, &request) {
        Ok(target) => target,
        Err(problem) => {
            let named = authorities(&request).flatten().last();
            let host = named.as_ref().map_or("", Authority::host);
            let mut record = link.access().record(kind, host, Some(connection.endpoint.port()));
            (record.method, record.path, record.status) =
                (Some(method.to_string()), Some(path), Some(problem.status));
            link.refuse(record, &problem).await;
            return Err(problem);
        }
    };
    let flow = Flow::begin(link, kind, target, Use::Request { method, path }).await?;
    let answer = async {
        match flow.target.host.as_str() {
            INTERNAL_HOST => internal(&flow, request).await,
            _ => forward(&flow, request, connection.server_name.is_some()).await,
        }
    };
    flow.unless_stopped(answer).await.inspect_err(|problem| {
        flow.note(|record| {
            record.status = Some(problem.status);
            if problem.status < 500 {
                (record.decision, record.secrets) = (Decision::Denied, Vec::new());
            }
        });
        flow.cut(problem.clone());
    })
}

/// The gateway's own answer, which says why there is no other.
pub fn explain(problem: &Problem) -> Response<Body> {
    let json = serde_json::to_string(problem).expect("a problem is plain data") + "\n";
    let mut response = Response::new(Full::from(json).map_err(Into::into).boxed_unsync());
    *response.status_mut() = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::BAD_GATEWAY);
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    headers.insert(header::SERVER, HeaderValue::from_static("corral-gateway"));
    // The next attempt may find the policy changed, and TLS to be passed through.
    headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    if let Some(secs) = crate::link::retry_after(problem) {
        headers.insert(header::RETRY_AFTER, secs.into());
    }
    response
}

/// Every place in which a request names its host.
fn authorities<B>(request: &Request<B>) -> impl Iterator<Item = Option<Authority>> {
    let headers = request.headers().get_all(header::HOST).into_iter().map(|it| it.as_bytes().try_into().ok());
    request.uri().authority().cloned().map(Some).into_iter().chain(headers)
}

/// Where the request goes, if the address, the handshake and the request all agree on that.
fn target(connection: &Connection, request: &Request<Received>) -> Result<Target, Problem> {
    let invalid = |detail| Err(ProblemKind::InvalidRequest.with(detail));
    if request.method() == Method::CONNECT || !request.uri().path().starts_with('/') {
        return invalid("the gateway needs no proxy settings; connect to the host directly");
    } else if request.headers().contains_key(header::TRANSFER_ENCODING)
        && connection.last_head.has_content_length()
    {
        return invalid("the request has both Content-Length and Transfer-Encoding");
    }
    let port = connection.endpoint.port();
    let mut named = authorities(request).map(|authority| {
        let authority = authority.filter(|it| !it.as_str().contains('@'))?;
        Some(Target { host: authority.host().parse().ok()?, port: authority.port_u16().unwrap_or(port) })
    });
    let Some(Some(target)) = named.next() else { return invalid("the request's Host must be a name") };
    let agrees = named.all(|other| other.as_ref() == Some(&target))
        && target.port == port
        && connection.server_name.as_ref().is_none_or(|name| *name == target.host)
        && connection.was_dialled(&target.host);
    if !agrees {
        let detail =
            format!("the request is for {target}, but its connection was made for another host or port");
        return Err(ProblemKind::NetworkDenied.with(detail));
    }
    Ok(target)
}

async fn internal(flow: &Arc<Flow>, request: Request<Received>) -> Result<Response<Body>, Problem> {
    let handler = flow.link.gateway.internal.get();
    let handler = handler.ok_or_else(|| ProblemKind::NotFound.with("this host serves nothing here"))?;
    let mut request = request.map(|body| Upload::new(body, flow.clone()).boxed_unsync());
    request.extensions_mut().insert(Recorder(flow.clone()));
    let response = handler(flow.access.caller.clone(), request).await;
    flow.note(|record| record.status = Some(response.status().as_u16()));
    Ok(response.map(|body| Download::new(body, flow.clone(), None, Scrubber::default()).boxed_unsync()))
}

async fn forward(
    flow: &Arc<Flow>,
    mut request: Request<Received>,
    encrypted: bool,
) -> Result<Response<Body>, Problem> {
    // The upstream is offered what the client chose, so it behaves as it would without a gateway.
    let http2 = request.version() == Version::HTTP_2;
    let upgrade = headers::lists(request.headers(), header::UPGRADE, "websocket")
        .then(|| hyper::upgrade::on(&mut request));
    let scrubber = prepare(flow, &mut request, encrypted).await?;
    if upgrade.is_some() {
        headers::add_websocket_upgrade(request.headers_mut());
    }
    let request = request.map(|body| Upload::new(body, flow.clone()));
    let mut response = flow.link.pool(http2).request(request).await.map_err(|error| failure(flow, &error))?;
    flow.reached(response.extensions().get::<Peer>().map(|peer| peer.0));
    flow.note(|record| record.status = Some(response.status().as_u16()));

    let switched =
        (response.status() == StatusCode::SWITCHING_PROTOCOLS).then(|| hyper::upgrade::on(&mut response));
    let (mut head, body) = response.into_parts();
    let mut decoder = None;
    if !scrubber.is_empty() {
        headers::scrub(&mut head.headers, &scrubber);
        head.extensions.remove::<ReasonPhrase>();
        if !body.is_end_stream() {
            decoder = Decoder::of(&head.headers)?;
            // A placeholder is not as long as its value.
            head.headers.remove(header::CONTENT_LENGTH);
            head.headers.remove(header::CONTENT_ENCODING);
        }
    }
    flow.expect(body.size_hint().lower())?;
    headers::remove_hop_by_hop(&mut head.headers);
    head.version = Version::HTTP_11;

    let body = body.map_err(Into::into).boxed_unsync();
    let Some(upstream) = switched else {
        return Ok(Response::from_parts(
            head,
            Download::new(body, flow.clone(), decoder, scrubber).boxed_unsync(),
        ));
    };
    let client =
        upgrade.ok_or_else(|| ProblemKind::UpstreamFailed.with("the upstream switched protocols unasked"))?;
    headers::add_websocket_upgrade(&mut head.headers);
    flow.link.spawn(websocket::relay(flow.clone(), client, upstream, scrubber));
    Ok(Response::from_parts(head, body))
}

/// Turns the client's request into the upstream's. Gives what must be taken out of the answer.
async fn prepare(flow: &Flow, request: &mut Request<Received>, encrypted: bool) -> Result<Scrubber, Problem> {
    let (Target { host, port }, gateway) = (&flow.target, &flow.link.gateway);
    let (scheme, default_port) = if encrypted { ("https", 443) } else { ("http", 80) };
    let authority = if *port == default_port { host.to_string() } else { flow.target.to_string() };
    let path = request.uri().path_and_query().cloned();
    let uri = path.and_then(|path| {
        Uri::builder().scheme(scheme).authority(authority).path_and_query(path).build().ok()
    });
    *request.uri_mut() = uri.ok_or_else(|| ProblemKind::InvalidRequest.with("the request has no path"))?;
    let version = std::mem::replace(request.version_mut(), Version::HTTP_11);
    let has_body = !request.body().is_end_stream();

    let headers = request.headers_mut();
    let takes_trailers = headers::lists(headers, header::TE, "trailers");
    headers::remove_hop_by_hop(headers);
    headers.remove(header::HOST);
    for name in ROUTE_OVERRIDES.iter().chain(METHOD_OVERRIDES.iter().filter(|_| flow.permit.limits_methods)) {
        headers.remove(*name);
    }
    if takes_trailers {
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
    }
    if has_body && !headers.contains_key(header::CONTENT_LENGTH) {
        headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    if version == Version::HTTP_2 {
        headers::join_cookies(headers);
    }

    let (owner, granted) = (&flow.access.caller.owner, &flow.access.granted);
    let swapped = Swap { secrets: &gateway.secrets, owner, granted, host, encrypted }.apply(headers).await?;
    flow.note(|record| (record.secrets, record.secrets_withheld) = (swapped.sent, swapped.withheld));
    // A secret may have been revoked while its source was asked, before the flow was known to use it.
    flow.review_again()?;
    if !swapped.scrubber.is_empty() {
        headers::ask_for_readable(headers);
    }
    upstream::authorise_at_proxy(&gateway.dialer, request);
    Ok(swapped.scrubber)
}

fn failure(flow: &Flow, error: &hyper_util::client::legacy::Error) -> Problem {
    let Some(dial) = chain(error).find_map(|cause| cause.downcast_ref::<DialError>()) else {
        return ProblemKind::UpstreamFailed.with(format!(
            "{} did not answer: {}",
            flow.target,
            root_cause(error)
        ));
    };
    flow.reached(dial.address());
    flow.note(|record| record.secrets.clear());
    dial.problem()
}
