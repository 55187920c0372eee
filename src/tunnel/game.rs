//! One port of the host's game: at which of its addresses the game listens, if at any.
//!
//! The game is sent nothing but what its guests send. On this machine it may answer from any of the
//! machine's addresses, which a connected socket would not hear, and only a connected socket is told
//! of a closed port. So such a port is tested by binding it, and one elsewhere by the ICMP errors that
//! guests' datagrams earn, and by the connections that it refuses.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};
use std::time::{Duration, Instant};

use super::packet::Protocol;
use super::socket;
use crate::member::Error;
use crate::wire::canonical;

/// Guests' datagrams cause a test no sooner than this after the last test or answer. A test holds a
/// free port for some microseconds, in which a starting game could not have it.
const TEST_INTERVAL: Duration = Duration::from_millis(250);

/// An answer gets this long to disprove a test: a firewall may forward a port that nothing has bound.
const CLOSED_AFTER: Duration = Duration::from_millis(500);

/// Systems send about one ICMP error a second, so a port that earns none for this long is open.
const OPEN_AFTER: Duration = Duration::from_secs(3);

pub(super) struct Game {
    pub protocol: Protocol,
    /// Set if it stands for whichever programs of this machine are in this multicast group.
    pub group: Option<SocketAddrV4>,
    /// What one name stands for. All have one port.
    addresses: Vec<SocketAddr>,
    current: usize,
    /// They are this machine's, and this process may bind their port.
    is_local: bool,
    /// Of the last test or answer.
    known_at: Instant,
    /// The first datagram since the last test, answer or ICMP error.
    sent_at: Option<Instant>,
    /// ICMP errors in a row.
    refusals: usize,
    closed_since: Option<Instant>,
}

impl Game {
    /// `given` holds at least one address, and `own` this machine's.
    pub fn new(
        now: Instant,
        protocol: Protocol,
        given: &[SocketAddr],
        own: &[IpAddr],
    ) -> Result<Game, Error> {
        let targets = given.iter().map(|&given| target(given)).collect::<Result<Vec<_>, _>>()?;
        let mut addresses = socket::aliases(&targets, targets[0].port());
        let is_forbidden = |error: std::io::Error| error.kind() == ErrorKind::PermissionDenied;
        let is_local = is_own(addresses[0].ip(), own)
            && !socket::listen(addresses[0]).is_err_and(is_forbidden);
        addresses.retain(|address| !is_local || is_own(address.ip(), own));
        let mut game = Game {
            protocol,
            group: None,
            addresses,
            current: 0,
            is_local,
            known_at: now,
            sent_at: None,
            refusals: 0,
            closed_since: None,
        };
        if is_local {
            game.test(now);
        }
        Ok(game)
    }

    pub fn in_group(now: Instant, group: SocketAddrV4) -> Game {
        Game {
            protocol: Protocol::Udp,
            group: Some(group),
            addresses: vec![(Ipv4Addr::LOCALHOST, group.port()).into()],
            current: 0,
            is_local: true,
            known_at: now,
            sent_at: None,
            refusals: 0,
            closed_since: None,
        }
    }

    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where the game was last found.
    pub fn address(&self) -> SocketAddr {
        self.addresses[self.current]
    }

    pub fn is_local(&self) -> bool {
        self.is_local
    }

    pub fn is_closed(&self, now: Instant) -> bool {
        self.closed_since.is_some_and(|since| since + CLOSED_AFTER <= now)
    }

    /// Where to send a datagram now.
    pub fn aim(&mut self, now: Instant) -> SocketAddr {
        if self.is_local && self.known_at + TEST_INTERVAL <= now {
            self.test(now);
        }
        self.sent_at.get_or_insert(now);
        self.address()
    }

    /// Where to connect to now, the likeliest first.
    pub fn dial(&mut self, now: Instant) -> Vec<SocketAddr> {
        self.aim(now);
        let mut addresses = self.addresses.clone();
        addresses.rotate_left(self.current);
        addresses
    }

    /// Takes note of a datagram for a socket that sends to `to`, and says whether it is the game's.
    pub fn answers(
        &mut self,
        now: Instant,
        to: SocketAddr,
        from: SocketAddr,
        own: &[IpAddr],
    ) -> bool {
        let is_its_machine = from.ip() == to.ip() || self.is_local && is_own(from.ip(), own);
        let is_game = is_its_machine && (from.port() == to.port() || self.group.is_some());
        if is_game {
            self.is_open(now);
        }
        is_game
    }

