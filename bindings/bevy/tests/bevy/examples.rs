//! The examples' own apps.

use aeronet_io::server::Server;
use aeronet_pinhole::PinholeRoom;
use bevy::prelude::*;
use pinhole::{Event, Options};

use crate::replicon::{self, Player, STEPS};
use crate::rollback::{self, FRAMES, INPUT_DELAY, Outcome, bot_input};
use crate::support::*;

fn player(start: fn(&mut Commands, &str, Options), pinhole: &Pinhole, options: Options) -> App {
    let mut app = recorded(replicon::game());
    start(&mut app.world_mut().commands(), &pinhole.address, local(options));
    app.world_mut().flush();
    app
}

/// Whether the app shows just these players, each at this position.
fn shows(app: &mut App, names: &[&str], position: u32) -> bool {
    let mut query = app.world_mut().query::<&Player>();
    let mut all = Vec::from_iter(query.iter(app.world()).map(|it| (&*it.name, it.position)));
    all.sort();
    all == Vec::from_iter(names.iter().map(|&name| (name, position)))
}

#[test]
fn replicon_replicates_over_a_lossy_relay_and_through_a_restart_of_the_server() {
    let mut pinhole = Pinhole::start();
    let mut ada = player(replicon::host, &pinhole, Options::create().name("Ada"));
    run_until!([ada], ada.count::<With<Server>>() == 1);
    let options = Options::code(ada.code());
    let lossy = options.clone().simulate("latency=20ms,jitter=10ms,loss=5%".parse().unwrap());
    let mut bo = player(replicon::join, &pinhole, lossy.name("Bo").relay_only(true));
    let mut cy = player(replicon::join, &pinhole, options.name("Cy"));
    let all = ["Ada", "Bo", "Cy"];
    run_until!([ada, bo, cy], shows(&mut bo, &all, STEPS) && shows(&mut cy, &all, STEPS));

    pinhole.kill();
    let mut players = ada.world_mut().query::<&mut Player>();
    players.iter_mut(ada.world_mut()).for_each(|mut player| player.position = 99);
    run_until!([ada, bo, cy], bo.has_seen(|event| *event == Event::ServerLost));
    assert!(shows(&mut bo, &all, STEPS), "Bo depends on the relay");
    pinhole.start_again();
    run_until!([ada, bo, cy], shows(&mut bo, &all, 99) && shows(&mut cy, &all, 99));
    for (app, sessions) in [(&ada, 2), (&bo, 1), (&cy, 1)] {
        assert_eq!((app.record().sessions_opened, &app.record().disconnects), (sessions, &vec![]));
    }

    drop(cy);
    run_until!([ada, bo], shows(&mut bo, &["Ada", "Bo"], 99));
    drop(ada);
    run_until!([bo], bo.should_exit() == Some(AppExit::Success));
}

#[test]
fn replicon_replicates_between_players_who_match_at_the_same_time() {
    let pinhole = Pinhole::start();
    let [mut ada, mut bo] = ["Ada", "Bo"]
        .map(|name| player(replicon::quick_match, &pinhole, Options::quick_match().name(name)));
    let all = ["Ada", "Bo"];
    run_until!([ada, bo], shows(&mut ada, &all, STEPS) && shows(&mut bo, &all, STEPS));
    assert_eq!(ada.count::<With<Server>>() + bo.count::<With<Server>>(), 1);
    assert_eq!(ada.the::<PinholeRoom>().name(), Some("Ada"));
}

#[test]
fn rollback_ends_in_the_state_that_the_inputs_give_without_a_network() {
    let pinhole = Pinhole::start();
    let [mut ada, mut bo, mut cy] = [0, 1, 2].map(|seed| {
        let network = format!("latency=40ms,jitter=5ms,loss=2%,seed={seed}").parse().unwrap();
        let options = local(Options::room("duel")).simulate(network).relay_only(seed == 0);
        recorded(rollback::game(&pinhole.address, options, 3))
    });
    let is_over = |app: &App| app.world().resource::<Outcome>().is_confirmed;
    run_until!([ada, bo, cy], is_over(&ada) && is_over(&bo) && is_over(&cy));

    let inputs = FRAMES - INPUT_DELAY as i32;
    let sum = |handle| (0..inputs).map(|frame| i32::from(bot_input(handle, frame))).sum::<i32>();
    let checksum = ada.world().resource::<Outcome>().checksum.unwrap();
    for app in [&mut ada, &mut bo, &mut cy] {
        let mut query = app.world_mut().query::<&rollback::Player>();
        let mut all = Vec::from_iter(query.iter(app.world()).map(|it| (it.handle, it.position)));
        all.sort();
        assert_eq!(all, [0, 1, 2].map(|handle| (handle, sum(handle))));
        let outcome = app.world().resource::<Outcome>();
        assert_eq!(outcome.checksum, Some(checksum));
        assert!(outcome.rollbacks > 0);
    }
    run_until!([ada, bo, cy], ada.should_exit() == Some(AppExit::Success));
}
