//! From `registries: ["pip"]` to rules.
//!
//! No registry's host is written down here. The package manager says which index it uses, and the
//! index says where its downloads are.

use std::{
    collections::HashMap,
    fmt,
    sync::Mutex,
    time::{Duration, Instant},
};

use bytes::Bytes;
use corral_protocol::{
    Problem, ProblemKind,
    network::{Registry, Rule},
};
use futures_util::future::join_all;
use hyper::{Method, Request, Response, Uri, header};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    File, Gateway, Setup,
    policy::Target,
    upstream::{self, Chooser},
};

const MAX_INDEXES: usize = 32;
const MAX_REDIRECTS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(10);
const REMEMBER: Duration = Duration::from_secs(60 * 60);
const MAX_REMEMBERED: usize = 256;

/// A shell script that prints the URLs of the indexes that a package manager is set to use.
///
/// Run it with no network in an untouched copy of the image: whoever can edit the settings that it
/// reads chooses what is opened.
pub fn survey_script(registry: Registry) -> &'static str {
    match registry {
        Registry::Pip => include_str!("pip.sh"),
        Registry::Npm => include_str!("npm.sh"),
        Registry::Cargo => include_str!("cargo.sh"),
        Registry::Apt => include_str!("apt.sh"),
    }
}

/// A registry's base URL, without a login or a trailing slash.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Index(String);

impl Index {
    /// The indexes among the lines that a [`survey_script`] printed.
    pub fn all_in(survey: &str) -> Vec<Self> {
        let mut indexes: Vec<_> = survey.lines().filter_map(Self::parse).take(MAX_INDEXES).collect();
        indexes.dedup();
        indexes
    }

    fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.trim().trim_start_matches("sparse+").parse().ok()?;
        let (target, _) = upstream::target_of(&uri)?;
        let host = uri.port().map_or(target.host.to_string(), |_| target.to_string());
        Some(Self(format!("{}://{host}{}", uri.scheme()?, uri.path().trim_end_matches('/'))))
    }
}

impl TryFrom<String> for Index {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // Sandboxes are told this URL.
        let has_login =
            text.parse::<Uri>().is_ok_and(|it| it.authority().is_some_and(|it| it.as_str().contains('@')));
        let fault = "expected an http:// or https:// URL with a host's name and no login";
        Self::parse(&text).filter(|_| !has_login).ok_or(fault)
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Sets a package manager to use the operator's mirror. apt's sources are the image's affair.
pub fn point_at(registry: Registry, mirror: &Index, setup: &mut Setup) {
    match registry {
        Registry::Pip => setup
            .env
            .0
            .extend(["PIP_INDEX_URL", "UV_DEFAULT_INDEX"].map(|it| (it.into(), mirror.to_string()))),
        Registry::Npm => _ = setup.env.0.insert("NPM_CONFIG_REGISTRY".into(), format!("{mirror}/")),
        // No variable replaces a source, and cargo reads this file from every folder.
        Registry::Cargo => setup.files.push(File {
            path: "/.cargo/config.toml",
            content: format!(
                "[source.crates-io]\nreplace-with = \"corral\"\n\n[source.corral]\nregistry = {}\n",
                Value::from(format!("sparse+{mirror}/"))
            ),
        }),
        Registry::Apt => {}
    }
}

/// The hosts that each index was last seen to lead to.
#[derive(Default)]
pub struct Downloads(Mutex<HashMap<(Registry, Index), Sighting>>);

type Sighting = (Instant, Vec<Target>);

impl Gateway {
    /// The operator's mirror, if it takes the place of the image's indexes.
    pub fn mirror(&self, registry: Registry) -> Option<&Index> {
        self.mirrors.get(&registry)
    }

