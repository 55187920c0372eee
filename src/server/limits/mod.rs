//! Everything that an operator can bound.

pub mod budget;
pub mod meter;

use crate::wire::MAX_MEMBERS;

/// What a server allows. Start from `Limits::default()` and change what you need. Except for
/// `room_size`, 0 means no limit.
///
/// An *address* is an IPv4 address or an IPv6 /64. UDP or WebRTC from loopback counts as no address.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// Members in one room, 1 to 255.
    pub room_size: u32,
    /// Rooms in all.
    pub rooms: u32,
    /// Members in all.
    pub members: u32,
    /// WebSocket connections in all.
    pub websockets: u32,
    /// WebRTC connections in all.
    pub webrtc_connections: u32,
    /// Handshakes started in a second, in all.
    pub joins_per_second: u32,
    /// Pages of lists in a second, in all. One counts once more for every 40,000 values that it may
    /// have to read: its game's public rooms, times its conditions and its key to sort by.
    pub lists_per_second: u32,
    /// Wrong passwords in a minute, in all. Past it a password is looked at only if its address has been right before.
    pub wrong_passwords_per_minute: u32,
    /// What the properties of all rooms and members take, in millions of bytes.
    pub property_mb: u32,
    /// Rooms opened from one address that are still open.
    pub address_rooms: u32,
    /// Members who joined from one address.
    pub address_members: u32,
    /// WebSocket connections from one address.
    pub address_websockets: u32,
    /// WebRTC connections from one address.
    pub address_webrtc_connections: u32,
    /// Handshakes started from one address in a minute. It may start as many of DTLS, for WebRTC.
    pub address_joins_per_minute: u32,
    /// Refused joins from one address in a minute, after which its handshakes wait.
    pub address_failures_per_minute: u32,
    /// Wrong passwords from one address in a minute, after which no password from there is looked at.
    pub address_wrong_passwords_per_minute: u32,
    /// Pages of lists for one address in a minute.
    pub address_lists_per_minute: u32,
    /// Messages that one member uploads in a second.
    pub member_messages_per_second: u32,
    /// What one member uploads, in millions of bits a second.
    pub member_mbit: u32,
    /// Datagrams with pings, reports and the like from one member in a second. A full-size one counts
    /// eight times, and a report twice and once more for every eight members of the room.
    pub member_control_per_second: u32,
    /// Changes of properties by one member in a second, with twice as many at once. One counts once
    /// more for each KiB.
    pub member_changes_per_second: u32,
    /// What is relayed for one room, after fan-out, in millions of bits a second.
    pub room_mbit: u32,
    /// What the whole server sends before it drops uploads, in millions of bits a second.
    pub egress_mbit: u32,
    /// What the server sends in a calendar month (UTC) before it stops relaying, in billions of
    /// bytes. From nine tenths on it opens no new rooms.
    pub monthly_gb: f64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            room_size: MAX_MEMBERS as u32,
            rooms: 50_000,
            // They take about 200 MiB, and leave a shard's 24 bits of link id mostly free.
            members: 100_000,
            websockets: 20_000,
            webrtc_connections: 20_000,
            // More than one core can do, so that by default only the table of handshakes fills.
            joins_per_second: 5000,
            lists_per_second: 2000,
            wrong_passwords_per_minute: 120,
            property_mb: 256,
            // A LAN party of 64 fits, also just after everyone's game has crashed.
            address_rooms: 128,
            address_members: 256,
            address_websockets: 256,
            address_webrtc_connections: 256,
            address_joins_per_minute: 300,
            address_failures_per_minute: 120,
            address_wrong_passwords_per_minute: 10,
            address_lists_per_minute: 600,
            // Ample for a host who sends each of 31 guests its own state at 60 Hz.
            member_messages_per_second: 5000,
            member_mbit: 20,
            // More than the library ever sends.
            member_control_per_second: 250,
            member_changes_per_second: 50,
            // Twice what a room of 16 needs to relay 1,100 bytes from everyone at 60 Hz, and about
            // an eighth of what a core can send.
            room_mbit: 256,
            egress_mbit: 0,
            monthly_gb: 0.0,
        }
    }
}

/// Whether there is no room for one more.
pub(crate) fn is_reached(limit: u32, count: usize) -> bool {
    limit != 0 && count >= limit as usize
}
