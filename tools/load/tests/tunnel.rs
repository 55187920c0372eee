//! `pinhole-load tunnel` at a rate that any machine can carry. Nothing here asserts a speed.

use std::process::Command;

use pinhole::server::{Config, Server};
use serde_json::{Value, json};

#[test]
fn both_loads_are_measured_with_and_without_the_tunnel() {
    let state = tempfile::tempdir().unwrap();
    let mut config = Config::new(state.path());
    config.listen = vec!["127.0.0.1:0".parse().unwrap()];
    let server = Server::start(&config).unwrap();

    let mut command = Command::new(env!("CARGO_BIN_EXE_pinhole-load"));
    command.args(["tunnel", &server.addresses()[0].to_string()]);
    let output = command.args(["--mbit", "4", "--seconds", "0.1", "--json"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let runs = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let runs = runs.map(Result::unwrap).map(|run| {
        assert!(run["p50_us"].as_u64().unwrap() > 0, "{run}");
        json!([run["path"], run["sent"]])
    });
    let expected = json!([["plain", 20], ["tunnel", 20], ["plain", 36], ["tunnel", 36]]);
    assert_eq!(Value::from_iter(runs), expected);
}
