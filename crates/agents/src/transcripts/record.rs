//! Records what a real program prints while the player leads it through the steps.

use std::{
    ffi::OsStr,
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use corral_testkit::Setup;
use serde_json::Value;

use super::{Player, React};
use crate::catalog::Spec;

/// Fields that the tour does not need, and that are long, belong to the machine, or quote the program's prose.
const DROPPED: &str = "account api_message_id availableCommands capabilities codexHome commands completedAtMs \
    description emittedAtMs installationId items messaging_socket_path modelUsage output_file \
    permission_suggestions pid plugins quota rateLimits readState serverName session_id skills slash_commands \
    startedAtMs subagent_stats timestamp tool_result_meta tools userAgent user_message_uuid \
    user_message_uuids uuid written_at";

pub fn record(program: &OsStr, spec: &Spec, steps: Vec<(&str, React)>) -> String {
    let setup = Setup::server().with_real_agents();
    let mut player = Player::new(spec, setup.work(), steps);
    let mut command = setup.program(program);
    command.args(player.translator.adapter.arguments()).envs(spec.env.iter().copied());
    // An ACP adapter runs the Claude Code that this names.
    command.env(
        "CLAUDE_CODE_EXECUTABLE",
        corral_testkit::real_agents::agents_dir().join("claude/current/bin/claude"),
    );
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut transcript = String::new();
    while !player.finished {
        child.stdin.as_ref().unwrap().write_all(&std::mem::take(&mut player.written)).unwrap();
        let line =
            lines.next().unwrap_or_else(|| panic!("the program ended early:\n{}", player.log)).unwrap();
        player.read(&line);
        transcript += &format!("{}\n", scrub(serde_json::from_str(&line).unwrap()));
    }
    child.wait().unwrap();
    transcript.replace(setup.work().to_str().unwrap(), "/project").replace(setup.root().to_str().unwrap(), "")
}

fn scrub(value: Value) -> Value {
    let kept = |name: &str| !DROPPED.split_whitespace().any(|dropped| dropped == name);
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|it| kept(&it.0) && !it.1.is_null())
            .map(|it| (it.0, scrub(it.1)))
            .collect(),
        Value::Array(values) => values.into_iter().map(scrub).collect(),
        Value::String(text) if text.len() > 300 => text[..text.floor_char_boundary(100)].into(),
        other => other,
    }
}
