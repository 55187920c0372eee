//! What a member asks a server for, and the keys with which it asks.

use std::net::SocketAddr;
use std::time::Instant;

use crate::crypto::{KeyPair, Password, Random, RoomKey};
use crate::member::error::Error;
use crate::member::options::{Options, RoomChoice};
use crate::member::pins::trusted_keys;
use crate::member::property_codec::Codec;
use crate::member::server_key::ServerKey;
use crate::member::ticket::Ticket;
use crate::wire::{Features, Join, Lobby, MAX_TOKEN, Name, Resumption, Welcome};

/// A member that is refused a place in a named star asks this many times more.
const MAX_REFUSALS: u8 = 5;

/// Each proof gives an impostor one guess at the password. A join of the usual 8 s has time for no more.
const MAX_PROOFS_TO_STRANGERS: u8 = 3;

pub struct JoinRequest {
    /// What the next handshake would ask for, which is also what reports say.
    pub(super) join: Join,
    pub(super) identity: KeyPair,
    /// The keys that the pins and the token allow, and from the first link on only its server's.
    pub(super) trusted: Vec<ServerKey>,
    /// `None` once joined, since the ticket then stands for it, and the server's key for the server's proof.
    pub(super) password: Option<Password>,
    /// How often it has been proved to a server that has neither a pinned key nor shown that it knows it.
    proofs_to_strangers: u8,
    /// When to give up; `None` once joined.
    pub(super) deadline: Option<Instant>,
    /// Why a server has put the join off, which is a better reason for its failing than silence.
    pub(super) last_error: Option<Error>,
    /// How often it has been refused a place in a star whose holder may have crashed.
    pub(super) refusals: u8,
    /// A match with a ticket first asks for its old seat, and for this if that is gone.
    new_match: Option<Box<Join>>,
}

impl JoinRequest {
    /// Also gives the key pair for direct paths, whose public half the request carries.
    pub fn new(
        now: Instant,
        offered: Vec<SocketAddr>,
        (options, codec): (&Options, &Codec),
        random: &mut Random,
    ) -> Result<(JoinRequest, KeyPair), Error> {
        let name = options
            .name
            .clone()
            .or_else(|| Some(options.ticket.as_ref()?.name.as_str().to_owned()))
            .unwrap_or_else(|| format!("player-{:06x}", random.u32() >> 8));
        let (identity, ticket) = options.ticket.clone().map(Ticket::into_parts).unzip();
        let identity = identity.unwrap_or_else(|| KeyPair::new(random.bytes()));
        let path_key = KeyPair::new(random.bytes());
        let token = options.token.as_ref().map(|token| token.0.trim());
        if let Some(token) = token.filter(|token| token.len() > MAX_TOKEN) {
            return Err(Error::TokenTooLong(token.len()));
        }
        let trusted = trusted_keys(&options.server_keys, token)?;
        let token = token.map(str::as_bytes);
        let mut join = Join {
            unnamed: options.name.is_none(),
            redirected: false,
            token: token.map(Box::from),
            room: options.room_name()?,
            create: matches!(options.room, RoomChoice::Created | RoomChoice::Matched)
                .then(|| options.first_limit()),
            timeout: options.timeout,
            role: options.role,
            name: Name::new(&name).map_err(Error::MemberName)?,
            path_key: *path_key.public(),
            relay_only: options.relay_only,
            features: if options.is_browser {
                Features::OWN.with(Features::BROWSER)
            } else {
                Features::OWN
            },
            rtt_ms: 0,
            offered,
            resumption: None,
            secret_check: options.secret.as_ref().map(RoomKey::check),
            lobby: options.lobby_request(codec)?,
        };
        let mut new_match = None;
        if let Some((saved, ticket)) = options.ticket.as_ref().zip(ticket) {
            if matches!(options.room, RoomChoice::Matched) {
                new_match = Some(Box::new(join.clone()));
                (join.room, join.create, join.lobby.properties) =
                    (Some(saved.room.clone()), None, Vec::new());
            }
            // In a public room it may have been given a number.
            if join.room.as_ref() == Some(&saved.room)
                && saved.room.is_code()
                && join.name.may_become(saved.name.as_str())
            {
                join.name = saved.name.clone();
            }
            join.resumption = Some(Resumption { ticket, live: false });
        }
        let deadline = Some(now + options.join_timeout);
        let request = JoinRequest {
            join,
            identity,
            trusted,
            password: options.password.clone(),
            proofs_to_strangers: 0,
            deadline,
            last_error: None,
            refusals: 0,
            new_match,
        };
        Ok((request, path_key))
    }

    /// Says whether the password may be proved once more, and counts that.
    pub fn take_proof(&mut self) -> bool {
        self.proofs_to_strangers += u8::from(self.trusted.is_empty());
        self.proofs_to_strangers <= MAX_PROOFS_TO_STRANGERS
    }

    /// Says whether a refusal is only that of a match's old seat. The request is then for a new one.
    pub fn ask_for_new_match(&mut self) -> bool {
        self.new_match.take().map(|join| self.join = *join).is_some()
    }

    /// Whether a refusal because a name or the host's place is taken may be worth another try.
    pub fn may_ask_again(&self) -> bool {
        let is_named_star =
            self.join.role.is_some() && self.join.room.as_ref().is_some_and(|room| !room.is_code());
        is_named_star && self.deadline.is_some() && self.refusals < MAX_REFUSALS
    }

    /// Takes in a welcome, and gives its ticket if that is new. From here on the ticket stands for
    /// the token, and leads to this room or none.
    pub fn granted(&mut self, welcome: &Welcome) -> Option<Ticket> {
        let Welcome { name, room, ticket, game, .. } = welcome;
        let join = &mut self.join;
        (join.name, join.unnamed, join.token) = (name.clone(), false, None);
        (join.room, join.create, join.timeout) = (Some(room.clone()), None, None);
        let Lobby { shares_address, volunteers, .. } = join.lobby;
        join.lobby = Lobby { game: game.clone(), shares_address, volunteers, ..Lobby::default() };
        // It stays so even on a server of a release that does not know what a public room is.
        join.relay_only |= welcome.settings.public && !shares_address;
        (self.deadline, self.new_match, self.password) = (None, None, None);
        let resumption = Some(Resumption { ticket: ticket.clone(), live: true });
        let is_new = std::mem::replace(&mut join.resumption, resumption) != join.resumption;
        is_new.then(|| Ticket::new(&self.identity, room.clone(), name.clone(), ticket.clone()))
    }
}
