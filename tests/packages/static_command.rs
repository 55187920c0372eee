//! The static command for Linux.

use natlab::{Lab, Nat};
use tempfile::TempDir;
use testkit::lab::{Driver, Player, ROOM, Server, Via, wait_for_eq};
use testkit::manual::block;
use testkit::packages::{GUIDE, TARBALL, assert_has_notices, download};
use testkit::terminal::Machine;

/// Installed by the guide's commands, into the folder `root`, which holds nothing else.
fn installed() -> Machine {
    let machine = Machine::new();
    download(&machine, "cli", "pinhole-", TARBALL);
    let commands = block(GUIDE, "/usr/local").replace("sudo ", "").replace("/usr/local", "root");
    machine.run("", &format!("mkdir root\n{commands}"));
    machine
}

#[test]
fn it_finds_a_server_by_name_and_plays_with_no_other_file_than_the_hosts_file() {
    let (machine, lab) = (installed(), Lab::new());
    let (host, root) = (lab.server("server"), machine.path("root"));
    machine.run("root", &format!("mkdir etc; echo {} game.test >etc/hosts", host.ipv4()));
    let homes = ["Ada", "Bo"].map(|name| lab.site(Nat::PortRestricted).host(name));

    for driver in [Driver::Uring, Driver::Mmsg] {
        let (command, state) = (host.command(root.join("bin/pinhole")), TempDir::new().unwrap());
        let server = Server::start_by(command, state, &host, 2, &["--io", driver.name()]);
        for (flags, via) in [(&["--relay-only"][..], Via::Relay), (&[], Via::Direct)] {
            let [mut ada, mut bo] = homes.each_ref().map(|home| {
                let mut join = home.command("chroot");
                join.arg(&root).args(["/bin/pinhole", "join", "game.test", ROOM, "--json"]);
                Player::start(home, join.args(flags))
            });
            wait_for_eq("a line", &Some(via), || {
                ada.broadcast("hello");
                bo.messages().last().map(|message| message.via)
            });
            ada.leave();
            bo.leave();
        }
        server.assert_carried_by(driver);
    }
}

/// musl's own `malloc` and `sendmmsg` would work too, and only be slow.
#[test]
fn it_allocates_with_mimalloc_and_sends_in_batches() {
    let machine = installed();
    let said = machine.run("", "MIMALLOC_VERBOSE=1 root/bin/pinhole --version 2>&1");
    assert!(said.contains("mimalloc: "), "{said}");

    let _server = machine.serve("", "strace -f -o calls -e trace=sendmmsg root/bin/pinhole serve");
    machine.run("", "root/bin/pinhole join localhost lobby </dev/null");
    machine.run("", "grep 'sendmmsg(' calls");
}

#[test]
fn it_comes_with_man_pages_completions_and_notices() {
    let machine = installed();
    let page = machine.run("", "MANPATH=$PWD/root/share/man man pinhole serve");
    assert!(page.contains("--monthly-gb"), "{page}");
    machine.run("", ". root/share/bash-completion/completions/pinhole; complete -p pinhole");
    assert_has_notices(&machine.path("root/share/doc/pinhole/THIRD-PARTY.txt"));
    machine
        .run("root/share/doc/pinhole", "grep 'Rich Felker' THIRD-PARTY.txt; test -f LICENSE-MIT");
}
