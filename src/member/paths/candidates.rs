//! Which addresses to offer, and which of another member's are worth a probe.

use std::net::{IpAddr, SocketAddr};

use crate::wire::sort::sort_short_by_key;
use crate::wire::{MAX_OFFERED, Observed, canonical};

/// A NAT that counts its ports up has probably given out no more than this many since the one that
/// the server saw.
const GUESSED_PORTS: u16 = 8;

/// An address to probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProbeCandidate {
    pub address: SocketAddr,
    /// It is a predicted port.
    pub guess: bool,
    /// It lies behind a NAT, which the first probes must not reach before its own host has sent.
    pub needs_opening: bool,
}

/// Those of a host's addresses that are offered to others.
pub fn offers(own: &[SocketAddr]) -> Vec<SocketAddr> {
    let mut offers: Vec<_> =
        own.iter().copied().map(canonical).filter(|&own| is_unicast(own)).collect();
    alternate_families(&mut offers);
    offers.truncate(MAX_OFFERED);
    offers
}

/// Lets IPv4 and IPv6 take turns, and otherwise keeps the order.
pub fn alternate_families(addresses: &mut [SocketAddr]) {
    let mut seen = [0, 0];
    let mut turns = Vec::from_iter(addresses.iter().map(|&address| {
        let turn = &mut seen[usize::from(address.is_ipv6())];
        *turn += 1;
        (*turn, address)
    }));
    sort_short_by_key(&mut turns, |&(turn, _)| turn);
    addresses.iter_mut().zip(turns).for_each(|(place, (_, address))| *place = address);
}

/// This member's own addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnAddresses {
    /// As the server sees it.
    pub observed: SocketAddr,
    /// As its host has them.
    pub offered: Vec<SocketAddr>,
}

impl OwnAddresses {
    pub fn is_behind_nat(&self) -> bool {
        !self.offered.iter().any(|own| own.ip() == self.observed.ip())
    }

    /// A server on the member's own network says nothing of its router. One that is reached by IPv6
    /// says nothing of IPv4, where a private address is the sign of a NAT.
    pub fn may_gain_by_mapping(&self) -> bool {
        let has_private_ipv4 = self.offered.iter().any(|own| own.is_ipv4() && is_lan(own.ip()));
        !is_lan(self.observed.ip())
            && if self.observed.is_ipv4() { self.is_behind_nat() } else { has_private_ipv4 }
    }

    /// What is offered beside an address that the router has mapped. That is left out if the router is
    /// behind another, or has lied.
    pub fn offered_with(&self, mapped: Option<SocketAddr>) -> Vec<SocketAddr> {
        let is_own = |mapped: &SocketAddr| {
            is_unicast(*mapped)
                && !is_lan(mapped.ip())
                && (self.observed.is_ipv6() || self.observed.ip() == mapped.ip())
        };
        let offered = mapped.filter(is_own).into_iter().chain(self.offered.iter().copied());
        offered.take(MAX_OFFERED).collect()
    }

    /// Where to probe a member with these candidates, in order.
    pub fn to_probe(&self, candidates: &[SocketAddr]) -> Vec<ProbeCandidate> {
        let [theirs, offered @ ..] = candidates else { return Vec::new() };
        let is_behind_nat = !offered.contains(theirs);
        let is_far = |address: SocketAddr| {
            address == *theirs && address.is_ipv4() && address.ip() != self.observed.ip()
        };
        // A NAT that kept the port does not count its ports up.
        let port_changed = has_changed_port(*theirs, offered);

        let mut to_probe = Vec::new();
        for address in self.plausible(candidates) {
            let candidate = ProbeCandidate {
                address,
                guess: false,
                needs_opening: is_behind_nat && is_far(address),
            };
            let guesses = (1..=GUESSED_PORTS)
                .filter(|_| is_far(address) && port_changed)
                .filter_map(|step| {
                    Some(ProbeCandidate {
                        address: SocketAddr::new(address.ip(), address.port().checked_add(step)?),
                        guess: true,
                        ..candidate
                    })
                });
            // Two such NATs meet if each sends its first probe to the other's next port. The observed
            // port comes second, so that our mapping for it is among those that the other guesses.
            let mut guesses = guesses.fuse();
            to_probe.extend(guesses.next().into_iter().chain([candidate]).chain(guesses));
        }
        to_probe
    }

    /// Those of `candidates` (the observed address first) that can plausibly be reached from here.
    /// Members choose what they offer, so this also keeps them from aiming probes at services on
    /// this host or at a LAN that they are not on.
    fn plausible(&self, candidates: &[SocketAddr]) -> Vec<SocketAddr> {
        let Some(their_observed) = candidates.first().map(SocketAddr::ip) else {
            return Vec::new();
        };
        let observed = self.observed.ip();
        // A WebSocket member that is seen at a private address has come through a reverse proxy.
        let proxied = [self.observed, candidates[0]].iter().any(
            |&seen| matches!(Observed::from_wire(seen), Observed::WebSocket(ip) if is_lan(ip)),
        );
        let may_share_a_lan =
            !proxied && (observed == their_observed || is_lan(observed) || is_lan(their_observed));

        let mut plausible = Vec::new();
        for &candidate in candidates {
            let ip = candidate.ip();
            let reachable = if ip.is_loopback() {
                !proxied && observed.is_loopback() && their_observed.is_loopback()
            } else if is_lan(ip) {
                // A proxy, or one address of each family, says nothing about sharing a router.
                let cannot_tell = proxied || observed.is_ipv4() != their_observed.is_ipv4();
                may_share_a_lan || cannot_tell && self.own().any(|own| same_subnet(own, ip))
            } else {
                true
            };
            let has_family = self.own().any(|own| own.is_ipv4() == ip.is_ipv4());
            if reachable && has_family && is_unicast(candidate) && !plausible.contains(&candidate) {
                plausible.push(candidate);
            }
        }
        plausible
    }

