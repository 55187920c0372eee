//! Whose guess at the server's password is looked at.
//!
//! Only wrong guesses are charged, to their address and to a total. A total alone would let anyone lock the
//! server's friends out by using it up. So its second half is kept for networks that have hardly been wrong
//! lately, and an address that has been right before does not need it at all.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use crate::server::handoff::{Endpoint, Origin};
use crate::server::limits::Limits;
use crate::wire::rate::{Rate, RateLimiter};

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

/// A network may be wrong this often in an hour, as a friend who mistypes is, and keep its precedence.
const TYPOS_PER_HOUR: u32 = 3;

/// Addresses that are remembered for having been right. Past it the one that has been away longest goes.
const MAX_KNOWN: usize = 4096;

/// In nanoseconds.
const SWEEP_INTERVAL: u64 = 10_000_000_000;

/// `now` is the server's uptime in nanoseconds. Only a wrong guess that was allowed makes an entry in
/// `by_address` or `by_network`, for a minute or an hour at most, so the limits bound both. Strangers choose
/// the keys, hence the standard library's keyed hasher.
#[derive(Default)]
pub(super) struct Guesses {
    total: RateLimiter,
    by_address: HashMap<Origin, RateLimiter>,
    by_network: HashMap<IpAddr, RateLimiter>,
    /// When each was last right.
    known: HashMap<Origin, u64>,
    swept_at: u64,
}

impl Guesses {
    pub fn allows(&self, now: u64, from: &Endpoint, limits: &Limits) -> bool {
        let (own, total, typos) = rates(limits);
        let origin = from.origin();
        if origin.and_then(|it| self.by_address.get(&it)).is_some_and(|it| !it.allows(now, own)) {
            return false;
        }
        let is_suspect =
            self.by_network.get(&network(from)).is_some_and(|it| !it.allows(now, typos));
        origin.is_some_and(|it| self.known.contains_key(&it))
            || self.total.allows(now, if is_suspect { total.with_half_the_burst() } else { total })
    }

    pub fn note_wrong(&mut self, now: u64, from: &Endpoint, limits: &Limits) {
        if now >= self.swept_at + SWEEP_INTERVAL {
            self.swept_at = now;
            self.by_address.retain(|_, it| it.earned_at > now);
            self.by_network.retain(|_, it| it.earned_at > now);
        }
        let (own, total, typos) = rates(limits);
        if let Some(origin) = from.origin() {
            self.by_address.entry(origin).or_default().charge(now, own.cost(1));
        }
        // Known addresses, which need not ask, must not run up a debt that others would wait for.
        if limits.wrong_passwords_per_minute > 0 && self.total.spend(now, total, 1) {
            self.by_network.entry(network(from)).or_default().spend(now, typos, 1);
        }
    }

    pub fn note_right(&mut self, now: u64, from: &Endpoint) {
        let Some(origin) = from.origin() else { return };
        self.known.insert(origin, now);
        if self.known.len() > MAX_KNOWN {
            let oldest = self.known.iter().map(|(&it, &at)| (at, it)).min_by_key(|&(at, _)| at);
            oldest.map(|(_, it)| self.known.remove(&it));
        }
    }
}

/// That of an address, the total, and that of a network's typos.
fn rates(limits: &Limits) -> (Rate, Rate, Rate) {
    (
        Rate::per(limits.address_wrong_passwords_per_minute, MINUTE),
        Rate::per(limits.wrong_passwords_per_minute, MINUTE),
        Rate::per(TYPOS_PER_HOUR, HOUR),
    )
}

/// An IPv4 address, or an IPv6 /48, which anyone can get for nothing with 65,536 origins in it.
fn network(from: &Endpoint) -> IpAddr {
    match from.remote.ip() {
        IpAddr::V6(ip) => IpAddr::V6((ip.to_bits() >> 80 << 80).into()),
        ip => ip,
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;

    const SECOND: u64 = 1_000_000_000;

    fn at(network: u16, subnet: u16) -> Endpoint {
        SocketAddr::from(([0x2001, 0xdb8, network, subnet, 0, 0, 0, 1], 9)).into()
    }

    /// Says whether the guess was looked at.
    fn guess(guesses: &mut Guesses, now: u64, from: Endpoint) -> bool {
        let limits = Limits::default();
        guesses
            .allows(now, &from, &limits)
            .then(|| guesses.note_wrong(now, &from, &limits))
            .is_some()
    }

    #[test]
    fn a_whole_ipv6_prefix_gets_the_total_and_leaves_room_for_a_friend_who_mistypes() {
        let (mut guesses, mut taken) = (Guesses::default(), 0);
        for number in 0..60_000 {
            taken +=
                u32::from(guess(&mut guesses, u64::from(number) * SECOND / 100, at(0, number)));
        }
        let total = Limits::default().wrong_passwords_per_minute;
        assert!((10 * total..11 * total).contains(&taken), "{taken}");
        assert!((0..TYPOS_PER_HOUR).all(|_| guess(&mut guesses, 600 * SECOND, at(1, 0))));
    }

    #[test]
    fn any_number_of_networks_get_only_the_total_and_keep_out_nobody_who_has_been_right() {
        let mut guesses = Guesses::default();
        guesses.note_right(0, &at(0, 0));
        let taken = (1..5000).filter(|&network| guess(&mut guesses, 0, at(network, 0))).count();
        assert_eq!(taken as u32, Limits::default().wrong_passwords_per_minute);
        let own = (0..100).filter(|_| guess(&mut guesses, 0, at(0, 0))).count();
        assert_eq!(own as u32, Limits::default().address_wrong_passwords_per_minute);

        assert!(guess(&mut guesses, 3600 * SECOND, at(1, 0)));
        assert_eq!((guesses.by_address.len(), guesses.by_network.len()), (1, 1));
    }

    #[test]
    fn only_so_many_addresses_are_known() {
        let mut guesses = Guesses::default();
        (0..=MAX_KNOWN as u16).for_each(|it| guesses.note_right(it.into(), &at(0, it)));
        assert_eq!(guesses.known.len(), MAX_KNOWN);
        assert!(!guesses.known.contains_key(&at(0, 0).origin().unwrap()));
    }
}
