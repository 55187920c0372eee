//! Tickets: a member's place in a room, vouched for under the server's key, so that the server
//! itself need not remember it.

use bytes::{Buf, BufMut};
use ring::{hkdf, hmac};

use super::{Dates, KeyPair};
use crate::wire::{MemberId, Name, PublicKey, Settings};

/// The first byte of a ticket. Clients never look inside, so later servers may add formats.
const FORMAT: u8 = 1;

const TAG_LEN: usize = 32;
const IS_HOST: u8 = 1;

/// What all members who have a room's secret can work out, and the server can only compare.
pub type SecretCheck = [u8; 16];

/// Whose ticket it is. This is not written in the ticket, but its tag covers it.
#[derive(Clone, Copy)]
pub struct Bearer<'a> {
    /// The key that the member proves in its handshake.
    pub identity: &'a PublicKey,
    /// The room's name.
    pub room: &'a Name,
    /// The member's name.
    pub name: &'a Name,
}

/// What a ticket says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Tells this room from others that have had, or will have, its name.
    pub room_id: u64,
    /// The member's id.
    pub member: MemberId,
    /// Names the run of the server that made the ticket.
    pub run: u64,
    /// In milliseconds since 1970.
    pub expires: u64,
    /// Of the token that the member joined with.
    pub token: Option<Dates>,
    /// Whether the member is the host of a star.
    pub is_host: bool,
    /// The room's settings when the ticket was made.
    pub settings: Settings,
    /// If the room has a secret.
    pub secret: Option<SecretCheck>,
}

/// Makes and checks tickets.
pub struct TicketKey(hmac::Key);

impl TicketKey {
    /// The same server key always gives the same ticket key.
    pub fn new(server: &KeyPair) -> TicketKey {
        let secret =
            hkdf::Salt::new(hkdf::HKDF_SHA256, b"pinhole 1 ticket").extract(server.private());
        TicketKey(secret.expand(&[], hmac::HMAC_SHA256).expect("one hash length fits").into())
    }

    /// A ticket for this bearer.
    pub fn issue(&self, bearer: Bearer<'_>, place: Place) -> Vec<u8> {
        let mut ticket = vec![FORMAT];
        [place.room_id, place.member.0, place.run, place.expires]
            .into_iter()
            .for_each(|field| ticket.put_u64(field));
        ticket.put_u32(place.token.map_or(0, |token| token.issued));
        ticket.put_u32(place.token.map_or(0, |token| token.expires.get()));
        ticket.put_u8(if place.is_host { IS_HOST } else { 0 });
        place.settings.put(&mut ticket);
        ticket.extend(place.secret.iter().flatten());
        let tag = hmac::sign(&self.0, &covered(bearer, &ticket));
        ticket.put_slice(tag.as_ref());
        ticket
    }

    /// What the ticket says, if this key made it for this bearer. It may have expired.
    pub fn read(&self, bearer: Bearer<'_>, ticket: &[u8]) -> Option<Place> {
        let (mut body, tag) = ticket.split_last_chunk::<TAG_LEN>()?;
        hmac::verify(&self.0, &covered(bearer, body), tag).ok()?;
        body.try_get_u8().ok().filter(|&format| format == FORMAT)?;
        Some(Place {
            room_id: body.try_get_u64().ok()?,
            member: MemberId(body.try_get_u64().ok()?),
            run: body.try_get_u64().ok()?,
            expires: body.try_get_u64().ok()?,
            token: {
                let issued = body.try_get_u32().ok()?;
                body.try_get_u32().ok()?.try_into().ok().map(|expires| Dates { issued, expires })
            },
            is_host: body.try_get_u8().ok()? & IS_HOST != 0,
            settings: Settings::take(&mut body).ok()?,
            secret: body.try_into().ok(),
        })
    }
}

/// Names hold no control characters, so a zero byte parts them safely.
fn covered(bearer: Bearer<'_>, body: &[u8]) -> Vec<u8> {
    let (room, name) = (bearer.room.as_str().as_bytes(), bearer.name.as_str().as_bytes());
    [bearer.identity, room, &[0], name, &[0], body].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_is_good_only_unchanged_for_its_bearer_under_its_key() {
        let key = |byte| TicketKey::new(&KeyPair::new([byte; 32]));
        let [ab, c, a, bc] = ["ab", "c", "a", "bc"].map(|name| Name::new(name).unwrap());
        let bearer = Bearer { identity: &[1; 32], room: &ab, name: &c };
        let token = Some(Dates { issued: 5, expires: 6.try_into().unwrap() });
        let settings =
            Settings { number: 7, owner: Some(MemberId(2)), locked: true, ..Settings::default() };
        let place = Place {
            room_id: 1,
            member: MemberId(2),
            run: 3,
            expires: 4,
            token,
            is_host: true,
            settings,
            secret: Some([8; 16]),
        };
        let ticket = key(1).issue(bearer, place);

        assert_eq!(key(1).read(bearer, &ticket), Some(place));
        assert_eq!(key(2).read(bearer, &ticket), None);
        assert_eq!(key(1).read(Bearer { identity: &[2; 32], ..bearer }, &ticket), None);
        assert_eq!(key(1).read(Bearer { room: &a, name: &bc, ..bearer }, &ticket), None);
        for index in 0..ticket.len() {
            let mut changed = ticket.clone();
            changed[index] ^= 1;
            assert_eq!(key(1).read(bearer, &changed), None);
            assert_eq!(key(1).read(bearer, &ticket[..index]), None);
        }
    }
}
