//! A token bucket.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

pub struct Rate {
    /// The time that one use takes to earn back.
    interval: Duration,
    /// How far ahead of that pace a burst may get.
    slack: Duration,
    /// When the bucket will be full again.
    full_at: Mutex<Option<Instant>>,
}

impl Rate {
    /// Allows `count` uses in each `period`, all at once if none were made before.
    pub fn new(count: u32, period: Duration) -> Self {
        let interval = period / count;
        Self { interval, slack: interval * (count - 1), full_at: Mutex::default() }
    }

    /// Takes one use, or says how long it is until there is one.
    pub fn take(&self, now: Instant) -> Result<(), Duration> {
        let mut full_at = self.full_at.lock().expect("not poisoned");
        let ahead = full_at.map_or(Duration::ZERO, |it| it.saturating_duration_since(now));
        if ahead > self.slack {
            return Err(ahead - self.slack);
        }
        *full_at = Some(now + ahead + self.interval);
        Ok(())
    }
}
