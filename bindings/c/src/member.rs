//! The members of a room, the paths to them, and what this one has dropped.

use std::ffi::c_char;

use pinhole::{MemberId, MemberInfo, Path, RelayReason, Via};

use crate::PINHOLE_NAME_SIZE;
use crate::error::PinholeError;
use crate::lifetime::{PinholeClient, with_client};
use crate::memory::{Growable, Out, put_all, put_number, text_array};
use crate::session::either;
use crate::status::PinholeStatus;

/// How a message travels: a PINHOLE_VIA_.
pub type PinholeVia = u32;
/// Straight from member to member.
pub const PINHOLE_VIA_DIRECT: PinholeVia = 1;
/// Through the server.
pub const PINHOLE_VIA_RELAY: PinholeVia = 2;

/// Why a path is relayed: a PINHOLE_RELAY_, or 0 if it is direct.
pub type PinholeRelayReason = u32;
/// A direct path is still being looked for.
pub const PINHOLE_RELAY_PROBING: PinholeRelayReason = 1;
/// No probe has got through the other member's NAT or firewall.
pub const PINHOLE_RELAY_UNREACHABLE: PinholeRelayReason = 2;
/// Small probes get through, but full-size ones do not.
pub const PINHOLE_RELAY_FULL_SIZE_BLOCKED: PinholeRelayReason = 3;
/// The direct path has stopped working.
pub const PINHOLE_RELAY_LOST: PinholeRelayReason = 4;
/// The direct path loses too much, or keeps failing.
pub const PINHOLE_RELAY_LOSSY: PinholeRelayReason = 5;
/// The relay is clearly and lastingly quicker.
pub const PINHOLE_RELAY_SLOWER: PinholeRelayReason = 6;
/// This member is relay-only, by its own wish or the server's.
pub const PINHOLE_RELAY_RELAY_ONLY: PinholeRelayReason = 7;
/// The other member joined relay-only.
pub const PINHOLE_RELAY_PEER_RELAY_ONLY: PinholeRelayReason = 8;
/// The other member plays in a browser.
pub const PINHOLE_RELAY_BROWSER_AND_NATIVE: PinholeRelayReason = 9;

/// Another member of the room, and the path to it.
#[repr(C)]
pub struct PinholeMember {
    /// Set it to sizeof(PinholeMember).
    pub size: u32,
    /// How messages to it travel.
    pub via: PinholeVia,
    /// Random, never 0, and the same for everyone.
    pub id: u64,
    /// The reliable messages to it that it has not acknowledged, in bytes, with 64 added for each.
    pub unacknowledged: u64,
    /// The round trip in microseconds. Unless both directions are direct, it is the sum of the two
    /// members' round trips to the server.
    pub rtt_us: u64,
    /// Why messages to it are relayed.
    pub relay_reason: PinholeRelayReason,
    /// How messages from it can arrive.
    pub incoming: PinholeVia,
    /// Its name.
    pub name: [c_char; PINHOLE_NAME_SIZE],
    /// The IP:PORT where direct messages go. Empty if they are relayed.
    pub address: [c_char; PINHOLE_NAME_SIZE],
    /// Milliseconds since anything came from it. A relayed member may just have nothing to send.
    pub since_heard_ms: u32,
    /// 1 from PINHOLE_EVENT_MEMBER_SILENT until PINHOLE_EVENT_MEMBER_BACK.
    pub is_silent: u32,
    /// By how many microseconds a round trip differs from the mean, on average.
    pub jitter_us: u64,
    /// What the network has lately lost on the way from it, from 0 to 100.
    pub loss_percent: u32,
    /// Of messages to it in the last second, with repeats and receipts but without packet headers.
    pub sent_bytes_per_second: u32,
    /// Likewise from it.
    pub received_bytes_per_second: u32,
    /// 1 if it has volunteered to host a star, and its token allows that.
    pub may_host: u32,
}

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers, without padding.
unsafe impl Growable for PinholeMember {}

/// How many datagrams and messages have been dropped for one reason.
#[repr(C)]
pub struct PinholeDrop {
    /// Set it to sizeof(PinholeDrop).
    pub size: u32,
    /// Always 0.
    pub reserved: u32,
    /// How many.
    pub count: u64,
    /// A name that will not change, such as inbox_full.
    pub reason: [c_char; PINHOLE_NAME_SIZE],
}

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers, without padding.
unsafe impl Growable for PinholeDrop {}

