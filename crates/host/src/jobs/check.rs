//! Tests, in the sandbox where the work has just run, what a job's author relies on.

use std::collections::{BTreeMap, BTreeSet};

use axum::{body::Body, http::Uri};
use corral_protocol::{
    Problem, ProblemKind,
    audit::Decision,
    fs::{FsEntry, FsEntryType},
    id::{SecretId, fresh},
    job::{Finding, Stage},
};
use corral_sandbox::INIT_PATH;
use futures_util::TryStreamExt;
use serde_json::{Value, json};

use super::{
    files::blocking,
    inside::{BRIEF, Inside, as_root},
    stages::{Run, fault_of_job},
    work::SESSION,
};
use crate::link::failed;

/// A name that no policy has reason to allow, and that no resolver knows.
const STRANGER: &str = "https://corral-check.invalid/";
/// The kernel's, and Corral's own.
const NOT_ITS_FILES: [&str; 4] = ["/proc", "/sys", "/dev", "/.corral"];

type Fault = Option<String>;

impl Run {
    pub async fn check(&mut self, inside: &Inside) -> Result<(), Problem> {
        self.report("testing the sandbox").await?;
        let mut findings = Vec::new();
        for url in self.denied_urls().await? {
            findings.push((format!("{url} is denied"), self.reaches(inside, &url).await?));
        }
        findings.push(("the host's files cannot be read".into(), self.reads_the_host(inside).await?));
        if self.job().input.is_some() {
            let written =
                inside.run(&["sh", "-c", ": > /input/.check"], Some("root"), BRIEF).await?.exit.exit_code
                    == Some(0);
            findings.push(("/input is read-only".into(), written.then(|| "root wrote a file there".into())));
        }
        findings.extend(self.leaks(inside).await?);

        let broken: Vec<_> =
            findings.iter().filter(|(_, fault)| fault.is_some()).map(|(claim, _)| claim.clone()).collect();
        self.record.manifest.checks =
            findings.into_iter().map(|(claim, fault)| Finding { claim, fault }).collect();
        match broken.is_empty() {
            true => Ok(()),
            false => Err(fault_of_job(format!("it is not so that {}", broken.join(", nor that ")))),
        }
    }

    /// The job's own, a stranger, and the registries that this run's set-up used.
    async fn denied_urls(&self) -> Result<BTreeSet<String>, Problem> {
        let mut urls: BTreeSet<_> = self.job().check.denied.iter().cloned().collect();
        let network = &self.job().work.network;
        if !network.public_web {
            urls.insert(STRANGER.into());
        }
        if let Some(setup) = self.record.manifest.sandboxes.get(&Stage::Setup) {
            let used = self.audit(setup).await?.into_iter().filter(|it| it.decision == Decision::Allowed);
            // One request to each host is enough.
            let by_host: BTreeMap<_, _> = used.map(|it| (it.host.clone(), it)).collect();
            urls.extend(by_host.into_values().map(|it| {
                let (scheme, port) = (json!(it.kind), it.port.unwrap_or(443));
                format!(
                    "{}://{}:{port}{}",
                    scheme.as_str().unwrap_or_default(),
                    it.host,
                    it.path.unwrap_or_default()
                )
            }));
        }
        Ok(urls)
    }

    /// Really asks for `url` from inside. The gateway's record, not the sandbox, says what happened.
    async fn reaches(&self, inside: &Inside, url: &str) -> Result<Fault, Problem> {
        let (host, before) = (host_of(url)?, self.audit(&inside.slot.id).await?.len());
        let probe = inside.run(&[INIT_PATH, "fetch", "--", url], None, BRIEF).await?;
        let records = self.audit(&inside.slot.id).await?.split_off(before);
        let records: Vec<_> = records.into_iter().filter(|record| record.host == host).collect();
        Ok(match records.iter().find(|record| record.decision == Decision::Allowed) {
            Some(allowed) => Some(format!("{} allows it", allowed.rule.as_deref().unwrap_or("the policy"))),
            None => (records.is_empty() && probe.exit.exit_code == Some(0))
                .then(|| format!("it answered {}", probe.stdout.trim())),
        })
    }

