//! The methods about the other players, their paths and the room's clock.

use godot::global::Error as Code;
use godot::prelude::*;
use pinhole::{Client, Error, MemberId, Transport, Via};

use super::PinholeMultiplayerPeer;
use crate::failure::Failure;
use crate::session::{HOST, PeerId};

#[godot_api(secondary)]
impl PinholeMultiplayerPeer {
    /// The name of a connected peer or of this one, and otherwise an empty string. It still works in a handler of
    /// `peer_disconnected`. Players choose their names, so show them as plain text.
    #[func]
    fn get_peer_name(&self, id: i32) -> GString {
        self.session.as_ref().and_then(|session| session.name_of(id)).unwrap_or_default().into()
    }

    /// How packets travel to and from a connected peer. The dictionary is empty for any other id, and for another guest of a star.
    ///
    /// - `direct` and `direct_incoming` tell whether packets to it and from it avoid the relay.
    /// - `reason` tells why those to it are relayed, such as `"probing"` or `"unreachable"`, and `reason_text` says so in words.
    /// - `round_trip` and `jitter` are in seconds, and `loss` is a share from 0 to 1.
    /// - `silent` tells whether it has stopped answering, and `since_heard` for how many seconds nothing has come.
    /// - `sent_bytes_per_second` and `received_bytes_per_second` count the last second.
    #[func]
    fn get_path_info(&self, id: i32) -> VarDictionary {
        let Some(info) = self.seat(id).and_then(|(client, member)| client.member(member)) else {
            return VarDictionary::new();
        };
        vdict! {
            "direct" => info.path.via == Via::Direct,
            "direct_incoming" => info.incoming == Via::Direct,
            "reason" => info.path.reason.map_or("", |reason| reason.as_str()),
            "reason_text" => info.path.reason.map(|reason| reason.to_string()).unwrap_or_default(),
            "round_trip" => info.path.rtt.as_secs_f64(),
            "jitter" => info.stats.jitter.as_secs_f64(),
            "loss" => f64::from(info.stats.loss_percent) / 100.0,
            "silent" => info.is_silent,
            "since_heard" => info.since_heard.as_secs_f64(),
            "sent_bytes_per_second" => info.stats.sent_bytes_per_second,
            "received_bytes_per_second" => info.stats.received_bytes_per_second,
        }
    }

    /// How the pinhole server is reached: `"udp"` or `"websocket"`. It is empty before `joined` and after `relay_lost`.
    #[func]
    fn get_relay_transport(&self) -> GString {
        let session = self.session.as_ref().filter(|session| session.client().is_some());
        session.and_then(|session| session.transport).map_or("", Transport::as_str).into()
    }

    /// The seconds since the room was opened, on which all players agree. It never runs backwards, and is 0 before `joined`.
    /// It is at its most accurate from a second after the first call.
    #[func]
    fn get_room_time(&self) -> f64 {
        self.client().and_then(Client::time).unwrap_or_default().as_secs_f64()
    }

    /// Has the server remove a guest from the room, which also voids its token and keeps it out of matches with this room.
    /// Only the host of a room with an owner may. `disconnect_peer()` works in any room, and lets the guest come back.
    #[func]
    fn kick(&mut self, id: i32) -> Code {
        self.flush();
        let is_host = self.session.as_ref().is_some_and(|session| session.id() == HOST);
        let outcome = match self.seat(id).filter(|_| id != HOST) {
            _ if !is_host => Err(Error::NotOwner.into()),
            Some((client, member)) => client.remove(member).map_err(Failure::from),
            None => Err(Failure::invalid(format!("no guest has the id {id}"))),
        };
        self.report(outcome)
    }

    /// How many datagrams and packets have been dropped since joining, for each reason.
    #[func]
    fn get_drops(&self) -> VarDictionary {
        let mut drops = VarDictionary::new();
        for (reason, count) in self.session.iter().flat_map(|session| session.drops()) {
            drops.set(reason, count.cast_signed());
        }
        drops
    }

    /// Puts the packets that have been sent on the network now. That otherwise happens later in the same frame, so call this
    /// only before you block the main thread, as when loading a level.
    #[func]
    pub(super) fn flush(&mut self) {
        self.is_flush_deferred = false;
        self.session.iter_mut().for_each(|session| session.flush());
    }
}

impl PinholeMultiplayerPeer {
    pub(super) fn seat(&self, id: PeerId) -> Option<(&Client, MemberId)> {
        let session = self.session.as_ref()?;
        session.client().zip(session.member_of(id))
    }
}
