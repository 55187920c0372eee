//! Rooms as an operator sees them.

pub mod filter;
pub mod inquiry;

use std::net::SocketAddr;

use inquiry::Inquiry;
use serde::Serialize;

use crate::server::rendezvous::room::invert::unheard;
use crate::server::rendezvous::room::{Member, Room};
use crate::wire::{Observed, SlotSet};

/// One line of the list of rooms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RoomSummary {
    /// The room's name.
    pub name: String,
    /// Its game, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub game: Option<String>,
    /// Whether it is listed and matched.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub public: bool,
    /// The shard that forwards for it, counted from 0.
    pub shard: usize,
    /// How many members it has.
    pub members: usize,
    /// How many paths they have between them.
    pub paths: usize,
    /// How many of those are direct.
    pub direct_paths: usize,
}

/// One room's members and routes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RoomView {
    /// The room's name.
    pub name: String,
    /// Its game, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub game: Option<String>,
    /// Whether it is listed and matched.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub public: bool,
    /// The shard that forwards for it, counted from 0.
    pub shard: usize,
    /// `mesh` or `star`.
    pub layout: &'static str,
    /// The name of its owner, if it has one and that one is there.
    pub owner: Option<String>,
    /// Likewise of a star's host.
    pub host: Option<String>,
    /// The most members that its owner or a token allows.
    pub limit: u8,
    /// Whether its owner keeps newcomers out.
    pub locked: bool,
    /// How long a member may be silent.
    pub timeout_seconds: u16,
    /// Its members, sorted by name.
    pub members: Vec<MemberView>,
}

/// One member's report and route. The lists are sorted. What is optional is known only for a few
/// seconds after the room's members have been asked for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MemberView {
    /// The member's name.
    pub name: String,
    /// Its id, in hexadecimal.
    pub id: String,
    /// Its address as the server sees it; with port 0 if it comes by WebSocket or WebRTC.
    pub address: SocketAddr,
    /// `udp`, `websocket` or `webrtc`.
    pub transport: &'static str,
    /// Whether it has stopped answering the server.
    pub silent: bool,
    /// Whom it does not hear directly.
    pub unheard: Vec<String>,
    /// To whom the server copies its broadcasts.
    pub relay_to: Vec<String>,
    /// Its round-trip time to the server, as it last said.
    pub rtt_ms: u16,
    /// How many of its messages and control frames the server's limits have dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_drops: Option<u32>,
    /// The percentage of its last few hundred datagrams that did not reach the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uplink_loss_percent: Option<u8>,
    /// The same for the server's datagrams to it, as it says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub downlink_loss_percent: Option<u8>,
    /// Its paths to the others, as it says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<PathView>>,
}

/// The path from one member to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PathView {
    /// The other member's name.
    pub to: String,
    /// `direct` or `relay`.
    pub via: &'static str,
    /// Why it is relayed, as [`RelayReason::as_str`](crate::RelayReason::as_str) names it.
    pub reason: Option<&'static str>,
    /// Its round-trip time in microseconds, to a tenth of a millisecond.
    pub rtt_us: u32,
    /// What the network has lately lost on it: for a relayed path, on its two legs together. What
    /// limits drop is no part of this. `None` if the other member has not said.
    pub loss_percent: Option<u8>,
}

impl From<&Room> for RoomSummary {
    fn from(room: &Room) -> RoomSummary {
        let (name, (paths, direct_paths)) =
            (room.name.without_game().as_str().to_owned(), room.paths());
        RoomSummary {
            name,
            game: room.game.as_ref().map(|game| game.as_str().to_owned()),
            public: room.settings.public,
            shard: room.shard,
            members: room.members().count(),
            paths,
            direct_paths,
        }
    }
}

impl RoomView {
    pub(in crate::server::rendezvous) fn new(room: &Room, inquiry: Option<&Inquiry>) -> RoomView {
        let name = |member: &Member| member.profile.name.as_str().to_owned();
        let mut sorted: Vec<_> = room.members().collect();
        sorted.sort_by_key(|member| &member.profile.name);
        let names = |slots: SlotSet| {
            let members = sorted.iter().filter(|member| slots.contains(member.slot()));
            members.map(|member| name(member)).collect()
        };
        let members = sorted.iter().map(|&member| {
            let gauges = inquiry.and_then(|inquiry| inquiry.gauges.get(&member.link));
            let answered = inquiry.filter(|inquiry| inquiry.has_status(member.link));
            MemberView {
                name: name(member),
                id: member.profile.id.to_string(),
                address: member.observed.to_wire(),
                transport: match member.observed {
                    Observed::Udp(_) => "udp",
                    Observed::WebSocket(_) => "websocket",
                    Observed::WebRtc(_) => "webrtc",
                },
                silent: member.profile.is_silent,
                unheard: names(unheard(
                    member.slot(),
                    &member.heard,
                    room.neighbours(member.slot(), member.is_host).map(Member::slot).collect(),
                )),
                relay_to: names(room.relay_to(member)),
                rtt_ms: member.profile.rtt_ms,
                limit_drops: gauges.map(|gauges| gauges.limit_drops),
                uplink_loss_percent: gauges.map(|gauges| gauges.loss),
                downlink_loss_percent: answered.map(|inquiry| inquiry.statuses[&member.link].loss),
                paths: answered.map(|inquiry| {
                    sorted.iter().filter_map(|to| PathView::new(member, to, inquiry)).collect()
                }),
            }
        });
        RoomView {
            name: room.name.without_game().as_str().to_owned(),
            game: room.game.as_ref().map(|game| game.as_str().to_owned()),
            public: room.settings.public,
            shard: room.shard,
            layout: if room.settings.star { "star" } else { "mesh" },
            owner: room.settings.owner.and_then(|id| room.with_id(id)).map(name),
            host: room.host().map(name),
            limit: room.settings.limit,
            locked: room.settings.locked,
            timeout_seconds: room.timeout.secs(),
            members: members.collect(),
        }
    }
}

impl PathView {
    fn new(from: &Member, to: &Member, inquiry: &Inquiry) -> Option<PathView> {
        let said = inquiry.path(from.link, to.slot()).filter(|_| from.link != to.link)?;
        let relayed_loss = || {
            let (up, down) =
                (inquiry.gauges.get(&from.link)?.loss, inquiry.statuses.get(&to.link)?.loss);
            Some(100 - (u16::from(100 - up) * u16::from(100 - down) / 100) as u8)
        };
        Some(PathView {
            to: to.profile.name.as_str().to_owned(),
            via: if said.reason.is_some() { "relay" } else { "direct" },
            reason: said.reason.map(|reason| reason.as_str()),
            rtt_us: 100 * u32::from(said.rtt),
            loss_percent: match said.reason {
                Some(_) => relayed_loss(),
                None => inquiry.path(to.link, from.slot()).and_then(|back| back.incoming_loss),
            },
        })
    }
}
