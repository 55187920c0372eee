//! The game's side: its calls, and what it is promised about events.

use std::collections::BTreeSet;
use std::time::Instant;

use pinhole::{Event, Member, MemberId, Via};

use crate::Reached;
use crate::input::Input;

#[derive(Default)]
pub struct Game {
    pub reached: Reached,
    joined: bool,
    closed: bool,
    known: BTreeSet<MemberId>,
}

/// Any call. It may fail.
pub fn call(member: &mut Member, now: Instant, input: &mut Input<'_>) {
    match input.below(16) {
        0..3 => _ = member.broadcast(now, &input.bytes()),
        3 => _ = member.broadcast(now, &input.bytes().repeat(8)),
        4 => _ = member.broadcast_reliable(now, input.byte(), &input.bytes().repeat(8)),
        5 => match input.below(3) {
            0 => _ = member.set_limit(now, input.byte()),
            1 => _ = member.set_locked(now, input.flags()[0]),
            _ => _ = member.remove(now, MemberId(input.below(6) as u64)),
        },
        6..12 => {
            let to: Vec<_> = (0..input.below(6)).map(|_| MemberId(input.below(6) as u64)).collect();
            let _ = member.send(now, &to, &input.bytes());
        }
        12 | 13 => {
            let own: Vec<_> = (0..input.below(9)).map(|_| input.address()).collect();
            member.set_own_addresses(now, &own);
        }
        14 => member.advance(now),
        _ => member.leave(now),
    }
}

impl Game {
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn take_events(&mut self, member: &mut Member) {
        let mut any = false;
        while let Some(event) = member.poll_event() {
            self.check_order(&event);
            self.reached.extend(name(&event));
            any = true;
        }
        assert_eq!(member.deadline().is_none(), self.closed, "only a closed member has no timer");
        if any && !self.closed {
            let listed = member.members().into_iter().map(|other| other.id).collect();
            assert_eq!(self.known, listed, "the events and the roster differ");
        }
    }

    fn check_order(&mut self, event: &Event) {
        assert!(!self.closed, "{event:?} follows the last event");
        let in_order = match event {
            Event::Closed { .. } => !std::mem::replace(&mut self.closed, true),
            Event::Joined { .. } => !std::mem::replace(&mut self.joined, true),
            _ if !self.joined => false,
            Event::MemberJoined { id, .. } => self.known.insert(*id),
            Event::MemberLeft { id, .. } => self.known.remove(id),
            Event::Message { from: id, .. } | Event::Path { to: id, .. } => self.known.contains(id),
            _ => true,
        };
        assert!(in_order, "{event:?} is out of order");
    }
}

fn name(event: &Event) -> Option<&'static str> {
    Some(match event {
        Event::Joined { .. } => "joined",
        Event::MemberJoined { .. } => "member joined",
        Event::MemberLeft { .. } => "member left",
        Event::Message { via: Via::Relay, .. } => "relayed message",
        Event::Message { .. } => "direct message",
        Event::Path { path, .. } => path.reason.map_or("direct path", |reason| reason.as_str()),
        Event::ServerLost => "server lost",
        Event::ServerReached { transport, .. } => transport.as_str(),
        Event::Closed { error: None, .. } => "left",
        Event::Closed { .. } => "closed with an error",
        _ => return None,
    })
}
