//! Hands each client's events to the server, the session and the game.
//!
//! It has the whole world, so that each event takes effect before the next: a session exists before its
//! first packet, and a restarted guest's old session is gone before its new one comes. In return, any
//! trigger or insertion may run an observer that despawns the entity.

use std::sync::Arc;
use std::time::Instant;

use aeronet_io::connection::{DisconnectReason, Disconnected};
use aeronet_io::server::{CloseReason, Closed, Server};
use bevy_ecs::prelude::*;
use pinhole::{Error, Event, MemberId};

use crate::client::{self, PinholeClient};
use crate::membership::{Departures, Membership};
use crate::room::{LeftRoom, Matching, PinholeRoom, RoomEvent};
use crate::server::{self, PinholeServer};
use crate::session::SessionError;
use crate::wire::{CONTROL_CHANNEL, Frame};

/// Keeps a flood from holding up a frame for ever. The rest waits in the client, within its own limits.
const MAX_EVENTS_PER_FRAME: usize = 1 << 14;

/// The reason after the game has called `Client::leave`.
const LEFT: &str = "left the room";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Server,
    Client,
    Matching,
    /// With no sessions.
    Member,
}

/// `None` once the entity has been despawned.
fn role(world: &World, entity: Entity) -> Option<Role> {
    let entity = world.get_entity(entity).ok().filter(EntityRef::contains::<PinholeRoom>)?;
    Some(if entity.contains::<PinholeServer>() {
        Role::Server
    } else if entity.contains::<PinholeClient>() {
        Role::Client
    } else if entity.contains::<Matching>() {
        Role::Matching
    } else {
        Role::Member
    })
}

pub(crate) fn poll_rooms(world: &mut World, rooms: &mut QueryState<Entity, With<PinholeRoom>>) {
    let departures = world.resource::<Departures>().clone();
    for entity in Vec::from_iter(rooms.iter(world)) {
        let room = world.get_mut::<PinholeRoom>(entity);
        let Some(membership) = room.and_then(|mut it| it.membership(&departures)) else { continue };
        if let Some(error) = membership.error() {
            close(world, entity, Some(error.clone()));
        }
        let Some(client) = membership.client() else { continue };
        for event in std::iter::from_fn(|| client.poll()).take(MAX_EVENTS_PER_FRAME) {
            let Some(role) = role(world, entity) else { break };
            match event {
                Event::Closed { error, .. } => close(world, entity, error),
                Event::Message {
                    from,
                    channel: channel @ (None | Some(CONTROL_CHANNEL)),
                    data,
                    ..
                } if role != Role::Member => {
                    handle_message(world, entity, &membership, from, channel.is_some(), data);
                }
                event => handle_event(world, entity, &membership, event),
            }
        }
    }
}

fn handle_message(
    world: &mut World,
    entity: Entity,
    membership: &Arc<Membership>,
    from: MemberId,
    is_reliable: bool,
    message: Vec<u8>,
) {
    let is_used =
        Frame::decode(is_reliable, message).is_some_and(|frame| match role(world, entity) {
            Some(Role::Server) => server::handle_frame(world, entity, membership, from, frame),
            _ => client::handle_frame(world, entity, from, frame),
        });
    if !is_used && let Some(mut room) = world.get_mut::<PinholeRoom>(entity) {
        room.dropped_messages += 1;
    }
}

fn handle_event(world: &mut World, entity: Entity, membership: &Arc<Membership>, event: Event) {
    if let Event::Joined { id, code, name, .. } = &event
        && let Some(mut room) = world.get_mut::<PinholeRoom>(entity)
    {
        (room.code, room.name) = (code.clone(), Some(name.clone()));
        let host = room.client().and_then(|client| client.room()?.host);
        take_role(world, entity, host == Some(*id));
    }
    // The game comes first, so that it can still look up the session of a member who has left.
    if role(world, entity).is_some() {
        world.trigger(RoomEvent { entity, event: event.clone() });
        world.flush();
    }
    match role(world, entity) {
        Some(Role::Server) => server::handle_event(world, entity, &event),
        Some(Role::Client) => client::handle_event(world, entity, membership, &event),
        _ => {}
    }
}

fn take_role(world: &mut World, entity: Entity, is_host: bool) {
    let opened = Server::new(Instant::now());
    match (role(world, entity), is_host) {
        (Some(Role::Server), true) => _ = world.entity_mut(entity).insert(opened),
        (Some(Role::Server), false) => {
            world.trigger(Closed { entity, reason: CloseReason::by_error(SessionError::NotHost) });
            world.flush();
        }
        (Some(Role::Matching), true) => {
            world.entity_mut(entity).remove::<Matching>().insert((PinholeServer::new(), opened));
        }
        (Some(Role::Matching), false) => {
            world.entity_mut(entity).remove::<Matching>().insert(PinholeClient);
        }
        _ => {}
    }
}

fn close(world: &mut World, entity: Entity, error: Option<Error>) {
    world.trigger(LeftRoom { entity, error: error.clone() });
    world.flush();
    match role(world, entity) {
        Some(Role::Server) => {
            let reason = error.map_or(CloseReason::by_user(LEFT), CloseReason::by_error);
            world.trigger(Closed { entity, reason });
        }
        Some(Role::Client | Role::Matching) => {
            let reason = error.map_or(DisconnectReason::by_user(LEFT), DisconnectReason::by_error);
            world.trigger(Disconnected { entity, reason });
        }
        Some(Role::Member) => _ = world.despawn(entity),
        None => {}
    }
    world.flush();
}
