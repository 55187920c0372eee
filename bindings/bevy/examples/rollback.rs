//! Bots play a short match with `bevy_ggrs`, and each prints its checksum of the last frame.
//!
//! ```sh
//! cargo run --example rollback -- localhost 2    # in two terminals
//! ```

use std::time::Duration;

use aeronet_pinhole::{LeftRoom, PinholePlugin, PinholeRoom};
use bevy::app::{ScheduleRunnerPlugin, TerminalCtrlCHandlerPlugin};
use bevy::prelude::*;
use bevy::time::common_conditions::once_after_delay;
use bevy_ggrs::prelude::*;
use bevy_ggrs::{
    Checksum, ConfirmedFrameCount, LoadWorld, LocalInputs, LocalPlayers, RollbackFrameCount,
    SaveWorld, SaveWorldSystems,
};
use pinhole::ggrs::Lineup;
use pinhole::{MemberId, Options};

/// The length of the match, at 60 frames a second.
pub const FRAMES: i32 = 120;

/// In frames. With none, bevy_ggrs 0.22 panics if the first input is late: it has dropped frame 0 by then.
pub const INPUT_DELAY: usize = 2;

/// A player's input is a step to the left or the right.
type Config = GgrsConfig<i8, MemberId>;

/// The state that is rolled back.
#[derive(Clone, Copy, Hash, Component)]
#[require(Rollback)]
pub struct Player {
    /// Its place in the lineup.
    pub handle: usize,
    /// The sum of its steps.
    pub position: i32,
}

/// How the match has gone so far.
#[derive(Default, Resource)]
pub struct Outcome {
    /// That of the last frame, which a rollback may still change.
    pub checksum: Option<u128>,
    /// Whether the last frame rests on everyone's real inputs.
    pub is_confirmed: bool,
    /// How often a prediction was wrong.
    pub rollbacks: u32,
}

#[derive(Resource)]
struct PlayerCount(usize);

fn main() -> AppExit {
    let mut arguments = std::env::args().skip(1);
    match (arguments.next(), arguments.next().and_then(|players| players.parse().ok())) {
        (Some(server), Some(players @ 2..)) => game(&server, Options::room("duel"), players)
            .add_plugins(TerminalCtrlCHandlerPlugin)
            .run(),
        _ => {
            eprintln!("usage: rollback SERVER PLAYERS, with two players or more");
            AppExit::from_code(2)
        }
    }
}

/// Joins a room, and plays once it has this many members.
pub fn game(server: &str, options: Options, players: usize) -> App {
    let mut app = App::new();
    let runner = ScheduleRunnerPlugin::run_loop(Duration::from_secs(1) / 60);
    // The others may still need this player's last inputs.
    let exit = exit.run_if(is_over.and_then(once_after_delay(Duration::from_secs(2))));
    app.add_plugins((MinimalPlugins.set(runner), PinholePlugin, GgrsPlugin::<Config>::default()))
        .insert_resource(PlayerCount(players))
        .init_resource::<Outcome>()
        .rollback_component_with_copy::<Player>()
        .checksum_component_with_hash::<Player>()
        .add_systems(Update, start_match.run_if(not(resource_exists::<Session<Config>>)))
        .add_systems(Update, (watch_match.run_if(not(is_over)), exit))
        .add_systems(ReadInputs, read_inputs)
        .add_systems(GgrsSchedule, move_players)
        .add_systems(SaveWorld, keep_checksum.after(SaveWorldSystems::Snapshot))
        .add_systems(LoadWorld, |mut outcome: ResMut<Outcome>| outcome.rollbacks += 1)
        .add_observer(on_left);
    let mut commands = app.world_mut().commands();
    commands.spawn_empty().queue(PinholeRoom::join(server, options));
    app.world_mut().flush();
    app
}

fn start_match(
    room: Single<&PinholeRoom>,
    count: Res<PlayerCount>,
    mut commands: Commands,
) -> Result {
    let Some(client) = room.client() else { return Ok(()) };
    let lineup = Lineup::of_room(client, 0);
    if lineup.players().len() == count.0 {
        let builder = SessionBuilder::<Config>::new()
            .with_input_delay(INPUT_DELAY)
            .with_disconnect_timeout(Duration::from_secs(10));
        commands.insert_resource(Session::P2P(lineup.start(client, builder)?));
        commands.spawn_batch((0..count.0).map(|handle| Player { handle, position: 0 }));
    }
    Ok(())
}

/// Each bot turns at its own pace, which the others cannot predict.
pub fn bot_input(handle: usize, frame: i32) -> i8 {
    if frame / (5 + handle as i32) % 3 == 0 { -1 } else { 1 }
}

fn read_inputs(players: Res<LocalPlayers>, frame: Res<RollbackFrameCount>, mut commands: Commands) {
    let inputs = players.0.iter().map(|&handle| (handle, bot_input(handle, frame.0)));
    commands.insert_resource(LocalInputs::<Config>(inputs.collect()));
}

fn move_players(
    inputs: Res<PlayerInputs<Config>>,
    frame: Res<RollbackFrameCount>,
    mut players: Query<&mut Player>,
) {
    if frame.0 <= FRAMES {
        for mut player in &mut players {
            player.position += i32::from(inputs[player.handle].0);
        }
    }
}

fn keep_checksum(frame: Res<RollbackFrameCount>, sum: Res<Checksum>, mut outcome: ResMut<Outcome>) {
    if frame.0 == FRAMES {
        outcome.checksum = Some(sum.0);
    }
}

fn watch_match(
    mut session: If<ResMut<Session<Config>>>,
    confirmed: Res<ConfirmedFrameCount>,
    mut outcome: ResMut<Outcome>,
    mut commands: Commands,
) {
    let Session::P2P(session) = &mut **session else { return };
    if session.events().any(|event| matches!(event, GgrsEvent::Disconnected { .. })) {
        eprintln!("a player has left the match");
        commands.write_message(AppExit::error());
    } else if let Some(checksum) = outcome.checksum.filter(|_| confirmed.0 > FRAMES) {
        outcome.is_confirmed = true;
        println!("frame {FRAMES} has checksum {checksum:x}, after {} rollbacks", outcome.rollbacks);
    }
}

fn is_over(outcome: Res<Outcome>) -> bool {
    outcome.is_confirmed
}

fn exit(mut commands: Commands) {
    commands.write_message(AppExit::Success);
}

fn on_left(left: On<LeftRoom>, mut commands: Commands) {
    if let Some(error) = &left.error {
        eprintln!("{error}");
        commands.write_message(AppExit::error());
    }
}
