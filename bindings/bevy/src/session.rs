//! What the host's and the guest's end of a session have in common.

use std::sync::Arc;
use std::time::Instant;

use aeronet_io::connection::{
    DROP_DISCONNECT_REASON, Disconnect, DisconnectReason, Disconnected, PeerAddr,
    UNKNOWN_DISCONNECT_REASON,
};
use aeronet_io::packet::{PacketRtt, RecvPacket};
use aeronet_io::{Session, SessionEndpoint};
use bevy_ecs::prelude::*;
use pinhole::{Error, LeaveReason, MemberId, MemberInfo};

use crate::membership::Membership;
use crate::wire::{Frame, MTU, SessionId};

/// The member at the other end of a session: its id, its name, and whether the path to it is direct or
/// relayed. It is brought up to date in every frame.
#[derive(Clone, Debug, PartialEq, Component)]
#[require(SessionEndpoint)]
pub struct PinholePeer(MemberInfo);

impl std::ops::Deref for PinholePeer {
    type Target = MemberInfo;

    fn deref(&self) -> &MemberInfo {
        &self.0
    }
}

/// Why a session or a server has ended, if it is no [`pinhole::Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// Nobody has heard the peer for the room's timeout.
    #[error("the other player has timed out")]
    TimedOut,
    /// The peer has been removed from the room.
    #[error("the other player has been removed from the room")]
    Removed,
    /// The peer has lost its state of the session, as a rule because its game has been started again.
    #[error("the other player's game has restarted")]
    Restarted,
    /// A server's options have led to a room that someone else hosts.
    #[error("the room has another host; use `PinholeRoom::open_or_connect` for a quick match")]
    NotHost,
}

/// Sends for one session, and tells the peer when it is dropped.
#[derive(Component)]
pub(crate) struct Connection {
    membership: Arc<Membership>,
    pub peer: MemberId,
    pub id: SessionId,
    /// What the peer is told at the end. It is `None` if the peer has ended the session.
    reason: Option<String>,
}

impl Connection {
    /// A session's components, unless the peer has left already. The client is ahead of its events.
    pub fn with_peer(
        membership: &Arc<Membership>,
        peer: MemberId,
        id: SessionId,
    ) -> Option<(Connection, PinholePeer)> {
        let info = membership.client()?.member(peer)?;
        let reason = Some(DROP_DISCONNECT_REASON.into());
        Some((Connection { membership: membership.clone(), peer, id, reason }, PinholePeer(info)))
    }

    pub fn send(&self, frame: &Frame) -> Result<(), Error> {
        let client = self.membership.client().ok_or(Error::NotInRoom)?;
        match frame.encode(self.id) {
            (Some(channel), message) => client.send_reliable(&[self.peer], channel, &message),
            (None, message) => client.send(&[self.peer], &message),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Some(reason) = self.reason.take() {
            // If this fails, the peer still learns of the end when one of the two leaves the room.
            _ = self.send(&Frame::Disconnect(reason));
        }
    }
}

pub(crate) fn keep_reason(disconnect: On<Disconnect>, mut connections: Query<&mut Connection>) {
    if let Ok(mut connection) = connections.get_mut(disconnect.entity) {
        connection.reason = Some(disconnect.reason.clone());
    }
}

/// Sends a step of the handshake, or else ends the session.
pub(crate) fn send_or_end(world: &mut World, entity: Entity, frame: &Frame) {
    if let Some(Err(error)) = world.get::<Connection>(entity).map(|it| it.send(frame)) {
        world.trigger(Disconnected { entity, reason: DisconnectReason::by_error(error) });
        world.flush();
    }
}

/// Makes an endpoint a connected session, unless it is one already or has been despawned.
pub(crate) fn establish(world: &mut World, entity: Entity) {
    if let (Some(peer), None) = (world.get::<PinholePeer>(entity), world.get::<Session>(entity)) {
        let rtt = PacketRtt(peer.path.rtt);
        world.entity_mut(entity).insert((Session::new(Instant::now(), MTU), rtt));
    }
}

/// Takes in a packet or the peer's reason, and says whether it was one of those.
pub(crate) fn receive(world: &mut World, entity: Entity, frame: Frame) -> bool {
    match (frame, world.get_mut::<Session>(entity)) {
        (Frame::Packet(payload), Some(mut session)) => {
            session.stats.packets_recv += 1;
            session.stats.bytes_recv += payload.len();
            session.recv.push(RecvPacket { recv_at: Instant::now(), payload });
        }
        (Frame::Disconnect(reason), _) => end(world, entity, DisconnectReason::ByPeer(reason)),
        _ => return false,
    }
    true
}

/// Ends a session whose other end is gone.
pub(crate) fn end(world: &mut World, entity: Entity, reason: DisconnectReason) {
    if let Some(mut connection) = world.get_mut::<Connection>(entity) {
        connection.reason = None;
        world.trigger(Disconnected { entity, reason });
        world.flush();
    }
}

pub(crate) fn reason_for_leave(reason: LeaveReason) -> DisconnectReason {
    match reason {
        LeaveReason::Left => DisconnectReason::by_peer(UNKNOWN_DISCONNECT_REASON),
        LeaveReason::TimedOut => DisconnectReason::by_error(SessionError::TimedOut),
        _ => DisconnectReason::by_error(SessionError::Removed),
    }
}

pub(crate) fn update_peers(
    mut commands: Commands,
    mut peers: Query<(Entity, &Connection, &mut PinholePeer, Option<&PeerAddr>)>,
    mut rtts: Query<&mut PacketRtt>,
) {
    for (entity, connection, mut peer, address) in &mut peers {
        let client = connection.membership.client();
        let Some(info) = client.and_then(|it| it.member(connection.peer)) else { continue };
        if let Ok(mut rtt) = rtts.get_mut(entity) {
            rtt.0 = info.path.rtt;
        }
        match (info.path.address.map(PeerAddr), address) {
            (Some(new), old) if old != Some(&new) => _ = commands.entity(entity).try_insert(new),
            (None, Some(_)) => _ = commands.entity(entity).try_remove::<PeerAddr>(),
            _ => {}
        }
        peer.set_if_neq(PinholePeer(info));
    }
}

pub(crate) fn flush(mut sessions: Query<(Entity, &mut Session, &Connection)>) {
    for (entity, session, connection) in &mut sessions {
        let Session { send, stats, .. } = session.into_inner();
        for packet in send.drain(..) {
            let len = packet.len();
            if len > MTU {
                log::warn!("{entity} drops a packet of {len} bytes; send at most {MTU} in each");
            } else if connection.send(&Frame::Packet(packet)).is_ok() {
                // It fails only once the membership has ended, which the next poll reports.
                stats.packets_sent += 1;
                stats.bytes_sent += len;
            }
        }
    }
}
