//! Jobs: work that runs in fixed stages, and can be run again from its record.

use std::{collections::BTreeMap, num::NonZero};

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use utoipa::ToSchema;

use crate::{
    Time,
    audit::Decision,
    id::{AgentId, BundleId, BundlePath, JobId, SandboxId, SecretId, SnapshotId},
    network::{Network, Registry},
    sandbox::Labels,
    secret::Vars,
};

/// What a job file holds. Its paths are inside the bundle, which for a file is the file's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Job {
    pub name: Option<String>,
    pub image: Option<String>,
    pub cpus: Option<f64>,
    pub memory_mb: Option<u64>,
    pub disk_mb: Option<u64>,
    /// For every stage. Never sent back.
    #[serde(default, skip_serializing_if = "Vars::is_empty")]
    pub env: Vars,
    #[serde(default)]
    pub labels: Labels,
    /// The folder that verifying and the work see, read-only, at `/input`.
    pub input: Option<BundlePath>,
    #[serde(default)]
    pub setup: Setup,
    #[serde(default)]
    pub verify: Verify,
    #[serde(deserialize_with = "sound_work")]
    pub work: Work,
    #[serde(default)]
    pub check: CheckSettings,
}

/// Installs what the work needs. Only registries are open, and there is no secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schema(as = JobSetup)]
pub struct Setup {
    /// Files or folders, such as lock files, to copy into `/workspace`.
    pub files: Vec<BundlePath>,
    pub registries: Vec<Registry>,
    /// Shell lines, run in order.
    pub commands: Vec<String>,
    /// `root`, to install system packages.
    pub user: Option<String>,
    /// For each command.
    #[schema(value_type = Option<u32>)]
    pub timeout_secs: Option<NonZero<u32>>,
}

/// Checks what was installed, with no network. What it writes is thrown away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schema(as = JobVerify)]
pub struct Verify {
    pub commands: Vec<String>,
    #[schema(value_type = Option<u32>)]
    pub timeout_secs: Option<NonZero<u32>>,
}

/// A `command`, or an `agent` and its `prompt`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schema(as = JobWork)]
pub struct Work {
    pub command: Option<String>,
    pub agent: Option<AgentId>,
    pub prompt: Option<String>,
    pub model: Option<String>,
    /// As for a sandbox, but with no `registries`.
    pub network: Network,
    pub secrets: Vec<SecretId>,
    pub agents: BTreeMap<AgentId, SecretId>,
    #[schema(value_type = Option<u32>)]
    pub timeout_secs: Option<NonZero<u32>>,
}

/// Checked while parsing, so that a mistake is reported with its line.
fn sound_work<'de, D: Deserializer<'de>>(given: D) -> Result<Work, D::Error> {
    let work = Work::deserialize(given)?;
    let (Work { command, agent, prompt, model, .. }, registries) = (&work, &work.network.registries);
    match (command, agent, prompt) {
        _ if !registries.is_empty() => {
            Err(Error::custom("the work runs with registries closed; install in `setup`"))
        }
        (Some(_), None, None) if model.is_none() => Ok(work),
        (None, Some(_), Some(_)) => Ok(work),
        _ => Err(Error::custom("`work` needs either a `command`, or an `agent` and a `prompt`")),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
#[schema(as = JobCheckSettings)]
pub struct CheckSettings {
    /// URLs that the work must not be able to reach.
    pub denied: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StartJob {
    pub job: Job,
    /// Needed if the job names any path.
    pub bundle: Option<BundleId>,
    /// After the work, test that its sandbox is closed and holds no secret.
    #[serde(default)]
    pub check: bool,
}

/// Uploaded files. The id is a hash of their names, modes and contents.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Bundle {
    pub id: BundleId,
    pub files: Vec<HashedFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct HashedFile {
    pub path: String,
    /// Of the content; for a symbolic link, of where it leads.
    pub sha256: String,
    pub bytes: u64,
    pub kind: FileKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = HashedFileKind)]
pub enum FileKind {
    File,
    Program,
    Link,
}

/// One run of a job.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobRun {
    pub id: JobId,
    pub name: Option<String>,
    pub status: JobStatus,
    /// The one under way, or the last that began.
    pub stage: Stage,
    /// Why it did not succeed. If a command failed, that is the last of the manifest's `steps`.
    pub reason: Option<String>,
    pub repeat_of: Option<JobId>,
    pub created_at: Time,
    pub ended_at: Option<Time>,
    /// Left out of lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Manifest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum JobStatus {
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = JobStage)]
pub enum Stage {
    Setup,
    Verify,
    Work,
    Check,
    Collect,
}

/// All that went into a run and came out of it, as far as it got.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    /// With its network policy and the ids of its secrets, and without its `env`.
    pub job: Job,
    pub bundle: Option<BundleId>,
    /// Every file of the bundle.
    pub inputs: Vec<HashedFile>,
    pub outputs: Vec<HashedFile>,
    /// Links in `/output` that led outside it, and were left behind.
    pub skipped_outputs: Vec<String>,
    pub image_digest: Option<String>,
    /// The result of the set-up, from which the later stages start.
    pub snapshot: Option<SnapshotId>,
    pub setup_cached: bool,
    /// Of Corral, and of the agent.
    pub versions: BTreeMap<String, String>,
    /// For each stage. They are deleted, but their audit logs and sessions can still be read.
    pub sandboxes: BTreeMap<Stage, SandboxId>,
    pub steps: Vec<JobStep>,
    pub checks: Vec<Finding>,
    pub audit: Vec<AuditTotal>,
}

/// A command or an agent's turn, and how it ended.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobStep {
    pub stage: Stage,
    /// The shell line, or the prompt.
    pub command: String,
    pub exit_code: Option<i32>,
    /// For an agent, its last message.
    pub stdout: String,
    pub stderr: String,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// What should be so.
    pub claim: String,
    /// What was found instead.
    pub fault: Option<String>,
}

/// The audit records of one stage, for one host and decision.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditTotal {
    pub stage: Stage,
    pub host: String,
    pub decision: Decision,
    pub requests: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobList {
    pub jobs: Vec<JobRun>,
}

/// A step in a run's progress. The stream adds `event_id` and `sequence`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobEvent {
    pub time: Time,
    /// `job.progress`, and last `job.ended`.
    #[serde(rename = "type")]
    pub kind: String,
    pub data: JobProgress,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobProgress {
    pub stage: Stage,
    pub status: JobStatus,
    pub message: String,
}
