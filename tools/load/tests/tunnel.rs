//! `pinhole-load tunnel` at a rate that any machine can carry. Nothing here asserts a speed.

use std::process::Command;

use pinhole::server::{Config, Server};
use serde_json::{Value, json};

/// Each run's JSON, which must hold a round trip.
fn runs(flags: &[&str]) -> Vec<Value> {
    let state = tempfile::tempdir().unwrap();
    let mut config = Config::new(state.path());
    config.listen = vec!["127.0.0.1:0".parse().unwrap()];
    let server = Server::start(&config).unwrap();

    let mut command = Command::new(env!("CARGO_BIN_EXE_pinhole-load"));
    command.args(["tunnel", &server.addresses()[0].to_string()]);
    let output = command.args(flags).args(["--seconds", "0.1", "--json"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let runs = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    runs.map(Result::unwrap)
        .inspect(|run| assert!(run["p50_us"].as_u64().unwrap() > 0, "{run}"))
        .collect()
}

#[test]
fn both_loads_are_measured_with_and_without_the_tunnel() {
    let runs = runs(&["--mbit", "4"]).into_iter().map(|run| json!([run["path"], run["sent"]]));
    let expected = json!([["plain", 20], ["tunnel", 20], ["plain", 36], ["tunnel", 36]]);
    assert_eq!(Value::from_iter(runs), expected);
}

#[test]
fn so_is_a_connection() {
    let runs = runs(&["--tcp"])
        .into_iter()
        .map(|run| json!([run["path"], run["mbit"].as_f64() > Some(0.0)]));
    assert_eq!(Value::from_iter(runs), json!([["plain", true], ["tunnel", true]]));
}
