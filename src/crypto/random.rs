//! The one source of randomness, so that a seed can replay a whole simulation.

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{CryptoRng, Rng, SeedableRng};

/// A cryptographic random generator.
pub struct Random(ChaCha20Rng);

impl Random {
    /// Seeded by the operating system.
    ///
    /// # Panics
    /// If the system has no randomness to give, since no key could then be trusted.
    pub fn from_os() -> Random {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).expect("the operating system gives random bytes");
        Random(ChaCha20Rng::from_seed(seed))
    }

    /// Predictable, for simulations and test vectors only.
    pub fn from_seed(seed: u64) -> Random {
        Random(ChaCha20Rng::seed_from_u64(seed))
    }

    /// An independent generator, seeded by this one.
    pub fn fork(&mut self) -> Random {
        Random(ChaCha20Rng::from_seed(self.bytes()))
    }

    /// For a library that takes a generator.
    pub(super) fn as_rng(&mut self) -> &mut (impl CryptoRng + use<>) {
        &mut self.0
    }

    /// Random bytes.
    pub fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.fill_bytes(&mut bytes);
        bytes
    }

    /// A random number.
    pub fn u32(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// A random number.
    pub fn u64(&mut self) -> u64 {
        self.0.next_u64()
    }
}