pub(crate) fn via_code(via: Via) -> PinholeVia {
    match via {
        Via::Direct => PINHOLE_VIA_DIRECT,
        Via::Relay => PINHOLE_VIA_RELAY,
    }
}

pub(crate) fn relay_code(path: &Path) -> PinholeRelayReason {
    path.reason.map_or(0, |reason| match reason {
        RelayReason::Probing => PINHOLE_RELAY_PROBING,
        RelayReason::Unreachable => PINHOLE_RELAY_UNREACHABLE,
        RelayReason::FullSizeBlocked => PINHOLE_RELAY_FULL_SIZE_BLOCKED,
        RelayReason::Lost => PINHOLE_RELAY_LOST,
        RelayReason::Lossy => PINHOLE_RELAY_LOSSY,
        RelayReason::Slower => PINHOLE_RELAY_SLOWER,
        RelayReason::RelayOnly => PINHOLE_RELAY_RELAY_ONLY,
        RelayReason::PeerRelayOnly => PINHOLE_RELAY_PEER_RELAY_ONLY,
        RelayReason::BrowserAndNative => PINHOLE_RELAY_BROWSER_AND_NATIVE,
        _ => PINHOLE_RELAY_UNREACHABLE,
    })
}

pub(crate) fn address_text(path: &Path) -> String {
    path.address.map(|address| address.to_string()).unwrap_or_default()
}

fn describe(member: MemberInfo) -> PinholeMember {
    PinholeMember {
        size: 0,
        via: via_code(member.path.via),
        id: member.id.0,
        unacknowledged: member.unacknowledged as u64,
        rtt_us: member.path.rtt.as_micros() as u64,
        relay_reason: relay_code(&member.path),
        incoming: via_code(member.incoming),
        name: text_array(&member.name),
        address: text_array(&address_text(&member.path)),
        since_heard_ms: member.since_heard.as_millis().try_into().unwrap_or(u32::MAX),
        is_silent: member.is_silent.into(),
        jitter_us: member.stats.jitter.as_micros() as u64,
        loss_percent: member.stats.loss_percent.into(),
        sent_bytes_per_second: member.stats.sent_bytes_per_second,
        received_bytes_per_second: member.stats.received_bytes_per_second,
        may_host: member.may_host.into(),
    }
}

/// This member's own id. PINHOLE_NONE until it has joined.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_get_id(
    client: *mut PinholeClient,
    id: *mut u64,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let own = client.session.running().and_then(|running| either!(running, id()));
            put_number(own.map(|own| own.0), id, "id")
        })
    }
}

/// Lists the other members as of now, which may be ahead of the events taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_get_members(
    client: *mut PinholeClient,
    members: *mut PinholeMember,
    capacity: usize,
    count: *mut usize,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let all = client.session.running().map(|running| either!(running, members()));
            let all = all.unwrap_or_default().into_iter().map(describe);
            put_all(all, members, capacity, count, "members")
        })
    }
}

/// One other member. PINHOLE_NONE if it is not in the room now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_get_member(
    client: *mut PinholeClient,
    id: u64,
    member: *mut PinholeMember,
    error: *mut PinholeError,
) -> PinholeStatus {
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let running = client.session.running();
            let info = running.and_then(|running| either!(running, member(MemberId(id))));
            Ok(Out::new(member, "member")?.put_any(info.map(describe)))
        })
    }
}

/// Lists the reasons for which anything has been dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pinhole_get_drops(
    client: *mut PinholeClient,
    drops: *mut PinholeDrop,
    capacity: usize,
    count: *mut usize,
    error: *mut PinholeError,
) -> PinholeStatus {
    let describe =
        |(reason, count)| PinholeDrop { size: 0, reserved: 0, count, reason: text_array(reason) };
    // SAFETY: the header's contract covers every pointer.
    unsafe {
        with_client(client, error, |client| {
            let all = client.session.running().map(|running| either!(running, drops()));
            let all = all.unwrap_or_default().into_iter().map(describe);
            put_all(all, drops, capacity, count, "drops")
        })
    }
}