    /// Read-only rules for `indexes`, and for the hosts that they send downloads to.
    pub async fn registry_rules(&self, registry: Registry, indexes: &[Index]) -> Result<Vec<Rule>, Problem> {
        if indexes.is_empty() {
            return Err(ProblemKind::InvalidRequest.with(format!(
                "network.registries: the image has no {registry}, or it is set to use no index with a host's name; \
                 use another image, or name one in the host's [gateway.mirrors]"
            )));
        }
        let methods = ["GET", "HEAD"].map(|method| method.to_owned().try_into().expect("a valid method"));
        let mut rules = Vec::new();
        for target in join_all(indexes.iter().map(|index| self.targets(registry, index))).await.concat() {
            let Ok(port) = target.port.try_into() else { continue };
            let rule = Rule { port, methods: Some(methods.to_vec()), ..Rule::new(target.host.into()) };
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        Ok(rules)
    }

    async fn targets(&self, registry: Registry, index: &Index) -> Vec<Target> {
        let key = (registry, index.clone());
        let known = self.downloads.0.lock().expect("not poisoned").get(&key).cloned();
        if let Some((_, targets)) = known.as_ref().filter(|(at, _)| at.elapsed() < REMEMBER) {
            return targets.clone();
        }
        let mut trail = Trail { gateway: self, targets: Vec::new() };
        let followed = tokio::time::timeout(PATIENCE, trail.download(registry, index)).await;
        if let Err(error) = followed.unwrap_or_else(|_| Err("it is too slow".into())) {
            tracing::warn!(%index, error, "cannot learn where a registry keeps its downloads");
            return known.map_or(trail.targets, |(_, targets)| targets);
        }
        let mut downloads = self.downloads.0.lock().expect("not poisoned");
        if downloads.len() >= MAX_REMEMBERED {
            downloads.clear();
        }
        downloads.insert(key, (Instant::now(), trail.targets.clone()));
        trail.targets
    }
}

/// The hosts on the way to one download.
struct Trail<'a> {
    gateway: &'a Gateway,
    targets: Vec<Target>,
}

impl Trail<'_> {
    /// Asks for a package that every copy of the public index has.
    async fn download(&mut self, registry: Registry, index: &Index) -> Result<(), String> {
        let json =
            |answer: Response<Bytes>| serde_json::from_slice::<Value>(answer.body()).unwrap_or_default();
        let url = match registry {
            Registry::Pip => {
                let page = self.follow(Method::GET, format!("{index}/pip/")).await?;
                let page = String::from_utf8_lossy(page.body());
                let mut links =
                    page.split("href=\"").skip(1).filter_map(|rest| rest.split(['"', '#']).next());
                links.find(|link| link.ends_with(".whl")).map(String::from)
            }
            Registry::Npm => {
                let package = json(self.follow(Method::GET, format!("{index}/npm/latest")).await?);
                package["dist"]["tarball"].as_str().map(String::from)
            }
            Registry::Cargo => {
                let config = json(self.follow(Method::GET, format!("{index}/config.json")).await?);
                config["dl"].as_str().map(|base| match base.split_once('{') {
                    Some((before_template, _)) => before_template.into(),
                    None => format!("{base}/libc/0.2.0/download"),
                })
            }
            Registry::Apt => Some(format!("{index}/dists/")),
        };
        // A relative link stays on a host that is already known.
        match url.filter(|url| url.starts_with("http")) {
            Some(url) => self.follow(Method::HEAD, url).await.map(drop),
            None => Ok(()),
        }
    }

    async fn follow(&mut self, method: Method, url: String) -> Result<Response<Bytes>, String> {
        let mut uri: Uri = url.parse().map_err(|_| "it gave an invalid URL")?;
        for _ in 0..=MAX_REDIRECTS {
            self.targets.push(upstream::target_of(&uri).ok_or("it gave a URL without a host's name")?.0);
            let mut request = Request::default();
            (*request.method_mut(), *request.uri_mut()) = (method.clone(), uri.clone());
            let answer = upstream::fetch(&self.gateway.dialer, Chooser::Caller, request).await?;
            let location =
                answer.headers().get(header::LOCATION).filter(|_| answer.status().is_redirection());
            match location.and_then(|it| Uri::try_from(it.as_bytes()).ok()) {
                None if answer.status().is_server_error() => {
                    return Err(format!("it answered {}", answer.status()));
                }
                None => return Ok(answer),
                Some(next) if next.scheme().is_some() => uri = next,
                Some(path) => {
                    let mut parts = uri.into_parts();
                    parts.path_and_query = path.path_and_query().cloned();
                    uri = Uri::from_parts(parts).map_err(|error| error.to_string())?;
                }
            }
        }
        Err("it redirects too often".into())
    }
}
