//! `pinhole-load flood`, `soak` and `webrtc`, briefly. Nothing here asserts a speed, so a miss is no failure.
//!
//! They start the `pinhole` beside `pinhole-load`, which `cargo test --workspace` builds.

use std::process::{Command, Output};

use serde_json::Value;

fn load(arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pinhole-load"));
    // No server would start if it took the caller's settings.
    command
        .args(arguments.split_whitespace())
        .env("PINHOLE_CONFIG", "/no/such/file")
        .output()
        .unwrap()
}

fn reports(arguments: &str, count: usize) -> Vec<Value> {
    let output = load(&format!("{arguments} --json"));
    let objects = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let reports: Vec<Value> = objects.map(Result::unwrap).collect();
    assert_eq!(reports.len(), count, "{}", String::from_utf8_lossy(&output.stderr));
    reports
}

fn number(report: &Value, pointer: &str) -> u64 {
    report.pointer(pointer).and_then(Value::as_u64).unwrap_or_else(|| panic!("{pointer}: {report}"))
}

#[test]
#[ignore = "needs the NAT lab and the pinhole binary"]
fn under_every_flood_rooms_go_on_players_join_and_the_log_stays_quiet() {
    for report in reports("flood --rate 1000 --seconds 0.3 --clients 16", 13) {
        let number = |pointer| number(&report, pointer);
        assert!(number("/rooms/delivered") > 0, "{report}");
        assert!(number("/joins") > 0 && number("/failed_joins") == 0, "{report}");
        assert!(number("/growth_kib") < 10 << 10 && number("/log_lines") <= 10, "{report}");
        // Every kind earns some answers, which shows that the flood has reached the server.
        let answers = number("/flood/bytes_answered");
        assert!(answers > 0 || report["kind"] == "junk", "{report}");
        let returns_cookies = !["junk", "links", "hellos", "full-hellos", "stun", "dtls"]
            .map(Value::from)
            .contains(&report["kind"]);
        assert_eq!(number("/flood/cookies_returned") > 0, returns_cookies, "{report}");
        // An address that has returned a DTLS cookie is sent a certificate.
        let is_proven = report["kind"].as_str().unwrap().starts_with("dtls-cookies");
        assert!(is_proven || answers <= number("/flood/bytes_sent"), "{report}");
        assert!(!is_proven || number("/flood/replies") > 0, "{report}");
    }
}

#[test]
#[ignore = "needs the NAT lab and the pinhole binary"]
fn load_from_one_address_is_told_of_the_limits_for_an_address() {
    let output = load("flood --rate 1 --only junk --clients 400");
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.contains("limits for one address"), "{error}");
}

#[test]
#[ignore = "needs io_uring and the pinhole binary"]
fn a_server_still_forwards_after_its_buffers_have_overflowed() {
    for report in reports("soak --seconds 2 --io uring,mmsg", 2) {
        let number = |pointer| number(&report, pointer);
        assert!(number("/overflows") > 0 && number("/kernel_drops") > 0, "{report}");
        assert!(number("/delivered") > 0 && number("/final_kib") > 0, "{report}");
    }
}

#[test]
#[ignore = "needs the pinhole binary"]
fn members_by_udp_and_by_webrtc_are_measured_in_one_run() {
    for report in reports("webrtc --clients 16 --seconds 0.3", 2) {
        assert!(number(&report, "/rooms/delivered") > 0, "{report}");
        assert!(report["cpu"].as_f64().unwrap() > 0.0, "{report}");
    }
}
