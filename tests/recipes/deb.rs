//! The Debian package, installed by the real dpkg into a private copy of this machine's system.

use std::process::Command;

use natlab::{Lab, Process};
use testkit::lab::{Player, ROOM, secs, wait_for_eq, wait_until};
use testkit::packages::{DEB, download};
use testkit::terminal::Machine;

/// Mounts the copy at `$1/root`, in a mount namespace that lasts until standard input closes. All that
/// is written goes to memory, and `/run` is empty, so nothing inside reaches the machine's own systemd.
const OVERLAY: &str = r#"
mount -t tmpfs none "$1"; cd "$1"; mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work none root
mount -t tmpfs none root/run; mount -t proc none root/proc; mount -t tmpfs none root/dev
for device in null urandom; do touch root/dev/$device; mount --bind /dev/$device root/dev/$device; done
mkdir root/run/downloads; cp "$2"/*.deb root/run/downloads
echo ready; exec cat"#;

/// No systemd runs there, so a script notes what it is asked. Images for containers forbid services
/// and leave out manuals, which an ordinary system does not. Indexing all man pages would take long.
const PREPARE: &str = r#"
mkdir -p /run/systemd/system /run/bin
printf '#!/bin/sh\necho "$*" >>/run/asked\n' >/run/bin/systemctl; chmod +x /run/bin/systemctl
rm -f /usr/sbin/policy-rc.d /etc/dpkg/dpkg.cfg.d/* /var/lib/man-db/auto-update
rm -rf /etc/pinhole /var/lib/pinhole /var/lib/private/pinhole /etc/systemd/system/pinhole.service"#;

/// Does with the installed unit what systemd would: a user of its own, its groups, its state and its command.
const START: &str = r#"
unit() { sed -n "s/^$1=//p" /usr/lib/systemd/system/pinhole.service | sed 's|%S|/var/lib|'; }
state=$(unit StateDirectory)
install -d -m 0755 /var/lib/private; install -d -o 61234 -m 0700 /var/lib/private/$state
ln -sfn private/$state /var/lib/$state
exec setpriv --reuid 61234 --regid 61234 --groups "$(unit SupplementaryGroups)" --pdeathsig KILL \
    env -i $(unit Environment) $(unit ExecStart)"#;

const NEXT_VERSION: &str = "
dpkg-deb --raw-extract pinhole_*.deb next; sed -i 's/^Version: .*/&+1/' next/DEBIAN/control
dpkg-deb -Znone --build next next.deb";

struct System {
    host: natlab::Host,
    mounts: Process,
    machine: Machine,
}

impl System {
    fn new(lab: &Lab) -> System {
        let (host, machine) = (lab.public_host("debian"), Machine::new());
        download(&machine, "deb", "pinhole_", DEB);
        let mut overlay = host.command("unshare");
        overlay.args(["--mount", "--propagation", "private", "sh", "-ec", OVERLAY, "sh"]);
        let mounts =
            Process::spawn("overlay", overlay.args(["game", ""].map(|it| machine.path(it))));
        assert_eq!(mounts.next_line(secs(60)).as_deref(), Ok("ready"));
        let system = System { host, mounts, machine };
        system.run(PREPARE);
        system
    }

