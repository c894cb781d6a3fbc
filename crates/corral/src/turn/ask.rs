//! Puts the agent's permission requests and questions to the person, one at a time.

use std::collections::VecDeque;

use console::style;
use corral_protocol::{
    event::{EventData, Permission, Question, QuestionSet},
    id::SessionId,
    session::{PermissionReply, ReplyPermission, ReplyQuestion},
};
use reqwest::RequestBuilder;

use super::{Answers, subject};
use crate::{
    api::sessions::path,
    client::Client,
    output::{self, line, text},
};

pub struct Asker {
    session: SessionId,
    waiting: VecDeque<Request>,
    /// The first one's prompt is on the screen.
    shown: bool,
}

enum Request {
    Permission(Permission),
    /// With the answers so far.
    Questions(QuestionSet, Vec<Vec<String>>),
}

impl Request {
    fn id(&self) -> &str {
        match self {
            Self::Permission(permission) => &permission.permission_id,
            Self::Questions(set, _) => &set.question_id,
        }
    }
}

impl Asker {
    pub fn new(session: SessionId) -> Self {
        Self { session, waiting: VecDeque::new(), shown: false }
    }

    pub fn observe(&mut self, event: EventData) {
        match event {
            EventData::PermissionRequested(permission) => {
                self.waiting.push_back(Request::Permission(permission))
            }
            EventData::QuestionRequested(set) => self.waiting.push_back(Request::Questions(set, Vec::new())),
            EventData::PermissionResolved(Permission { permission_id: id, .. })
            | EventData::QuestionResolved(QuestionSet { question_id: id, .. }) => {
                self.shown &= self.waiting.front().is_some_and(|first| first.id() != id);
                self.waiting.retain(|request| request.id() != id);
            }
            _ => {}
        }
    }

    /// The call that delivers the person's next answer. Cancel-safe.
    pub async fn answer(&mut self, client: &Client, input: &mut Answers) -> RequestBuilder {
        loop {
            let Some(request) = self.waiting.front_mut() else { return std::future::pending().await };
            let is_new = !std::mem::replace(&mut self.shown, true);
            if input.have_ended() {
                if is_new {
                    output::note(&how_to_answer(client, &self.session, request));
                }
                return std::future::pending().await;
            }
            if is_new {
                input.prompt(&prompt(request));
            }
            let typed = input.next().await;
            self.shown = false;
            let Some(typed) = typed else { continue };
            if let Some(call) =
                interpret(request, typed.trim(), |rest| client.post(&path(&self.session, rest)))
            {
                self.waiting.pop_front();
                return call;
            }
        }
    }
}

/// `None` asks on: the line was not understood, or more questions follow.
fn interpret(
    request: &mut Request,
    typed: &str,
    post: impl Fn(&[&str]) -> RequestBuilder,
) -> Option<RequestBuilder> {
    match request {
        Request::Permission(Permission { permission_id, .. }) => {
            let reply = match typed.to_lowercase().as_str() {
                "y" | "yes" | "once" => PermissionReply::Once,
                "a" | "always" => PermissionReply::Always,
                "n" | "no" | "reject" => PermissionReply::Reject,
                _ => return None,
            };
            Some(post(&["permissions", permission_id, "reply"]).json(&ReplyPermission { reply }))
        }
        Request::Questions(set, _) if typed.is_empty() => {
            Some(post(&["questions", &set.question_id, "reject"]))
        }
        Request::Questions(set, answers) => {
            answers.extend(set.questions.get(answers.len()).map(|question| choose(question, typed)));
            let reply = ReplyQuestion { answers: answers.clone() };
            (answers.len() == set.questions.len())
                .then(|| post(&["questions", &set.question_id, "reply"]).json(&reply))
        }
    }
}

/// The options that `typed` names by number, or else the text itself.
fn choose(question: &Question, typed: &str) -> Vec<String> {
    let option = |number: &str| question.options.get(number.parse::<usize>().ok()?.checked_sub(1)?).cloned();
    let chosen: Option<Vec<_>> =
        typed.split([',', ' ']).filter(|part| !part.is_empty()).map(option).collect();
    let fits = |chosen: &Vec<_>| chosen.len() == 1 || question.multiple && chosen.len() > 1;
    chosen.filter(fits).unwrap_or_else(|| vec![typed.into()])
}

fn prompt(request: &Request) -> String {
    let bold = |words: String| style(words).for_stderr().yellow().bold();
    match request {
        // Never shortened: the person must see all of what they allow.
        Request::Permission(Permission { action, metadata, .. }) => {
            let subject = metadata.as_ref().map(subject).unwrap_or_default();
            format!(
                "{} {}\n  [y]es, [a]lways, [n]o: ",
                bold(format!("? Allow {}:", line(action))),
                text(&subject)
            )
        }
        Request::Questions(set, answers) => {
            let Some(question) = set.questions.get(answers.len()) else { return "? ".into() };
            let options =
                question.options.iter().zip(1..).map(|(option, n)| format!("  {n}. {}\n", line(option)));
            let numbers = if question.multiple { "Numbers" } else { "A number" };
            let (title, options) =
                (bold(format!("? {}", text(&question.prompt))), options.collect::<String>());
            format!("{title}\n{options}  {numbers} or your own words (nothing declines): ")
        }
    }
}

fn how_to_answer(client: &Client, session: &SessionId, request: &Request) -> String {
    let (verb, flag) = match request {
        Request::Permission(_) => ("reply-permission", "--reply once"),
        Request::Questions(..) => ("reply-question", "--answer TEXT"),
    };
    let sandbox = client.sandbox_name().map(|name| format!(" --sandbox {name}")).unwrap_or_default();
    format!("Waiting for an answer: corral api{sandbox} sessions {verb} {session} {} {flag}", request.id())
}
