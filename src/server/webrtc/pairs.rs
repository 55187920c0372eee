//! Keeps each `RTCPeerConnection` to the first pair of addresses from which it was heard.
//!
//! A connection is found by its addresses. A browser on several networks checks from each, and may switch
//! at any time to another pair that has been answered, where its DTLS would find no connection.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::server::handoff::Endpoint;

/// They take 512 KiB. A newer name takes an older one's slot, so a flood of names gets no browser refused.
/// It only lets one be answered on a second pair, and the page connects anew if it switches to that.
const SLOTS: usize = 1 << 16;

pub(super) struct FirstPairs {
    /// Each holds 32 bits of a name's hash, above 32 bits of its pair's.
    slots: Box<[AtomicU64]>,
    hasher: RandomState,
}

impl FirstPairs {
    pub fn new() -> FirstPairs {
        let slots = std::iter::repeat_with(AtomicU64::default).take(SLOTS).collect();
        FirstPairs { slots, hasher: RandomState::new() }
    }

    /// Whether the checks with this user name have come from nowhere else so far.
    pub fn is_first(&self, username: &[u8], from: &Endpoint) -> bool {
        let (name, pair) = (self.hasher.hash_one(username), self.hasher.hash_one(from));
        let entry = name >> 32 << 32 | pair >> 32;
        let take = |held: u64| (held >> 32 != name >> 32).then_some(entry);
        let outcome = self.slots[name as usize % SLOTS].fetch_update(Relaxed, Relaxed, take);
        outcome.err().is_none_or(|held| held == entry)
    }
}
