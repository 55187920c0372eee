//! A sliding window that lets each number pass once (RFC 6479).

/// Remembers the newest `64 * (WORDS - 1)` numbers at least, and refuses anything older.
///
/// Numbers that come in order touch only the last two fields, and so one cache line.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct ReplayWindow<const WORDS: usize> {
    /// A ring of earlier blocks: number `n` is bit `n % 64` of word `n / 64 % WORDS`.
    older: [u64; WORDS],
    /// One more than the highest number accepted.
    next: u64,
    /// The block of 64 numbers that holds the highest.
    newest: u64,
}

impl<const WORDS: usize> Default for ReplayWindow<WORDS> {
    fn default() -> Self {
        ReplayWindow { older: [0; WORDS], next: 0, newest: 0 }
    }
}

impl<const WORDS: usize> ReplayWindow<WORDS> {
    /// One more than the highest number accepted.
    #[inline]
    pub fn next(&self) -> u64 {
        self.next
    }

    /// Whether [`accept`](Self::accept) would let the number pass.
    #[inline]
    pub fn is_fresh(&self, number: u64) -> bool {
        if number >= self.next {
            return true;
        }
        let block = match self.newest_block() - number / 64 {
            0 => self.newest,
            age if age < WORDS as u64 => self.older[Self::word(number / 64)],
            _ => return false,
        };
        block & 1 << (number % 64) == 0
    }

    /// Marks the number as seen, and says whether it was fresh.
    #[inline]
    pub fn accept(&mut self, number: u64) -> bool {
        if !self.is_fresh(number) {
            return false;
        }
        let (block, newest_block) = (number / 64, self.newest_block());
        for passed in (newest_block..block).take(WORDS + 1) {
            self.older[Self::word(passed)] = std::mem::take(&mut self.newest);
        }
        self.next = self.next.max(number.saturating_add(1));
        let bits = if block >= newest_block {
            &mut self.newest
        } else {
            &mut self.older[Self::word(block)]
        };
        *bits |= 1 << (number % 64);
        true
    }

    /// The percentage of the remembered numbers that have not been seen.
    pub fn loss(&self) -> u8 {
        let remembered = self.next.saturating_sub(64 * (WORDS as u64 - 1))..self.next;
        let count = (remembered.end - remembered.start).max(1);
        (100 * remembered.filter(|&number| self.is_fresh(number)).count() as u64 / count) as u8
    }

    #[inline]
    fn newest_block(&self) -> u64 {
        self.next.saturating_sub(1) / 64
    }

    #[inline]
    fn word(block: u64) -> usize {
        (block % WORDS as u64) as usize
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::crypto::Random;

    #[test]
    fn agrees_with_a_set_of_everything_seen() {
        let mut random = Random::from_seed(1);
        let mut window = ReplayWindow::<4>::default();
        let (mut seen, mut highest) = (HashSet::new(), 0_u64);
        for _ in 0..200_000 {
            let jump = if random.u32().is_multiple_of(500) { 2000 } else { 8 };
            let number = match random.u32() % 2 {
                0 => highest + random.u64() % jump,
                _ => highest.saturating_sub(random.u64() % 400),
            };
            let accepted = window.accept(number);
            if seen.contains(&number) {
                assert!(!accepted, "{number} passed twice");
            } else if number + 192 >= highest {
                assert!(accepted, "{number} is fresh and within the window of {highest}");
            }
            if accepted {
                seen.insert(number);
                highest = highest.max(number);
            }
        }
    }
}
