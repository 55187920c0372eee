//! Carries a game's own UDP and TCP traffic through a star, so that it needs no port forwarding.
//!
//! The host's tunnel passes what guests send to the game's server. A guest's tunnel listens on local
//! addresses, and the game takes those for the server.
//!
//! ```no_run
//! use pinhole::Options;
//! use pinhole::tunnel::Tunnel;
//!
//! let any_port = ([127, 0, 0, 1], 0).into();
//! let tunnel = Tunnel::join("localhost", Options::code("K7Q-M2X-PD9"), &[any_port])?;
//! println!("connect to {}", tunnel.addresses()[0]);
//! # Ok::<(), pinhole::Error>(())
//! ```

mod announcements;
mod drops;
mod end;
mod events;
mod forwarding;
mod game;
mod guest;
mod host;
mod lan;
mod listener;
mod listeners;
pub(crate) mod packet;
mod pump;
mod session;
mod shared;
mod socket;
mod source;
mod tcp;
mod token;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use mio::Poll;

use self::end::{End, cannot_start};
pub use self::forwarding::{Forwarding, Port};
pub use self::packet::{MAX_DATAGRAM, MAX_PORTS, Protocol};
pub use self::session::REJOIN_INTERVAL;
use self::session::Session;
use self::shared::Shared;
use crate::client::{Client, LookupCanceller};
use crate::member::{Error, Event, Invitation, MemberInfo, Options, RoomInfo, Ticket};
use crate::wire::{MAX_WIRE_MESSAGE, MemberId};

/// One end of a tunnel, with its own sockets and threads. It forwards whether or not it is polled.
///
/// Its events are a [`Client`]'s, without those of messages, channels and tickets. The latest 4,096
/// wait to be taken. A tunnel that loses its place in a named room joins again by itself: it gives
/// [`Event::MemberLeft`] for everyone and [`Event::ServerLost`], and later another [`Event::Joined`].
///
/// On both ends 127.0.0.1 and `::1` stand for each other, since a game may mean either by "localhost".
///
/// All methods take `&self`, so threads can share a tunnel. Dropping it leaves the room, as dropping
/// a client does, stops its threads and closes its sockets.
pub struct Tunnel {
    shared: Arc<Shared>,
    addresses: Vec<SocketAddr>,
    /// Frees the thread from looking up the server, as it does to join again.
    lookups: LookupCanceller,
    thread: Option<JoinHandle<()>>,
}

impl Tunnel {
    /// Becomes the host of a star, whose guests reach these UDP addresses and no others. `options` are
    /// [`Options::create`] for a code, or [`Options::room`].
    ///
    /// Like [`Client::start`], it does not wait for the server.
    pub fn host(server: &str, options: Options, to: &[SocketAddr]) -> Result<Tunnel, Error> {
        Tunnel::host_with(server, options, &Forwarding::udp(to))
    }

    /// Like [`host`](Self::host), also for TCP, for host names and for a game that is found on the LAN.
    pub fn host_with(server: &str, options: Options, to: &Forwarding) -> Result<Tunnel, Error> {
        to.check(true)?;
        let poll = Poll::new().map_err(cannot_start)?;
        Tunnel::start(server, options.host(), End::host(to, poll.registry())?, poll)
    }

    /// Becomes a guest. What arrives by UDP at the first address of `listen` goes to the host's first
    /// address, and so on. Port 0 takes a free one, which [`addresses`](Self::addresses) tells.
    ///
    /// Like [`Client::start`], it does not wait for the server. Until there is a host, what the game
    /// sends is dropped.
    pub fn join(server: &str, options: Options, listen: &[SocketAddr]) -> Result<Tunnel, Error> {
        Tunnel::join_with(server, options, &Forwarding::udp(listen))
    }

    /// Like [`join`](Self::join), also for TCP, for host names and for a game that is found on the LAN.
    /// Without any port it takes a free one for each of the host's, which [`ports`](Self::ports) tells.
    pub fn join_with(server: &str, options: Options, listen: &Forwarding) -> Result<Tunnel, Error> {
        listen.check(false)?;
        let poll = Poll::new().map_err(cannot_start)?;
        Tunnel::start(server, options.guest(), End::guest(listen, poll.registry())?, poll)
    }

    fn start(server: &str, options: Options, end: End, poll: Poll) -> Result<Tunnel, Error> {
        let addresses = end.local_ports().iter().map(|port| port.address).collect();
        let shared = Arc::new(Shared::new(end, &poll).map_err(cannot_start)?);
        let options = Options { max_message: MAX_WIRE_MESSAGE, ..options };
        let session = Session::start(shared.clone(), server, options)?;
        let (pumped, thread) =
            (shared.clone(), std::thread::Builder::new().name("pinhole-tunnel".into()));
        let lookups = LookupCanceller::default();
        let theirs = lookups.clone();
        let thread = thread.spawn(move || theirs.scope(|| pump::run(&pumped, poll, session)));
        Ok(Tunnel { shared, addresses, lookups, thread: Some(thread.map_err(cannot_start)?) })
    }

