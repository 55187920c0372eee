//! The threaded client that games hold.

mod delay_line;
#[cfg(feature = "ggrs")]
pub mod ggrs;
mod inbox;
mod interfaces;
#[cfg(feature = "ggrs")]
pub(crate) mod message_lease;
mod nat64;
mod network;
pub mod os;
pub(crate) mod platform;
mod port_mapping;
mod refresh;
mod resolve;
mod shared_state;
mod socket;
pub mod survey;
mod task;
#[cfg(all(test, feature = "server", target_os = "linux"))]
mod tests;
mod transports;
mod websocket;

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use network::Network;
pub(crate) use network::Tap;
use platform::{Platform, System};
use refresh::{Refresh, ServerName, usable_addresses};
pub use resolve::resolve;
pub use task::LookupCanceller;
pub(crate) use task::Task;
use transports::Transports;

use crate::member::{Error, Event, Invitation, Member, MemberInfo, Options, RoomChoice, RoomInfo};
use crate::wire::MemberId;
use crate::wire::listing::RoomPage;

/// A member of a room, with its own socket and network thread.
///
/// The thread keeps the link and the direct paths alive, so a game may stop polling, to load a
/// scene say. Meanwhile up to 32,768 unreliable messages or 36 MiB wait, and beyond that the oldest
/// are dropped. Reliable ones are never dropped: beyond 4 MiB their senders have to wait.
///
/// All methods take `&self`, so threads can share a client. Dropping it leaves the room and waits
/// until the server knows: about two round trips, and at most 1.5 s, or 3.5 s if reliable messages
/// are under way. A router that stalls over removing a port mapping can add 0.3 s.
/// [`close`](Self::close) sets a shorter limit.
pub struct Client {
    network: Arc<Network>,
    name: ServerName,
    thread: Option<JoinHandle<()>>,
}

impl Client {
    /// Joins a room, and returns once messages can be sent. `server` is `host` or `host:port`.
    /// It may also be a `ws://` or `wss://` URL, and the link then uses only that WebSocket.
    ///
    /// An [`Invitation`] as `server` gives the address, the key to pin and the game, while the options still
    /// say which room. `Client::join(text, Options::code(text))` therefore follows it all the way.
    pub fn join(server: &str, options: Options) -> Result<Client, Error> {
        let client = Client::start(server, options)?;
        let mut state = client.network.lock();
        client
            .network
            .arrived
            .wait_while(&mut state, |state| !state.member.is_ready() && state.closed.is_none());
        if let Some(Some(error)) = &state.closed {
            return Err(error.clone());
        }
        drop(state);
        Ok(client)
    }

    /// Starts to join and returns without waiting for the server. The first event is
    /// [`Event::Joined`] or [`Event::Closed`]. Only looking up a host name can block. Later
    /// lookups, while the server does not answer, are in the background, and no call waits for them.
    pub fn start(server: &str, options: Options) -> Result<Client, Error> {
        Client::start_tapped(server, options, None)
    }

    /// Gives a page of public rooms, for [`Options::list`]. It joins none. To get the page without
    /// waiting, pass the same options to [`start`](Self::start) and take [`Event::Rooms`].
    pub fn list(server: &str, options: Options) -> Result<RoomPage, Error> {
        if !matches!(options.room, RoomChoice::List) {
            return Err(Error::Options("a list needs options from `Options::list`"));
        }
        let client = Client::start(server, options)?;
        loop {
            match client.wait(Duration::from_secs(1)) {
                Some(Event::Rooms { page }) => return Ok(page),
                Some(Event::Closed { error }) => return Err(error.unwrap_or(Error::NotInRoom)),
                _ => {}
            }
        }
    }

    pub(crate) fn start_tapped(
        server: &str,
        options: Options,
        tap: Option<Box<dyn Tap>>,
    ) -> Result<Client, Error> {
        Client::start_on(Arc::new(System), server, options, tap)
    }

