//! Puts together messages that came in fragments, as a browser's do from about 1,150 bytes on.

use std::collections::VecDeque;

use super::chunk::{BEGINNING, END};
use crate::wire::MAX_DATAGRAM;
use crate::wire::drops::{Dropped, Drops};

/// Fragments that may wait for the rest of their messages. The oldest makes way.
const MAX_FRAGMENTS: usize = 8;

struct Fragment {
    tsn: u32,
    flags: u8,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Reassembly {
    waiting: VecDeque<Fragment>,
}

impl Reassembly {
    /// Gives the message that this chunk completes.
    pub fn add(&mut self, tsn: u32, flags: u8, bytes: &[u8], drops: &mut Drops) -> Option<Vec<u8>> {
        let message = match flags & (BEGINNING | END) == BEGINNING | END {
            true => bytes.to_vec(),
            false => {
                if self.waiting.len() == MAX_FRAGMENTS {
                    self.waiting.pop_front();
                    drops.count(Dropped::Incomplete);
                }
                self.waiting.push_back(Fragment { tsn, flags, bytes: bytes.to_vec() });
                self.take_message(tsn)?
            }
        };
        if message.len() > MAX_DATAGRAM {
            drops.count(Dropped::Oversized);
            return None;
        }
        Some(message)
    }

    /// A message's fragments have consecutive numbers.
    fn take_message(&mut self, tsn: u32) -> Option<Vec<u8>> {
        let find = |tsn: u32| self.waiting.iter().find(|fragment| fragment.tsn == tsn);
        let mut first = tsn;
        while find(first)?.flags & BEGINNING == 0 {
            first = first.wrapping_sub(1);
        }
        let mut count = 1;
        while find(first.wrapping_add(count - 1))?.flags & END == 0 {
            count += 1;
        }
        let fragments = (0..count).filter_map(|index| find(first.wrapping_add(index)));
        let message = Vec::from_iter(fragments.map(|it| &it.bytes[..])).concat();
        self.waiting.retain(|fragment| fragment.tsn.wrapping_sub(first) >= count);
        Some(message)
    }
}
