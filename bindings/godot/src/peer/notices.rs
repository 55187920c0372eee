//! What a session reports, as the peer's signals.

use godot::prelude::*;
use pinhole::{Event, MemberId, Via};

use super::PinholeMultiplayerPeer;
use crate::failure::Failure;
use crate::session::Notice;
use crate::values;

/// A signal's name and arguments.
pub type Emission = (&'static str, Vec<Variant>);

macro_rules! signal {
    ($name:literal $(, $argument:expr)*) => { Some(($name, vec![$($argument.to_variant()),*])) };
}

#[godot_api(secondary)]
impl PinholeMultiplayerPeer {
    #[func]
    fn _emit_closed(&mut self, error: Variant, message: Variant, _keep_alive: Gd<Self>) {
        self.base_mut().emit_signal("closed", &[error, message]);
    }
}

impl PinholeMultiplayerPeer {
    /// The next signal of this poll. The caller emits it, since its handlers may call this peer.
    pub(super) fn next_emission(&mut self) -> Option<Emission> {
        loop {
            let notice = self.session.as_mut()?.next_notice()?;
            if let Some(emission) = self.take_notice(notice) {
                return Some(emission);
            }
        }
    }

    fn take_notice(&mut self, notice: Notice) -> Option<Emission> {
        match notice {
            Notice::Joined => signal!("joined"),
            Notice::Connected(id) => {
                self.session.as_mut()?.carries_scene = self.serves_scene_multiplayer();
                signal!("peer_connected", id)
            }
            Notice::Disconnected(id) => signal!("peer_disconnected", id),
            Notice::Rerouted(id) => {
                godot_error!(
                    "The connection with peer {id} has broken, and reliable packets may be lost. It now goes through the host."
                );
                None
            }
            Notice::Event(event) => self.take_event(event),
            Notice::Ended(end) => {
                self.set_session(None);
                // The engine must first see that this peer is disconnected, since a handler may join again.
                let arguments = vslice![self.report(Err(end)), self.error_message, self.to_gd()];
                self.base().callable("_emit_closed").call_deferred(arguments);
                None
            }
        }
    }

    fn take_event(&mut self, event: Event) -> Option<Emission> {
        let peer = |member: MemberId| self.session.as_ref()?.peer_of(member);
        match event {
            Event::Path { to, path, .. } => {
                signal!("path_changed", peer(to)?, path.via == Via::Direct)
            }
            Event::MemberSilent { id, .. } => signal!("peer_silent", peer(id)?),
            Event::MemberBack { id, .. } => signal!("peer_back", peer(id)?),
            Event::ServerLost => signal!("relay_lost"),
            Event::ServerReached { transport, .. } => signal!("relay_reached", transport.as_str()),
            Event::Limited { limit, .. } => {
                let cause =
                    Failure::invalid(format!("the server is dropping packets, because {limit}"));
                signal!("relay_limited", cause.sentence)
            }
            Event::Room { .. } => signal!("room_changed"),
            Event::Property { member, key, value, .. } => {
                let value = value.as_deref().map(values::decode).unwrap_or_default();
                match member {
                    Some(member) => signal!("peer_property_changed", peer(member)?, key, value),
                    None => signal!("room_property_changed", key, value),
                }
            }
            Event::ChangeDone { change, error, .. } => {
                let outcome = error.map_or_else(Failure::none, Failure::from);
                signal!(
                    "property_change_finished",
                    self.changes.remove(&change)?,
                    outcome.code,
                    outcome.sentence
                )
            }
            _ => None,
        }
    }
}
