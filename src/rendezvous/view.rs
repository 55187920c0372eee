//! Rooms as an operator sees them.

use std::net::SocketAddr;

use serde::Serialize;

use super::invert::unheard;
use super::room::Room;
use crate::wire::SlotSet;

/// One line of the list of rooms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RoomSummary {
    /// The room's name.
    pub name: String,
    /// The shard that forwards for it, counted from 0.
    pub shard: usize,
    /// How many members it has.
    pub members: usize,
}

/// One room's members and routes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RoomView {
    /// The room's name.
    pub name: String,
    /// The shard that forwards for it, counted from 0.
    pub shard: usize,
    /// Its members, sorted by name.
    pub members: Vec<MemberView>,
}

/// One member's report and route. Both lists are sorted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MemberView {
    /// The member's name.
    pub name: String,
    /// Its id, in hexadecimal.
    pub id: String,
    /// Its address as the server sees it; with port 0 if it comes by WebSocket.
    pub address: SocketAddr,
    /// `udp` or `websocket`.
    pub transport: &'static str,
    /// Whom it does not hear directly.
    pub unheard: Vec<String>,
    /// To whom the server copies its broadcasts.
    pub relay_to: Vec<String>,
}

impl From<&Room> for RoomSummary {
    fn from(room: &Room) -> RoomSummary {
        let name = room.name.as_str().to_owned();
        RoomSummary { name, shard: room.shard, members: room.members().count() }
    }
}

impl From<&Room> for RoomView {
    fn from(room: &Room) -> RoomView {
        let names = |slots: SlotSet| {
            let members = slots.into_iter().filter_map(|slot| room.member(slot));
            let mut names: Vec<_> = members.map(|m| m.profile.name.as_str().to_owned()).collect();
            names.sort();
            names
        };
        let everyone = room.slots();
        let mut members: Vec<_> = room
            .members()
            .map(|member| MemberView {
                name: member.profile.name.as_str().to_owned(),
                id: member.profile.id.to_string(),
                address: member.observed,
                transport: if member.observed.port() == 0 { "websocket" } else { "udp" },
                unheard: names(unheard(member.profile.seat.slot, &member.heard, everyone)),
                relay_to: names(room.relay_to(member.profile.seat.slot)),
            })
            .collect();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        RoomView { name: room.name.as_str().to_owned(), shard: room.shard, members }
    }
}
