//! `pinhole-load lobby` and `rooms`, briefly. Nothing here asserts a speed, so a miss is no failure.
//!
//! They start the `pinhole` beside `pinhole-load`, which `cargo test --workspace` builds.

use std::process::{Command, Output};

use serde_json::Value;

const SMALL: &str = "lobby --rooms 240 --requests 5 --rate 50 --clients 8 --seconds 0.3";

fn load(arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pinhole-load"));
    command.args(SMALL.split(' ')).args(arguments.split(' ')).output().unwrap()
}

#[test]
#[ignore = "needs redis-server and the pinhole binary"]
fn pages_and_matches_are_right_rooms_go_on_and_every_node_lists_a_change() {
    let output = load("--changes 3 --json");
    let objects = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let reports: Vec<Value> = objects.map(Result::unwrap).collect();
    assert_eq!(
        Vec::from_iter(reports.iter().map(|report| &report["target"])),
        ["page", "sorted_page", "match", "creating_match", "running_rooms", "propagation"],
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    for report in &reports {
        let number = |pointer| report.pointer(pointer).and_then(Value::as_f64).expect(pointer);
        let is_right = match report["target"].as_str().unwrap() {
            "running_rooms" => {
                number("/without_lists/delivered") > 0.0
                    && number("/with_lists/delivered") > 0.0
                    && number("/lists/answered") > 0.0
            }
            "propagation" => number("/unseen") == 0.0 && number("/delay/max_us") > 0.0,
            _ => number("/wrong") == 0.0 && number("/gross_cpu_us") > 0.0,
        };
        assert!(is_right, "{report}");
    }
    assert_eq!(output.status.success(), reports.iter().all(|report| report["verdict"] == "met"));
}

#[test]
#[ignore = "needs the pinhole binary"]
fn the_tables_give_a_verdict_for_each_target() {
    let output = load("--no-cluster");
    let text = String::from_utf8(output.stdout).unwrap();
    let has_verdict =
        |line: &&str| ["  met", "  missed", "  unproven"].iter().any(|it| line.contains(it));
    assert_eq!(text.lines().filter(has_verdict).count(), 5, "{text}");
}

/// The program itself checks each answer.
#[test]
#[ignore = "needs the pinhole binary"]
fn the_dashboards_routes_are_timed_among_more_rooms_than_sockets() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pinhole-load"));
    let output = command.args(["rooms", "--rooms", "300", "--requests", "2"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8(output.stdout).unwrap().contains("all rooms, unpaged"));
}
