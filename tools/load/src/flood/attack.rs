//! The flood itself: datagrams at a fixed rate, from addresses of the lab's crowd.

use std::collections::VecDeque;
use std::fmt;
use std::io::{IoSlice, IoSliceMut};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use nix::libc::{in_addr, in_pktinfo};
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, sendmsg, setsockopt,
    sockopt,
};
use pinhole::internal::crypto::puzzle::Solver;
use pinhole::internal::wire::{self, Attempt, Handshake, Header, LinkId, MAX_DATAGRAM};
use serde::Serialize;
use webrtc_client::hello::{Hello, cookie_in, is_server_hello};
use webrtc_client::stun;

/// Of the crowd's 65,536 addresses, those before this are for the server and the honest.
pub const FIRST_SOURCE: u32 = 5536;
const SOURCES: u32 = 60_000;

/// Datagrams leave in clumps this far apart, as from a network card that moderates interrupts.
const PACE: Duration = Duration::from_micros(500);

/// The most in one clump, so that catching up after a stall is no second, faster flood.
const MAX_CLUMP: u64 = 256;

/// Cookies and finishes that wait to be sent. More are dropped.
const MAX_FOLLOW_UPS: usize = 4096;

/// After this many bad finishes a server forgets the handshake, and has room for another.
const BAD_FINISHES: usize = 4;

/// A DTLS cookie does not say which hello it answers. So all from one address have the same random
/// number, until so many datagrams have been sent.
const PER_DTLS_ATTEMPT: u64 = 4096;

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
    /// The same, solving puzzles with a slice of work after each clump of datagrams
    Puzzles,
    /// Hellos from all addresses that return their cookies and end in bad finishes
    BadFinishes,
    /// WebRTC's connectivity checks, and plain STUN requests from addresses that have no link
    Stun,
    /// DTLS hellos without a cookie, and DTLS records of no connection
    Dtls,
    /// DTLS hellos that return their cookies and never finish, from ten addresses
    DtlsCookies,
    /// The same from all addresses
    DtlsCookiesMany,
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
    /// Handshakes that the server has started.
    pub replies: u64,
    pub puzzles_solved: u64,
    pub highest_difficulty: u8,
}

/// The address with this number in the lab's crowd.
pub fn crowd(number: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(natlab::CROWD.to_bits() + number)
}

impl Kind {
    fn sources(self) -> u32 {
        match self {
            Kind::Cookies => 1,
            Kind::DtlsCookies => 10,
            Kind::CookiesFew => 100,
            _ => SOURCES,
        }
    }

    fn returns_cookies(self) -> bool {
        use Kind::*;
        !matches!(self, Junk | Links | Hellos | FullHellos | Stun | Dtls)
    }

    pub fn is_webrtc(self) -> bool {
        matches!(self, Kind::Stun | Kind::Dtls | Kind::DtlsCookies | Kind::DtlsCookiesMany)
    }

    fn datagram(self, from: Ipv4Addr, random: &mut fastrand::Rng) -> Vec<u8> {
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
        let attempt = u64::from(random.u32(..)) << 32 | u64::from(from.to_bits());
        let mut hello = hello(attempt, wire::Cookie::default(), 0, random);
        if self == Kind::FullHellos {
            hello.resize(MAX_DATAGRAM, 0);
        }
        hello
    }

    /// Floods until `stop` is set. Every datagram counts towards the rate, whatever it holds.
    pub fn flood(self, server: SocketAddr, rate: u32, stop: &AtomicBool) -> anyhow::Result<Tally> {
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        socket.set_nonblocking(true)?;
        setsockopt(&socket, sockopt::RcvBuf, &(4 << 20))?;
        setsockopt(&socket, sockopt::Ipv4PacketInfo, &true)?;
        let (mut attacker, mut answer) = (Attacker::new(self), [0; MAX_DATAGRAM]);
        let start = Instant::now();
        while !stop.load(Ordering::Relaxed) {
            let due = (start.elapsed().as_secs_f64() * f64::from(rate)) as u64;
            for _ in 0..MAX_CLUMP.min(due - attacker.tally.sent) {
                let (from, datagram) = attacker.next_datagram();
                attacker.tally.bytes_sent += send_from(&socket, from, server, &datagram)? as u64;
                attacker.tally.sent += 1;
            }
            while let Some((to, len)) = receive(&socket, &mut answer) {
                attacker.handle_answer(to, &answer[..len]);
            }
            if attacker.tally.sent == due {
                attacker.solve();
                std::thread::sleep(PACE);
            }
        }
        let tally = attacker.tally;
        Ok(Tally { per_second: tally.sent as f64 / start.elapsed().as_secs_f64(), ..tally })
    }
}

/// What a flood sends next. The low half of each of its attempts is the address that sends it.
struct Attacker {
    kind: Kind,
    random: fastrand::Rng,
    /// These go before any new hello.
    follow_ups: VecDeque<(Attempt, Vec<u8>)>,
    /// The attempt whose puzzle it works on, and the latest difficulty.
    puzzle: Option<(Attempt, Solver)>,
    difficulty: u8,
    tally: Tally,
}

