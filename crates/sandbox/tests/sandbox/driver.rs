use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use crate::rig::example;

/// The `drive` example: a host in another process. Dropping it kills that with SIGKILL.
pub struct Driver {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Driver {
    pub fn new(data: &Path) -> Self {
        Self::spawn(Command::new(example("drive")).arg(data).arg(example("tiny_init")))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn send(&mut self, command: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    pub fn try_call(&mut self, command: &str) -> Result<String, String> {
        self.send(command);
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line.strip_prefix("ok").map(|answer| answer.trim().replace("\\n", "\n")).ok_or(line)
    }

    /// Runs commands separated by ` ;; `, and returns the last answer.
    #[track_caller]
    pub fn call(&mut self, commands: &str) -> String {
        let mut last = String::new();
        for command in commands.split(" ;; ") {
            match self.try_call(command) {
                Ok(answer) => last = answer,
                Err(error) => panic!("{command}: {error}"),
            }
        }
        last
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
