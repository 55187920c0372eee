//! The keys that come from a room's secret, with which members seal parcels from end to end.

use std::num::NonZeroU32;

use ring::aead::{Aad, LessSafeKey};
use ring::{hkdf, pbkdf2};

use super::phase::{candidates, phase};
use super::seal::nonce;
use super::{PropertyKey, SecretKey};
use crate::wire::{Class, Parcel, Party, TAG_LEN};

const SALT: &[u8] = b"pinhole 1 secret";

/// What each guess at a secret costs the server, and each join a member: a tenth of a second or so.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

/// What the members of a room derive from its secret.
#[derive(Clone)]
pub struct RoomKey(hkdf::Prk);

impl RoomKey {
    /// Slow on purpose. `room` is the room's name, if it is joined by one.
    pub fn derive(secret: &str, room: Option<&str>) -> RoomKey {
        let ((salt, iterations), mut key) = (RoomKey::stretching(room), [0; 32]);
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, iterations, &salt, secret.as_bytes(), &mut key);
        RoomKey::from_stretched(&key)
    }

    /// The salt and the iterations of PBKDF2.
    pub fn stretching(room: Option<&str>) -> (Vec<u8>, NonZeroU32) {
        ([SALT, room.unwrap_or_default().as_bytes()].concat(), ITERATIONS)
    }

    /// From the result of that.
    pub fn from_stretched(key: &[u8; 32]) -> RoomKey {
        RoomKey(hkdf::Prk::new_less_safe(hkdf::HKDF_SHA256, key))
    }

    /// The same for all who know the secret. The server compares it, and can derive no key from it.
    pub fn check(&self) -> [u8; 16] {
        *self.expand(&[b"check"]).first_chunk().expect("a hash is longer")
    }

    /// The key of one member's parcels. Its path key is new whenever its numbers start again, and
    /// is its own choice, so no id that a server hands out leads back to a key that has been used.
    pub fn of(&self, sender: &Party) -> ParcelKey {
        let first_key = SecretKey(self.expand(&[b"parcel", &sender.to_bytes()]));
        let last_used = [0, 0].map(|phase| (phase, first_key.in_phase(phase)));
        ParcelKey { first_key, last_used }
    }

    /// The key of the room's and its members' properties.
    pub fn of_properties(&self) -> PropertyKey {
        PropertyKey::new(self.expand(&[b"property"]))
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

/// Seals and opens the bodies of one sender's parcels. `only_for` is a recipient at whom alone one
/// shall open.
pub struct ParcelKey {
    first_key: SecretKey,
    /// A phase and its key for unreliable parcels, and one for segments, which are counted apart.
    last_used: [(u64, LessSafeKey); 2],
}

impl ParcelKey {
    /// The sealed body, under an updated key if all its receivers follow. A parcel's number and
    /// class must never be used twice.
    pub fn seal(
        &mut self,
        parcel: Parcel<'_>,
        only_for: Option<&Party>,
        receivers_follow: bool,
    ) -> Vec<u8> {
        let wanted = if receivers_follow { phase(parcel.number) } else { 0 };
        let (phase, key) = &mut self.last_used[usize::from(parcel.class == Class::Segment)];
        if *phase != wanted {
            (*phase, *key) = (wanted, self.first_key.in_phase(wanted));
        }
        let mut sealed = Vec::with_capacity(parcel.body.len() + TAG_LEN);
        sealed.extend_from_slice(parcel.body);
        key.seal_in_place_append_tag(nonce(parcel.lead()), associated(only_for), &mut sealed)
            .expect("a parcel is far below the limit of AES-GCM");
        sealed
    }

    /// The body, if it is authentic. A sender may change keys with any parcel, since members of the
    /// first release come and go.
    pub fn open(&mut self, parcel: Parcel<'_>, only_for: Option<&Party>) -> Option<Vec<u8>> {
        let open = |key: &LessSafeKey| {
            let (mut body, nonce) = (parcel.body.to_vec(), nonce(parcel.lead()));
            let len = key.open_in_place(nonce, associated(only_for), &mut body).ok()?.len();
            body.truncate(len);
            Some(body)
        };
        let last_used = &mut self.last_used[usize::from(parcel.class == Class::Segment)];
        let last_phase = last_used.0;
        let same = candidates(parcel.number).find(|&phase| phase == last_phase);
        same.and_then(|_| open(&last_used.1)).or_else(|| {
            candidates(parcel.number).filter(|&phase| phase != last_phase).find_map(|phase| {
                let key = self.first_key.in_phase(phase);
                open(&key).inspect(|_| *last_used = (phase, key))
            })
        })
    }
}

fn associated(only_for: Option<&Party>) -> Aad<Vec<u8>> {
    Aad::from(only_for.copied().map(Party::to_bytes).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crypto::phase::PHASE_LEN;
    use crate::wire::MemberId;

    fn party(id: u64, key: u8) -> Party {
        Party { id: MemberId(id), path_key: [key; 32] }
    }

    #[test]
    fn a_body_opens_only_with_its_secret_room_sender_lead_and_recipient() {
        let (room, sender, to) = (RoomKey::derive("s", Some("r")), party(1, 1), party(2, 2));
        let plain = Parcel { number: 1, class: Class::Segment, body: b"hi" };
        let sealed = Parcel { body: &room.of(&sender).seal(plain, Some(&to), true), ..plain };
        assert_eq!(room.of(&sender).open(sealed, Some(&to)).unwrap(), b"hi");

        for other in [RoomKey::derive("S", Some("r")), RoomKey::derive("s", None)] {
            assert_ne!(other.check(), room.check());
            assert_eq!(other.of(&sender).open(sealed, Some(&to)), None);
        }
        for other in [party(1, 2), party(2, 1)] {
            assert_eq!(room.of(&other).open(sealed, Some(&to)), None);
            assert_eq!(room.of(&sender).open(sealed, Some(&other)), None);
        }
        for other in [Parcel { class: Class::Fragment, ..sealed }, Parcel { number: 2, ..sealed }] {
            assert_eq!(room.of(&sender).open(other, Some(&to)), None);
        }
        assert_eq!(room.of(&sender).open(sealed, None), None);
    }

    #[test]
    fn a_receiver_follows_any_change_of_phase_and_key_and_no_forgery() {
        let room = RoomKey::from_stretched(&[7; 32]);
        let [mut sender, mut receiver] = [0, 0].map(|_| room.of(&party(1, 1)));
        let steps = [(0, true), (1, true), (1, false), (1, true), (9, true), (1, true), (9, false)];
        for (offset, (phase, follow)) in (0..).zip(steps) {
            for class in [Class::Message, Class::Segment] {
                let plain = Parcel { number: phase * PHASE_LEN + offset, class, body: b"hi" };
                let sealed = Parcel { body: &sender.seal(plain, None, follow), ..plain };
                assert_eq!(receiver.open(sealed, None).unwrap(), b"hi");
                assert_eq!(receiver.open(Parcel { number: 1 << 53, ..sealed }, None), None);
            }
            let held = receiver.last_used.each_ref().map(|(phase, _)| *phase);
            assert_eq!(held, [if follow { phase } else { 0 }; 2]);
        }
    }
}
