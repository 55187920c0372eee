//! A slow line with a bounded queue in front of it.

use std::time::{Duration, Instant};

/// The IPv4 and UDP headers.
const OVERHEAD: usize = 28;

pub struct Bottleneck {
    bits_per_second: u64,
    /// A datagram that would wait longer is dropped.
    queue: Duration,
    free_at: Option<Instant>,
    pub passed: usize,
    pub dropped: usize,
}

impl Bottleneck {
    pub fn new(bits_per_second: u64, queue: Duration) -> Bottleneck {
        Bottleneck { bits_per_second, queue, free_at: None, passed: 0, dropped: 0 }
    }

    /// How long a datagram takes to get through, if it does.
    pub fn admit(&mut self, now: Instant, len: usize) -> Option<Duration> {
        let start = self.free_at.unwrap_or(now).max(now);
        if start - now > self.queue {
            self.dropped += 1;
            return None;
        }
        self.passed += 1;
        let nanos = (len + OVERHEAD) as u64 * 8_000_000_000 / self.bits_per_second;
        Some(*self.free_at.insert(start + Duration::from_nanos(nanos)) - now)
    }
}
