//! One member, and a record of what it was told. Every event is checked as it comes.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Instant;

use pinhole::{Event, Member, MemberId, Via};

/// An index into the world's players.
pub type PlayerId = usize;

/// Messages hold their sender and number, and are then padded.
pub const MIN_MESSAGE: usize = 8;

pub struct Player {
    pub member: Member,
    pub site: usize,
    pub address: SocketAddr,
    /// Everything but messages, with its time.
    pub events: Vec<(Instant, Event)>,
    /// The room as the events have told it.
    pub known: BTreeMap<MemberId, PlayerId>,
    /// For each message sent, to whom it is owed.
    pub sent: Vec<Vec<PlayerId>>,
    /// For each sender, how and when each of its messages arrived.
    pub received: BTreeMap<PlayerId, Vec<Option<(Via, Instant)>>>,
    /// When it asked to leave or fell off the network; nothing more is owed to it.
    pub gone_at: Option<Instant>,
    pub(super) timer: Option<Instant>,
}

impl Player {
    pub fn message(sender: PlayerId, number: usize, len: usize) -> Vec<u8> {
        let mut message = [(sender as u32).to_be_bytes(), (number as u32).to_be_bytes()].concat();
        message.resize(len, number as u8);
        message
    }

    /// `ids` holds every id that any player has been given.
    pub(super) fn record(
        &mut self,
        now: Instant,
        event: Event,
        ids: &BTreeMap<MemberId, PlayerId>,
    ) {
        match &event {
            Event::Message { from, via, data, .. } => {
                let sender = *self.known.get(from).expect("a message came from a stranger");
                let number = u32::from_be_bytes(data[4..8].try_into().unwrap()) as usize;
                assert!(
                    *data == Player::message(sender, number, data.len()),
                    "wrong sender or bytes"
                );
                let arrivals = self.received.entry(sender).or_default();
                arrivals.resize(arrivals.len().max(number + 1), None);
                assert!(arrivals[number].replace((*via, now)).is_none(), "a message arrived twice");
                return;
            }
            Event::MemberJoined { id, .. } => {
                assert!(self.known.insert(*id, ids[id]).is_none(), "a member joined twice");
            }
            Event::MemberLeft { id, .. } => {
                assert!(self.known.remove(id).is_some(), "a stranger left")
            }
            _ => {}
        }
        self.events.push((now, event));
    }

    pub fn arrival(&self, sender: PlayerId, number: usize) -> Option<(Via, Instant)> {
        *self.received.get(&sender)?.get(number)?
    }

    /// When the first event of some kind came.
    pub fn when(&self, matches: impl Fn(&Event) -> bool) -> Option<Instant> {
        self.events.iter().find(|(_, event)| matches(event)).map(|&(at, _)| at)
    }

    pub fn count(&self, matches: impl Fn(&Event) -> bool) -> usize {
        self.events.iter().filter(|(_, event)| matches(event)).count()
    }

    /// Why it closed, if it has closed with an error.
    pub fn error(&self) -> Option<pinhole::Error> {
        match self.events.last() {
            Some((_, Event::Closed { error, .. })) => error.clone(),
            _ => None,
        }
    }
}
