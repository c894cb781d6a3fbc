//! `corral credentials`

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use corral_process::Profile;

use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print your agents' keys as shell assignments, from the environment and their login files
    ExtractEnv {
        /// Start each line with `export`
        #[arg(long)]
        export: bool,
    },
}

pub fn run(Command::ExtractEnv { export }: Command) -> Result<ExitCode> {
    let found = corral_agents::credentials::extract(&Profile::current());
    if found.is_empty() {
        output::note(
            "No key was found. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or log in with the agent itself.",
        );
    }
    for (name, value) in &found.0 {
        writeln!(io::stdout(), "{}{name}={}", if export { "export " } else { "" }, quote(value))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// An ordinary key stays bare, since `docker run --env-file` would take quotes as part of it.
fn quote(value: &str) -> String {
    if value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./+".contains(&byte)) {
        return value.into();
    }
    format!("'{}'", value.replace('\'', r"'\''"))
}
