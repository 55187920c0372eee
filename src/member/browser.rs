//! What the driver of a [`Member`] in a browser needs beyond the usual loop. The npm package `pinhole-client` is
//! such a driver, and a game needs none of this.
//!
//! A browser has no UDP, so the driver sends each datagram over a WebRTC data channel: to another browser if
//! [`member_at`] names one for its address, and otherwise to the server at that address.

use std::net::SocketAddr;
use std::time::Instant;

pub use super::paths::data_channel::{address_of, member_at};
use super::{Error, Member, Options};
use crate::crypto::RoomKey;
pub use crate::wire::PageState;
use crate::wire::{MAX_UNSPLIT_MESSAGE, MemberId, Name};

impl Options {
    /// Joins as a member in a browser, which has direct paths only with other such members. With
    /// `websocket_first`, the handshake does not wait for a data channel to the server.
    pub fn browser(self, websocket_first: bool) -> Options {
        Options {
            is_browser: true,
            is_websocket_first: websocket_first,
            port_mapping: false,
            birthday_probing: false,
            ..self
        }
    }

    /// The [WebSocket](Self::websocket) of these options, which may be an invitation's.
    pub fn websocket_url(&self) -> Option<&str> {
        self.websocket.as_deref()
    }

    /// The salt and the iterations with which PBKDF2-HMAC-SHA256 turns this room's [secret](Self::secret) into 32 bytes.
    pub fn secret_stretching(&self) -> (Vec<u8>, u32) {
        let (salt, iterations) =
            RoomKey::stretching(self.name_in_salt().as_ref().map(Name::as_str));
        (salt, iterations.get())
    }

    /// Like [`secret`](Self::secret), given those bytes. A browser can work them out off the page's thread.
    pub fn stretched_secret(self, key: &[u8; 32]) -> Options {
        Options { secret: Some(RoomKey::from_stretched(key)), secret_is_empty: false, ..self }
    }
}

impl Member {
    /// Tells the server the state of this member's page. The datagram is ready when this returns.
    pub fn set_page_state(&mut self, now: Instant, state: PageState) {
        self.uplink.report_page(state);
        self.advance(now);
    }

    /// Sends another browser what it needs to open a data channel to this one, unreliably and through the relay.
    /// Nothing is sent to a member with whom there may be no direct path.
    pub fn negotiate(
        &mut self,
        now: Instant,
        to: MemberId,
        description: &[u8],
    ) -> Result<(), Error> {
        if description.len() >= MAX_UNSPLIT_MESSAGE {
            return Err(Error::MessageTooLong(description.len()));
        }
        self.roster.negotiate(to, description);
        self.propagate_changes(now);
        Ok(())
    }

    /// The latest that some other browser has sent with [`negotiate`](Self::negotiate).
    pub fn poll_negotiation(&mut self) -> Option<(MemberId, Box<[u8]>)> {
        self.roster.negotiations.pop_first()
    }

    /// Whether the browser may be told to try this address, which that member has named. Members must not be able to
    /// aim its packets at this host, or at a LAN that they are not on.
    pub fn may_probe(&self, member: MemberId, address: SocketAddr) -> bool {
        self.roster.may_probe(member, address)
    }

    /// Has the data channel to this member probed at once, because it has just opened.
    pub fn data_channel_opened(&mut self, now: Instant, member: MemberId) {
        self.roster.search_again(now, member);
    }
}
