//! The addresses that stand for data channels between browsers.
//!
//! A browser finds its own way through the NATs, and tells nothing of it. So each other browser has one made-up
//! address, which is probed, reported and judged like any other.

use std::net::{Ipv6Addr, SocketAddr};

use super::candidates::ProbeCandidate;
use crate::wire::MemberId;

/// 100::/64, which RFC 6666 sets aside for what is to be discarded. The member's id follows.
const PREFIX: u128 = 0x100 << 112;

/// The address that stands for the data channel to this member.
pub fn address_of(member: MemberId) -> SocketAddr {
    (Ipv6Addr::from_bits(PREFIX | u128::from(member.0)), 1).into()
}

/// The member whose data channel this address stands for, if it is such an address.
pub fn member_at(address: SocketAddr) -> Option<MemberId> {
    let SocketAddr::V6(address) = address else { return None };
    u64::try_from(address.ip().to_bits() ^ PREFIX).ok().map(MemberId)
}

pub fn candidate(member: MemberId) -> ProbeCandidate {
    ProbeCandidate { address: address_of(member), guess: false, needs_opening: false }
}
