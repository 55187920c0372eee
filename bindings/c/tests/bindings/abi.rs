//! Runs the scenarios of `c/`, each against a server of its own.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use pinhole::server::Config;

use crate::silence::with_a_member_who_pauses;
use crate::support::{Linking, build_c, files, native, run, start_server, valgrind};

static SCENARIOS: LazyLock<PathBuf> = LazyLock::new(|| {
    build_c("scenarios", &files("bindings/c/tests/bindings/c", "c"), Linking::Shared)
});

fn play(mut program: Command, scenarios: &[&str], change: impl FnOnce(&mut Config)) {
    let state_dir = tempfile::tempdir().unwrap();
    let (_server, address) = start_server(|config| {
        config.state_dir = state_dir.path().into();
        change(config);
    });
    let key = pinhole::server::public_key(state_dir.path()).unwrap().to_string();
    let passed = run(program.args([address, key]).args(scenarios));
    assert_eq!(passed.lines().collect::<Vec<_>>(), scenarios);
}

#[test]
#[ignore = "needs valgrind; run tools/test"]
fn calls_and_mistakes_are_clean_under_valgrind() {
    let scenarios = [
        "messages",
        "websockets",
        "owners",
        "tickets",
        "tunnels",
        "bad_input",
        "failed_joins",
        "versions",
    ];
    play(valgrind(&SCENARIOS), &scenarios, |_| {});
}

#[test]
#[ignore = "needs valgrind; run tools/test"]
fn the_lobby_and_its_mistakes_are_clean_under_valgrind() {
    let scenarios =
        ["lists", "matches", "properties", "property_limits", "hosts", "lobby_mistakes"];
    play(valgrind(&SCENARIOS), &scenarios, |_| {});
}

#[test]
fn a_list_tells_which_rooms_need_a_secret() {
    play(native(&SCENARIOS), &["listed_secrets"], |_| {});
}

#[test]
fn a_simulated_network_shows_in_the_path_and_the_rooms_clock_runs() {
    play(native(&SCENARIOS), &["bad_networks", "room_clock"], |_| {});
}

#[test]
fn the_limits_of_the_lobby_are_told() {
    play(native(&SCENARIOS), &["lobby_limits"], |config| {
        config.limits.lists_per_second = 1;
        config.limits.member_changes_per_second = 1;
    });
}

#[test]
fn a_secret_keeps_others_out() {
    play(native(&SCENARIOS), &["secrets"], |_| {});
}

#[test]
fn a_friend_needs_only_the_invitation_and_the_password() {
    play(native(&SCENARIOS), &["friends"], |config| {
        config.password = pinhole::server::Password::new("correct horse");
    });
}

#[test]
fn a_member_who_is_behind_is_named() {
    play(native(&SCENARIOS), &["backlog"], |_| {});
}

#[test]
fn a_limit_of_the_server_is_told() {
    play(native(&SCENARIOS), &["limits"], |config| config.limits.member_messages_per_second = 10);
}

#[test]
fn destroying_stops_every_thread_and_closes_every_socket() {
    play(native(&SCENARIOS), &["threads"], |_| {});
}

#[test]
fn a_member_is_told_to_be_silent_and_back() {
    let (server, address) = start_server(|_| {});
    with_a_member_who_pauses(&server, || {
        assert_eq!(run(native(&SCENARIOS).args([&address, "", "silence"])), "silence\n");
    });
}
