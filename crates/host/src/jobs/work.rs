//! The work itself: a command, or one turn of an agent that nobody attends.

use std::time::{Duration, Instant};

use corral_protocol::{
    Problem,
    agent::AgentList,
    event::{EventData, EventPage, TurnEndReason},
    id::AgentId,
    item::{ContentPart, Role},
    job::Work,
    session::{CreateSession, PermissionMode, Session},
};
use serde_json::{Value, json};

use super::{
    inside::{BRIEF, Inside},
    stages::{Run, fault_of_job, time_limit},
};

pub const SESSION: &str = "/v1/sessions/job";
const POLL: Duration = Duration::from_millis(100);
/// How far from the end the agent's last words are looked for.
const LAST_EVENTS: u64 = 50;

impl Run {
    pub async fn work(&mut self, inside: &Inside) -> Result<(), Problem> {
        let script =
            format!("rm -rf /output; mkdir /output; chown {0}:{0} /output", self.host.runtime.work_user());
        let made = inside.run(&["sh", "-ec", &script], Some("root"), BRIEF).await?;
        if made.exit.exit_code != Some(0) {
            return Err(fault_of_job(format!("cannot make /output: {}", made.stderr.trim())));
        }
        match self.job().work.clone() {
            Work { agent: Some(agent), prompt: Some(prompt), model, timeout_secs, .. } => {
                self.turn(inside, agent, model, &prompt, time_limit(timeout_secs)).await
            }
            Work { command, timeout_secs, .. } => {
                self.command(inside, &command.unwrap_or_default(), None, timeout_secs).await
            }
        }
    }

    async fn turn(
        &mut self,
        inside: &Inside,
        agent: AgentId,
        model: Option<String>,
        prompt: &str,
        limit: Duration,
    ) -> Result<(), Problem> {
        self.report(&format!("{agent} is at work; its events are at /s/{}{SESSION}/events", inside.slot.id))
            .await?;
        // The sandbox and its network are the boundary.
        let session = CreateSession {
            permission_mode: PermissionMode::Bypass,
            model,
            ..CreateSession::new(agent.clone())
        };
        inside.post::<Value>(SESSION, json!(session)).await?;
        let agents = inside.get::<AgentList>("/v1/agents").await?.agents;
        let version = agents.into_iter().find(|it| it.id == agent).and_then(|it| it.version);
        self.record.manifest.versions.extend(version.map(|version| (agent.to_string(), version)));

        let started = Instant::now();
        inside.post::<Value>(&format!("{SESSION}/messages"), json!({ "message": prompt })).await?;
        let ended = tokio::time::timeout(limit, unattended(inside)).await;
        let last = inside.get::<Session>(SESSION).await?.last_sequence.saturating_sub(LAST_EVENTS);
        let (mut said, mut end) = (String::new(), None);
        for event in inside.get::<EventPage>(&format!("{SESSION}/events?offset={last}")).await?.events {
            match event.data {
                EventData::TurnEnded { reason, detail, .. } => end = Some((reason, detail)),
                EventData::ItemCompleted { item } if item.role == Some(Role::Assistant) => {
                    let text = |part| if let ContentPart::Text { text } = part { Some(text) } else { None };
                    said = item.content.into_iter().filter_map(text).next_back().unwrap_or(said);
                }
                _ => {}
            }
        }

        let (reason, detail) = end.unzip();
        let detail = detail.unwrap_or_default();
        let stderr = detail.stderr.unwrap_or_default();
        self.add_step(prompt, detail.exit_code, &said, &stderr, started.elapsed().as_millis() as u64);
        ended.map_err(|_| {
            fault_of_job(format!("the agent took more than its {} s; see `timeoutSecs`", limit.as_secs()))
        })??;
        match reason {
            Some(TurnEndReason::Completed) => Ok(()),
            _ => Err(fault_of_job(format!(
                "the agent's turn did not complete: {}",
                detail.message.unwrap_or_default()
            ))),
        }
    }
}

/// Waits for the turn's end, and declines whatever the agent asks meanwhile.
async fn unattended(inside: &Inside) -> Result<(), Problem> {
    loop {
        let session: Session = inside.get(SESSION).await?;
        if !session.is_unfinished() {
            return Ok(());
        }
        let questions =
            session.pending_questions.iter().map(|it| (format!("questions/{}/reject", it.id), json!({})));
        let reject = json!({"reply": "reject"});
        let permissions = session
            .pending_permissions
            .iter()
            .map(|it| (format!("permissions/{}/reply", it.id), reject.clone()));
        for (path, body) in questions.chain(permissions).collect::<Vec<_>>() {
            // The agent may have withdrawn it.
            let _ = inside.post::<Value>(&format!("{SESSION}/{path}"), body).await;
        }
        tokio::time::sleep(POLL).await;
    }
}
