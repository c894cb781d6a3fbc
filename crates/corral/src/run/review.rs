//! After the turn: show what changed, ask, and apply.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use corral_protocol::id::SandboxName;
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::{
    Run, apply,
    fetch::{Change, Fetched},
    folder::{Folder, Kind},
    interruptible,
    report::{self, count},
};
use crate::turn::Answers;

/// A larger file is listed without a diff, as are all once the diffs together are this large.
const MAX_TEXT_BYTES: u64 = 1 << 20;
const MAX_DIFFS_BYTES: usize = 16 << 20;
/// The exit code when changes were to be applied, and some could not be.
const LEFT_ALONE: u8 = 3;
pub const LINK: &str = "a link";

pub enum Consent<'a> {
    Given,
    Withheld,
    Ask(&'a mut Answers),
}

#[derive(Serialize)]
pub struct Review {
    pub sandbox: SandboxName,
    pub kept: bool,
    pub changes: Vec<Reviewed>,
    pub ignored: Vec<String>,
    pub has_commits: bool,
    #[serde(skip)]
    consented: bool,
}

#[derive(Serialize)]
pub struct Reviewed {
    pub path: String,
    pub action: Action,
    #[serde(flatten)]
    pub status: Status,
    /// Its hunks, if it is text and can be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// What no diff shows.
    #[serde(skip)]
    pub remark: &'static str,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Added,
    Modified,
    Deleted,
}

#[derive(PartialEq, Serialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub enum Status {
    Pending,
    Applied,
    LeftAlone(String),
}

impl Review {
    pub fn count(&self, status: &Status) -> usize {
        self.changes.iter().filter(|change| change.status == *status).count()
    }

    /// Whether the folder has all of the agent's work.
    pub fn is_settled(&self) -> bool {
        self.count(&Status::Applied) == self.changes.len() && self.ignored.is_empty() && !self.has_commits
    }

    pub fn exit_code(&self) -> ExitCode {
        let fell_short = self.consented && self.count(&Status::Applied) < self.changes.len();
        if fell_short { LEFT_ALONE.into() } else { ExitCode::SUCCESS }
    }
}

impl Run {
    pub(super) async fn review(&mut self, consent: Consent<'_>, in_full: bool) -> Result<Review> {
        interruptible(self.ensure_at_rest()).await?;
        let (fetched, folder) = (interruptible(self.fetch()).await?, self.folder.clone());
        let (changes, fetched) = spawn_blocking(move || (preview(&folder, &fetched), fetched)).await?;
        let mut review = Review {
            sandbox: self.name.clone(),
            kept: true,
            changes,
            ignored: fetched.ignored.iter().map(|name| name.to_string_lossy().into_owned()).collect(),
            has_commits: fetched.has_commits,
            consented: false,
        };
        report::changes(&review, in_full, self.output)?;

        let pending = review.count(&Status::Pending);
        review.consented = match consent {
            Consent::Given => true,
            Consent::Ask(answers) if pending > 0 => {
                answers.confirm(&format!("Apply {} to this folder?", count(pending, "change"))).await
            }
            _ => false,
        };
        if review.consented {
            let (folder, mut changes) = (self.folder.clone(), review.changes);
            let applying =
                spawn_blocking(move || (apply_all(&folder, &fetched, &mut changes), changes, fetched));
            let (applied, changes, mut fetched) = applying.await?;
            review.changes = changes;
            for index in applied {
                let Change { name, new, .. } = &mut fetched.changes[index];
                self.record.agree(std::mem::take(name), new.take());
            }
        }
        self.record.save().await?;
        Ok(review)
    }
}

/// Gives the indices of those that were applied.
fn apply_all(folder: &Folder, fetched: &Fetched, reviewed: &mut [Reviewed]) -> Vec<usize> {
    let mut order: Vec<_> =
        (0..reviewed.len()).filter(|index| reviewed[*index].status == Status::Pending).collect();
    // Deletions make room for a file where a folder was, and the reverse.
    order.sort_by_key(|index| reviewed[*index].action != Action::Deleted);
    order.retain(|index| {
        let applied = apply::apply(folder, fetched, &fetched.changes[*index]);
        reviewed[*index].status = applied.map_or_else(left_alone, |()| Status::Applied);
        reviewed[*index].status == Status::Applied
    });
    order
}

fn left_alone(error: anyhow::Error) -> Status {
    Status::LeftAlone(format!("{error:#}"))
}

fn preview(folder: &Folder, fetched: &Fetched) -> Vec<Reviewed> {
    let deleted: Vec<&Path> =
        fetched.changes.iter().filter(|it| it.new.is_none()).map(|it| &*it.name).collect();
    let mut room = MAX_DIFFS_BYTES;
    let describe = |change: &Change| {
        let status =
            apply::check(folder, fetched, change, &deleted).map_or_else(left_alone, |()| Status::Pending);
        let is_pending = status == Status::Pending;
        let diff = if is_pending && room > 0 { diff(folder, fetched, change) } else { None };
        room = room.saturating_sub(diff.as_ref().map_or(0, String::len));
        let (old, new) = (change.old.as_ref().map(|it| it.kind), change.new.as_ref().map(|it| it.kind));
        let action = match (old, new) {
            (None, _) => Action::Added,
            (_, None) => Action::Deleted,
            _ => Action::Modified,
        };
        let remark = match (old, new) {
            (_, Some(Kind::Link)) => LINK,
            (None | Some(Kind::File), Some(Kind::Executable)) => "now executable",
            (Some(Kind::Executable), Some(Kind::File)) => "no longer executable",
            _ if is_pending && diff.is_none() => "binary, or too large to show",
            _ => "",
        };
        Reviewed { path: change.name.to_string_lossy().into_owned(), action, status, diff, remark }
    };
    fetched.changes.iter().map(describe).collect()
}

/// The file here is still the old version, or the change would be left alone.
fn diff(folder: &Folder, fetched: &Fetched, change: &Change) -> Option<String> {
    let path = folder.path().join(&change.name);
    let old = match change.old.as_ref().map(|old| old.kind) {
        None => String::new(),
        Some(Kind::Link) => fs::read_link(path).ok()?.to_string_lossy().into_owned(),
        Some(_) => text(File::open(path).ok()?)?,
    };
    let new = text(fetched.content(change).ok()?)?;
    let diff = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    Some(diff.unified_diff().to_string())
}

fn text(content: impl Read) -> Option<String> {
    let text = std::io::read_to_string(content.take(MAX_TEXT_BYTES + 1)).ok()?;
    (text.len() as u64 <= MAX_TEXT_BYTES && !text.contains('\0')).then_some(text)
}
