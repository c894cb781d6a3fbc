use std::collections::{BTreeMap, BTreeSet};

use corral_agents::{Prompt, Update};
use corral_protocol::{
    event::{EndDetail, Event, Question, TurnEndReason},
    item::{Item, ItemKind, ItemStatus},
    session::PermissionReply,
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

/// A machine, and a journal that is only a list.
struct Bench {
    machine: Machine,
    record: String,
    events: Vec<Event>,
}

impl Bench {
    fn new() -> Self {
        let request = CreateSession::new("mock".parse().unwrap());
        let machine = Machine::create("s".parse().unwrap(), &request, "/".into(), None, None);
        let mut bench = Self { machine, record: String::new(), events: Vec::new() };
        bench.commit();
        bench
    }

    fn commit(&mut self) -> Vec<Command> {
        let Some(commit) = self.machine.take_commit() else { return Vec::new() };
        for line in str::from_utf8(&commit.lines.events).unwrap().lines() {
            let mut event: Value = serde_json::from_str(line).unwrap();
            (event["event_id"], event["sequence"]) = (json!(""), json!(self.events.len() + 1));
            self.events.push(serde_json::from_value(event).unwrap());
        }
        self.record = commit.record.clone();
        self.machine.committed(commit, self.events.len() as u64)
    }

    fn restart(&mut self) {
        let stored = Summary { name: "s".into(), last_sequence: 0, record: self.record.clone() };
        self.machine = Machine::load(&stored, self.machine.notes.clone()).unwrap();
    }

    fn send(&mut self, steer: bool) -> Result<String, Problem> {
        let prompt = Prompt { text: "hello".into(), attachments: Vec::new() };
        self.machine.accept(prompt, steer, None).map(|accepted| accepted.turn_id)
    }

    fn ask(&mut self, id: &str, scope: &str) {
        let (id, action, scope) = (id.into(), "Bash".into(), scope.into());
        self.machine.hear(Update::Permission { id, action, metadata: None, scope, raw: None });
    }
}

#[test]
fn always_outlives_the_agent_and_covers_only_its_scope() {
    let mut bench = Bench::new();
    bench.ask("first", "ls");
    bench.machine.reply_permission("first".into(), PermissionReply::Always).unwrap();
    bench.commit();
    bench.restart();

    bench.ask("second", "ls");
    bench.ask("third", "rm");
    assert_eq!(bench.commit(), [Command::Permission { id: "second".into(), reply: PermissionReply::Always }]);
    assert_eq!(bench.machine.session().pending_permissions[0].id, "third");
}

#[test]
fn a_step_that_was_rolled_back_leaves_no_trace() {
    let mut bench = Bench::new();
    let before = bench.machine.savepoint();
    bench.send(false).unwrap();
    bench.machine.take_commit().unwrap();
    bench.machine.roll_back(before);
    assert!(!bench.machine.in_turn());
    assert_eq!(bench.commit(), []);
}

#[test]
fn the_queue_has_a_bound() {
    let mut bench = Bench::new();
    let refusal = (0..2000).find_map(|_| bench.send(false).err()).unwrap();
    assert!(refusal.is(ProblemKind::LimitReached));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_happens_all_that_opens_closes_once_inside_its_turn(steps in prop::collection::vec(0..11u8, 0..60)) {
        let mut bench = Bench::new();
        let mut accepted = BTreeSet::new();
        for (n, step) in steps.into_iter().enumerate() {
            let id = n.to_string();
            let pending = bench.machine.session().pending_permissions.first().map(|pending| pending.id.clone());
            match step {
                0..=2 => drop(accepted.insert(bench.send(step == 2).unwrap())),
                3 => bench.ask(&id, "scope"),
                4 => {
                    let questions = vec![Question { prompt: "?".into(), options: vec![], multiple: false }];
                    bench.machine.hear(Update::Question { id, questions, raw: None });
                }
                5 => drop(bench.machine.reply_permission(pending.unwrap_or(id), PermissionReply::Always)),
                6 if bench.machine.in_turn() => {
                    let (kind, status) = (ItemKind::Message, ItemStatus::InProgress);
                    let item = Item { item_id: id, parent_id: None, kind, role: None, status, content: vec![] };
                    bench.machine.hear(Update::Event { data: EventData::ItemStarted { item }, raw: None });
                }
                7 => bench.machine.hear(Update::TurnEnded { reason: TurnEndReason::Completed, message: None, raw: None }),
                8 => bench.machine.hear(Update::Exited(EndDetail::default())),
                9 => bench.machine.cancel(),
                _ => bench.restart(),
            }
            bench.machine.advance();
            bench.commit();
        }
        bench.machine.terminate().unwrap();
        bench.commit();

        let mut open = BTreeMap::new();
        for event in &bench.events {
            let (id, opens) = match &event.data {
                EventData::TurnStarted { turn_id } => {
                    prop_assert!(open.is_empty(), "turns do not overlap");
                    accepted.remove(turn_id);
                    (turn_id, true)
                }
                EventData::TurnEnded { turn_id, .. } => (turn_id, false),
                EventData::ItemStarted { item } => (&item.item_id, true),
                EventData::ItemCompleted { item } => (&item.item_id, false),
                EventData::PermissionRequested(it) => (&it.permission_id, true),
                EventData::PermissionResolved(it) => (&it.permission_id, false),
                EventData::QuestionRequested(it) => (&it.question_id, true),
                EventData::QuestionResolved(it) => (&it.question_id, false),
                _ => continue,
            };
            prop_assert!(event.turn_id.is_some());
            if opens {
                prop_assert_eq!(open.insert(id, &event.turn_id), None);
            } else {
                prop_assert_eq!(open.remove(id), Some(&event.turn_id));
            }
        }
        prop_assert!(open.is_empty());
        prop_assert!(accepted.is_empty(), "every accepted message had its turn");
    }
}
