//! The flood itself: datagrams at a fixed rate, from addresses of the lab's crowd.

use std::collections::VecDeque;
use std::fmt;
use std::io::IoSlice;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use nix::libc::{in_addr, in_pktinfo};
use nix::sys::socket::{ControlMessage, MsgFlags, SockaddrStorage, sendmsg, setsockopt, sockopt};
use pinhole::wire::{self, Handshake, Header, LinkId, MAX_DATAGRAM};
use serde::Serialize;

/// Of the crowd's 65,536 addresses, those before this are for the server and the honest.
pub const FIRST_SOURCE: u32 = 5536;
const SOURCES: u32 = 60_000;

/// Datagrams leave in clumps this far apart, as from a network card that moderates interrupts.
const PACE: Duration = Duration::from_micros(500);

/// The most in one clump, so that catching up after a stall is no second, faster flood.
const MAX_CLUMP: u64 = 256;

/// Cookies that wait to be sent back. More are dropped.
const MAX_COOKIES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Random bytes of any length
    Junk,
    /// Link datagrams with made-up ids, which the kernel steers to the shards
    Links,
    /// Hellos without a cookie
    Hellos,
    /// The same, padded to full size
    FullHellos,
    /// Hellos that return their cookies and never finish, from one address
    Cookies,
    /// The same from 100 addresses
    CookiesFew,
    /// The same from all addresses
    CookiesMany,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("none is skipped").get_name())
    }
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub per_second: f64,
    pub sent: u64,
    pub bytes_sent: u64,
    pub cookies_returned: u64,
    pub bytes_answered: u64,
}

/// The address with this number in the lab's crowd.
pub fn crowd(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(natlab::CROWD.to_bits() + number)
}

impl Kind {
    fn sources(self) -> u32 {
        match self {
            Kind::Cookies => 1,
            Kind::CookiesFew => 100,
            _ => SOURCES,
        }
    }

    fn returns_cookies(self) -> bool {
        matches!(self, Kind::Cookies | Kind::CookiesFew | Kind::CookiesMany)
    }

    fn datagram(self, random: &mut fastrand::Rng) -> Vec<u8> {
        if matches!(self, Kind::Junk | Kind::Links) {
            let mut junk = vec![0; random.usize(32..=MAX_DATAGRAM)];
            random.fill(&mut junk);
            if self == Kind::Links {
                let id = LinkId::new(random.usize(..2), random.u32(..)).0;
                let header = Header { kind: wire::Kind::Link, id, counter: 0 }.encode();
                junk[..header.len()].copy_from_slice(&header);
            }
            return junk;
        }
        let mut hello = hello(wire::Cookie::default(), random.u64(..), random);
        if self == Kind::FullHellos {
            hello.resize(MAX_DATAGRAM, 0);
        }
        hello
    }

    /// Floods until `stop` is set. Hellos with and without a cookie both count towards the rate.
    pub fn flood(self, server: SocketAddr, rate: u32, stop: &AtomicBool) -> anyhow::Result<Tally> {
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        socket.set_nonblocking(true)?;
        setsockopt(&socket, sockopt::RcvBuf, &(4 << 20))?;
        let (mut random, mut tally) = (fastrand::Rng::with_seed(1), Tally::default());
        let (mut cookies, mut answer) = (VecDeque::new(), [0; MAX_DATAGRAM]);
        let start = Instant::now();
        while !stop.load(Ordering::Relaxed) {
            let due = (start.elapsed().as_secs_f64() * f64::from(rate)) as u64;
            for _ in 0..MAX_CLUMP.min(due - tally.sent) {
                tally.cookies_returned += u64::from(!cookies.is_empty());
                let (from, datagram) = cookies.pop_front().unwrap_or_else(|| {
                    (crowd(FIRST_SOURCE + random.u32(..self.sources())), self.datagram(&mut random))
                });
                tally.bytes_sent += send_from(&socket, from, server, &datagram)? as u64;
                tally.sent += 1;
            }
            while let Ok(len) = socket.recv(&mut answer) {
                tally.bytes_answered += len as u64;
                if let Ok((attempt, Handshake::Retry { cookie, observed: SocketAddr::V4(own) })) =
                    Handshake::decode(&answer[..len])
                    && self.returns_cookies()
                    && cookies.len() < MAX_COOKIES
                {
                    cookies.push_back((*own.ip(), hello(cookie, attempt, &mut random)));
                }
            }
            if tally.sent == due {
                std::thread::sleep(PACE);
            }
        }
        Ok(Tally { per_second: tally.sent as f64 / start.elapsed().as_secs_f64(), ..tally })
    }
}

fn hello(cookie: wire::Cookie, attempt: wire::Attempt, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut ephemeral = [0; 32];
    random.fill(&mut ephemeral);
    Handshake::Hello { cookie, ephemeral }.encode(attempt)
}

/// The kernel takes only an address of this host's own.
fn send_from(
    socket: &UdpSocket,
    from: Ipv4Addr,
    to: SocketAddr,
    datagram: &[u8],
) -> nix::Result<usize> {
    let source = in_pktinfo {
        ipi_ifindex: 0,
        ipi_spec_dst: in_addr { s_addr: from.to_bits().to_be() },
        ipi_addr: in_addr { s_addr: 0 },
    };
    let (bytes, control) = ([IoSlice::new(datagram)], [ControlMessage::Ipv4PacketInfo(&source)]);
    let to = SockaddrStorage::from(to);
    sendmsg(socket.as_raw_fd(), &bytes, &control, MsgFlags::empty(), Some(&to))
}
