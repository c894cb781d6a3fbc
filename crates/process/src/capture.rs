//! Reading a child's output up to its exit, rather than up to the end of its pipes.

use std::time::Duration;

use crate::{Child, Command, Exit, Output, SpawnError};

const READ_BYTES: usize = 16 * 1024;
/// The most that a pipe can hold, unless root has raised the limit.
const PIPE_BYTES: usize = 1024 * 1024;

/// What a command that ran to its end, or to its time limit, left.
#[derive(Debug)]
pub struct Captured {
    pub exit: Exit,
    pub timed_out: bool,
    pub stdout: Head,
    pub stderr: Head,
}

/// The start of a stream, up to a limit.
#[derive(Debug, Default)]
pub struct Head {
    pub bytes: Vec<u8>,
    /// There was more.
    pub truncated: bool,
}

impl Head {
    fn push(&mut self, bytes: &[u8], limit: usize) {
        let room = limit - self.bytes.len();
        self.truncated |= bytes.len() > room;
        self.bytes.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    /// The output as text. Invalid bytes become U+FFFD; a character that the limit cut is left out.
    pub fn text(&self) -> String {
        let last = self.bytes.utf8_chunks().last().filter(|_| self.truncated);
        let cut = last.map_or(0, |chunk| chunk.invalid().len());
        String::from_utf8_lossy(&self.bytes[..self.bytes.len() - cut]).into_owned()
    }
}

impl Command {
    /// Runs the command with an empty input, and keeps the first `limit` bytes of each stream.
    ///
    /// It returns when the command exits; what that left in the background runs on. After `timeout`, or if
    /// this future is dropped, the whole tree is killed.
    pub async fn run(self, timeout: Duration, limit: usize) -> Result<Captured, SpawnError> {
        Ok(self.no_stdin().spawn().await?.capture(timeout, limit).await)
    }
}

impl Child {
    /// As [`Command::run`], for a child that has been started.
    pub async fn capture(mut self, timeout: Duration, limit: usize) -> Captured {
        let outputs = [self.stdout.take(), self.stderr.take()];
        let (mut stdout, mut stderr, mut timed_out) = (Head::default(), Head::default(), false);
        let ending = async {
            if tokio::time::timeout(timeout, self.wait()).await.is_err() {
                timed_out = true;
                self.kill().await;
            }
        };
        let [out, err] = outputs;
        let (out, err, ()) = tokio::join!(
            self.read_until_exit(out, |bytes| stdout.push(bytes, limit)),
            self.read_until_exit(err, |bytes| stderr.push(bytes, limit)),
            ending,
        );
        // A background process would die of SIGPIPE if nobody read on. Each task ends with its last writer.
        for output in [out, err].into_iter().flatten() {
            tokio::spawn(async move { output.read_to_close(|_| ()).await });
        }
        let exit = self.wait().await;
        self.release();
        Captured { exit, timed_out, stdout, stderr }
    }

    /// Hands `sink` all that was written before the child exited. Returns the stream if it is still open.
    async fn read_until_exit(&self, output: Option<Output>, mut sink: impl FnMut(&[u8])) -> Option<Output> {
        let output = output?;
        tokio::select! {
            () = output.read_to_close(&mut sink) => return None,
            _ = self.wait() => {}
        }
        output.drain(sink);
        Some(output)
    }
}

impl Output {
    /// Hands `sink` what is in the stream now. After the child's exit, that is all the child wrote.
    pub fn drain(&self, mut sink: impl FnMut(&[u8])) {
        // Bounded, since a background process may write as fast as this reads.
        let (mut buffer, mut total) = (vec![0; READ_BYTES], 0);
        while total < PIPE_BYTES
            && let count @ 1.. = self.read_now(&mut buffer)
        {
            sink(&buffer[..count]);
            total += count;
        }
    }

    /// Hands `sink` all output, until the stream's last writer has gone.
    pub async fn read_to_close(&self, mut sink: impl FnMut(&[u8])) {
        let mut buffer = vec![0; READ_BYTES];
        while let count @ 1.. = self.read_some(&mut buffer).await {
            sink(&buffer[..count]);
        }
    }
}
