//! The keys of the two direct paths between a pair of members.

use ring::hkdf;

use super::{KeyPair, SecretKey};
use crate::wire::{MemberId, PublicKey};

const SALT: &[u8] = b"pinhole 1 path";

/// The key of one direction, and the id by which its receiver finds it.
pub struct PathKey {
    /// Travels in the header of each datagram.
    pub id: u32,
    /// Seals each datagram.
    pub key: SecretKey,
}

/// Both directions, as one of the pair sees them.
pub struct PathKeys {
    /// To the other member.
    pub outgoing: PathKey,
    /// From the other member.
    pub incoming: PathKey,
}

impl PathKeys {
    /// `None` if the other member's key is unusable. Both ids are bound in, so a member that
    /// claims another's public key shares no key with it.
    pub fn derive(
        (own_id, own): (MemberId, &KeyPair),
        (their_id, theirs): (MemberId, &PublicKey),
    ) -> Option<PathKeys> {
        let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, SALT).extract(&own.agree(theirs)?);
        let own = [&own_id.0.to_be_bytes()[..], own.public()].concat();
        let theirs = [&their_id.0.to_be_bytes()[..], theirs].concat();
        let direction = |sender: &[u8], receiver: &[u8]| {
            let expand = |label: &[u8]| {
                let mut bytes = [0; 32];
                secret
                    .expand(&[label, sender, receiver], hkdf::HKDF_SHA256)
                    .and_then(|output| output.fill(&mut bytes))
                    .expect("one hash length can be expanded");
                bytes
            };
            let [a, b, c, d, ..] = expand(b"id");
            PathKey { id: u32::from_be_bytes([a, b, c, d]), key: SecretKey(expand(b"key")) }
        };
        (own != theirs).then(|| PathKeys {
            outgoing: direction(&own, &theirs),
            incoming: direction(&theirs, &own),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_agrees_on_one_key_per_direction_that_an_impostor_does_not_get() {
        let (a, b) = (KeyPair::new([1; 32]), KeyPair::new([2; 32]));
        let at_a = PathKeys::derive((MemberId(1), &a), (MemberId(2), b.public())).unwrap();
        let at_b = PathKeys::derive((MemberId(2), &b), (MemberId(1), a.public())).unwrap();
        let to_impostor = PathKeys::derive((MemberId(1), &a), (MemberId(3), b.public())).unwrap();

        assert_eq!(
            (at_a.outgoing.id, at_a.outgoing.key.0),
            (at_b.incoming.id, at_b.incoming.key.0)
        );
        assert_eq!(
            (at_a.incoming.id, at_a.incoming.key.0),
            (at_b.outgoing.id, at_b.outgoing.key.0)
        );
        assert_ne!(at_a.outgoing.key.0, at_a.incoming.key.0);
        assert_ne!(at_a.outgoing.key.0, to_impostor.outgoing.key.0);
    }

    #[test]
    fn a_low_order_key_gives_no_path() {
        let own = KeyPair::new([1; 32]);
        assert!(PathKeys::derive((MemberId(1), &own), (MemberId(2), &[0; 32])).is_none());
    }
}
