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

/// In a cluster the end of a ban is remembered this long, in milliseconds, so that a node that has
/// been away does not bring the ban back from its own file.
const LIFTING_MEMORY: u64 = 30 * 24 * 3600 * 1000;

/// In the year 3000, and so within the 14 digits that the directory's JSON keeps.
const NEVER: u64 = 32_503_680_000_000;

/// One entry, as it is stored and shared. Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each field is described with its variant")]
pub enum Block {
    /// Nobody joins from this network, until then or for good. Of a network's bans and liftings,
    /// the one that was made `at` the latest time counts.
    Ban {
        network: IpNet,
        until: Option<u64>,
        #[serde(default)]
        at: u64,
    },
    /// This network's ban has been lifted.
    Lifting { network: IpNet, at: u64 },
    /// This member's tickets that expire by `until` are void, and so is any token of its that is
    /// no newer than `token`.
    Removal { room: String, member: String, until: u64, token: Option<Dates> },
    /// All of this room's tickets that expire by `until` are void.
    Closure { room: String, until: u64 },
}

impl Block {
    /// The same for blocks that replace each other. Names hold no line break.
    pub(super) fn key(&self) -> String {
        match self {
            Block::Ban { network, .. } | Block::Lifting { network, .. } => {
                format!("ban\n{network}")
            }
            // Another node's order knows of no token, and must not take the place of one that does.
            Block::Removal { room, member, token, .. } => {
                format!("removal\n{room}\n{member}\n{}", token.map_or("ticket", |_| "token"))
            }
            Block::Closure { room, .. } => format!("closure\n{room}"),
        }
    }

    /// Of two with one key, the higher counts.
    pub(super) fn rank(&self) -> u64 {
        match *self {
            Block::Ban { at, .. } | Block::Lifting { at, .. } => at,
            Block::Removal { until, .. } | Block::Closure { until, .. } => until,
        }
    }

    /// When no node needs it any more.
    pub(super) fn forget_at(&self) -> u64 {
        let end = match *self {
            Block::Ban { until, .. } => until.unwrap_or(NEVER).saturating_add(LIFTING_MEMORY),
            Block::Lifting { at, .. } => at.saturating_add(LIFTING_MEMORY),
            Block::Removal { until, token, .. } => until.max(token_expiry(token)),
            Block::Closure { until, .. } => until,
        };
        end.min(NEVER)
    }
}

fn token_expiry(token: Option<Dates>) -> u64 {
    token.map_or(0, |token| 1000 * u64::from(token.expires.get()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Added {
    New,
    /// The list says as much already, or something later.
    Known,
    NoRoom,
}

#[derive(Clone, Copy)]
struct Ban {
    until: Option<u64>,
    at: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Removal {
    until: u64,
    token: Option<Dates>,
}

#[derive(Default)]
pub(super) struct Blocklist {
    bans: BTreeMap<IpNet, Ban>,
    /// No network is both here and among the bans. A lone server keeps none.
    liftings: BTreeMap<IpNet, u64>,
    remembers_liftings: bool,
    removals: BTreeMap<(String, String), Removal>,
    closures: BTreeMap<String, u64>,
}

impl Blocklist {
    pub fn remember_liftings(&mut self) {
        self.remembers_liftings = true;
    }

    /// A ban or lifting replaces an earlier one of its network; other entries only ever void more.
    /// So nodes end up with the same list, in whatever order they learn of its entries.
    pub fn add(&mut self, block: Block) -> Added {
        let is_new = match block {
            Block::Ban { network, at, .. } | Block::Lifting { network, at }
                if self.last_word_on(&network) >= Some(at) =>
            {
                false
            }
            Block::Ban { network, .. }
                if self.bans.len() >= MAX_BANS && !self.has_ban(&network) =>
            {
                return Added::NoRoom;
            }
            Block::Ban { network, until, at } => {
                self.liftings.remove(&network);
                self.bans.insert(network, Ban { until, at });
                true
            }
            Block::Lifting { network, at } => {
                self.bans.remove(&network);
                self.remember_lifting(network, at);
                true
            }
            Block::Removal { room, member, until, token } => {
                let held = self.removals.entry((room, member)).or_default();
                let is_newer = |new: &Dates| held.token.is_none_or(|old| new.is_newer_than(old));
                let token = token.filter(is_newer).or(held.token);
                let merged = Removal { until: until.max(held.until), token };
                std::mem::replace(held, merged) != merged
            }
            Block::Closure { room, until } => {
                let held = self.closures.entry(room).or_default();
                std::mem::replace(held, until.max(*held)) < until
            }
        };
        if is_new { Added::New } else { Added::Known }
    }

    /// Past as many as there may be bans, a lifting is remembered only by the directory.
    fn remember_lifting(&mut self, network: IpNet, at: u64) {
        if self.remembers_liftings && self.liftings.len() < MAX_BANS {
            self.liftings.insert(network, at);
        }
    }

    fn last_word_on(&self, network: &IpNet) -> Option<u64> {
        self.bans.get(network).map(|ban| ban.at).or(self.liftings.get(network).copied())
    }

    /// The time for a new ban or lifting, which must win even if another node's clock is ahead.
    pub fn next_word_on(&self, network: &IpNet, wall: u64) -> u64 {
        self.last_word_on(network).map_or(wall, |last| wall.max(last.saturating_add(1)))
    }

    pub fn has_ban(&self, network: &IpNet) -> bool {
        self.bans.contains_key(network)
    }

    pub fn is_crowded(&self) -> bool {
        self.removals.len() >= MAX_REMOVALS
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
        let mut over = Vec::new();
        self.bans.retain(|&network, ban| {
            let is_over = ban.until.is_some_and(|until| until <= wall);
            over.extend(is_over.then_some((network, ban.at)));
            !is_over
        });
        over.into_iter().for_each(|(network, at)| self.remember_lifting(network, at));
        self.liftings.retain(|_, at| at.saturating_add(LIFTING_MEMORY) > wall);
        self.closures.retain(|_, until| *until > ticket_time);
        self.removals.retain(|_, it| it.until > ticket_time || token_expiry(it.token) > wall);
    }

    pub fn blocks(&self) -> Vec<Block> {
        let bans = self.bans.iter().map(|(&network, &Ban { until, at })| Block::Ban {
            network,
            until,
            at,
        });
        let liftings = self.liftings.iter().map(|(&network, &at)| Block::Lifting { network, at });
        let closures =
            self.closures.iter().map(|(room, &until)| Block::Closure { room: room.clone(), until });
        let removals = self.removals.iter().map(|((room, member), &Removal { until, token })| {
            Block::Removal { room: room.clone(), member: member.clone(), until, token }
        });
        bans.chain(liftings).chain(closures).chain(removals).collect()
    }
}
