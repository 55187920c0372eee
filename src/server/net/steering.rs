//! The classic BPF program by which the kernel picks a socket of a group for each datagram.

use libc::{
    BPF_A, BPF_ABS, BPF_ADD, BPF_ALU, BPF_AND, BPF_B, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_K,
    BPF_LD, BPF_LEN, BPF_MISC, BPF_MOD, BPF_MUL, BPF_RET, BPF_RSH, BPF_TAX, BPF_W, BPF_X, BPF_XOR,
    SKF_NET_OFF, sock_filter,
};

use crate::server::handoff::{DTLS_MASK, DTLS_PREFIX, STUN_MAGIC};
use crate::wire::{Kind, SHARD_OFFSET};

/// Mixes an address into the high bits of a word: 2^32 over the golden ratio.
const MIXER: u32 = 0x9e37_79b1;

/// STUN and DTLS go to one of the sockets after the shards', if there are any. Link datagrams go to the
/// socket that their header names. All else, and anything too short to load from, goes to socket 0, so
/// junk does not reach the shards.
pub(super) fn program(shards: usize, gateways: usize) -> Vec<sock_filter> {
    let native = [
        step(BPF_LD | BPF_B | BPF_ABS, 0),
        jump(BPF_JEQ, Kind::Link.first_byte().into(), 0, 3),
        step(BPF_LD | BPF_B | BPF_ABS, SHARD_OFFSET as u32),
        jump(BPF_JGT, shards as u32, 1, 0),
        step(BPF_RET | BPF_A, 0),
        step(BPF_RET | BPF_K, 0),
    ];
    if gateways == 0 {
        return native.into();
    }
    let by_source = by_source(shards as u32 + 1, gateways as u32);
    let skip = by_source.len() as u8;
    let is_webrtc = [
        step(BPF_LD | BPF_W | BPF_LEN, 0),
        jump(BPF_JGE, 8, 0, 7 + skip),
        step(BPF_LD | BPF_W | BPF_ABS, 0),
        step(BPF_ALU | BPF_AND | BPF_K, DTLS_MASK),
        jump(BPF_JEQ, DTLS_PREFIX, 4, 0),
        step(BPF_LD | BPF_B | BPF_ABS, 0),
        jump(BPF_JEQ, 0, 0, 2 + skip),
        step(BPF_LD | BPF_W | BPF_ABS, 4),
        jump(BPF_JEQ, STUN_MAGIC, 0, skip),
    ];
    [&is_webrtc[..], &by_source, &native].concat()
}

/// Picks one of `count` sockets by the sender's IPv4 address or IPv6 /64. So one thread sees all that
/// counts against an address's limits, and a flood from one address burdens one thread.
fn by_source(first: u32, count: u32) -> [sock_filter; 14] {
    let in_ip_header = |size, offset| step(BPF_LD | size | BPF_ABS, (SKF_NET_OFF + offset) as u32);
    [
        in_ip_header(BPF_B, 0),
        jump(BPF_JGE, 6 << 4, 2, 0),
        in_ip_header(BPF_W, 12),
        step(BPF_JMP | libc::BPF_JA, 5),
        in_ip_header(BPF_W, 8),
        step(BPF_ALU | BPF_MUL | BPF_K, MIXER),
        step(BPF_MISC | BPF_TAX, 0),
        in_ip_header(BPF_W, 12),
        step(BPF_ALU | BPF_XOR | BPF_X, 0),
        step(BPF_ALU | BPF_MUL | BPF_K, MIXER),
        step(BPF_ALU | BPF_RSH | BPF_K, 16),
        step(BPF_ALU | BPF_MOD | BPF_K, count),
        step(BPF_ALU | BPF_ADD | BPF_K, first),
        step(BPF_RET | BPF_A, 0),
    ]
}

fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

/// Skips so many steps if the comparison with `k` holds, and so many if not.
fn jump(comparison: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..step(BPF_JMP | comparison | BPF_K, k) }
}
