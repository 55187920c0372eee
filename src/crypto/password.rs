//! A server's password, and the CPace exchange inside the handshake by which both sides prove that they know it.
//!
//! The server is CPace's initiator, so that the exchange adds no round trip. The key that results is bound to
//! the handshake's hash, and is mixed into the link's keys. Whoever has guessed wrong, on either side, can
//! therefore read nothing of the link, and has nothing to try another guess on.

use pakery_cpace::{CpaceInitiator, CpaceMode, CpaceResponder, InitiatorState};
use ring::{digest, hmac};

use super::cpace_suite::Suite;
use super::{HandshakeHash, LinkKeys, Random, SecretKey};
use crate::wire::{PasswordChallenge, PasswordProof, PublicKey};

/// CPace's channel identifier.
const CHANNEL: &[u8] = b"pinhole 1 password";
const CONFIRMATION: &[u8] = b"confirmation";
const LINK: &[u8] = b"link";

/// The password of a server. `Debug` does not show it.
#[derive(Clone, PartialEq, Eq)]
pub struct Password([u8; 32]);

impl Password {
    /// White space around the text does not count, and its characters count in Unicode's form NFKC, so that it
    /// is the same from every keyboard. It is `None` if nothing is left.
    ///
    /// In WebAssembly the caller brings it into that form, since the tables would be a large part of a page.
    pub fn new(text: &str) -> Option<Password> {
        #[cfg(not(target_family = "wasm"))]
        let text = String::from_iter(unicode_normalization::UnicodeNormalization::nfkc(text));
        let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        // Hashed once, so that no handshake's time depends on its length.
        let hash = digest::digest(&digest::SHA256, text.as_bytes());
        (!text.is_empty()).then(|| Password(array(hash.as_ref())))
    }
}

impl std::fmt::Debug for Password {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Password(..)")
    }
}

/// The server's side of one exchange, which is good for one guess.
pub struct Verifier(InitiatorState<Suite>);

impl Verifier {
    /// `ephemeral` is the client's first Noise message.
    pub fn start(
        password: &Password,
        ephemeral: &PublicKey,
        random: &mut Random,
    ) -> (Verifier, PasswordChallenge) {
        let (share, state) =
            CpaceInitiator::start(&password.0, CHANNEL, ephemeral, &[], random.as_rng())
                .expect("no hash is known that maps to the identity");
        (Verifier(state), PasswordChallenge(array(&share)))
    }

    /// `hash` is the handshake's, as of the reply. `None` if the client has another password or another hash.
    pub fn check(self, proof: &PasswordProof, hash: &HandshakeHash) -> Option<PasswordKey> {
        let output = self.0.finish(&proof.share, hash, CpaceMode::InitiatorResponder).ok()?;
        let key = PasswordKey::new(output.isk.as_bytes());
        hmac::verify(&key.0, CONFIRMATION, &proof.confirmation).is_ok().then_some(key)
    }
}

/// What an exchange leaves. The two sides have the same only if they have the same password.
pub struct PasswordKey(hmac::Key);

impl PasswordKey {
    fn new(isk: &[u8]) -> PasswordKey {
        PasswordKey(hmac::Key::new(hmac::HMAC_SHA256, isk))
    }

    /// The client's side, with the arguments of the [`Verifier`]'s. `None` if the challenge is no valid share.
    pub fn prove(
        password: &Password,
        challenge: &PasswordChallenge,
        (ephemeral, hash): (&PublicKey, &HandshakeHash),
        random: &mut Random,
    ) -> Option<(PasswordKey, PasswordProof)> {
        let (share, output) = CpaceResponder::<Suite>::respond(
            &challenge.0,
            &password.0,
            CHANNEL,
            ephemeral,
            &[],
            hash,
            CpaceMode::InitiatorResponder,
            random.as_rng(),
        )
        .ok()?;
        let key = PasswordKey::new(output.isk.as_bytes());
        let proof = PasswordProof { share: array(&share), confirmation: key.derive(CONFIRMATION) };
        Some((key, proof))
    }

    /// The keys to use in place of those that Noise has left.
    pub fn mix(&self, keys: &LinkKeys) -> LinkKeys {
        let mix = |key: &SecretKey| SecretKey(self.derive(&[LINK, &key.0].concat()));
        LinkKeys { up: mix(&keys.up), down: mix(&keys.down) }
    }

    fn derive(&self, label: &[u8]) -> [u8; 32] {
        array(hmac::sign(&self.0, label).as_ref())
    }
}

fn array(bytes: &[u8]) -> [u8; 32] {
    bytes.try_into().expect("shares and SHA-256 hashes have 32 bytes")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a client is believed by a server that has `"right"`, the key `[1; 32]` and the hash `[2; 32]`.
    fn is_believed(text: &str, ephemeral: u8, hash: u8, change: fn(&mut PasswordProof)) -> bool {
        let (mut random, own) = (Random::from_seed(0), Password::new(text).unwrap());
        let (verifier, challenge) =
            Verifier::start(&Password::new("right").unwrap(), &[1; 32], &mut random);
        let bound = (&[ephemeral; 32], &[hash; 32]);
        let (_, mut proof) = PasswordKey::prove(&own, &challenge, bound, &mut random).unwrap();
        change(&mut proof);
        verifier.check(&proof, &[2; 32]).is_some()
    }

    #[test]
    fn a_proof_counts_only_with_the_same_password_in_the_same_handshake() {
        assert!(is_believed("right", 1, 2, |_| {}));
        assert!(!is_believed("Right", 1, 2, |_| {}));
        assert!(!is_believed("right", 0, 2, |_| {}));
        assert!(!is_believed("right", 1, 0, |_| {}));
        assert!(!is_believed("right", 1, 2, |proof| proof.confirmation[31] ^= 1));
        assert!(!is_believed("right", 1, 2, |proof| proof.share = [0; 32]));
    }

    #[test]
    fn a_share_that_would_make_the_key_public_is_not_answered() {
        let (mut random, password) = (Random::from_seed(0), Password::new("right").unwrap());
        for share in [[0; 32], [0xff; 32]] {
            let (challenge, bound) = (PasswordChallenge(share), (&[1; 32], &[2; 32]));
            assert!(PasswordKey::prove(&password, &challenge, bound, &mut random).is_none());
        }
    }

    #[test]
    fn a_password_is_the_same_however_it_is_typed_or_saved() {
        for typed in ["\u{feff}café 42\r\n", " cafe\u{301}\u{a0}42", "ｃａｆé\u{3000}４２"] {
            assert_eq!(Password::new(typed), Password::new("café 42"), "{typed}");
        }
        assert_ne!(Password::new("cafe 42"), Password::new("café 42"));
        assert_eq!(Password::new(" \r\n"), None);
    }
}
