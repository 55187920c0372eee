//! The class `PinholeMultiplayerPeer`: its properties and signals. Its methods are in the files beside this one.

mod joining;
mod lifetime;
mod notices;
mod properties;
mod status;
mod transport;

use std::collections::HashMap;

use godot::classes::MultiplayerPeerExtension;
use godot::global::Error as Code;
use godot::prelude::*;
use pinhole::{ChangeId, Client, Error};

pub use self::lifetime::close_all;
use crate::failure::Failure;
use crate::session::{Admission, Mode, PeerId, Session};

/// A `MultiplayerPeer` that connects players through a pinhole server: directly where their routers allow it, and
/// through the server's relay otherwise.
///
/// ```gdscript
/// var peer := PinholeMultiplayerPeer.new()
/// peer.create_room("relay.example.org")
/// multiplayer.multiplayer_peer = peer
/// peer.joined.connect(func(): print(peer.code))
/// ```
///
/// Whoever opens the room is the host, and has the id 1. RPCs, spawners, synchronizers and authentication work as with
/// `ENetMultiplayerPeer`. Set the options before you join. No call blocks, and all must come from the main thread.
#[derive(GodotClass)]
#[class(init, tool, base = MultiplayerPeerExtension)]
pub struct PinholeMultiplayerPeer {
    base: Base<MultiplayerPeerExtension>,

    /// Keeps this game's rooms apart from those of other games and versions on the server, as in `"tanks/1.2"`.
    #[var]
    game_id: GString,
    /// The name that others see, which must be unique in a private room. If it is empty, it is the token's or a random one.
    #[var]
    player_name: GString,
    /// The server's password, if it has one. It is never sent, and a server that does not know it is refused.
    #[var]
    password: GString,
    /// The JWT from your backend, for a server that demands one.
    #[var]
    token: GString,
    /// Encrypts all packets and unlisted properties so that the server cannot read them. All players must give the same text.
    #[var]
    secret: GString,
    /// If there are any, a server with another key is refused. `pinhole key` prints a server's.
    #[var]
    server_keys: PackedStringArray,
    /// A `ws://` or `wss://` URL to use where UDP is blocked, for a server behind a reverse proxy.
    #[var]
    websocket_url: GString,
    /// How many players the room holds if this peer is its host, the host included. With 0 the server decides. A match
    /// takes only rooms of this size. The host can change it at any time.
    #[var(set)]
    max_players: i32,
    /// Puts a room from `create_room()` in lists and matches.
    #[var]
    public_room: bool,
    /// Makes a new room a star, where guests reach each other only through the host and never learn each other's addresses.
    #[var]
    star: bool,
    /// The properties that a new room starts with. A public room lists them.
    #[var]
    initial_properties: VarDictionary,
    /// Sends everything through the server, which tells nobody this player's address.
    #[var]
    relay_only: bool,
    /// Takes direct paths in a public room too. Any stranger who enters the room then learns this player's address.
    #[var]
    share_address: bool,
    /// Allows asking the player's router to forward a port, once a path has stayed relayed.
    #[var]
    #[init(val = true)]
    port_mapping: bool,
    /// Allows trying hundreds of ports to get through a strict router, once a path has stayed relayed.
    #[var]
    #[init(val = true)]
    birthday_probing: bool,
    /// How many seconds to try to reach the server.
    #[var]
    #[init(val = 8.0)]
    join_timeout: f64,
    /// How many seconds a player in a new room may be silent before it is disconnected, from 10 to 600.
    #[var]
    #[init(val = 40.0)]
    room_timeout: f64,
    /// For testing, delays each datagram by this many seconds, both when it is sent and when it is received.
    #[var]
    simulated_latency: f64,
    /// For testing, makes each of those delays up to this many seconds shorter or longer.
    #[var]
    simulated_jitter: f64,
    /// For testing, loses this share of the datagrams in each direction, from 0 to 1.
    #[var]
    simulated_loss: f64,
    /// Repeats the same losses and delays in each run, unless it is 0.
    #[var]
    simulation_seed: i64,

    /// What friends join this room by, such as `K7Q-M2X-PD9`. It is empty before `joined`, and in a named room.
    #[var(get, no_set)]
    code: PhantomVar<GString>,
    /// The server, its key and this room as one string, for a friend's `join_invitation()`. It is empty before `joined`.
    #[var(get, no_set)]
    invitation: PhantomVar<GString>,
    /// The room's name, which is its code if it has one. It is empty before `joined`.
    #[var(get, no_set)]
    room_name: PhantomVar<GString>,
    /// Whether newcomers are kept out. Setting it sets `refuse_new_connections`, which only the host's counts for.
    #[var(get, set)]
    locked: PhantomVar<bool>,
    /// The code of the latest failure of a call or of the connection. Joining sets it back to `OK`.
    #[var(no_set)]
    #[init(val = Code::OK)]
    error: Code,
    /// A sentence about that failure, which can be shown to the player.
    #[var(no_set)]
    error_message: GString,

