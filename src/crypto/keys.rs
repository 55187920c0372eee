//! X25519 key pairs.

use curve25519_dalek::MontgomeryPoint;

use crate::wire::PublicKey;

/// An X25519 private key and its public key.
#[derive(Clone)]
pub struct KeyPair {
    private: [u8; 32],
    public: PublicKey,
}

impl KeyPair {
    /// Any 32 bytes make a private key.
    pub fn new(private: [u8; 32]) -> KeyPair {
        KeyPair { private, public: MontgomeryPoint::mul_base_clamped(private).to_bytes() }
    }

    /// The half that may be shown.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// The half that must be kept secret.
    pub fn private(&self) -> &[u8; 32] {
        &self.private
    }

    /// The shared secret; `None` if `theirs` is of low order, which would make it public.
    pub(super) fn agree(&self, theirs: &PublicKey) -> Option<[u8; 32]> {
        let shared = MontgomeryPoint(*theirs).mul_clamped(self.private);
        (shared != MontgomeryPoint([0; 32])).then_some(shared.to_bytes())
    }
}

impl std::fmt::Debug for KeyPair {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("KeyPair").field("public", &self.public).finish_non_exhaustive()
    }
}
