//! Runs, in words.

use corral_protocol::job::{JobList, JobRun, JobStatus, Manifest, Stage};

use crate::output::{fields, table, text, word};

pub fn list(list: &JobList) -> String {
    let row = |run: &JobRun| {
        [
            run.id.to_string(),
            word(&run.status),
            word(&run.stage),
            run.created_at.to_string(),
            run.name.clone().unwrap_or_default(),
        ]
    };
    table(["JOB", "STATUS", "STAGE", "STARTED", "NAME"], list.jobs.iter().map(row))
}

pub fn describe(run: &JobRun) -> String {
    let mut facts = vec![
        ("job", run.id.to_string()),
        ("name", run.name.clone().unwrap_or_default()),
        ("status", word(&run.status)),
        ("reason", run.reason.clone().unwrap_or_default()),
    ];
    let Some(Manifest { outputs, skipped_outputs, steps, checks, audit, .. }) = &run.manifest else {
        return fields(facts);
    };
    facts.extend(audit.iter().map(|it| {
        ("network", format!("{}: {} {} × {}", word(&it.stage), word(&it.decision), it.host, it.requests))
    }));
    facts.extend(checks.iter().map(|it| match &it.fault {
        Some(fault) => ("FAILED", format!("{}: {fault}", it.claim)),
        None => ("checked", it.claim.clone()),
    }));
    facts.extend(
        outputs.iter().take(20).map(|file| ("output", format!("{} ({} bytes)", file.path, file.bytes))),
    );
    facts.extend((outputs.len() > 20).then(|| ("output", format!("and {} more", outputs.len() - 20))));
    facts.extend(
        skipped_outputs.iter().map(|link| ("left out", format!("{link}, a link that leads outside /output"))),
    );

    // What the work said, or the command that failed.
    let last = steps.last().filter(|step| {
        step.stage == Stage::Work || run.status == JobStatus::Failed && step.stage == run.stage
    });
    let said = last.map(|step| format!("\n$ {}\n{}{}", step.command.trim(), step.stdout, step.stderr));
    fields(facts) + &text(&said.unwrap_or_default())
}
