//! How to join.

use std::net::SocketAddr;
use std::time::Duration;

use super::channels::WINDOW;
use super::{ServerKey, Ticket};
use crate::crypto::RoomKey;
use crate::wire::MAX_MESSAGE;

/// Long enough for three round trips on a bad network, short enough for a person to wait.
const DEFAULT_JOIN_TIMEOUT: Duration = Duration::from_secs(8);

/// Which room to join, and how.
///
/// ```
/// let options = pinhole::Options::room("lobby").name("Ada");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) room: String,
    pub(crate) name: Option<String>,
    pub(crate) relay_only: bool,
    pub(crate) join_timeout: Duration,
    pub(crate) bind: Option<SocketAddr>,
    pub(crate) ticket: Option<Ticket>,
    pub(crate) token: Option<Hidden>,
    pub(crate) server_keys: Vec<ServerKey>,
    pub(crate) websocket: Option<String>,
    /// Whether the link may use UDP.
    pub(crate) udp: bool,
    pub(crate) secret: Option<RoomKey>,
    pub(crate) secret_is_empty: bool,
    pub(crate) reliable_backlog: usize,
    /// The longest unreliable message to send or take, up to `MAX_WIRE_MESSAGE`.
    pub(crate) max_message: usize,
}

impl Options {
    /// Joins the room of this name, creating it if need be. A name is 1 to 64 bytes without control
    /// characters.
    pub fn room(room: impl Into<String>) -> Options {
        Options {
            room: room.into(),
            name: None,
            relay_only: false,
            join_timeout: DEFAULT_JOIN_TIMEOUT,
            bind: None,
            ticket: None,
            token: None,
            server_keys: Vec::new(),
            websocket: None,
            udp: true,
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

    /// Sends and receives everything through the server, which tells nobody this member's address.
    pub fn relay_only(self, relay_only: bool) -> Options {
        Options { relay_only, ..self }
    }

    /// Encrypts all messages from end to end, with keys that the server never sees. Every member of
    /// the room must give the same text. The server can try guesses, so make it long and random.
    ///
    /// This call takes a tenth of a second or so, on purpose. Clone the options to use it again.
    pub fn secret(self, text: impl AsRef<str>) -> Options {
        let secret = Some(RoomKey::derive(text.as_ref(), Some(&self.room)));
        Options { secret, secret_is_empty: text.as_ref().is_empty(), ..self }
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
    /// server has not noticed the crash yet. The room and name must be the same as then. A ticket
    /// that has expired or does not fit is ignored.
    pub fn ticket(self, ticket: Ticket) -> Options {
        Options { ticket: Some(ticket), ..self }
    }

    /// The JWT from the game's backend, of at most [`MAX_TOKEN`](crate::MAX_TOKEN) bytes, for a
    /// server that demands one. It is needed only to join, and may expire during the match.
    pub fn token(self, jwt: impl Into<String>) -> Options {
        Options { token: Some(Hidden(jwt.into())), ..self }
    }

    /// Refuses any server but the one with this key, before telling it anything. Call it again to
    /// accept several keys, so that the server's can be changed.
    pub fn server_key(mut self, key: ServerKey) -> Options {
        self.server_keys.push(key);
        self
    }

    /// Where a [`Client`](crate::Client) opens its WebSocket if UDP fails: a `ws://` or `wss://` URL,
    /// for a server behind a reverse proxy. Without one it uses the server's own address and port.
    pub fn websocket(self, url: impl Into<String>) -> Options {
        Options { websocket: Some(url.into()), ..self }
    }

    /// The local address of a [`Client`](crate::Client)'s socket. Without one it takes any free
    /// port on every address.
    pub fn bind(self, address: SocketAddr) -> Options {
        Options { bind: Some(address), ..self }
    }
}

/// A text that `Debug` does not show.
#[derive(Clone)]
pub(crate) struct Hidden(pub String);

impl std::fmt::Debug for Hidden {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("..")
    }
}