impl Attacker {
    fn new(kind: Kind) -> Attacker {
        Attacker {
            kind,
            random: fastrand::Rng::with_seed(1),
            follow_ups: VecDeque::new(),
            puzzle: None,
            difficulty: 0,
            tally: Tally::default(),
        }
    }

    fn next_datagram(&mut self) -> (Ipv4Addr, Vec<u8>) {
        if let Some((attempt, datagram)) = self.follow_ups.pop_front() {
            self.tally.cookies_returned +=
                u64::from(datagram[0] != wire::Kind::Finish.first_byte());
            return (Ipv4Addr::from_bits(attempt as u32), datagram);
        }
        let from = crowd(FIRST_SOURCE + self.random.u32(..self.kind.sources()));
        let datagram = match (self.kind, self.random.bool()) {
            (Kind::Stun, is_check) => stun::request(is_check.then(stun::new_ufrag).as_deref()),
            (Kind::Dtls, true) => {
                let junk = Kind::Junk.datagram(from, &mut self.random);
                [&[23, 0xfe, 0xfd, 0, 1], &junk[5..]].concat()
            }
            (kind, _) if kind.is_webrtc() => Hello::new(self.dtls_attempt(from), &[]).whole(),
            (kind, _) => kind.datagram(from, &mut self.random),
        };
        (from, datagram)
    }

    fn dtls_attempt(&self, from: Ipv4Addr) -> Attempt {
        (self.tally.sent / PER_DTLS_ATTEMPT) << 32 | u64::from(from.to_bits())
    }

    fn handle_answer(&mut self, to: Ipv4Addr, answer: &[u8]) {
        self.tally.bytes_answered += answer.len() as u64;
        if self.kind.is_webrtc() {
            self.tally.replies += u64::from(is_server_hello(answer));
            if let Some(cookie) = cookie_in(answer).filter(|_| self.kind.returns_cookies()) {
                let attempt = self.dtls_attempt(to);
                self.follow_up(attempt, Hello::new(attempt, cookie).whole());
            }
            return;
        }
        let Ok((attempt, answer)) = Handshake::decode(answer) else { return };
        let wants_puzzle = self.kind == Kind::Puzzles && self.puzzle.is_none();
        match answer {
            Handshake::Retry { cookie, .. } if wants_puzzle && self.difficulty > 0 => {
                self.puzzle = Some((attempt, Solver::new(cookie)));
            }
            Handshake::Retry { cookie, .. } if self.kind.returns_cookies() => {
                let hello = hello(attempt, cookie, 0, &mut self.random);
                self.follow_up(attempt, hello);
            }
            Handshake::Busy { difficulty: difficulty @ 1.., .. } => {
                self.difficulty = difficulty;
                self.tally.highest_difficulty = self.tally.highest_difficulty.max(difficulty);
            }
            Handshake::Reply { .. } => {
                self.tally.replies += 1;
                if self.kind == Kind::BadFinishes {
                    let finish = Handshake::Finish { noise: &[0; 100] }.encode(attempt);
                    (0..BAD_FINISHES).for_each(|_| self.follow_up(attempt, finish.clone()));
                }
            }
            _ => {}
        }
    }

    fn solve(&mut self) {
        let is_solved = |(_, solver): &mut (Attempt, Solver)| {
            solver.set_difficulty(self.difficulty);
            solver.work();
            !solver.has_work()
        };
        if let Some((attempt, solver)) = self.puzzle.take_if(is_solved) {
            self.tally.puzzles_solved += 1;
            let hello = hello(attempt, solver.cookie(), solver.nonce(), &mut self.random);
            self.follow_up(attempt, hello);
        }
    }

    fn follow_up(&mut self, attempt: Attempt, datagram: Vec<u8>) {
        if self.follow_ups.len() < MAX_FOLLOW_UPS {
            self.follow_ups.push_back((attempt, datagram));
        }
    }
}

fn hello(
    attempt: Attempt,
    cookie: wire::Cookie,
    nonce: u64,
    random: &mut fastrand::Rng,
) -> Vec<u8> {
    let mut ephemeral = [0; 32];
    random.fill(&mut ephemeral);
    Handshake::Hello { cookie, ephemeral, nonce }.encode(attempt)
}

/// Gives the address to which a datagram has come, and its length.
fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> Option<(Ipv4Addr, usize)> {
    let (mut buffers, mut control) = ([IoSliceMut::new(buffer)], nix::cmsg_space!(in_pktinfo));
    let received =
        recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut control), MsgFlags::empty())
            .ok()?;
    let ControlMessageOwned::Ipv4PacketInfo(info) = received.cmsgs().ok()?.next()? else {
        return None;
    };
    Some((Ipv4Addr::from_bits(u32::from_be(info.ipi_addr.s_addr)), received.bytes))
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
