//! Labs touch neither the machine nor each other, and leave nothing behind.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use natlab::{Lab, Nat, Process};

use crate::socket::{DEADLINE, Socket};

/// Set for the copy of this test binary that plays the test that gets killed.
const VICTIM_VARIABLE: &str = "NATLAB_TEST_VICTIM";

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn two_labs_use_the_same_addresses_without_meeting() {
    let (first_lab, second_lab) = (Lab::new(), Lab::new());
    let (server_host, twin_host) = (first_lab.server("server"), second_lab.server("twin"));
    let client_host = first_lab.public_host("client");
    let [server, twin, mut client] = [&server_host, &twin_host, &client_host].map(Socket::on);

    assert_eq!(server.address, twin.address);
    client.assert_reaches(&server, server.address);
    twin.assert_silence();
}

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn dropping_a_lab_ends_its_processes() {
    let lab = Lab::new();
    let host = lab.site(Nat::CarrierGrade).host("host");
    let program = Process::spawn("sleeper", host.command("sh").args(["-c", REPORT_AND_SLEEP]));
    let residents = Residents::of(&program.next_line(DEADLINE).unwrap());
    assert!(residents.count() > 1);

    drop((program, host, lab));
    assert_eq!(residents.count(), 0);
}

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn killing_a_test_ends_its_lab_and_the_programs_in_it() {
    if env::var_os(VICTIM_VARIABLE).is_some() {
        let lab = Lab::new();
        let host = lab.site(Nat::CarrierGrade).host("host");
        host.command("sh").args(["-c", REPORT_AND_SLEEP]).status().unwrap();
        panic!("the victim was not killed");
    }

    let this_test = "isolation::killing_a_test_ends_its_lab_and_the_programs_in_it";
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--ignored", "--quiet", "--exact", this_test]).env(VICTIM_VARIABLE, "1");
    let victim = Process::spawn("victim", &mut command);
    let residents = loop {
        let line = victim.next_line(DEADLINE).expect("the victim should build a lab");
        if line.starts_with("/proc/") {
            break Residents::of(&line);
        }
    };
    assert!(residents.count() > 1);

    drop(victim);
    let killed = Instant::now();
    while residents.count() > 0 {
        assert!(killed.elapsed() < DEADLINE, "{} processes outlive the test", residents.count());
        thread::sleep(Duration::from_millis(10));
    }
}

/// Prints the path of its user namespace, then outlasts `DEADLINE` without reading its input.
const REPORT_AND_SLEEP: &str = "echo /proc/$$/ns/user; exec sleep 60";

/// The live processes in one user namespace, which is to say in one lab.
struct Residents {
    namespace: PathBuf,
    /// Keeps the kernel from giving the namespace's number to another test's lab.
    _pin: fs::File,
}

impl Residents {
    fn of(namespace_path: &str) -> Self {
        let namespace = fs::read_link(namespace_path).unwrap();
        Self { namespace, _pin: fs::File::open(namespace_path).unwrap() }
    }

    fn count(&self) -> usize {
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        processes
            .filter(|path| fs::read_link(path.join("ns/user")).is_ok_and(|ns| ns == self.namespace))
            // A zombie still names its user namespace, but has let go of its network.
            .filter(|path| fs::read_link(path.join("ns/net")).is_ok())
            .count()
    }
}