    fn start_on(
        platform: Arc<dyn Platform>,
        server: &str,
        options: Options,
        tap: Option<Box<dyn Tap>>,
    ) -> Result<Client, Error> {
        let (server, mut options) = options.for_server(server)?;
        let name = ServerName { server: server.clone(), websocket: options.websocket.clone() };
        let resolved = name.look_up()?;
        options.udp = !resolved.websocket_only;
        let found = resolved.addresses.clone();
        let (mut transports, poller) = Transports::open(options.bind, resolved)?;
        options.simulation.into_iter().for_each(|simulation| transports.simulate(simulation));
        let addresses = usable_addresses(found, options.udp, transports.socket.local);
        if addresses.is_empty() {
            let cause = "has no address in the IP version of the local socket";
            return Err(Error::Address(format!("{server:?} {cause}; use or bind another address")));
        }
        let own = platform.own_addresses(transports.socket.local, &addresses);
        let member = Member::new(platform.now(), &addresses, &own, &options)?;

        let refresh = Refresh::new(platform.clone(), name.clone(), options.udp, addresses);
        let network = Arc::new(Network::new(platform, transports, member, tap));
        let (shared, thread) =
            (network.clone(), std::thread::Builder::new().name("pinhole-client".into()));
        let thread = thread.spawn(move || shared.run(poller, refresh));
        let thread = thread
            .map_err(|error| Error::Socket(format!("cannot start the network thread: {error}")))?;
        Ok(Client { network, name, thread: Some(thread) })
    }

    /// Works on the member under the client's lock, and then sends what that has produced.
    pub(crate) fn act<T>(&self, action: impl FnOnce(&mut Member, Instant) -> T) -> T {
        self.network.act(action)
    }

    /// Sends an unreliable message of up to [`MAX_MESSAGE`](crate::MAX_MESSAGE) bytes to every
    /// other member. It may be lost or overtaken, but never arrives twice.
    pub fn broadcast(&self, message: &[u8]) -> Result<(), Error> {
        self.network.act(|member, now| member.broadcast(now, message))
    }

    /// Sends an unreliable message to one member or several. Those who have left are skipped.
    pub fn send(&self, to: &[MemberId], message: &[u8]) -> Result<(), Error> {
        self.network.act(|member, now| member.send(now, to, message))
    }

    /// Sends a reliable message to every other member, as [`send_reliable`](Self::send_reliable) does.
    pub fn broadcast_reliable(&self, channel: u8, message: &[u8]) -> Result<(), Error> {
        self.network.act(|member, now| member.broadcast_reliable(now, channel, message))
    }

    /// Sends a message of up to [`MAX_RELIABLE_MESSAGE`](crate::MAX_RELIABLE_MESSAGE) bytes to one
    /// member or several. Each gets it once, after all earlier ones on this channel. Those who have
    /// left are skipped.
    ///
    /// It never waits. If one of them is too far behind, nobody is sent anything, and
    /// [`Error::Backlog`] names it.
    pub fn send_reliable(&self, to: &[MemberId], channel: u8, message: &[u8]) -> Result<(), Error> {
        self.network.act(|member, now| member.send_reliable(now, to, channel, message))
    }

    /// Waits until this member would cause no [`Error::Backlog`], and says whether that came in time.
    pub fn wait_for_space(&self, id: MemberId, timeout: Duration) -> bool {
        self.wait_until(timeout, |state| state.closed.is_some() || state.member.has_space_for(id))
    }

    /// Waits until the members in the room have acknowledged every reliable message and the server
    /// has answered every change of properties, and says whether they have.
    /// [`Event::MemberLeft`] and [`Event::ChannelsReset`] tell of any that never
    /// will be. After [`Event::Closed`] it never waits.
    pub fn flush(&self, timeout: Duration) -> bool {
        self.wait_until(timeout, |state| {
            state.member.awaiting_receipt_from().is_none() && state.member.are_changes_done()
        })
    }