    /// Takes note of "port unreachable", or of a failed connection, for this address.
    pub fn refuses(&mut self, now: Instant, to: SocketAddr) {
        if !self.is_local && to == self.address() {
            self.current = (self.current + 1) % self.addresses.len();
            (self.refusals, self.sent_at) = (self.refusals.saturating_add(1), None);
            if self.refusals >= self.addresses.len() {
                self.closed_since.get_or_insert(now);
            }
        }
    }

    /// Due about once a second.
    pub fn tick(&mut self, now: Instant) {
        if self.is_local && (self.sent_at.is_some() || self.closed_since.is_some()) {
            self.test(now);
        } else if self.sent_at.is_some_and(|sent_at| sent_at + OPEN_AFTER <= now) {
            self.is_open(now);
        }
    }

    pub fn is_open(&mut self, now: Instant) {
        (self.known_at, self.sent_at, self.refusals, self.closed_since) = (now, None, 0, None);
    }

    fn test(&mut self, now: Instant) {
        if self.group.is_some() {
            return self.is_open(now);
        }
        let find_by = |protocol| {
            let mut in_order = [self.current].into_iter().chain(0..self.addresses.len());
            in_order.find(|&index| socket::is_taken(protocol, &self.addresses[index]))
        };
        // A connection tries every address, so datagrams choose.
        let find = || match self.protocol {
            Protocol::Both => find_by(Protocol::Udp).or_else(|| find_by(Protocol::Tcp)),
            protocol => find_by(protocol),
        };
        // A game that binds all addresses may have started between two of the tests.
        match find().and_then(|found| if found == self.current { Some(found) } else { find() }) {
            Some(found) => {
                self.current = found;
                self.is_open(now);
            }
            None => {
                (self.known_at, self.sent_at) = (now, None);
                self.closed_since.get_or_insert(now);
            }
        }
    }
}

fn is_own(ip: IpAddr, own: &[IpAddr]) -> bool {
    ip.is_loopback() || own.contains(&ip)
}

/// The address to send to, for one as a person gave it.
fn target(given: SocketAddr) -> Result<SocketAddr, Error> {
    let mut to = canonical(given);
    if to.port() == 0 || to.ip().is_multicast() || to.ip() == Ipv4Addr::BROADCAST {
        return Err(Error::Address(format!(
            "cannot forward to {given}; give the address and port on which the game listens"
        )));
    }
    // Games say that they listen on this address, and mean every one.
    if to.ip().is_unspecified() {
        to.set_ip(if to.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    Ok(to)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is sent to these, or bound.
    fn elsewhere() -> [SocketAddr; 2] {
        ["192.0.2.1:7", "[2001:db8::1]:7"].map(|address| address.parse().unwrap())
    }

    #[test]
    fn a_game_elsewhere_is_closed_once_all_its_addresses_refuse_and_open_once_they_stop() {
        let (start, [first, second]) = (Instant::now(), elsewhere());
        let (mut game, later) =
            (Game::new(start, Protocol::Udp, &elsewhere(), &[]).unwrap(), start + OPEN_AFTER);
        assert_eq!(game.aim(start), first);
        (0..2).for_each(|_| game.refuses(start, first));
        assert_eq!((game.aim(start), game.is_closed(later)), (second, false));
        game.refuses(start, second);
        game.tick(later);
        assert!(game.is_closed(later));

        game.aim(later);
        game.tick(later + OPEN_AFTER);
        assert!(!game.is_closed(later + OPEN_AFTER));
    }

    #[test]
    fn only_a_game_on_this_machine_may_answer_from_its_other_addresses() {
        let (now, [lan, stranger]) = (Instant::now(), elsewhere());
        let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let (to, own) = (socket.local_addr().unwrap(), [lan.ip()]);
        let mut game = Game::new(now, Protocol::Udp, &[to], &own).unwrap();
        let senders = [(lan.ip(), to.port()), (lan.ip(), 7), (stranger.ip(), to.port())];
        assert_eq!(
            senders.map(|from| game.answers(now, to, from.into(), &own)),
            [true, false, false]
        );
        assert!(
            !Game::new(now, Protocol::Udp, &[stranger], &own)
                .unwrap()
                .answers(now, stranger, lan, &own)
        );
    }
}
