//! The few packets of Godot's `SceneMultiplayer` that the peer looks into.
//!
//! The engine believes that guests reach each other through the host, as with ENet. That way it keeps
//! authentication between a guest and the host, and tells guests only of peers that the host has admitted.
//! The peer then takes the packets that are meant to be passed on, and sends them directly.
//!
//! Whatever does not look exactly as described here is carried unchanged, and so goes through the host.

use bytes::Buf;

use super::PeerId;

/// The first byte of a packet of synchronized state, and of one with reliable changes to it.
const SYNC: u8 = 6;
const DELTA: u8 = SYNC | 1 << 4;
/// That of the commands below, each of which is followed by a peer's id in little-endian order.
const SYSTEM: u8 = 7;

/// The command and a 16-bit counter, by which a receiver drops stale state.
pub const SYNC_HEADER_LEN: usize = 3;

#[derive(Clone, Copy)]
pub enum Command {
    AddPeer = 1,
    DeletePeer = 2,
    /// To the host it names the target, and from the host the source. A packet follows.
    Relay = 3,
}

impl Command {
    /// The peer that `packet` names and the rest of it, if it is this command.
    pub fn read(self, packet: &[u8]) -> Option<(PeerId, &[u8])> {
        let mut rest = packet.strip_prefix(&[SYSTEM, self as u8])?;
        Some((rest.try_get_i32_le().ok()?, rest))
    }

    pub fn write(self, peer: PeerId, rest: &[u8]) -> Vec<u8> {
        [&[SYSTEM, self as u8][..], &peer.to_le_bytes(), rest].concat()
    }
}

pub fn is_delta(packet: &[u8]) -> bool {
    packet.first() == Some(&DELTA)
}

pub fn sync_header(counter: u16) -> [u8; SYNC_HEADER_LEN] {
    let [low, high] = counter.to_le_bytes();
    [SYNC, low, high]
}

/// Each synchronizer's part of a packet of synchronized state, with that synchronizer's id.
pub fn sync_entries(packet: &[u8]) -> Option<Vec<(u32, &[u8])>> {
    let mut rest = packet.strip_prefix(&[SYNC])?.get(SYNC_HEADER_LEN - 1..)?;
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let mut state = rest;
        let (id, len) = (state.try_get_u32_le().ok()?, state.try_get_u32_le().ok()?);
        let after = state.get(len as usize..)?;
        entries.push((id, &rest[..rest.len() - after.len()]));
        rest = after;
    }
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn synchronized_state_is_split_only_if_all_of_it_is_well_formed() {
        let (first, second) = ([1, 0, 0, 0, 2, 0, 0, 0, 8, 9], [5, 0, 0, 0, 1, 0, 0, 0, 7]);
        let packet = [&sync_header(300)[..], &first, &second].concat();
        assert_eq!(sync_entries(&packet), Some(vec![(1, &first[..]), (5, &second[..])]));
        assert_eq!(sync_entries(&packet[..packet.len() - 1]), None);
        assert_eq!(sync_entries(&[&[DELTA], &packet[1..]].concat()), None);
    }
}
