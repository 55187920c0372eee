//! Rate limits, such as the one on a room's bytes after fan-out that keeps it from crowding out
//! the others.

use std::num::NonZeroU32;
use std::time::Duration;

/// How far spending may run ahead of the rate. For a room at the default that is 8 MB, which lets all of a
/// full room broadcast 100 bytes at the same instant.
const BURST: Duration = Duration::from_millis(250);

/// The bytes that a room may relay in a second.
#[derive(Clone, Copy, Debug)]
pub struct RoomRate {
    picos_per_byte: u64,
}

impl RoomRate {
    /// Twice what a room of 16 needs to relay 1,100 bytes from everyone at 60 Hz, and about an
    /// eighth of what a core can send.
    pub const DEFAULT_MBIT: NonZeroU32 = NonZeroU32::new(256).unwrap();

    /// A rate in millions of bits a second.
    pub fn from_mbit(mbit: NonZeroU32) -> RoomRate {
        RoomRate { picos_per_byte: 8_000_000 / u64::from(mbit.get()) }
    }

    /// The nanoseconds in which a room earns this many bytes.
    #[inline]
    pub(super) fn cost(self, bytes: usize) -> u64 {
        bytes as u64 * self.picos_per_byte / 1000
    }
}

impl Default for RoomRate {
    fn default() -> RoomRate {
        RoomRate::from_mbit(RoomRate::DEFAULT_MBIT)
    }
}

#[derive(Default)]
pub(super) struct Allowance {
    /// When everything spent so far will have been earned, in nanoseconds of the shard's time.
    paid_at: u64,
}

impl Allowance {
    /// Says whether something may be done, and if so charges its cost in nanoseconds.
    #[inline]
    pub fn spend(&mut self, now: u64, cost: u64) -> bool {
        let allowed = self.paid_at <= now + BURST.as_nanos() as u64;
        if allowed {
            self.paid_at = self.paid_at.max(now) + cost;
        }
        allowed
    }
}
