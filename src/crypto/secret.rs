//! The keys that come from a room's secret, with which members seal parcels from end to end.

use std::num::NonZeroU32;

use ring::aead::{Aad, LessSafeKey};
use ring::{hkdf, pbkdf2};

use super::SecretKey;
use super::seal::nonce;
use crate::wire::{Party, TAG_LEN};

const SALT: &[u8] = b"pinhole 1 secret";

/// What each guess at a secret costs the server, and each join a member: a tenth of a second or so.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

/// What the members of a room derive from its secret.
#[derive(Clone)]
pub struct RoomKey(hkdf::Prk);

impl RoomKey {
    /// Slow on purpose. `room` is the room's name, if it is joined by one.
    pub fn derive(secret: &str, room: Option<&str>) -> RoomKey {
        let salt = [SALT, room.unwrap_or_default().as_bytes()].concat();
        let mut key = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, &salt, secret.as_bytes(), &mut key);
        RoomKey(hkdf::Prk::new_less_safe(hkdf::HKDF_SHA256, &key))
    }

    /// The same for all who know the secret. The server compares it, and can derive no key from it.
    pub fn check(&self) -> [u8; 16] {
        *self.expand(&[b"check"]).first_chunk().expect("a hash is longer")
    }

    /// The key of one member's parcels. Its path key is new whenever its numbers start again, and
    /// is its own choice, so no id that a server hands out leads back to a key that has been used.
    pub fn of(&self, sender: &Party) -> ParcelKey {
        ParcelKey(SecretKey(self.expand(&[b"parcel", &sender.to_bytes()])).expand())
    }

    fn expand(&self, info: &[&[u8]]) -> [u8; 32] {
        let mut bytes = [0; 32];
        self.0
            .expand(info, hkdf::HKDF_SHA256)
            .and_then(|output| output.fill(&mut bytes))
            .expect("one hash length can be expanded");
        bytes
    }
}

impl std::fmt::Debug for RoomKey {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("RoomKey").finish_non_exhaustive()
    }
}

/// Seals and opens the bodies of one sender's parcels. `lead` is the parcel's number and class, and
/// `only_for` a recipient at whom alone it shall open.
pub struct ParcelKey(LessSafeKey);

impl ParcelKey {
    /// The sealed body. A lead must never be used twice.
    pub fn seal(&self, lead: u64, only_for: Option<&Party>, body: &[u8]) -> Vec<u8> {
        let mut sealed = Vec::with_capacity(body.len() + TAG_LEN);
        sealed.extend_from_slice(body);
        self.0
            .seal_in_place_append_tag(nonce(lead), associated(only_for), &mut sealed)
            .expect("a parcel is far below the limit of AES-GCM");
        sealed
    }

    /// The body, if it is authentic.
    pub fn open(&self, lead: u64, only_for: Option<&Party>, sealed: &[u8]) -> Option<Vec<u8>> {
        let mut body = sealed.to_vec();
        let len = self.0.open_in_place(nonce(lead), associated(only_for), &mut body).ok()?.len();
        body.truncate(len);
        Some(body)
    }
}

fn associated(only_for: Option<&Party>) -> Aad<Vec<u8>> {
    Aad::from(only_for.map(Party::to_bytes).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::MemberId;

    #[test]
    fn a_body_opens_only_with_its_secret_room_sender_lead_and_recipient() {
        let party = |id, key| Party { id: MemberId(id), path_key: [key; 32] };
        let (room, sender, to) = (RoomKey::derive("s", Some("r")), party(1, 1), party(2, 2));
        let sealed = room.of(&sender).seal(6, Some(&to), b"hi");
        assert_eq!(room.of(&sender).open(6, Some(&to), &sealed).unwrap(), b"hi");

        for other in [RoomKey::derive("S", Some("r")), RoomKey::derive("s", None)] {
            assert_ne!(other.check(), room.check());
            assert_eq!(other.of(&sender).open(6, Some(&to), &sealed), None);
        }
        for other in [party(1, 2), party(2, 1)] {
            assert_eq!(room.of(&other).open(6, Some(&to), &sealed), None);
            assert_eq!(room.of(&sender).open(6, Some(&other), &sealed), None);
        }
        assert_eq!(room.of(&sender).open(5, Some(&to), &sealed), None);
        assert_eq!(room.of(&sender).open(6, None, &sealed), None);
    }
}
