//! Takes a request's way step by step, to find the first that fails.

use std::time::{Duration, Instant};

use corral_protocol::{
    Problem, ProblemKind,
    network::{Check, Diagnose, Diagnosis, Rule, Step},
};
use http_body_util::Empty;
use hyper::{Method, Request, StatusCode, Uri, header};
use hyper_util::rt::TokioIo;
use rustls::CertificateError;
use tokio_util::either::Either;

use crate::{
    Caller, Gateway, Grants, INTERNAL_HOST,
    access::Access,
    error::root_cause,
    policy::{Target, Use},
    upstream::{self, Chooser, DialError},
};

/// How long to wait for an answer, unless the rule allows less.
const PATIENCE: Duration = Duration::from_secs(15);

/// A step has failed, and has been reported.
struct Failed;

struct Probe<'a> {
    gateway: &'a Gateway,
    access: Access,
    uri: Uri,
    method: Method,
    target: Target,
    plain: bool,
    found: Diagnosis,
}

impl Gateway {
    /// Sends the upstream at most one GET or HEAD, with no secret, and only if the policy allows the request.
    pub async fn diagnose(
        &self,
        caller: Caller,
        grants: Grants,
        request: &Diagnose,
    ) -> Result<Diagnosis, Problem> {
        let invalid = || {
            ProblemKind::InvalidRequest.with("`url` must be an http:// or https:// URL with a host's name")
        };
        let uri: Uri = request.url.parse().map_err(|_| invalid())?;
        let (target, plain) = upstream::target_of(&uri).ok_or_else(invalid)?;
        let method = request.method.as_ref().and_then(|it| it.as_str().parse().ok()).unwrap_or_default();
        let access = Access::new(self, caller, grants);
        let mut probe =
            Probe { gateway: self, access, uri, method, target, plain, found: Diagnosis::default() };
        let _ = probe.run().await;
        probe.access.redact(probe.found.steps.iter_mut().map(|step| &mut step.detail));
        Ok(probe.found)
    }
}