    session: Option<Session>,
    is_refusing: bool,
    target: PeerId,
    channel: i32,
    #[init(val = Mode::Reliable)]
    mode: Mode,
    /// The engine reads the packet that it has taken last until it takes another, even after a close.
    current_packet: Vec<u8>,
    is_flush_deferred: bool,
    frames_unpolled: u32,
    /// Whether this session was first polled by a `SceneMultiplayer`; `None` before that poll.
    was_assigned: Option<bool>,
    /// The keys of each change of properties that the server has yet to answer.
    changes: HashMap<ChangeId, PackedStringArray>,
}

#[godot_api]
impl PinholeMultiplayerPeer {
    /// This peer is in the room, as its host or connected to its host. `code` and `get_unique_id()` are now final.
    #[signal]
    fn joined();

    /// Joining has failed or the connection has ended, with one of Godot's error codes and a sentence for the player.
    /// It follows the engine's own signal in the same frame, and a handler may join again. Calling `close()` does not emit it.
    #[signal]
    fn closed(error: Code, message: GString);

    /// Packets to this peer now travel directly or through the relay, or are relayed for another reason. See `get_path_info()`.
    #[signal]
    fn path_changed(id: i32, direct: bool);

    /// This peer has not answered for a few seconds. It stays connected until `room_timeout` has passed.
    #[signal]
    fn peer_silent(id: i32);

    /// A silent peer is heard again.
    #[signal]
    fn peer_back(id: i32);

    /// The pinhole server does not answer. Direct paths go on, and relayed ones pause until `relay_reached`.
    #[signal]
    fn relay_lost();

    /// The pinhole server answers again, or is now reached in another way: by `"udp"` or by `"websocket"`.
    #[signal]
    fn relay_reached(transport: GString);

    /// The pinhole server is dropping some of what this peer sends through it. It is emitted about once a second while that lasts.
    #[signal]
    fn relay_limited(message: GString);

    /// The room's lock or its size has changed.
    #[signal]
    fn room_changed();

    /// One of the room's properties has a new value, which is `null` if it has been removed.
    #[signal]
    fn room_property_changed(key: GString, value: Variant);

    /// A property of a connected peer, or of this one, has a new value, which is `null` if it has been removed.
    #[signal]
    fn peer_property_changed(id: i32, key: GString, value: Variant);

    /// The server has made or refused a change that this peer has asked for. The error is `OK` if it has been made, and
    /// `ERR_ALREADY_EXISTS` if a key did not have its expected value.
    #[signal]
    fn property_change_finished(keys: PackedStringArray, error: Code, message: GString);

    #[func]
    fn set_max_players(&mut self, max_players: i32) {
        self.max_players = max_players.clamp(0, u8::MAX.into());
        self.apply_admission();
    }

    #[func]
    fn get_code(&self) -> GString {
        self.room()
            .filter(|room| room.has_code)
            .map(|room| GString::from(&room.name))
            .unwrap_or_default()
    }

    #[func]
    fn get_invitation(&self) -> GString {
        self.client()
            .ok()
            .and_then(Client::invitation)
            .map(|it| GString::from(&it.to_string()))
            .unwrap_or_default()
    }

    #[func]
    fn get_room_name(&self) -> GString {
        self.room().map(|room| GString::from(&room.name)).unwrap_or_default()
    }

    #[func]
    fn get_locked(&self) -> bool {
        self.is_refusing || self.room().is_some_and(|room| room.locked)
    }

    #[func]
    fn set_locked(&mut self, locked: bool) {
        self.is_refusing = locked;
        self.apply_admission();
    }
}

impl PinholeMultiplayerPeer {
    fn client(&self) -> Result<&Client, Error> {
        self.session.as_ref().and_then(Session::client).ok_or(Error::NotInRoom)
    }

    fn room(&self) -> Option<pinhole::RoomInfo> {
        self.client().ok()?.room()
    }

    fn admission(&self) -> Admission {
        let limit = u8::try_from(self.max_players).ok().filter(|&limit| limit > 0);
        Admission { is_refusing: self.is_refusing, limit }
    }

    fn apply_admission(&mut self) {
        let admission = self.admission();
        self.session.iter_mut().for_each(|session| session.set_admission(admission));
    }

    /// Gives the code for a call to return, and keeps a failure in `error` and `error_message`.
    fn report(&mut self, outcome: Result<(), impl Into<Failure>>) -> Code {
        let Err(failure) = outcome.map_err(Into::into) else { return Code::OK };
        (self.error, self.error_message) = (failure.code, failure.sentence);
        self.error
    }

    /// Replaces the session. The old one leaves in the background.
    fn set_session(&mut self, session: Option<Session>) {
        self.is_refusing &= session.is_some();
        self.session = session;
        (self.was_assigned, self.frames_unpolled) = (None, 0);
        self.changes.clear();
    }
}
