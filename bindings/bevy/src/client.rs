//! A guest of a star, as an aeronet session with its host.

use std::sync::Arc;

use aeronet_io::connection::DisconnectReason;
use aeronet_io::{Session, SessionEndpoint};
use bevy_ecs::prelude::*;
use pinhole::{Event, MemberId};

use crate::membership::Membership;
use crate::room::{IntoOptions, PinholeRoom, with_fixed_host};
use crate::session::{self, Connection, SessionError};
use crate::wire::{Frame, SessionId};

/// A guest in a room. It gets a [`PinholePeer`](crate::PinholePeer) once the room has a host, and
/// aeronet's `Session` once that host has accepted it.
#[derive(Debug, Component)]
#[require(SessionEndpoint)]
#[non_exhaustive]
pub struct PinholeClient;

impl PinholeClient {
    /// Connects to the host of the room that the options find by its code, its name or a match. `server` is
    /// the address of the pinhole server. A failure triggers aeronet's `Disconnected`.
    ///
    /// In a named room that has no host yet, it waits for one.
    #[must_use]
    pub fn connect(
        server: impl Into<String>,
        options: impl IntoOptions,
    ) -> impl EntityCommand<Out = ()> {
        let room = PinholeRoom::new(server, || with_fixed_host(options).guest());
        move |mut entity: EntityWorldMut| _ = entity.insert((room, PinholeClient))
    }
}

/// A guest knows no member but the host, so each of these events is about that one. It hears that one host
/// has left, which ends the entity, before it hears of the next.
pub(crate) fn handle_event(
    world: &mut World,
    entity: Entity,
    membership: &Arc<Membership>,
    event: &Event,
) {
    match *event {
        Event::MemberJoined { id: host, .. } => {
            if let Some(components) = Connection::with_peer(membership, host, SessionId::random()) {
                world.entity_mut(entity).insert(components);
                session::send_or_end(world, entity, &Frame::Connect);
            }
        }
        Event::MemberLeft { reason, .. } => {
            session::end(world, entity, session::reason_for_leave(reason));
        }
        Event::ChannelsReset { .. } if world.get::<Session>(entity).is_some() => {
            session::end(world, entity, DisconnectReason::by_error(SessionError::Restarted));
        }
        // The request has gone to the host's old process.
        Event::ChannelsReset { .. } => session::send_or_end(world, entity, &Frame::Connect),
        _ => {}
    }
}

/// Says whether the frame had a use.
pub(crate) fn handle_frame(
    world: &mut World,
    entity: Entity,
    from: MemberId,
    (id, frame): (SessionId, Frame),
) -> bool {
    if !world.get::<Connection>(entity).is_some_and(|it| (it.peer, it.id) == (from, id)) {
        return false;
    }
    // A packet may overtake the acceptance, and proves it just as well.
    if matches!(frame, Frame::Accept | Frame::Packet(_)) {
        session::establish(world, entity);
    }
    matches!(frame, Frame::Accept) || session::receive(world, entity, frame)
}