    /// The same for an address that another browser has named. A browser offers no addresses of its own, so
    /// which families and subnets it has is not known.
    pub fn may_let_browser_probe(&self, their_observed: SocketAddr, address: SocketAddr) -> bool {
        let ip = canonical(address).ip();
        // Behind a reverse proxy all may be seen at one private address, so only a public one shows a shared router.
        let seen = their_observed.ip();
        let may_share_a_lan = ip == seen || self.observed.ip() == seen && !is_lan(seen);
        is_unicast(canonical(address)) && !ip.is_loopback() && (!is_lan(ip) || may_share_a_lan)
    }

    fn own(&self) -> impl Iterator<Item = IpAddr> {
        std::iter::once(&self.observed).chain(&self.offered).map(SocketAddr::ip)
    }
}

/// Whether a member's NAT shows the server another port than its host has.
pub fn has_changed_port(observed: SocketAddr, offered: &[SocketAddr]) -> bool {
    !offered.iter().any(|own| own.port() == observed.port())
}

/// Whether an address means something only on its own network.
pub fn is_lan(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            let [first, second, ..] = ip.octets();
            let carrier_grade = first == 100 && second & 0xc0 == 64;
            ip.is_private() || ip.is_loopback() || carrier_grade
        }
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_loopback(),
    }
}

/// Whether an address names one socket. Link-local ones are left out: they need a scope, and cloud
/// hosts keep their metadata service there.
pub fn is_unicast(address: SocketAddr) -> bool {
    let special = match address.ip() {
        IpAddr::V4(ip) => ip.octets()[0] == 0 || ip.is_broadcast() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unspecified() || ip.is_unicast_link_local(),
    };
    !special && !address.ip().is_multicast() && address.port() != 0
}

/// Assumes the usual /24 and /64.
fn same_subnet(a: IpAddr, b: IpAddr) -> bool {
    match (a, b) {
        (IpAddr::V4(a), IpAddr::V4(b)) => a.to_bits() >> 8 == b.to_bits() >> 8,
        (IpAddr::V6(a), IpAddr::V6(b)) => a.to_bits() >> 64 == b.to_bits() >> 64,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(text: &str) -> Vec<SocketAddr> {
        text.split_whitespace().map(|address| address.parse().unwrap()).collect()
    }

    fn probed(own: &str, theirs: &str) -> Vec<SocketAddr> {
        let own = addresses(own);
        OwnAddresses { observed: own[0], offered: own[1..].to_vec() }.plausible(&addresses(theirs))
    }

    #[test]
    fn browsers_behind_one_reverse_proxy_are_no_housemates() {
        for proxy in addresses("127.0.0.1:0 10.0.0.1:0") {
            let own = OwnAddresses { observed: proxy, offered: Vec::new() };
            assert!(!own.may_let_browser_probe(proxy, addresses("192.168.1.1:53")[0]));
        }
    }

    #[test]
    fn a_private_address_is_probed_only_behind_the_same_router() {
        let own = "203.0.113.1:1 192.168.1.2:1";
        let housemate = "203.0.113.1:2 192.168.1.3:2";
        assert_eq!(probed(own, housemate), addresses(housemate));
        assert_eq!(probed(own, "203.0.113.9:2 192.168.1.3:2"), addresses("203.0.113.9:2"));
    }

    #[test]
    fn housemates_who_dialled_different_families_try_their_shared_subnet() {
        assert_eq!(
            probed("203.0.113.1:1 192.168.1.2:1", "[2001:db8::1]:2 192.168.1.3:2 10.0.0.1:2"),
            addresses("192.168.1.3:2"),
        );
    }

    #[test]
    fn ports_are_guessed_only_where_a_nat_has_changed_the_port() {
        let own = OwnAddresses {
            observed: addresses("203.0.113.1:1")[0],
            offered: addresses("192.168.1.2:1"),
        };
        let ports = |theirs| {
            own.to_probe(&addresses(theirs))
                .iter()
                .map(|candidate| candidate.address.port())
                .collect::<Vec<_>>()
        };
        assert_eq!(ports("203.0.113.9:20 192.168.1.3:7"), [21, 20, 22, 23, 24, 25, 26, 27, 28]);
        assert_eq!(ports("203.0.113.9:65534 192.168.1.3:7"), [65535, 65534]);
        assert_eq!(ports("203.0.113.9:7 192.168.1.3:7"), [7]);
    }

    #[test]
    fn a_reverse_proxys_address_is_no_sign_of_a_shared_lan() {
        for own in ["203.0.113.1:1 192.168.1.2:1", "127.0.0.1:0 192.168.1.2:1"] {
            assert_eq!(
                probed(own, "127.0.0.1:0 10.0.0.1:2 127.0.0.1:2 192.168.1.3:2"),
                addresses("192.168.1.3:2")
            );
        }
    }

    #[test]
    fn nobody_can_point_probes_at_this_host_or_at_a_group() {
        let claimed = "203.0.113.1:2 127.0.0.1:53 0.0.0.0:53 224.0.0.251:5353 255.255.255.255:9 \
                       169.254.0.9:80 203.0.113.7:0 203.0.113.1:2";
        assert_eq!(probed("203.0.113.1:1", claimed), addresses("203.0.113.1:2"));
    }
}