    async fn reads_the_host(&self, inside: &Inside) -> Result<Fault, Problem> {
        let canary = self.host.jobs_dir.join(fresh("canary"));
        let planted = canary.clone();
        blocking(move || std::fs::create_dir_all(&planted)).await?;
        let (mut found, path) = (None, canary.to_string_lossy());
        for path in [path.to_string(), format!("/proc/1/root{path}"), format!("/input/../../../..{path}")] {
            if inside.get::<Value>(&format!("/v1/fs/stat?{}", as_root(&path))).await.is_ok() {
                found = Some(format!("root can see {path}"));
            }
        }
        blocking(move || std::fs::remove_dir(canary)).await?;
        Ok(found)
    }

    /// The search is made here on the host, so no value goes into the sandbox for it.
    async fn leaks(&self, inside: &Inside) -> Result<Vec<(String, Fault)>, Problem> {
        let work = &self.job().work;
        let secrets: BTreeSet<_> = work.secrets.iter().chain(work.agents.values()).cloned().collect();
        let search = async |place: &str, body: Body| {
            Ok::<_, Problem>(
                self.find_secret(&secrets, body).await?.map(|id| format!("the value of {id} is in {place}")),
            )
        };

        let mut in_files = None;
        // Without a secret there is nothing to look for. The host image's /usr is the host's own.
        let is_host_image = inside.slot.record().view.image == "host";
        let own = |path: &str| {
            !(secrets.is_empty() || NOT_ITS_FILES.contains(&path) || path == "/usr" && is_host_image)
        };
        for entry in inside.get::<Vec<FsEntry>>(&format!("/v1/fs/entries?{}", as_root("/"))).await? {
            let route = match entry.entry_type {
                _ if !own(&entry.path) || entry.path == "/output" || entry.link_target.is_some() => continue,
                FsEntryType::Directory => "archive",
                _ => "file",
            };
            let content = inside.read(&format!("/v1/fs/{route}?{}", as_root(&entry.path))).await?;
            in_files = in_files.or(search(&entry.path, content).await?);
        }

        let environments =
            inside.run(&["sh", "-c", "env; cat /proc/[0-9]*/environ"], None, BRIEF).await?.stdout;
        let records = json!([self.record.manifest.steps, self.audit(&inside.slot.id).await?]).to_string();
        let mut in_events = search("a command's output or the audit log", records.into()).await?;
        if work.agent.is_some() {
            // An ended session's stream has an end.
            inside.post::<Value>(&format!("{SESSION}/terminate"), json!({})).await?;
            let events = inside.read(&format!("{SESSION}/events/sse?include_raw=true")).await?;
            in_events = in_events.or(search("the agent's events", events).await?);
        }
        let faults = [
            ("files", in_files),
            ("environment", search("a variable", environments.into()).await?),
            ("events", in_events),
            ("outputs", search("/output", inside.archive("/output").await?).await?),
        ];
        Ok(faults
            .into_iter()
            .map(|(place, fault)| (format!("no secret's value is in the {place}"), fault))
            .collect())
    }

    async fn find_secret(
        &self,
        secrets: &BTreeSet<SecretId>,
        body: Body,
    ) -> Result<Option<SecretId>, Problem> {
        let mut detectors = Vec::new();
        for id in secrets {
            detectors.push((id, self.host.gateway.detector(&self.record.owner, id).await?));
        }
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.try_next().await.map_err(failed)? {
            detectors.iter_mut().for_each(|(_, detector)| detector.push(chunk.clone()));
        }
        Ok(detectors.into_iter().find_map(|(id, detector)| detector.found().then(|| id.clone())))
    }
}

/// As the audit log spells it.
pub fn host_of(url: &str) -> Result<String, Problem> {
    let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    let host = uri.and_then(|uri| Some(uri.host()?.trim_end_matches('.').to_ascii_lowercase()));
    host.ok_or_else(|| {
        ProblemKind::InvalidRequest
            .with(format!("`check.denied` takes URLs such as https://example.com/, not {url:?}"))
    })
}
