//! Sandboxes, for people.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use corral_protocol::{
    Time,
    sandbox::{Mount, Sandbox, SandboxList},
};
use indicatif::{HumanBytes, HumanDuration};

use crate::output::{self, Output, fields, table, word};

/// Reports a change of status.
pub fn status(sandbox: &Sandbox, output: Output) -> Result<ExitCode> {
    reason(sandbox);
    output.print(sandbox, headline)
}

/// Says what did not go as asked. It goes to standard error, so it is seen from a pipeline too.
pub fn reason(sandbox: &Sandbox) {
    if let Some(reason) = &sandbox.status_reason {
        output::warn(&format!("{}: {reason}", sandbox.name));
    }
}

pub fn headline(sandbox: &Sandbox) -> String {
    format!("{} is {}\n", sandbox.name, word(&sandbox.status))
}

pub fn list(SandboxList { sandboxes, .. }: &SandboxList) -> String {
    if sandboxes.is_empty() {
        return "No sandboxes.".into();
    }
    let row = |it: &Sandbox| {
        let reason = it.status_reason.clone().unwrap_or_default();
        [it.name.to_string(), word(&it.status), it.image.clone(), when(it.created_at), reason]
    };
    let reasons = if sandboxes.iter().any(|it| it.status_reason.is_some()) { "REASON" } else { "" };
    table(["NAME", "STATUS", "IMAGE", "CREATED", reasons], sandboxes.iter().map(row))
}

pub fn details(it: &Sandbox) -> String {
    let of = |used: Option<String>, limit: String| match used {
        Some(used) => format!("{used} of {limit}"),
        None => format!("up to {limit}"),
    };
    let bytes = |used: Option<u64>, mb: u64| {
        of(used.map(|used| HumanBytes(used).to_string()), HumanBytes(mb << 20).to_string())
    };
    let mount = |Mount { source, target }: &Mount| match target {
        Some(target) if target != source => format!("{source}:{target}"),
        _ => source.clone(),
    };
    let idle = match it.idle_suspend_secs {
        0 => "never".into(),
        secs => format!("after {} idle", HumanDuration(Duration::from_secs(secs))),
    };
    let labels: Vec<_> = it.labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let mut reach: Vec<_> =
        it.network.allow.iter().map(|rule| format!("{}:{}", rule.host, rule.port)).collect();
    reach.extend(it.network.registries.iter().map(|registry| format!("{registry}'s registry")));
    reach.extend(it.network.public_web.then(|| "the public web".into()));
    let oom_kills = it.usage.map(|usage| usage.oom_kills).filter(|kills| *kills > 0);
    fields([
        ("name", it.name.to_string()),
        ("id", it.id.to_string()),
        ("status", word(&it.status)),
        ("reason", it.status_reason.clone().unwrap_or_default()),
        ("url", it.url.clone()),
        ("image", it.image.clone()),
        ("snapshot", it.snapshot.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("forked from", it.forked_from.as_ref().map(ToString::to_string).unwrap_or_default()),
        ("cpus", it.cpus.to_string()),
        ("memory", bytes(it.usage.map(|usage| usage.memory_bytes), it.memory_mb)),
        ("oom kills", oom_kills.map(|kills| kills.to_string()).unwrap_or_default()),
        ("disk", bytes(it.usage.and_then(|usage| usage.disk_bytes), it.disk_mb)),
        ("processes", of(it.usage.map(|usage| usage.processes.to_string()), it.max_processes.to_string())),
        ("labels", labels.join(", ")),
        ("mounts", it.mounts.iter().map(mount).collect::<Vec<_>>().join(", ")),
        ("network", reach.join(", ")),
        ("secrets", it.secrets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")),
        (
            "agents",
            it.agents.iter().map(|(agent, id)| format!("{agent}={id}")).collect::<Vec<_>>().join(", "),
        ),
        ("suspends", idle),
        ("wakes", if it.auto_resume { "on any request" } else { "only when resumed" }.into()),
        ("created", when(it.created_at)),
        ("expires", it.expires_at.map(when).unwrap_or_default()),
    ])
}

/// Such as `5 minutes ago` or `in 2 hours`.
pub fn when(time: Time) -> String {
    let now = Time::now();
    match time.since(now) {
        Duration::ZERO if now.since(time).as_secs() == 0 => "just now".into(),
        Duration::ZERO => format!("{} ago", HumanDuration(now.since(time))),
        ahead => format!("in {}", HumanDuration(ahead)),
    }
}
