//! [pinhole] as an [`aeronet_io`] layer, which also makes it a transport for `bevy_replicon`.
//!
//! Add [`PinholePlugin`], spawn an entity, and queue one of these commands on it:
//!
//! | Command | The entity becomes |
//! |---|---|
//! | [`PinholeServer::open`] | An aeronet server, with a child session for each guest |
//! | [`PinholeClient::connect`] | An aeronet session with the room's host |
//! | [`PinholeRoom::open_or_connect`] | Either of the two, as a quick match turns out |
//! | [`PinholeRoom::join`] | A member with no aeronet session, for `bevy_ggrs` or a list of rooms |
//!
//! Each gets a [`PinholeRoom`], and leaves the room when it is despawned. The manual's page
//! `docs/guides/use-bevy.md` shows whole games.

mod client;
mod membership;
mod poll;
mod room;
mod server;
mod session;
mod wire;

use aeronet_io::{AeronetIoPlugin, IoSystems};
use bevy_app::prelude::*;
use bevy_ecs::prelude::*;

pub use client::PinholeClient;
pub use room::{IntoOptions, LeftRoom, PinholeRoom, RoomEvent};
pub use server::PinholeServer;
pub use session::{PinholePeer, SessionError};
pub use wire::{CONTROL_CHANNEL, MAX_REASON, MTU};

/// Runs every [`PinholeRoom`], in [`IoSystems::Poll`] and [`IoSystems::Flush`].
///
/// Dropping the app leaves all rooms, and waits until their servers know. That takes a few round trips,
/// and under 4 s if nobody answers.
#[derive(Debug, Default)]
pub struct PinholePlugin;

impl Plugin for PinholePlugin {
    fn build(&self, app: &mut App) {
        if !app.is_plugin_added::<AeronetIoPlugin>() {
            app.add_plugins(AeronetIoPlugin);
        }
        let poll = (poll::poll_rooms, server::remove_disconnected_guests, session::update_peers);
        app.init_resource::<membership::Departures>()
            .add_systems(PreUpdate, poll.chain().in_set(IoSystems::Poll))
            .add_systems(PostUpdate, session::flush.in_set(IoSystems::Flush))
            .add_observer(session::keep_reason);
    }
}
