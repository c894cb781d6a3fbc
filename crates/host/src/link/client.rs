//! HTTP to a sandbox's server, over connections that are kept for the next request.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use axum::{
    body::Body,
    http::{Request, Uri},
    response::Response,
};
use corral_protocol::{Problem, ProblemKind};
use corral_sandbox::Sandbox;
use corral_server::guest::wire::Channel;
use futures_util::future::BoxFuture;
use hyper_util::{
    client::legacy,
    rt::{TokioIo, TokioTimer},
};
use tokio::{io::AsyncWriteExt, net::UnixStream};

use super::{Tasks, failed};

#[derive(Clone)]
pub struct Dialler {
    pub machine: Sandbox,
    pub tasks: Tasks,
}

pub struct Client {
    pool: legacy::Client<Dialler, Body>,
    tasks: Tasks,
}

impl Dialler {
    pub async fn dial(&self, channel: Channel) -> Result<UnixStream, Problem> {
        let dialling = async {
            let mut stream = self.machine.connect().await.map_err(failed)?;
            stream.write_u8(channel as u8).await.map_err(failed)?;
            Ok(stream)
        };
        self.tasks.run(dialling).await.ok_or_else(cut_off)?
    }

    pub fn client(&self) -> Client {
        let pool = legacy::Client::builder(self.tasks.clone())
            .pool_max_idle_per_host(4)
            .pool_idle_timeout(Duration::from_secs(300))
            .pool_timer(TokioTimer::new())
            .build(self.clone());
        Client { pool, tasks: self.tasks.clone() }
    }
}

impl Client {
    /// `request` has a path and no host.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response, Problem> {
        *request.uri_mut() = format!("http://sandbox{}", request.uri()).parse::<Uri>().map_err(failed)?;
        match self.tasks.run(self.pool.request(request)).await {
            Some(Ok(response)) => Ok(response.map(Body::new)),
            Some(Err(error)) if !self.tasks.is_cut() => Err(std::error::Error::source(&error).map_or_else(
                || failed(&error),
                |cause| match cause.downcast_ref::<Problem>() {
                    Some(problem) => problem.clone(),
                    None => failed(cause),
                },
            )),
            _ => Err(cut_off()),
        }
    }
}

fn cut_off() -> Problem {
    ProblemKind::Unavailable.with("the sandbox was suspended, rolled back or deleted during this request")
}

impl tower::Service<Uri> for Dialler {
    type Response = TokioIo<UnixStream>;
    type Error = Problem;
    type Future = BoxFuture<'static, Result<Self::Response, Problem>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Problem>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let dialler = self.clone();
        Box::pin(async move { dialler.dial(Channel::Http).await.map(TokioIo::new) })
    }
}

impl<F: Future + Send + 'static> hyper::rt::Executor<F> for Tasks {
    fn execute(&self, task: F) {
        self.spawn(task);
    }
}
