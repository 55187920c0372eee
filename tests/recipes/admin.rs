//! `admin.md` and `watch-a-server.md`.

use testkit::manual::block;
use testkit::terminal::Machine;

const PAGE: &str = "docs/reference/admin.md";
const GUIDE: &str = "docs/guides/watch-a-server.md";

#[test]
#[ignore = "needs network namespaces and curl; run tools/test"]
fn curl_lists_rooms_removes_a_member_and_bans_an_address() {
    let machine = Machine::new();
    let _server = machine.serve("", "pinhole serve");
    let _players = ["Ada", "Mallory"]
        .map(|name| machine.start("", &format!("pinhole join localhost lobby --name {name}")));
    machine.await_route("/rooms", r#""members":2"#);

    let answers = machine.run("", &block(PAGE, "curl"));
    assert!(answers.contains(r#""name":"lobby""#), "{answers}");
    machine.await_route("/rooms", r#""members":1"#);
    machine.await_route("/rooms/lobby", "Ada");
    machine.await_route("/bans", r#""network":"203.0.113.5/32","until":"2"#);
}

#[test]
#[ignore = "needs network namespaces and curl; run tools/test"]
fn the_commands_kick_close_ban_and_unban() {
    let machine = Machine::new();
    let _server = machine.serve("", "pinhole serve");
    let _players = ["Ada", "Mallory"]
        .map(|name| machine.start("", &format!("pinhole join localhost lobby --name {name}")));
    machine.await_route("/rooms", r#""members":2"#);

    let printed = machine.run("", &block(GUIDE, "pinhole kick"));
    assert!(printed.contains("\n203.0.113.5/32  2"), "{printed}");
    machine.await_route("/rooms", r#""rooms":[]"#);
    machine.await_route("/bans", r#""bans":[]"#);
}

#[test]
#[ignore = "needs network namespaces and promtool; run tools/test"]
fn prometheus_accepts_the_scrape_config() {
    let machine = Machine::new();
    machine.write("pinhole-token", "token");
    machine.write("prometheus.yml", &block(PAGE, "scrape_configs").replace("/etc/prometheus/", ""));
    machine.run("", "promtool check config prometheus.yml");

    machine.write("prometheus.yml", &block(GUIDE, "rule_files"));
    let check = "cp pinhole/deploy/prometheus-alerts.yml . && promtool check config prometheus.yml";
    assert!(machine.run("", check).contains("1 rule files found"));
}

#[test]
#[ignore = "needs network namespaces and curl; run tools/test"]
fn a_server_opens_the_state_files_that_are_shown() {
    let machine = Machine::new();
    machine.write("game/blocks.json", &block(PAGE, r#""kind":"ban""#));
    machine.write("game/journal.jsonl", &block(PAGE, r#""revoked""#));
    machine.write("game/ledger.json", &block(PAGE, r#""month""#));
    let _server = machine.serve("", "pinhole serve --state-dir game");
    machine.await_route("/bans", "203.0.113.5/32");
}

/// The lab runs that block, in `tests/lab/proxy.rs`.
#[test]
fn the_line_for_nginx_is_one_of_the_tested_block() {
    let line = block(PAGE, "proxy_set_header");
    assert!(block("docs/guides/run-a-server.md", "proxy_pass").contains(&line));
}
