//! Which connections are let in, and which make way. No I/O.

use std::collections::{HashMap, HashSet};

use tungstenite::http::StatusCode;

use crate::server::handoff::{Origin, StreamId};
use crate::server::limits::{Limits, is_reached};
use crate::server::unlinked::Unlinked;

/// Connections in their greeting at once. An honest one needs about a millisecond for it.
const MAX_GREETING: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::server) enum Refusal {
    Address,
    Total,
    Descriptors,
    Greetings,
}

impl Refusal {
    const ALL: [Refusal; 4] =
        [Refusal::Address, Refusal::Total, Refusal::Descriptors, Refusal::Greetings];

    pub fn as_str(self) -> &'static str {
        match self {
            Refusal::Address => "address_websockets",
            Refusal::Total => "websockets",
            Refusal::Descriptors => "descriptors",
            Refusal::Greetings => "greetings",
        }
    }

    pub fn status(self) -> StatusCode {
        match self {
            Refusal::Address => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub fn text(self) -> &'static str {
        match self {
            Refusal::Address => {
                "this address has as many WebSockets as the limit address_websockets allows; close some"
            }
            Refusal::Total => {
                "the server has as many WebSockets as the limit websockets allows; try again later"
            }
            Refusal::Descriptors => {
                "the server has as many WebSockets as its limit on open files allows; try again later"
            }
            Refusal::Greetings => "too many WebSockets are being opened at once; try again",
        }
    }
}

/// An origin of `None` is a trusted proxy that has not said yet whom it speaks for.
#[derive(Default)]
pub(in crate::server) struct ConnectionLimiter {
    origins: HashMap<StreamId, Option<Origin>>,
    counts: HashMap<Option<Origin>, usize>,
    /// Those that have not finished their greeting, oldest first. No list is empty.
    greeting: HashMap<Option<Origin>, Vec<StreamId>>,
    greetings: usize,
    /// Holds all that have finished it.
    unlinked: Unlinked,
    refusals: [u64; Refusal::ALL.len()],
    closed_without_link: u64,
}

impl ConnectionLimiter {
    /// Lets a connection in for its greeting, given descriptors for `capacity` of them. In a full
    /// server it takes the place of one that has had no link for a while, or else of an unfinished
    /// one from an address that has more of those: the caller must close that.
    pub fn enter(
        &mut self,
        id: StreamId,
        origin: Option<Origin>,
        limits: &Limits,
        capacity: usize,
    ) -> Result<Option<StreamId>, Refusal> {
        self.check_address(origin, limits)?;
        let full = [
            (is_reached(limits.websockets, self.connections()), Refusal::Total),
            (self.connections() >= capacity, Refusal::Descriptors),
            (self.greetings >= MAX_GREETING, Refusal::Greetings),
        ];
        let mut displaced = None;
        if let Some(&(_, refusal)) = full.iter().find(|(is_full, _)| *is_full) {
            self.refusals[refusal as usize] += 1;
            let other = self.choose_displaced(origin).ok_or(refusal)?;
            self.leave(other);
            displaced = Some(other);
        }
        self.add(id, origin);
        self.greeting.entry(origin).or_default().push(id);
        self.greetings += 1;
        Ok(displaced)
    }

    fn choose_displaced(&mut self, newcomer: Option<Origin>) -> Option<StreamId> {
        // Closing an open connection makes no room among the greetings.
        if self.greetings < MAX_GREETING
            && let Some(unlinked) = self.unlinked.take_displaceable()
        {
            return Some(unlinked);
        }
        let own = self.greeting.get(&newcomer).map_or(0, Vec::len);
        let most = self.greeting.values().max_by_key(|ids| ids.len());
        most.filter(|ids| ids.len() > own).map(|ids| ids[0])
    }

    pub fn has(&self, id: StreamId) -> bool {
        self.origins.contains_key(&id)
    }

    /// The greeting has come, and has shown whose the connection is.
    pub fn greeted(
        &mut self,
        id: StreamId,
        origin: Option<Origin>,
        limits: &Limits,
    ) -> Result<(), Refusal> {
        // It may have had to make way just now, which its worker has yet to hear.
        if !self.has(id) {
            return Err(Refusal::Greetings);
        }
        self.leave(id);
        self.check_address(origin, limits)?;
        self.add(id, origin);
        self.unlinked.insert(id, origin);
        Ok(())
    }

    /// Takes the connections that have a link now, and gives those that have had none for too long:
    /// the caller must close them.
    pub fn sweep(&mut self, linked: &HashSet<StreamId>) -> Vec<StreamId> {
        let expired = self.unlinked.sweep(linked);
        self.closed_without_link += expired.len() as u64;
        expired
    }

    fn check_address(&mut self, origin: Option<Origin>, limits: &Limits) -> Result<(), Refusal> {
        let count = self.counts.get(&origin).copied().unwrap_or(0);
        if origin.is_some() && is_reached(limits.address_websockets, count) {
            self.refusals[Refusal::Address as usize] += 1;
            return Err(Refusal::Address);
        }
        Ok(())
    }

    fn add(&mut self, id: StreamId, origin: Option<Origin>) {
        self.origins.insert(id, origin);
        *self.counts.entry(origin).or_default() += 1;
    }

    /// Does nothing if it has left already.
    pub fn leave(&mut self, id: StreamId) {
        let Some(origin) = self.origins.remove(&id) else { return };
        self.unlinked.remove(id);
        match self.counts[&origin] {
            1 => self.counts.remove(&origin),
            count => self.counts.insert(origin, count - 1),
        };
        if let Some(ids) = self.greeting.get_mut(&origin) {
            self.greetings -= ids.extract_if(.., |other| *other == id).count();
            if ids.is_empty() {
                self.greeting.remove(&origin);
            }
        }
    }

    pub fn connections(&self) -> usize {
        self.origins.len()
    }

    /// Connections that were refused or had to make way, by the limit that was reached, and those
    /// that were closed for having no link.
    pub fn refusals(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        let by_limit = Refusal::ALL.map(Refusal::as_str).into_iter().zip(self.refusals);
        by_limit.chain([("no_link", self.closed_without_link)])
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;
    use crate::server::handoff::Endpoint;

    #[test]
    fn unfinished_greetings_are_bounded_displace_nobody_and_leave_nothing_behind() {
        let id = |n: usize| StreamId::new(n as u32).unwrap();
        let origin = |n| Endpoint::from(SocketAddr::from(([192, 0, 2, n], 1))).origin();
        let (mut limiter, limits) =
            (ConnectionLimiter::default(), Limits { address_websockets: 0, ..Limits::default() });
        let mut enter = |n, from| limiter.enter(id(n), origin(from), &limits, usize::MAX);
        assert_eq!(enter(1, 1), Ok(None));
        (2..=MAX_GREETING).for_each(|n| assert_eq!(enter(n, 2), Ok(None)));
        assert_eq!(enter(2000, 2), Err(Refusal::Greetings));
        assert_eq!(enter(2001, 1), Ok(Some(id(2))));

        (1..=2001).for_each(|n| limiter.leave(id(n)));
        assert!(
            limiter.origins.is_empty() && limiter.counts.is_empty() && limiter.greeting.is_empty()
        );
        assert_eq!(limiter.greetings, 0);
    }
}
