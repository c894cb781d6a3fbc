//! Finds out whether a secret is in a stream, without giving its value to whoever asks.

use bytes::Bytes;
use corral_protocol::{Problem, ProblemKind, id::SecretId};

use super::{missing, scrub::Scrubber};
use crate::Gateway;

/// A scrubber that replaces with nothing: the secret was there if less came out than went in.
#[derive(Default)]
pub struct Detector {
    scrubber: Scrubber,
    unaccounted: usize,
}

impl Detector {
    pub fn push(&mut self, chunk: Bytes) {
        self.unaccounted += chunk.len();
        self.unaccounted -= self.scrubber.push(chunk).len();
    }

    pub fn found(mut self) -> bool {
        self.unaccounted > self.scrubber.finish().len()
    }
}

impl Gateway {
    /// Looks for the secret's present value and its recent ones.
    pub async fn detector(&self, owner: &str, id: &SecretId) -> Result<Detector, Problem> {
        let secret = self.secrets.get(owner, id).ok_or_else(|| ProblemKind::NotFound.with(missing(id)))?;
        let mut detector = Detector::default();
        detector.scrubber.add(secret.credential().await?.needles.clone(), Bytes::new());
        secret.each_value(|value| detector.scrubber.add(value.needles.clone(), Bytes::new()));
        Ok(detector)
    }
}
