//! Tells the person what changed, and what became of it.

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::Result;
use console::{Style, style};
use serde_json::json;

use super::review::{Action, LINK, Review, Reviewed, Status};
use crate::output::{self, Output, line, quoted, text, word};

/// How much of a file's diff follows a turn.
const DIFF_LINES: usize = 200;
const LISTED_NAMES: usize = 10;

/// Shows the diff. Beside JSON, only the names, for whoever is asked about them.
pub fn changes(review: &Review, in_full: bool, output: Output) -> Result<()> {
    for change in &review.changes {
        let remark = match &change.status {
            Status::LeftAlone(reason) => format!(" (cannot be applied: {})", line(reason)),
            _ if change.remark.is_empty() => String::new(),
            _ => format!(" ({})", change.remark),
        };
        let title = format!("{} {}", word(&change.action), line(&change.path));
        if output.is_json() {
            output::note(&(title + &remark));
            continue;
        }
        let mut out = io::stdout().lock();
        writeln!(out, "\n{}{}", style(title).bold(), style(remark).yellow())?;
        let diff = change.diff.as_deref().unwrap_or_default();
        let most = if in_full { usize::MAX } else { DIFF_LINES };
        for line in diff.lines().take(most) {
            let colour = match line.as_bytes().first() {
                Some(b'+') => Style::new().green(),
                Some(b'-') => Style::new().red(),
                Some(b' ') => Style::new(),
                _ => Style::new().dim(),
            };
            writeln!(out, "{}", colour.apply_to(text(line)))?;
        }
        if let hidden @ 1.. = diff.lines().count().saturating_sub(most) {
            let rest = format!(
                "… {}, which `corral run --name {}` shows",
                count(hidden, "more line"),
                review.sandbox
            );
            writeln!(out, "{}", style(rest).dim())?;
        }
    }
    output::note("");
    Ok(())
}

/// The last word: what was applied, and how to get what was not.
pub fn conclude(review: &Review, output: Output) -> Result<()> {
    let said = conclusion(review).join("\n");
    if output.is_json() {
        output::note(&said);
    }
    output.print(&json!({"type": "run.finished", "data": review}), |_| text(&said).into_owned()).map(drop)
}

fn conclusion(review: &Review) -> Vec<String> {
    let (name, mut lines) = (&review.sandbox, Vec::new());
    let fetching = |path: &str, to: &str| {
        format!("corral sandbox cp {} {}", quoted(format!("{name}:{path}")), quoted(format!("./{to}")))
    };
    if review.changes.is_empty() {
        lines.push("Nothing to apply.".into());
    }
    if let applied @ 1.. = review.count(&Status::Applied) {
        lines.push(format!("Applied {}.", count(applied, "change")));
    }
    for Reviewed { path, action, status, remark, .. } in &review.changes {
        let Status::LeftAlone(reason) = status else { continue };
        lines.push(format!("Left {} alone: {}.", line(path), line(reason)));
        // Beside the folder's own files, as the way to its place may lead through a link.
        let copy = format!("{}.sandbox", path.replace('/', "-"));
        if *action == Action::Deleted {
            lines.push("  The agent deleted it.".into());
        } else if *remark != LINK {
            lines.push(format!("  For the sandbox's version: {}", fetching(path, &copy)));
        }
    }
    if let Some(first) = review.ignored.first() {
        lines.push(format!("Not brought back, as git ignores them: {}", some_of(&review.ignored)));
        lines.push(format!("  To get one: {}", fetching(first, first)));
    }
    if review.has_commits {
        lines.push("Commits stay in the sandbox; only its files come back.".into());
        lines.push(format!("  To see them: corral sandbox exec {name} git log --all"));
    }
    if review.kept {
        lines.push(format!("The sandbox {name} is kept."));
        if let pending @ 1.. = review.count(&Status::Pending) {
            lines.push(format!("  To apply {}: corral run --name {name} --apply", count(pending, "change")));
        }
        lines.push(format!("  To go on: corral run --name {name} PROMPT"));
        lines.push(format!("  To delete it: corral sandbox delete {name}"));
    }
    lines
}

pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `names`, on one line.
pub fn some_of(names: &[impl AsRef<Path>]) -> String {
    let shown =
        names.iter().take(LISTED_NAMES).map(|name| line(&name.as_ref().to_string_lossy()).into_owned());
    let rest = names.len().saturating_sub(LISTED_NAMES);
    shown.chain((rest > 0).then(|| format!("and {rest} more"))).collect::<Vec<_>>().join(", ")
}
