//! Who is peer 1.
//!
//! The server knows that for a star and for a room with a code. A named mesh has no owner as a rule, so its
//! members race for a property of the room, which the server gives to exactly one.

use bytes::Buf;
use pinhole::{Client, Error, MemberId, PropertyChange};

/// Holds the id of the member who has claimed the room, and then that of the host whom it found missing.
pub const CLAIM_KEY: &str = "godot.host";

pub enum Outcome {
    Host(MemberId),
    /// This member should make this change, and then look again.
    Claim(PropertyChange),
    Wait,
}

pub fn look(client: &Client) -> Result<Outcome, Error> {
    let (room, own) = client.room().zip(client.id()).ok_or(Error::NotInRoom)?;
    if room.is_star || room.has_code {
        let host = if room.is_star { room.host } else { room.owner };
        return Ok(host.map_or(Outcome::Wait, Outcome::Host));
    }
    let claim = client.room_properties().remove(CLAIM_KEY);
    let mut ids = claim.as_deref().unwrap_or_default();
    let (claimant, missed) = (ids.try_get_u64().ok(), ids.try_get_u64().ok());
    // After a restart of the server, a host can be missed merely because it is not back yet.
    let candidates = [missed, claimant].into_iter().flatten().map(MemberId);
    if let Some(host) = candidates.into_iter().find(|&id| id == own || client.member(id).is_some())
    {
        return Ok(Outcome::Host(host));
    }
    if room.owner.is_some_and(|owner| owner != own) {
        return Ok(Outcome::Wait);
    }
    let value = Vec::from_iter([own.0].into_iter().chain(claimant).flat_map(u64::to_be_bytes));
    let change = PropertyChange::room().set(CLAIM_KEY, value);
    Ok(Outcome::Claim(match claim {
        Some(claim) => change.expect(CLAIM_KEY, claim),
        None => change.expect_unset(CLAIM_KEY),
    }))
}
