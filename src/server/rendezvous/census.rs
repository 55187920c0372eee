//! The totals behind the metrics.

use std::collections::BTreeMap;

/// What the server holds now, and what it has done since it started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Rooms now.
    pub rooms: usize,
    /// Members now.
    pub members: usize,
    /// Those of them who come by WebSocket.
    pub websocket_members: usize,
    /// And those who come by WebRTC.
    pub webrtc_members: usize,
    /// Paths now: two for each pair of members who may reach each other.
    pub paths: usize,
    /// Those of them that are direct.
    pub direct_paths: usize,
    /// Addresses that hold something now, or have lately started a handshake.
    pub addresses: usize,
    /// Handshakes started, each of which costs public-key operations.
    pub handshakes: u64,
    /// Members seated.
    pub joins: u64,
    /// Members gone, by reason.
    pub leaves: BTreeMap<&'static str, u64>,
    /// Joins refused, by reason.
    pub refusals: BTreeMap<&'static str, u64>,
    /// Public rooms now.
    pub public_rooms: usize,
    /// About what all properties take now.
    pub property_bytes: usize,
    /// Changes of properties made.
    pub property_changes: u64,
    /// Pages of lists given.
    pub lists: u64,
    /// Matches that have found a seat in a room.
    pub matches_joined: u64,
    /// Matches that have created one.
    pub matches_created: u64,
    /// Applicants sent on to another node.
    pub redirects: u64,
    /// Rooms sent to another node by a drain.
    pub rooms_handed_over: u64,
    /// Rooms given up to a later claim.
    pub rooms_lost: u64,
}

impl Census {
    /// The members who come by UDP.
    pub fn udp_members(&self) -> usize {
        self.members - self.websocket_members - self.webrtc_members
    }
}
