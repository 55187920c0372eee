//! Bots walk ten steps each, and `bevy_replicon` shows every player where they all are.
//!
//! ```sh
//! cargo run --example replicon -- localhost Ada         # hosts, and prints a code
//! cargo run --example replicon -- localhost Bo CODE     # joins by that code
//! cargo run --example replicon -- localhost Cy match    # joins a public room, or hosts one
//! ```

use std::time::Duration;

use aeronet_io::connection::{DisconnectReason, Disconnected};
use aeronet_io::server::{CloseReason, Closed, Server};
use aeronet_pinhole::{PinholeClient, PinholePeer, PinholePlugin, PinholeRoom, PinholeServer};
use aeronet_replicon::client::{AeronetRepliconClient, AeronetRepliconClientPlugin};
use aeronet_replicon::server::{AeronetRepliconServer, AeronetRepliconServerPlugin};
use bevy::app::{ScheduleRunnerPlugin, TerminalCtrlCHandlerPlugin};
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::common_conditions::on_timer;
use bevy_replicon::prelude::*;
use pinhole::Options;
use serde::{Deserialize, Serialize};

/// How far each bot walks.
pub const STEPS: u32 = 10;

/// What the host replicates of each player.
#[derive(Component, Serialize, Deserialize)]
#[require(Replicated)]
pub struct Player {
    /// Its name in the room.
    pub name: String,
    /// The steps that it has taken.
    pub position: u32,
}

/// What a player asks of the host.
#[derive(Event, Serialize, Deserialize)]
struct Step;

fn main() -> AppExit {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let mut app = game();
    let commands = &mut app.world_mut().commands();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [server, name] => host(commands, server, Options::create().name(name)),
        [server, name, "match"] => quick_match(commands, server, Options::quick_match().name(name)),
        [server, name, code] => join(commands, server, Options::code(code).name(name)),
        _ => {
            eprintln!("usage: replicon SERVER NAME [CODE | match]");
            return AppExit::from_code(2);
        }
    }
    app.world_mut().flush();
    app.add_plugins(TerminalCtrlCHandlerPlugin).run()
}

/// The same app serves the host and the guests.
pub fn game() -> App {
    let mut app = App::new();
    let runner = ScheduleRunnerPlugin::run_loop(Duration::from_secs(1) / 60);
    app.add_plugins((MinimalPlugins.set(runner), StatesPlugin));
    app.add_plugins((
        PinholePlugin,
        RepliconPlugins,
        AeronetRepliconServerPlugin,
        AeronetRepliconClientPlugin,
    ));
    let is_playing = in_state(ServerState::Running).or_else(in_state(ClientState::Connected));
    let walk = walk.run_if(on_timer(Duration::from_millis(100))).run_if(is_playing);
    app.replicate::<Player>()
        .add_client_event::<Step>(Channel::Ordered)
        .add_systems(Update, (walk, show_players))
        .add_observer(on_opened)
        .add_observer(on_guest_connected)
        .add_observer(on_step)
        .add_observer(on_disconnected)
        .add_observer(on_closed);
    app
}

/// Opens a room.
pub fn host(commands: &mut Commands, server: &str, options: Options) {
    commands.spawn(AeronetRepliconServer).queue(PinholeServer::open(server, options));
}

/// Joins a room.
pub fn join(commands: &mut Commands, server: &str, options: Options) {
    commands.spawn(AeronetRepliconClient).queue(PinholeClient::connect(server, options));
}

/// Does either. Only the marker for the role that the entity gets takes effect.
pub fn quick_match(commands: &mut Commands, server: &str, options: Options) {
    let markers = (AeronetRepliconServer, AeronetRepliconClient);
    commands.spawn(markers).queue(PinholeRoom::open_or_connect(server, options));
}

fn on_opened(opened: On<Add, Server>, rooms: Query<&PinholeRoom>, mut commands: Commands) {
    let Ok(room) = rooms.get(opened.entity) else { return };
    if let Some(code) = room.code() {
        println!("friends join with {code}");
    }
    let name = room.name().unwrap_or_default().into();
    commands.entity(opened.entity).insert(Player { name, position: 0 });
}

fn on_guest_connected(
    connected: On<Add, ConnectedClient>,
    peers: Query<&PinholePeer>,
    mut commands: Commands,
) {
    let Ok(peer) = peers.get(connected.entity) else { return };
    // The player is despawned with its session.
    commands.entity(connected.entity).insert(Player { name: peer.name.clone(), position: 0 });
}

fn walk(mut commands: Commands, mut steps: Local<u32>) {
    if *steps < STEPS {
        *steps += 1;
        commands.client_trigger(Step);
    }
}

fn on_step(
    step: On<FromClient<Step>>,
    host: Single<Entity, With<Server>>,
    mut players: Query<&mut Player>,
) {
    if let Ok(mut player) = players.get_mut(step.client_id.entity().unwrap_or(*host)) {
        player.position += 1;
    }
}

fn show_players(players: Query<(&Player, Option<&PinholePeer>), Changed<Player>>) {
    for (Player { name, position }, peer) in &players {
        match peer.map(|peer| peer.path) {
            Some(path) => println!("{name} is at {position} ({}, {:.0?})", path.via, path.rtt),
            None => println!("{name} is at {position}"),
        }
    }
}

fn on_disconnected(ended: On<Disconnected>, guests: Query<&ChildOf>, mut commands: Commands) {
    match &ended.reason {
        DisconnectReason::ByUser(reason) => println!("disconnected: {reason:?}"),
        DisconnectReason::ByPeer(reason) => println!("the other side has left: {reason:?}"),
        DisconnectReason::ByError(error) => eprintln!("{error}"),
    }
    if !guests.contains(ended.entity) {
        let has_failed = matches!(ended.reason, DisconnectReason::ByError(_));
        commands.write_message(AppExit::from_code(has_failed.into()));
    }
}

fn on_closed(closed: On<Closed>, mut commands: Commands) {
    if let CloseReason::ByError(error) = &closed.reason {
        eprintln!("{error}");
        commands.write_message(AppExit::error());
    }
}
