//! Runs the GDScript suites, each against a server of its own.

use natlab::Lab;
use testkit::lab::{Server, secs, wait_within};

use crate::project::{Project, finish, finish_with_log};

fn run_suite(suite: &str, network: &str) {
    let (lab, project) = (Lab::new(), Project::with(&["scenarios"]));
    let host = lab.public_host("godot");
    let (mut flags, password) = (vec!["--address-joins-per-minute", "0"], project.path("password"));
    if suite == "friends" {
        std::fs::write(&password, "correct horse").unwrap();
        flags.extend(["--password-file", password.to_str().unwrap()]);
    }
    let _server = Server::start_with(&host, 1, &flags);
    let lines =
        finish(project.start(&host, &["--script", "run.gd", "--", suite, network, "127.0.0.1"]));

    let source = std::fs::read_to_string(project.path(&format!("suites/{suite}.gd"))).unwrap();
    let names =
        source.lines().filter_map(|line| line.strip_prefix("func test_")?.strip_suffix("():"));
    let expected = Vec::from_iter(names.map(|name| format!("passed test_{name}")));
    assert!(!expected.is_empty());
    assert_eq!(lines, expected);
}

macro_rules! suites {
    ($($name:ident: $suite:literal on $network:literal,)*) => {$(
        #[test]
        fn $name() {
            run_suite($suite, $network);
        }
    )*};
}

suites! {
    enet_is_the_reference: "like_enet" on "enet",
    direct_paths_are_like_enet: "like_enet" on "direct",
    relayed_paths_are_like_enet: "like_enet" on "relayed",
    a_star_is_like_enet: "like_enet" on "star",
    paths: "paths" on "direct",
    a_broadcast_is_one_upload: "uploads" on "relayed",
    strangers: "strangers" on "direct",
    lobby: "lobby" on "direct",
    friends: "friends" on "direct",
}

#[test]
fn quitting_in_any_state_is_clean_and_leaves_the_room() {
    let (lab, project) = (Lab::new(), Project::with(&["scenarios"]));
    let host = lab.public_host("godot");
    let server = Server::start_with(&host, 1, &[]);
    for state in ["starting", "unanswered", "listing", "playing", "closing", "captured", "leaked"] {
        let godot = project.start(&host, &["--script", "quit.gd", "--", state, "127.0.0.1"]);
        let (lines, log) = finish_with_log(godot);
        assert_eq!(lines, [format!("quitting while {state}")]);
        let is_expected =
            |line: &str| state == "leaked" && (line.contains("leaked") || line.contains(" at: "));
        assert!(log.lines().all(is_expected), "{state}: {log}");
        // A member who had not left would stay for 40 s.
        wait_within(secs(15), "the room to close", || {
            match server.get_json("/stats")["shards"][0]["members"].as_u64() {
                Some(0) => Ok(()),
                members => Err(format!("{state}: {members:?}")),
            }
        });
    }
}
