//! Who must stay out: the one thing about rooms that outlives the process on disk.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::crypto::Dates;
use crate::wire::{CloseCode, Name};

/// Each join is held against every ban, which for this many takes less than its handshake.
pub const MAX_BANS: usize = 10_000;

/// Anyone can own a room and remove members, so past this many entries, some 10 MiB, owners' removals
/// are not remembered.
const MAX_REMOVALS: usize = 50_000;

/// One entry, as it is stored. Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each field is described with its variant")]
pub enum Block {
    /// Nobody joins from this network, until then or for good.
    Ban { network: IpNet, until: Option<u64> },
    /// This member's tickets that expire by `until` are void, and so is any token of its that is
    /// no newer than `token`.
    Removal { room: String, member: String, until: u64, token: Option<Dates> },
    /// All of this room's tickets that expire by `until` are void.
    Closure { room: String, until: u64 },
}

#[derive(Clone, Copy)]
struct Removal {
    until: u64,
    token: Option<Dates>,
}

#[derive(Default)]
pub(super) struct Blocklist {
    bans: BTreeMap<IpNet, Option<u64>>,
    removals: BTreeMap<(String, String), Removal>,
    closures: BTreeMap<String, u64>,
}

impl Blocklist {
    /// A ban replaces an earlier one of its network; other entries only ever void more. Says whether
    /// there was room.
    pub fn add(&mut self, block: Block) -> bool {
        match block {
            Block::Ban { network, until } => {
                if self.bans.len() >= MAX_BANS && !self.bans.contains_key(&network) {
                    return false;
                }
                self.bans.insert(network, until);
            }
            Block::Removal { room, member, until, token } => {
                let held = self.removals.entry((room, member)).or_insert(Removal { until, token });
                held.until = held.until.max(until);
                if token.is_some_and(|new| held.token.is_none_or(|old| new.is_newer_than(old))) {
                    held.token = token;
                }
            }
            Block::Closure { room, until } => {
                let held = self.closures.entry(room).or_default();
                *held = until.max(*held);
            }
        }
        true
    }

    pub fn is_crowded(&self) -> bool {
        self.removals.len() >= MAX_REMOVALS
    }

    /// Says whether there was such a ban.
    pub fn unban(&mut self, network: IpNet) -> bool {
        self.bans.remove(&network).is_some()
    }

    pub fn is_banned(&self, address: IpAddr) -> bool {
        self.bans.keys().any(|network| network.contains(&address))
    }

    /// Why this member's ticket, which expires then, is void.
    pub fn voids_ticket(&self, room: &Name, member: &Name, expires: u64) -> Option<CloseCode> {
        let closed = self.closures.get(room.as_str()).is_some_and(|&until| expires <= until);
        let removed = self.removal(room, member).is_some_and(|removal| expires <= removal.until);
        closed.then_some(CloseCode::ROOM_CLOSED).or(removed.then_some(CloseCode::REMOVED))
    }

    pub fn voids_token(&self, room: &Name, member: &Name, token: Dates) -> bool {
        let voided = self.removal(room, member).and_then(|removal| removal.token);
        voided.is_some_and(|voided| !token.is_newer_than(voided))
    }

    fn removal(&self, room: &Name, member: &Name) -> Option<Removal> {
        self.removals.get(&(room.as_str().into(), member.as_str().into())).copied()
    }

    /// Forgets what has run out, by the tickets' clock and by the wall's.
    pub fn expire(&mut self, ticket_time: u64, wall: u64) {
        self.bans.retain(|_, until| until.is_none_or(|until| until > wall));
        self.closures.retain(|_, until| *until > ticket_time);
        self.removals.retain(|_, removal| {
            let token_expires = removal.token.map_or(0, |token| token.expires.get());
            removal.until > ticket_time || 1000 * u64::from(token_expires) > wall
        });
    }

    pub fn blocks(&self) -> Vec<Block> {
        let bans = self.bans.iter().map(|(&network, &until)| Block::Ban { network, until });
        let closures =
            self.closures.iter().map(|(room, &until)| Block::Closure { room: room.clone(), until });
        let removals = self.removals.iter().map(|((room, member), &Removal { until, token })| {
            Block::Removal { room: room.clone(), member: member.clone(), until, token }
        });
        bans.chain(closures).chain(removals).collect()
    }
}
