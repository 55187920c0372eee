//! The component and the events through which a game reaches its room.

use std::sync::Arc;

use bevy_ecs::prelude::*;
use pinhole::{Client, Error, Invitation, Options};

use crate::membership::{Departures, Membership, Start};

/// [`Options`], or a closure that makes them on another thread. Use a closure for [`Options::secret`],
/// which takes longer than a frame.
pub trait IntoOptions: Send + Sync + 'static {
    /// Gives the options.
    fn into_options(self) -> Options;
}

impl IntoOptions for Options {
    fn into_options(self) -> Options {
        self
    }
}

impl<F: FnOnce() -> Options + Send + Sync + 'static> IntoOptions for F {
    fn into_options(self) -> Options {
        self()
    }
}

/// A session has one peer for life, so a star's host must not change.
pub(crate) fn with_fixed_host(options: impl IntoOptions) -> Options {
    options.into_options().host_migration(false).volunteer(false)
}

/// An entity's membership of a room. Despawning the entity leaves the room, without waiting.
#[derive(Component)]
pub struct PinholeRoom {
    start: Option<Start>,
    membership: Option<Arc<Membership>>,
    pub(crate) code: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) dropped_messages: u64,
}

/// Marks a room's entity until it is known to be a server or a client.
#[derive(Component)]
pub(crate) struct Matching;

impl PinholeRoom {
    /// Joins a room, or asks for a list of rooms, with no aeronet session. Every message is a
    /// [`RoomEvent`], or else belongs to the GGRS session that has been started on the [`client`](Self::client).
    #[must_use]
    pub fn join(
        server: impl Into<String>,
        options: impl IntoOptions,
    ) -> impl EntityCommand<Out = ()> {
        let room = PinholeRoom::new(server, options);
        move |mut entity: EntityWorldMut| _ = entity.insert(room)
    }

    /// For [`Options::quick_match`]. The entity becomes a [`PinholeClient`](crate::PinholeClient) if a room
    /// fits, and else the [`PinholeServer`](crate::PinholeServer) of a new one. Until then it is neither,
    /// and a failure triggers [`Disconnected`](aeronet_io::connection::Disconnected).
    #[must_use]
    pub fn open_or_connect(
        server: impl Into<String>,
        options: impl IntoOptions,
    ) -> impl EntityCommand<Out = ()> {
        let room = PinholeRoom::new(server, || with_fixed_host(options).host());
        move |mut entity: EntityWorldMut| _ = entity.insert((room, Matching))
    }

    pub(crate) fn new(server: impl Into<String>, options: impl IntoOptions) -> PinholeRoom {
        let server = server.into();
        PinholeRoom {
            start: Some(Box::new(move || Client::start(&server, options.into_options()))),
            membership: None,
            code: None,
            name: None,
            dropped_messages: 0,
        }
    }

    /// It starts at the first poll. By then an entity is gone whose observer has spawned this one to
    /// reconnect, and so is among the departures.
    pub(crate) fn membership(&mut self, departures: &Departures) -> Option<Arc<Membership>> {
        if let Some(start) = self.start.take() {
            self.membership = Some(Arc::new(Membership::start(start, departures.clone())));
        }
        self.membership.clone()
    }

    /// The client, for the room's members, lock, properties and clock. It is `None` until the server's
    /// name has been looked up.
    ///
    /// Do not poll it, but observe [`RoomEvent`]. On a server or a client, the sessions need all
    /// unreliable messages, and [`CONTROL_CHANNEL`](crate::CONTROL_CHANNEL).
    pub fn client(&self) -> Option<&Client> {
        self.membership.as_ref()?.client()
    }

    /// What friends join by, once this member has joined a room that has a code.
    pub fn code(&self) -> Option<&str> {
        self.code.as_deref()
    }

    /// The server, its key and this room as one string for friends, once this member has joined. They give its text as
    /// the server, and to [`Options::code`].
    pub fn invitation(&self) -> Option<Invitation> {
        self.client()?.invitation()
    }

    /// This member's name, once it has joined.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// How many messages have been dropped because they were malformed or belonged to no present session.
    /// [`Client::drops`] counts all other drops.
    pub fn dropped_messages(&self) -> u64 {
        self.dropped_messages
    }
}

/// Triggered on a [`PinholeRoom`] for each event of its client, apart from the sessions' own messages and
/// [`Closed`](pinhole::Event::Closed), which is [`LeftRoom`] here.
#[derive(Clone, Debug, EntityEvent)]
#[non_exhaustive]
pub struct RoomEvent {
    /// The room's entity.
    pub entity: Entity,
    /// What has happened.
    pub event: pinhole::Event,
}

/// Triggered on a [`PinholeRoom`] whose client could not start or has closed, just before the entity is
/// despawned. A server then also gets aeronet's `Closed`, and a client its `Disconnected`.
#[derive(Clone, Debug, EntityEvent)]
#[non_exhaustive]
pub struct LeftRoom {
    /// The room's entity.
    pub entity: Entity,
    /// `None` after [`Client::leave`], and after a list of rooms has come.
    pub error: Option<Error>,
}
