//! Permissions and questions: what an agent waits on a person for.

use corral_agents::{Command, Raw};
use corral_protocol::{
    Problem, ProblemKind,
    event::{EventData, Permission, PermissionStatus, QuestionSet, QuestionStatus, TurnEndReason},
    session::{PendingPermission, PendingQuestion, PermissionReply},
};

use super::{Machine, Note, Origin};

impl Machine {
    pub(super) fn ask_permission(&mut self, request: PendingPermission, scope: String, raw: Raw) {
        let id = request.id.clone();
        self.emit(
            Origin::Agent(raw),
            EventData::PermissionRequested(permission(&request, PermissionStatus::Requested)),
        );
        self.session_mut().pending_permissions.push(request);
        if self.state.cancelling {
            self.drop_requests(TurnEndReason::Cancelled);
        } else if self.note(Note::Always(&scope)).is_some() {
            self.resolve_permission(&id, PermissionStatus::ApprovedAlways);
            self.step.commands.push(Command::Permission { id, reply: PermissionReply::Always });
        } else {
            self.state.scopes.insert(id, scope);
        }
    }

    pub(super) fn ask_question(&mut self, request: PendingQuestion, raw: Raw) {
        self.emit(
            Origin::Agent(raw),
            EventData::QuestionRequested(questions(&request, QuestionStatus::Requested, None)),
        );
        self.session_mut().pending_questions.push(request);
        if self.state.cancelling {
            self.drop_requests(TurnEndReason::Cancelled);
        }
    }

    pub fn reply_permission(&mut self, id: String, reply: PermissionReply) -> Result<(), Problem> {
        let scope = self.state.scopes.get(&id).cloned().ok_or_else(|| self.not_pending("permission", &id))?;
        let status = match reply {
            PermissionReply::Once => PermissionStatus::Approved,
            PermissionReply::Reject => PermissionStatus::Rejected,
            PermissionReply::Always => {
                self.put(Note::Always(&scope), &true);
                PermissionStatus::ApprovedAlways
            }
        };
        self.resolve_permission(&id, status);
        self.step.commands.push(Command::Permission { id, reply });
        Ok(())
    }

    /// With no `answers`, declines to answer.
    pub fn reply_question(&mut self, id: String, answers: Option<Vec<Vec<String>>>) -> Result<(), Problem> {
        let pending = self.session().pending_questions.iter().find(|pending| pending.id == id);
        let pending = pending.ok_or_else(|| self.not_pending("question", &id))?;
        if let Some(answers) = &answers {
            check_answers(pending, answers)?;
        }
        let status = if answers.is_some() { QuestionStatus::Answered } else { QuestionStatus::Rejected };
        self.resolve_question(&id, status, answers.clone());
        self.step.commands.push(Command::Question { id, answers });
        Ok(())
    }

    fn not_pending(&self, kind: &str, id: &str) -> Problem {
        match self.get::<String>(Note::Resolved(id)) {
            Some(status) => ProblemKind::Conflict.with(format!("{kind} {id} is already resolved: {status}")),
            None => ProblemKind::NotFound.with(format!(
                "session {} has no {kind} {id:?}; the session lists those pending",
                self.session().id
            )),
        }
    }

    pub(super) fn withdraw(&mut self, id: &str) {
        self.resolve_permission(id, PermissionStatus::Cancelled);
        self.resolve_question(id, QuestionStatus::Cancelled, None);
    }

    /// Resolves all that is pending, because the turn is ending for `reason`.
    pub(super) fn drop_requests(&mut self, reason: TurnEndReason) {
        let (of_permission, of_question) = match reason {
            TurnEndReason::Interrupted => (PermissionStatus::Interrupted, QuestionStatus::Interrupted),
            _ => (PermissionStatus::Cancelled, QuestionStatus::Cancelled),
        };
        while let Some(id) = self.session().pending_permissions.first().map(|pending| pending.id.clone()) {
            self.resolve_permission(&id, of_permission);
        }
        while let Some(id) = self.session().pending_questions.first().map(|pending| pending.id.clone()) {
            self.resolve_question(&id, of_question, None);
        }
    }

    fn resolve_permission(&mut self, id: &str, status: PermissionStatus) {
        let Some(request) = self.session_mut().pending_permissions.extract_if(.., |p| p.id == id).next()
        else {
            return;
        };
        self.state.scopes.remove(id);
        self.put(Note::Resolved(id), &status);
        self.emit(Origin::Daemon, EventData::PermissionResolved(permission(&request, status)));
    }

    fn resolve_question(&mut self, id: &str, status: QuestionStatus, answers: Option<Vec<Vec<String>>>) {
        let Some(request) = self.session_mut().pending_questions.extract_if(.., |q| q.id == id).next() else {
            return;
        };
        self.put(Note::Resolved(id), &status);
        self.emit(Origin::Daemon, EventData::QuestionResolved(questions(&request, status, answers)));
    }
}

fn check_answers(pending: &PendingQuestion, answers: &[Vec<String>]) -> Result<(), Problem> {
    let (asked, given) = (pending.questions.len(), answers.len());
    if asked != given {
        return Err(ProblemKind::InvalidRequest
            .with(format!("`answers` needs one list for each question: {asked} asked, {given} given")));
    }
    match pending
        .questions
        .iter()
        .zip(answers)
        .find(|(question, answer)| !question.multiple && answer.len() > 1)
    {
        Some((question, _)) => {
            Err(ProblemKind::InvalidRequest.with(format!("{:?} takes one answer", question.prompt)))
        }
        None => Ok(()),
    }
}

fn permission(request: &PendingPermission, status: PermissionStatus) -> Permission {
    let PendingPermission { id, action, metadata } = request.clone();
    Permission { permission_id: id, action, status, metadata }
}

fn questions(
    request: &PendingQuestion,
    status: QuestionStatus,
    answers: Option<Vec<Vec<String>>>,
) -> QuestionSet {
    QuestionSet { question_id: request.id.clone(), questions: request.questions.clone(), status, answers }
}
