//! The systemd unit.

use std::process::Command;

use crate::operator::Operator;

#[test]
fn systemd_accepts_the_unit_and_finds_it_well_confined() {
    let operator = Operator::new();
    // `verify` wants the program to exist.
    let unit = include_str!("../../deploy/pinhole.service")
        .replace("/usr/local/bin/pinhole", &format!("\"{}\"", env!("CARGO_BIN_EXE_pinhole")));
    operator.write("pinhole.service", unit);
    // The threshold is an exposure of 2.0 out of 10.
    for check in [&["verify"][..], &["security", "--offline=true", "--threshold=20"]] {
        let mut analyze = Command::new("systemd-analyze");
        let output = analyze.args(check).arg(operator.path("pinhole.service")).output();
        let output = output.expect("systemd-analyze runs; install Debian's package systemd");
        // A misspelt directive is only a warning.
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !complaints.contains("pinhole"), "{output:?}");
    }
}
