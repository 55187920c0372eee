//! The code of `docs/guides/use-bevy.md` that is not in an example. Other tests run it.

use aeronet_io::connection::Disconnect;
use aeronet_pinhole::{PinholeClient, PinholePeer, PinholeRoom, RoomEvent};
use bevy::prelude::*;
use pinhole::Options;

const GUIDE: &str = include_str!("../../../../docs/guides/use-bevy.md");

pub fn turn_away(added: On<Add, PinholePeer>, peers: Query<&PinholePeer>, mut commands: Commands) {
    if peers.get(added.entity).is_ok_and(|peer| peer.name == "Mallory") {
        commands.trigger(Disconnect::new(added.entity, "you are not invited"));
    }
}

pub fn start_round(room: Single<&PinholeRoom>) -> Result {
    let client = room.client().ok_or("not in a room yet")?;
    client.set_room_property("map", "dust")?;
    client.set_locked(true)?;
    Ok(())
}

pub fn on_room_event(room: On<RoomEvent>) {
    match &room.event().event {
        pinhole::Event::Property { key, value, .. } => println!("{key} is now {value:?}"),
        pinhole::Event::MemberSilent { name, .. } => println!("{name} does not answer"),
        _ => {}
    }
}

pub fn join_in_secret(commands: &mut Commands, server: &str, options: Options, secret: String) {
    commands.spawn_empty().queue(PinholeClient::connect(server, || options.secret(secret)));
}

fn blocks(language: &str) -> Vec<&str> {
    let fenced = GUIDE.split("```").skip(1).step_by(2);
    let blocks = Vec::from_iter(fenced.filter_map(|block| block.strip_prefix(language)));
    assert!(!blocks.is_empty(), "the guide has no {language}");
    blocks
}

#[test]
fn the_guides_rust_is_quoted_from_code_that_the_tests_run() {
    let squeeze = |text: &str| String::from_iter(text.split_whitespace().filter(|it| *it != "pub"));
    let sources = [
        include_str!("../../examples/replicon.rs"),
        include_str!("../../examples/rollback.rs"),
        include_str!("guide.rs"),
    ];
    let code = |source: &str| {
        squeeze(&Vec::from_iter(source.lines().filter(|it| !it.starts_with("///"))).join("\n"))
    };
    for block in blocks("rust") {
        assert!(sources.iter().any(|it| code(it).contains(&squeeze(block))), "not in use:{block}");
    }
}

#[test]
fn the_guide_names_the_versions_that_are_tested() {
    let dependency = |line: &'static str| {
        let (name, rest) = line.split_once(" = ").filter(|_| !line.contains("path = "))?;
        Some((name, rest.split('"').nth(1)?))
    };
    let tested = Vec::from_iter(include_str!("../../Cargo.toml").lines().filter_map(dependency));
    for named in blocks("toml").into_iter().flat_map(str::lines).filter_map(dependency) {
        assert!(tested.contains(&named), "{named:?}");
    }
}