    /// The addresses that a guest listens on, or that a host forwards to, in the order given.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// The same with their protocols, and with those that a guest has taken because the host has them.
    pub fn ports(&self) -> Vec<Port> {
        self.shared.end.lock().local_ports()
    }

    /// How many TCP connections are open between this end and that member.
    pub fn connections(&self, id: MemberId) -> usize {
        self.shared.end.lock().connections.count_with(id)
    }

    /// How many addresses the host forwards to. A guest knows a round trip after meeting the host,
    /// and its further addresses lead nowhere.
    pub fn host_ports(&self) -> Option<usize> {
        Some(self.shared.end.lock().host_ports()?.count.into())
    }

    /// The positions of the host's addresses at which nothing listens, as of a second or two ago. A
    /// guest knows once it knows [`host_ports`](Self::host_ports). A port on another machine than the
    /// host's is found closed only by sending to it.
    pub fn closed_ports(&self) -> Option<Vec<usize>> {
        let closed = self.shared.end.lock().host_ports()?.closed;
        Some((0..MAX_PORTS).filter(|port| closed >> port & 1 == 1).collect())
    }

    /// The latest ticket, from [`Event::Joined`] on. Save it whenever it has changed, and pass it to
    /// [`Options::ticket`] after a crash.
    pub fn ticket(&self) -> Option<Ticket> {
        // The client hands over that event and the first ticket under one hold of its lock.
        self.shared.with_end(|end, _, _| end.ticket.clone())
    }

    /// On the host, the loopback address from which the game sees this guest, if it has its own.
    pub fn guest_ip(&self, id: MemberId) -> Option<IpAddr> {
        self.shared.end.lock().guest_ip(id)
    }

    /// The next event, without waiting.
    pub fn poll(&self) -> Option<Event> {
        self.wait(Duration::ZERO)
    }

    /// The next event, waiting for it this long at most. After [`Event::Closed`] it never waits.
    pub fn wait(&self, timeout: Duration) -> Option<Event> {
        self.shared.events.wait(timeout)
    }

    /// This member's id, while it is in the room.
    pub fn id(&self) -> Option<MemberId> {
        self.shared.with_client(Client::id)?
    }

    /// The host's guests, or a guest's host, with the path to each.
    pub fn members(&self) -> Vec<MemberInfo> {
        self.shared.with_client(Client::members).unwrap_or_default()
    }

    /// One other member, if it is in the room now.
    pub fn member(&self, id: MemberId) -> Option<MemberInfo> {
        self.shared.with_client(|client| client.member(id))?
    }

    /// The room, while this member is in it.
    pub fn room(&self) -> Option<RoomInfo> {
        self.shared.with_client(Client::room)?
    }

    /// As [`Client::invitation`]. It names no ports; [`Invitation::with_ports`] adds them.
    pub fn invitation(&self) -> Option<Invitation> {
        self.shared.with_client(Client::invitation)?
    }

    /// As [`Client::set_limit`].
    pub fn set_limit(&self, limit: u8) -> Result<(), Error> {
        self.shared.with_client(|client| client.set_limit(limit)).ok_or(Error::NotInRoom)?
    }

    /// As [`Client::set_locked`].
    pub fn set_locked(&self, locked: bool) -> Result<(), Error> {
        self.shared.with_client(|client| client.set_locked(locked)).ok_or(Error::NotInRoom)?
    }

    /// As [`Client::remove`].
    pub fn remove(&self, id: MemberId) -> Result<(), Error> {
        self.shared.with_client(|client| client.remove(id)).ok_or(Error::NotInRoom)?
    }

    /// How many datagrams, connections and messages have been dropped, for each named reason.
    pub fn drops(&self) -> Vec<(&'static str, u64)> {
        let client = self.shared.client.read();
        let mut drops = self.shared.end.lock().drops.clone();
        drops.extend(client.iter().flat_map(Client::drops));
        drops.named()
    }

    /// Starts to leave, without waiting. [`Event::Closed`] follows.
    pub fn leave(&self) {
        self.shared.leave();
        self.lookups.cancel();
    }

    /// As [`Client::close`].
    pub fn close(self, timeout: Duration) {
        self.leave();
        let began = Instant::now();
        while self.wait(timeout.saturating_sub(began.elapsed())).is_some() {}
        self.shared.with_client(Client::cut_off);
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.leave();
        if let Some(thread) = self.thread.take() {
            // A panic on that thread has been reported there.
            let _ = thread.join();
        }
    }
}

impl std::fmt::Debug for Tunnel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Tunnel").field(&self.addresses).finish()
    }
}
