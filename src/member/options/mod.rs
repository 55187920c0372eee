//! How to join.

mod invited;
mod lobby;

use std::net::SocketAddr;
use std::time::Duration;

use self::lobby::LobbyOptions;
use super::channels::WINDOW;
use super::error::Error;
use super::invitation::Invitation;
use super::server_key::ServerKey;
use super::simulation::Simulation;
use super::ticket::Ticket;
use crate::crypto::{Password, RoomKey};
use crate::wire::{MAX_MESSAGE, Name, Role, Timeout, parse_code};

/// Long enough for three round trips on a bad network, short enough for a person to wait.
const DEFAULT_JOIN_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone, Debug)]
pub(crate) enum RoomChoice {
    Named(String),
    Code(String),
    Created,
    Matched,
    /// None, but a page of the public ones.
    List,
}

/// Which room to join, and how.
///
/// ```
/// let options = pinhole::Options::room("lobby").name("Ada");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) room: RoomChoice,
    /// That which has chosen the room. A damaged one fails the join.
    pub(crate) invitation: Option<Result<Invitation, Error>>,
    pub(crate) lobby: LobbyOptions,
    pub(crate) simulation: Option<Simulation>,
    pub(crate) role: Option<Role>,
    pub(crate) limit: Option<u8>,
    pub(crate) timeout: Option<Timeout>,
    pub(crate) name: Option<String>,
    pub(crate) relay_only: bool,
    pub(crate) port_mapping: bool,
    pub(crate) birthday_probing: bool,
    pub(crate) join_timeout: Duration,
    pub(crate) bind: Option<SocketAddr>,
    pub(crate) ticket: Option<Ticket>,
    pub(crate) token: Option<Redacted>,
    pub(crate) password: Option<Password>,
    pub(crate) server_keys: Vec<ServerKey>,
    pub(crate) websocket: Option<String>,
    /// Whether the link may use UDP.
    pub(crate) udp: bool,
    pub(crate) is_browser: bool,
    /// Whether UDP has no head start in the first handshake.
    pub(crate) is_websocket_first: bool,
    pub(crate) secret: Option<RoomKey>,
    pub(crate) secret_is_empty: bool,
    pub(crate) reliable_backlog: usize,
    /// The longest unreliable message to send or take, up to `MAX_WIRE_MESSAGE`.
    pub(crate) max_message: usize,
}

impl Options {
    /// Joins the room of this name, opening it if need be. A name is 1 to 64 bytes without control
    /// characters. One that is written exactly as a code is taken for that code, and so is any other
    /// spelling of a code that a room has.
    pub fn room(room: impl Into<String>) -> Options {
        Options::for_room(RoomChoice::Named(room.into()))
    }

    /// Creates a room, and owns it. [`Event::Joined`](crate::Event::Joined) gives its code.
    pub fn create() -> Options {
        Options::for_room(RoomChoice::Created)
    }

    /// Joins a created room by its code, in which case, spaces and dashes do not matter.
    ///
    /// It may also be the text of an [`Invitation`], which then counts as for [`invited`](Self::invited).
    pub fn code(code: impl Into<String>) -> Options {
        let code = code.into();
        match Invitation::detect(&code) {
            Ok(Some(invitation)) => Options::invited(&invitation),
            other => Options {
                invitation: other.transpose(),
                ..Options::for_room(RoomChoice::Code(code))
            },
        }
    }

    fn for_room(room: RoomChoice) -> Options {
        Options {
            room,
            invitation: None,
            lobby: LobbyOptions::default(),
            simulation: None,
            role: None,
            limit: None,
            timeout: None,
            name: None,
            relay_only: false,
            port_mapping: true,
            birthday_probing: true,
            join_timeout: DEFAULT_JOIN_TIMEOUT,
            bind: None,
            ticket: None,
            token: None,
            password: None,
            server_keys: Vec::new(),
            websocket: None,
            udp: true,
            is_browser: false,
            is_websocket_first: false,
            secret: None,
            secret_is_empty: false,
            reliable_backlog: WINDOW,
            max_message: MAX_MESSAGE,
        }
    }

    /// The name that others see, unique in the room. Without one it is the token's, or else a
    /// random one.
    pub fn name(self, name: impl Into<String>) -> Options {
        Options { name: Some(name.into()), ..self }
    }

    /// The limit with which a created room starts, its owner included. A match also takes only rooms
    /// with this limit.
    pub fn limit(self, limit: u8) -> Options {
        Options { limit: Some(limit.max(1)), ..self }
    }

    /// How long the members of a room that this opens or creates may be silent before they have left:
    /// whole seconds from 10 s to 10 minutes, and 40 s unless set. A room that exists keeps its own,
    /// and a token's claim `timeout` outranks it.
    pub fn timeout(self, timeout: Duration) -> Options {
        Options { timeout: Some(Timeout::clamped(timeout.as_secs())), ..self }
    }

    /// Joins as the host of a star, whom every guest reaches. A room that this opens is a star; a
    /// mesh, or a star that has a host, refuses the join.
    pub fn host(self) -> Options {
        Options { role: Some(Role::Host), ..self }
    }

    /// Joins only a star, as a guest, who knows and reaches nobody but the host. A named room that
    /// this opens waits for its host. Without this, whoever joins a star is a guest all the same.
    pub fn guest(self) -> Options {
        Options { role: Some(Role::Guest), ..self }
    }

