//! A sliding window that lets each number pass once (RFC 6479).

/// Remembers the newest `64 * (WORDS - 1)` numbers at least, and refuses anything older.
#[derive(Clone, Debug)]
pub struct ReplayWindow<const WORDS: usize> {
    /// One more than the highest number accepted.
    next: u64,
    /// A ring: number `n` is bit `n % 64` of word `n / 64 % WORDS`.
    seen: [u64; WORDS],
}

impl<const WORDS: usize> Default for ReplayWindow<WORDS> {
    fn default() -> Self {
        ReplayWindow { next: 0, seen: [0; WORDS] }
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
        number >= self.next
            || (self.next - 1) / 64 - number / 64 < WORDS as u64
                && self.seen[Self::word(number / 64)] & 1 << (number % 64) == 0
    }

    /// Marks the number as seen, and says whether it was fresh.
    #[inline]
    pub fn accept(&mut self, number: u64) -> bool {
        if !self.is_fresh(number) {
            return false;
        }
        if number >= self.next {
            for block in (self.next.div_ceil(64)..=number / 64).take(WORDS) {
                self.seen[Self::word(block)] = 0;
            }
            self.next = number.saturating_add(1);
        }
        self.seen[Self::word(number / 64)] |= 1 << (number % 64);
        true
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
