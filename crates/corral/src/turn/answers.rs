//! The lines that the person types, or that are piped in.

use std::io::{self, IsTerminal, Write};

use console::style;
use rustix::termios::{QueueSelector, tcflush};
use tokio::io::{AsyncBufReadExt, BufReader, Lines, Stdin};

use crate::output;

/// It reads ahead, so all of a command's questions must share one.
pub struct Answers(Option<Lines<BufReader<Stdin>>>);

impl Default for Answers {
    fn default() -> Self {
        Self(Some(BufReader::new(tokio::io::stdin()).lines()))
    }
}

impl Answers {
    pub fn have_ended(&self) -> bool {
        self.0.is_none()
    }

    pub fn prompt(&self, prompt: &str) {
        // What was typed before the prompt appeared is no answer to it.
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        let _ = write!(io::stderr(), "{prompt}");
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Option<String> {
        let typed = self.0.as_mut()?.next_line().await.ok().flatten();
        if !io::stdin().is_terminal() || typed.is_none() {
            // No terminal has echoed it.
            output::note(&output::line(typed.as_deref().unwrap_or_default()));
        }
        if typed.is_none() {
            self.0 = None;
        }
        typed
    }

    /// Ctrl-C and the end of the input are a no.
    pub async fn confirm(&mut self, question: &str) -> bool {
        let question = style(format!("? {question}")).for_stderr().yellow().bold();
        while !self.have_ended() {
            self.prompt(&format!("{question} [y]es, [n]o: "));
            let typed = tokio::select! {
                typed = self.next() => typed.unwrap_or_default(),
                _ = tokio::signal::ctrl_c() => {
                    output::note("");
                    return false;
                }
            };
            match typed.trim().to_lowercase().as_str() {
                "y" | "yes" => return true,
                "n" | "no" => return false,
                _ if io::stdin().is_terminal() => {}
                // A pipe would only say the same again.
                _ => return false,
            }
        }
        false
    }
}