    /// The room that the join request names.
    pub(super) fn room_name(&self) -> Result<Option<Name>, Error> {
        match &self.room {
            RoomChoice::Matched | RoomChoice::List => Ok(None),
            RoomChoice::Created => {
                Ok(self.ticket.as_ref().map(|ticket| ticket.room.clone()).filter(Name::is_code))
            }
            _ if self.limit.is_some() => Err(Error::NotOwner),
            RoomChoice::Named(name) => Name::new(name).map(Some).map_err(Error::RoomName),
            RoomChoice::Code(code) => parse_code(code).map(Some).ok_or(Error::NotACode),
        }
    }

    /// Sends and receives everything through the server, which tells nobody this member's address.
    pub fn relay_only(self, relay_only: bool) -> Options {
        Options { relay_only, ..self }
    }

    /// Whether a [`Client`](crate::Client) may ask the player's router to forward a port, by PCP,
    /// NAT-PMP or UPnP. It may unless this says otherwise, and asks only once a path has stayed relayed.
    pub fn port_mapping(self, port_mapping: bool) -> Options {
        Options { port_mapping, ..self }
    }

    /// Whether a [`Client`](crate::Client) may take part in birthday probing, which gets through a NAT
    /// that draws its ports at random with up to 256 further sockets or a few thousand probes. It may
    /// unless this says otherwise, and does so only once a path has stayed relayed.
    pub fn birthday_probing(self, birthday_probing: bool) -> Options {
        Options { birthday_probing, ..self }
    }

    /// Encrypts all messages from end to end, with keys that the server never sees. Every member of
    /// the room must give the same text. The server can try guesses, so make it long and random.
    ///
    /// This call takes a tenth of a second or so, on purpose. Clone the options to use it again.
    pub fn secret(self, text: impl AsRef<str>) -> Options {
        let secret =
            Some(RoomKey::derive(text.as_ref(), self.name_in_salt().as_ref().map(Name::as_str)));
        Options { secret, secret_is_empty: text.as_ref().is_empty(), ..self }
    }

    /// Whoever creates a room does not know its code yet.
    pub(super) fn name_in_salt(&self) -> Option<Name> {
        self.room_name().ok().flatten().filter(|name| !name.is_code())
    }

    /// How many bytes of reliable messages one member may leave unacknowledged before sending to it
    /// fails with [`Error::Backlog`](crate::Error::Backlog); 2 MiB unless set, and at most 1 GiB.
    pub fn reliable_backlog(self, bytes: usize) -> Options {
        Options { reliable_backlog: bytes.clamp(1, 1 << 30), ..self }
    }

    /// How long to try before giving up with [`Error::NoAnswer`](crate::Error::NoAnswer); 8 seconds
    /// unless set, and at most a day.
    pub fn join_timeout(self, join_timeout: Duration) -> Options {
        Options { join_timeout: join_timeout.min(Duration::from_secs(86_400)), ..self }
    }

    /// Takes back the place that this ticket was for, at once and with the same id, even if the
    /// server has not noticed the crash yet. The room must be the same as then, or one to be created,
    /// and the name the same or none. A ticket that has expired or does not fit is ignored.
    pub fn ticket(self, ticket: Ticket) -> Options {
        Options { ticket: Some(ticket), ..self }
    }

    /// The JWT from the game's backend, of at most [`MAX_TOKEN`](crate::MAX_TOKEN) bytes, for a
    /// server that demands one. It is needed only to join, and may expire during the match.
    ///
    /// If it has the claim `server_keys`, any server with another key is refused before it is told
    /// anything, as with [`server_key`](Self::server_key).
    pub fn token(self, jwt: impl Into<String>) -> Options {
        Options { token: Some(Redacted(jwt.into())), ..self }
    }

    /// The server's password. Only a server that knows it can read the request or let this member in, and
    /// the password itself is never sent. It is needed only to join, and may change during the match.
    ///
    /// White space around it does not count, and an empty text is no password, so a game can pass what is in its
    /// text field. In WebAssembly the caller must bring the text into Unicode's form NFKC.
    pub fn password(self, text: impl AsRef<str>) -> Options {
        Options { password: Password::new(text.as_ref()), ..self }
    }

    /// Refuses any server but the one with this key, before telling it anything. Call it again to
    /// accept several keys, so that the server's can be changed. If the [token](Self::token) names
    /// keys too, the server's must be among both.
    pub fn server_key(mut self, key: ServerKey) -> Options {
        self.server_keys.push(key);
        self
    }

    /// Where a [`Client`](crate::Client) opens its WebSocket if UDP fails: a `ws://` or `wss://` URL,
    /// for a server behind a reverse proxy. Without one it uses the server's own address and port.
    pub fn websocket(self, url: impl Into<String>) -> Options {
        Options { websocket: Some(url.into()), ..self }
    }

    /// Puts a bad network between a [`Client`](crate::Client) and everyone else, to try a game on.
    pub fn simulate(self, simulation: Simulation) -> Options {
        Options { simulation: Some(simulation), ..self }
    }

    /// The local address of a [`Client`](crate::Client)'s socket. Without one it takes any free
    /// port on every address.
    pub fn bind(self, address: SocketAddr) -> Options {
        Options { bind: Some(address), ..self }
    }
}

/// A text that `Debug` does not show.
#[derive(Clone)]
pub(crate) struct Redacted(pub String);

impl std::fmt::Debug for Redacted {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("..")
    }
}