impl Probe<'_> {
    async fn run(&mut self) -> Result<(), Failed> {
        let limit = self.policy()?;
        if self.target.host.as_str() == INTERNAL_HOST {
            return Ok(());
        }
        self.secrets().await?;
        let (dialer, target, plain) = (&self.gateway.dialer, &self.target.clone(), self.plain);
        let route =
            dialer.route(target, plain, Chooser::Caller).await.map_err(|it| self.fail(Check::Dns, it))?;
        let addresses = route.addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let through = if route.proxy.is_some() { "the outbound proxy at " } else { "" };
        self.pass(Check::Dns, format!("{target} leads to {through}{addresses}"));

        let began = Instant::now();
        let tcp =
            dialer.connect(target, plain, &route).await.map_err(|it| self.fail(Check::Connection, it))?;
        self.pass(Check::Connection, format!("connected in {} ms", began.elapsed().as_millis()));
        if self.access.judge(target, &Use::Tcp).is_ok() {
            return Ok(());
        }
        let stream = if plain {
            Either::Left(tcp)
        } else {
            let stream = dialer.secure(target, tcp, false).await.map_err(|error| self.tls_failed(error))?;
            self.pass(Check::Trust, format!("a trusted authority vouches for {}", target.host));
            self.pass(Check::Clock, "its certificate is valid now");
            Either::Right(stream)
        };

        let patience = limit.map_or(PATIENCE, |limit| limit.min(PATIENCE));
        let answer =
            tokio::time::timeout(patience, self.ask(TokioIo::new(stream), plain && route.proxy.is_some()))
                .await;
        let cause = if limit == Some(patience) {
            "the rule's `timeoutSecs`; raise it"
        } else {
            "the time given here"
        };
        match answer
            .map_err(|_| self.fail(Check::Timeout, format!("no answer within {patience:?}, {cause}")))?
        {
            Err(error) => return Err(self.fail(Check::Upstream, format!("no valid answer: {error}"))),
            Ok((status, _)) if status.is_server_error() => {
                return Err(self.fail(Check::Upstream, format!("answered {status}")));
            }
            Ok((status, note)) => self.pass(Check::Upstream, format!("answered {status}{note}")),
        }
        self.pass(Check::Timeout, format!("the answer began after {} ms", began.elapsed().as_millis()));
        Ok(())
    }

    /// Gives the rule's time limit.
    fn policy(&mut self) -> Result<Option<Duration>, Failed> {
        let (method, path) = (self.method.clone(), self.uri.path().to_owned());
        match self.access.judge(&self.target, &Use::Request { method, path }).cloned() {
            Ok(permit) => {
                self.pass(
                    Check::Policy,
                    format!("{} allows {} to {}", permit.name, self.method, self.target),
                );
                Ok(permit.timeout)
            }
            Err(denial) => {
                self.found.suggested_rule = self.rule().filter(|_| denial.is(ProblemKind::NetworkDenied));
                Err(self.fail(Check::Policy, denial))
            }
        }
    }

    /// The narrowest rule that allows the request.
    fn rule(&self) -> Option<Rule> {
        let mut path = self.uri.path().to_owned();
        self.access.redact([&mut path]);
        Some(Rule {
            port: self.target.port.try_into().ok()?,
            methods: Some(vec![self.method.to_string().try_into().ok()?]),
            paths: Some(vec![path.try_into().ok()?]),
            ..Rule::new(self.target.host.clone().into())
        })
    }

    async fn secrets(&mut self) -> Result<(), Failed> {
        let here = self.access.granted.iter().filter(|it| it.goes_to(&self.target.host));
        for secret in here.map(|it| it.secret.clone()).collect::<Vec<_>>() {
            secret.credential().await.map_err(|problem| self.fail(Check::Secrets, problem))?;
            let fate =
                if self.plain { "is never swapped over plain HTTP" } else { "has a value for this host" };
            self.pass(Check::Secrets, format!("{} {fate}", secret.info.id));
        }
        Ok(())
    }

    fn tls_failed(&mut self, error: DialError) -> Failed {
        use CertificateError::*;
        let cause = match &error {
            DialError::Tls(_, cause) => cause.get_ref().and_then(|it| it.downcast_ref::<rustls::Error>()),
            _ => None,
        };
        let (check, hint) = match cause {
            Some(rustls::Error::InvalidCertificate(
                Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. },
            )) => (
                Check::Clock,
                format!("; if it is not {}, set the host's clock", corral_protocol::Time::now()),
            ),
            Some(rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature)) => {
                (Check::Trust, "; name the authority that signed it in `gateway.upstream_ca`".into())
            }
            Some(rustls::Error::InvalidCertificate(_)) => (Check::Trust, String::new()),
            _ => (Check::Tls, String::new()),
        };
        self.fail(check, format!("{error}{hint}"))
    }

    /// The status, and a remark on it.
    async fn ask(
        &self,
        stream: impl hyper::rt::Read + hyper::rt::Write + Unpin + Send,
        proxied: bool,
    ) -> Result<(StatusCode, String), String> {
        let path = self.uri.path_and_query().map_or("/", |it| it.as_str());
        let host = self.uri.port().map_or(self.target.host.to_string(), |_| self.target.to_string());
        let request = Request::builder()
            .method(if self.method == Method::GET { Method::GET } else { Method::HEAD })
            .uri(if proxied { format!("http://{host}{path}") } else { path.into() })
            .header(header::HOST, host)
            .header(header::USER_AGENT, crate::USER_AGENT);
        let mut request = request.body(Empty::<bytes::Bytes>::new()).map_err(|error| error.to_string())?;
        upstream::authorise_at_proxy(&self.gateway.dialer, &mut request);

        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(stream).await.map_err(|it| root_cause(&it))?;
        let drive = async {
            let _ = connection.await;
            std::future::pending().await
        };
        let response = tokio::select! {
            response = sender.send_request(request) => response.map_err(|error| root_cause(&error))?,
            never = drive => never,
        };
        let location =
            response.headers().get(header::LOCATION).and_then(|it| it.to_str().ok()?.parse::<Uri>().ok());
        let note = match (response.status().as_u16(), location.as_ref().and_then(Uri::host)) {
            (401 | 403, _) => ", to a request without credentials".into(),
            (300..=399, Some(host)) => format!(", a redirect to {host}, which is judged afresh"),
            _ => String::new(),
        };
        Ok((response.status(), note))
    }

    fn pass(&mut self, check: Check, detail: impl ToString) {
        self.found.steps.push(Step { check, ok: true, detail: detail.to_string() });
    }

    fn fail(&mut self, check: Check, detail: impl ToString) -> Failed {
        self.found.steps.push(Step { check, ok: false, detail: detail.to_string() });
        Failed
    }
}
