//! The host of a star, as an aeronet server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aeronet_io::connection::DisconnectReason;
use aeronet_io::server::ServerEndpoint;
use bevy_ecs::prelude::*;
use pinhole::{Event, MemberId};

use crate::membership::Membership;
use crate::room::{IntoOptions, PinholeRoom, with_fixed_host};
use crate::session::{self, Connection, SessionError};
use crate::wire::{Frame, SessionId};

/// How long a disconnected guest has to leave by itself, which takes a client under 4 s. Removing it at
/// once would lose the reason, and keep its quick matches out of this room for a day.
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

/// The host of a room. It gets aeronet's `Server` once it has joined, and then a child session with a
/// [`PinholePeer`](crate::PinholePeer) for each guest who connects.
///
/// To turn a guest away, trigger `Disconnect` from an observer of `On<Add, PinholePeer>`. Neither side
/// then gets a `Session`.
#[derive(Debug, Component)]
#[require(ServerEndpoint)]
pub struct PinholeServer {
    /// A guest stays here until it leaves the room or restarts, so it cannot open a second session.
    guests: HashMap<MemberId, Guest>,
}

#[derive(Clone, Copy, Debug)]
enum Guest {
    Connected(Entity),
    Disconnected { at: Instant },
    Removed,
}

impl PinholeServer {
    /// Hosts the room of [`Options::create`](pinhole::Options::create) or
    /// [`Options::room`](pinhole::Options::room), as a star without host migration. `server` is the address
    /// of the pinhole server. A failure triggers aeronet's `Closed`.
    #[must_use]
    pub fn open(
        server: impl Into<String>,
        options: impl IntoOptions,
    ) -> impl EntityCommand<Out = ()> {
        let room = PinholeRoom::new(server, || with_fixed_host(options).host());
        move |mut entity: EntityWorldMut| _ = entity.insert((room, PinholeServer::new()))
    }

    pub(crate) fn new() -> PinholeServer {
        PinholeServer { guests: HashMap::new() }
    }

    /// The session of this member, such as the one that a [`RoomEvent`](crate::RoomEvent) names.
    pub fn session(&self, member: MemberId) -> Option<Entity> {
        match self.guests.get(&member)? {
            Guest::Connected(session) => Some(*session),
            _ => None,
        }
    }
}

pub(crate) fn handle_event(world: &mut World, server: Entity, event: &Event) {
    let (member, reason) = match *event {
        Event::MemberLeft { id, reason, .. } => (id, session::reason_for_leave(reason)),
        Event::ChannelsReset { with, .. } => {
            (with, DisconnectReason::by_error(SessionError::Restarted))
        }
        _ => return,
    };
    let guest = world.get_mut::<PinholeServer>(server).and_then(|mut it| it.guests.remove(&member));
    if let Some(Guest::Connected(entity)) = guest {
        session::end(world, entity, reason);
    }
}

/// Says whether the frame had a use.
pub(crate) fn handle_frame(
    world: &mut World,
    server: Entity,
    membership: &Arc<Membership>,
    from: MemberId,
    (id, frame): (SessionId, Frame),
) -> bool {
    let Some(state) = world.get::<PinholeServer>(server) else { return false };
    match (state.guests.get(&from).copied(), frame) {
        (None, Frame::Connect) => {
            let Some(components) = Connection::with_peer(membership, from, id) else {
                return false;
            };
            let entity = world.spawn_empty().id();
            if let Some(mut state) = world.get_mut::<PinholeServer>(server) {
                state.guests.insert(from, Guest::Connected(entity));
            }
            // The game's observers run here, and may despawn the entity.
            world.entity_mut(entity).insert((ChildOf(server), components));
            session::send_or_end(world, entity, &Frame::Accept);
            session::establish(world, entity);
            true
        }
        (Some(Guest::Connected(entity)), frame) => {
            world.get::<Connection>(entity).is_some_and(|it| it.id == id)
                && session::receive(world, entity, frame)
        }
        _ => false,
    }
}

/// Frees the seats of guests who stay in the room after their sessions have ended.
pub(crate) fn remove_disconnected_guests(
    mut servers: Query<(&mut PinholeServer, &PinholeRoom)>,
    connections: Query<(), With<Connection>>,
) {
    for (mut server, room) in &mut servers {
        let Some(client) = room.client() else { continue };
        for (&member, guest) in &mut server.guests {
            match *guest {
                Guest::Connected(entity) if !connections.contains(entity) => {
                    *guest = Guest::Disconnected { at: Instant::now() };
                }
                Guest::Disconnected { at } if at.elapsed() >= TIME_TO_LEAVE => {
                    // Only an owner may, and a named room as a rule has none.
                    _ = client.remove(member);
                    *guest = Guest::Removed;
                }
                _ => {}
            }
        }
    }
}