    fn wait_until(&self, timeout: Duration, holds: impl Fn(&network::State) -> bool) -> bool {
        let mut state = self.network.lock();
        let not_yet = |state: &mut network::State| !holds(state) && state.closed.is_none();
        self.network.acted.wait_while_for(&mut state, not_yet, timeout);
        holds(&state)
    }

    /// The next event, without waiting.
    pub fn poll(&self) -> Option<Event> {
        self.network.lock().take_event()
    }

    /// The next event, waiting for it this long at most. After [`Event::Closed`] it never waits.
    pub fn wait(&self, timeout: Duration) -> Option<Event> {
        let (mut state, mut event) = (self.network.lock(), None);
        let still_nothing = |state: &mut network::State| {
            event = state.take_event();
            event.is_none() && state.closed.is_none()
        };
        self.network.arrived.wait_while_for(&mut state, still_nothing, timeout);
        event
    }

    /// This member's id, once it has joined.
    pub fn id(&self) -> Option<MemberId> {
        self.network.lock().member.id()
    }

    /// The other members as of now, which may be ahead of the events taken, with the path to each.
    pub fn members(&self) -> Vec<MemberInfo> {
        self.network.lock().member.as_of(platform::now()).members()
    }

    /// One other member, if it is in the room now.
    pub fn member(&self, id: MemberId) -> Option<MemberInfo> {
        self.network.lock().member.as_of(platform::now()).member(id)
    }

    /// The room as of now, once this member has joined.
    pub fn room(&self) -> Option<RoomInfo> {
        self.network.lock().member.room()
    }

    /// An invitation to this room, once this member has joined. It pins the key that the server has proven,
    /// and names the server as this client was given it; [`Invitation::with_server`] changes that.
    pub fn invitation(&self) -> Option<Invitation> {
        let invitation = self.network.lock().member.invitation(&self.name.server).ok()?;
        self.name.websocket.iter().try_fold(invitation, |it, url| it.with_websocket(url)).ok()
    }

    /// As [`Member::set_limit`].
    pub fn set_limit(&self, limit: u8) -> Result<(), Error> {
        self.network.act(|member, now| member.set_limit(now, limit))
    }

    /// As [`Member::set_locked`].
    pub fn set_locked(&self, locked: bool) -> Result<(), Error> {
        self.network.act(|member, now| member.set_locked(now, locked))
    }

    /// As [`Member::remove`].
    pub fn remove(&self, id: MemberId) -> Result<(), Error> {
        self.network.act(|member, now| member.remove(now, id))
    }

    /// As [`Member::hand_over`].
    pub fn hand_over(&self, id: MemberId) -> Result<(), Error> {
        self.network.act(|member, now| member.hand_over(now, id))
    }

    /// How many datagrams and messages have been dropped, for each named reason.
    pub fn drops(&self) -> Vec<(&'static str, u64)> {
        self.network.lock().member.drops()
    }

    /// Starts to leave, without waiting. [`Event::Closed`] follows. Reliable messages get 2 s to
    /// arrive; [`flush`](Self::flush) first to give them longer.
    pub fn leave(&self) {
        self.network.act(Member::leave);
    }

    /// Leaves as dropping does, but waits this long at most. Past that, messages under way may be
    /// lost, and the server is told once at most: if it does not hear, the others see a time-out.
    /// A port mapping may then stay until its lease ends.
    pub fn close(self, timeout: Duration) {
        self.leave();
        self.wait_until(timeout, |state| state.closed.is_some());
        self.cut_off();
    }

    /// Ends the membership at once, for a holder who will take no more events.
    pub(crate) fn cut_off(&self) {
        self.network.abort(Error::NotInRoom);
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.leave();
        if let Some(thread) = self.thread.take() {
            // A panic on that thread has been reported there.
            let _ = thread.join();
        }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Client").field(&self.network.lock().member).finish()
    }
}