    fn command(&self, script: &str) -> Command {
        let mut command = self.host.command("nsenter");
        command.args(["--mount", "--target", &self.mounts.id().to_string(), "chroot"]);
        command.arg(self.machine.path("game/root"));
        command.args([
            "env",
            "-i",
            "-C",
            "/run/downloads",
            "PATH=/run/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        ]);
        command.args(["bash", "-e", "-o", "pipefail", "-c", script]);
        command
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        let output = self.command(script).output().unwrap();
        let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{script}\n{out}\n{err}");
        out.into()
    }

    /// What systemd has been told to do with the unit since the last call.
    fn orders(&self) -> Vec<String> {
        let asked = self.run("cat /run/asked; : >/run/asked");
        let verbs = ["enable", "start", "restart", "try-restart", "stop"];
        asked.split_whitespace().filter(|word| verbs.contains(word)).map(Into::into).collect()
    }

    fn serve(&self) -> Process {
        let server = Process::spawn("pinhole.service", &mut self.command(START));
        wait_until("the server", || {
            let output = self.command("curl --fail localhost:7841/healthz").output().unwrap();
            output.status.success().then_some(()).ok_or_else(|| server.log())
        });
        server
    }
}

#[test]
#[ignore = "needs root, dpkg and network namespaces; run tools/test"]
fn it_serves_keeps_its_state_through_an_upgrade_and_is_purged_as_root() {
    let lab = Lab::privileged();
    let system = System::new(&lab);
    system.run("dpkg --install pinhole_*.deb; dpkg --verify pinhole");
    assert_eq!(system.orders(), [""; 0], "nobody has asked for a server");
    assert_eq!(system.run("find /etc/systemd -name pinhole.service"), "");

    let page = system.run("man pinhole-tunnel-host");
    assert!(page.contains("--to"), "{page}");
    system.run(". /usr/share/bash-completion/completions/pinhole; complete -p pinhole");
    system.run("grep -q 'Brian Smith' /usr/share/doc/pinhole/THIRD-PARTY.txt");

    // The operator takes up each suggestion of the config file.
    system.run(
        "cd /etc/pinhole; sed -i -E 's/^#([a-z_]+ = )/\\1/' pinhole.toml
         head -c 32 /dev/urandom | base64 >token.secret
         echo marmalade >password.txt
         chgrp pinhole-secrets token.secret password.txt; chmod 0640 token.secret password.txt",
    );
    let settings = system.run("cat /etc/pinhole/pinhole.toml");
    let mut server = system.serve();
    let key = system.run("pinhole key");
    let [mut ada, mut bo] = ["Ada", "Bo"].map(|name| {
        let config = "--config /etc/pinhole/pinhole.toml";
        let token = system.run(&format!("pinhole token {config} --room {ROOM} --name {name}"));
        let flags = ["--token", token.trim(), "--server-key", key.trim(), "--relay-only"];
        let flags = [&flags[..], &["--password", "marmalade"]].concat();
        let host = lab.public_host(name);
        (Player::join_with(&host, system.host.ipv4(), ROOM, &flags), host)
    });
    system.run("curl --fail -X PUT localhost:7841/bans/192.0.2.7");

    system.run(&format!("{NEXT_VERSION}\ndpkg --install next.deb"));
    assert_eq!(system.orders(), ["try-restart"]);
    server.signal("TERM");
    server.whole_log();
    let mut server = system.serve();
    assert_eq!(system.run("pinhole key"), key);
    assert_eq!(system.run("cat /etc/pinhole/pinhole.toml"), settings);
    assert!(system.run("curl localhost:7841/bans").contains("192.0.2.7"));
    wait_for_eq("the match to go on", &true, || {
        ada.0.broadcast("still here");
        !bo.0.messages().is_empty()
    });

    system.run("mkdir -p /etc/systemd/system/multi-user.target.wants");
    system.run(
        "ln -s /usr/lib/systemd/system/pinhole.service /etc/systemd/system/multi-user.target.wants",
    );
    system.run("dpkg --remove pinhole");
    assert_eq!(system.orders(), ["stop"]);
    server.signal("TERM");
    server.whole_log();
    system.run("test ! -e /usr/bin/pinhole -a -f /var/lib/pinhole/server.key -a -f /etc/pinhole/pinhole.toml");

    system.run("dpkg --purge pinhole");
    let left =
        system.run("find /etc/pinhole /etc/systemd /var/lib -maxdepth 3 -path '*pinhole*' | sort");
    assert_eq!(left, "/etc/pinhole\n/etc/pinhole/password.txt\n/etc/pinhole/token.secret\n");
}
