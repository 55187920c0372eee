//! The systemd unit and the Docker image.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::operator::{Operator, assert_holds};

const DOCKERFILE: &str = include_str!("../../Dockerfile");
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

#[test]
#[ignore = "needs systemd-analyze; run tools/test"]
fn systemd_accepts_the_unit_and_finds_it_well_confined() {
    assert_confined("", 20);
}

#[test]
#[ignore = "needs systemd-analyze; run tools/test"]
fn systemd_accepts_the_xdp_drop_ins_and_finds_them_well_confined() {
    let send = assert_confined(include_str!("../../deploy/xdp-send.conf"), 25);
    let both = assert_confined(include_str!("../../deploy/xdp.conf"), 30);
    for report in [&send, &both] {
        assert_holds(report, &["Service may allocate netlink sockets"]);
    }
    assert_holds(&send, &["Service has no network configuration privileges"]);
    assert_holds(&both, &["Service has network configuration privileges"]);
}

/// The threshold is an exposure out of 100. Gives systemd's report.
fn assert_confined(drop_in: &str, threshold: u8) -> String {
    let operator = Operator::new();
    fs::create_dir(operator.path("pinhole.service.d")).unwrap();
    operator.write("pinhole.service.d/io.conf", drop_in);
    // `verify` wants the program to exist.
    let unit = include_str!("../../deploy/pinhole.service")
        .replace("/usr/local/bin/pinhole", &format!("\"{}\"", env!("CARGO_BIN_EXE_pinhole")));
    operator.write("pinhole.service", unit);
    let (threshold, mut report) = (format!("--threshold={threshold}"), String::new());
    for check in [&["verify"][..], &["security", "--offline=true", &threshold]] {
        let mut analyze = Command::new("systemd-analyze");
        let output = analyze.args(check).arg(operator.path("pinhole.service")).output();
        let output = output.expect("systemd-analyze runs; install Debian's package systemd");
        // A misspelt directive is only a warning.
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !complaints.contains("pinhole"), "{output:?}");
        report = String::from_utf8_lossy(&output.stdout).into();
    }
    report
}

/// The files at or under this path, relative to the repository.
fn files_under(path: &Path) -> Vec<PathBuf> {
    let whole = Path::new(REPOSITORY).join(path);
    if !whole.is_dir() {
        return vec![path.into()];
    }
    let names = fs::read_dir(whole).unwrap().map(|entry| entry.unwrap().file_name());
    // Tools keep builds of their own there, which are large and are no sources.
    let sources = names.filter(|name| name != "target" && name != "node_modules");
    sources.flat_map(|name| files_under(&path.join(name))).collect()
}

/// The files that `COPY . .` takes. It knows one form of `.dockerignore`: `*`, then `!PATH` lines.
fn build_context() -> Vec<PathBuf> {
    let rules = fs::read_to_string(Path::new(REPOSITORY).join(".dockerignore")).unwrap();
    let mut rules = rules.lines().filter(|it| !it.starts_with('#'));
    assert_eq!(rules.next(), Some("*"));
    let included = |rule: &str| {
        let path = rule.strip_prefix('!').filter(|path| !path.contains(['*', '?', '[']));
        files_under(path.unwrap_or_else(|| panic!("teach this test the rule {rule:?}")).as_ref())
    };
    rules.flat_map(included).collect()
}

/// Compiling would take minutes, so the Dockerfile's command is stopped at its first crate. By then
/// cargo has read every manifest of the workspace, found their targets, and checked the lock file.
#[test]
fn cargo_finds_all_that_it_needs_among_the_files_that_the_image_gets() {
    let (image, context) = (Operator::new(), build_context());
    for file in &context {
        image.write(file.to_str().unwrap(), fs::read(Path::new(REPOSITORY).join(file)).unwrap());
    }
    assert!(files_under("src".as_ref()).iter().all(|source| context.contains(source)));

    let build = DOCKERFILE.lines().find_map(|line| line.strip_prefix("RUN cargo ")).unwrap();
    let wrapper = Path::new(REPOSITORY).join("tests/loopback/programs/stop-before-compiling");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(build.split(' ')).args(["--offline", "--target-dir", "target"]);
    let output = cargo.env("RUSTC_WRAPPER", wrapper).current_dir(image.path("")).output().unwrap();
    assert_holds(&String::from_utf8_lossy(&output.stderr), &["stopped before compiling"]);
}

#[test]
fn the_image_has_the_certificates_that_rediss_needs() {
    let last_stage = DOCKERFILE.rsplit("\nFROM ").next().unwrap();
    let installs =
        |line: &str| line.contains("apt-get install") && line.contains("ca-certificates");
    assert!(last_stage.lines().any(installs));
}
