//! `pinhole tunnel --lan`, with a neighbour on each LAN who must neither hear the other LAN nor reach it.

use natlab::{Host, Nat, Process};
use testkit::lab::{Player, Server, Stage, Via, concurrently, secs, text, wait_for_eq};

use crate::tunnel::{first, tunnel};

const GROUP: &str = "224.0.2.60";
const BROADCAST: &str = "255.255.255.255";

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn games_are_found_across_lans_and_neighbours_notice_nothing() {
    concurrently!(search_by_broadcast, announcements, search_by_multicast);
}

struct Socket(Process);

impl Socket {
    fn open(host: &Host, words: &str) -> Socket {
        let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/programs/lan.py");
        let process =
            Process::spawn("lan", host.command("python3").arg(program).args(words.split(' ')));
        assert_eq!(process.next_line(secs(30)).as_deref(), Ok("ready"));
        Socket(process)
    }

    fn send(&mut self, to: &str, text: &str) {
        self.0.send_line(&format!("{to} {text}"));
    }

    /// Gives the sender of the next datagram, which must be this.
    fn expect(&self, text: &str) -> String {
        let line = self.0.next_line(secs(30)).unwrap_or_else(|_| panic!("{text} has not come"));
        let (from, heard) = line.rsplit_once(' ').unwrap();
        assert_eq!(heard, text, "from {from}");
        from.into()
    }
}

/// The host, and a guest who has heard from it.
pub fn connect(stage: &Stage<2>, server: &Server, flags: &str) -> [Player; 2] {
    let words = format!("host {} {flags}", server.address());
    let mut host = tunnel(&stage.hosts[0], &Vec::from_iter(words.split(' ')));
    let invitation = text(&first(&mut host, "hosting"), "invitation");
    let mut guest = tunnel(&stage.hosts[1], &["join", &invitation]);
    // The question and its answer go by the relay, before any direct path is proven.
    wait_for_eq("both paths", &[Some(Via::Direct); 2], || {
        [host.paths().get("B").copied(), guest.paths().get("A").copied()]
    });
    [host, guest]
}

fn search_by_broadcast() {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let ([a, b], server) = (&stage.hosts, stage.serve());
    let [near_a, near_b] = [0, 1].map(|site| stage.sites[site].host(&format!("near{site}")));
    let [mut game, other_game, neighbour] = [(a, 2342), (a, 2343), (&near_a, 2342)]
        .map(|(at, port)| Socket::open(at, &format!("0.0.0.0 {port}")));
    let [_host, mut guest] = connect(&stage, &server, "--to both:2342 --lan");

    let (entry, mut stranger) = (format!("{} 2342", b.ipv4()), Socket::open(&near_b, "0.0.0.0 0"));
    stranger.send(&format!("{BROADCAST} 2342"), "stranger");
    stranger.send(&entry, "stranger");
    let by_tcp = near_b.command("curl").arg(format!("http://{}:2342/", b.ipv4())).output().unwrap();
    assert!(!by_tcp.status.success());

    let mut player = Socket::open(b, "0.0.0.0 0");
    player.send(&format!("{BROADCAST} 2343"), "unnamed");
    player.send(&format!("{BROADCAST} 2342"), "anyone");
    let asker = game.expect("anyone");
    game.send(&asker, "here");
    assert_eq!(player.expect("here"), entry);
    player.send(&entry, "play");
    assert_eq!(game.expect("play"), asker);

    for (socket, port) in [(&neighbour, 2342), (&other_game, 2343)] {
        game.send(&format!("{BROADCAST} {port}"), "first");
        socket.expect("first");
    }
    guest.process.signal("INT");
    let mut lines = std::iter::from_fn(|| guest.process.next_line(secs(30)).ok());
    assert!(lines.any(|line| line.contains(r#""stranger":3"#)));
}

fn announcements() {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let ([a, b], server) = (&stage.hosts, stage.serve());
    let [near_a, near_b] = [0, 1].map(|site| stage.sites[site].host(&format!("near{site}")));
    let mut earlier = Socket::open(a, "0.0.0.0 4447");
    let flags = format!("--to 7777 --lan {GROUP}:4445 {GROUP}:4446 4447");
    let (mut game, _tunnels) = (Socket::open(a, "0.0.0.0 7777"), connect(&stage, &server, &flags));
    let [mut stranger, mut local] = [&near_a, b].map(|at| Socket::open(at, "0.0.0.0 0"));
    stranger.send(&format!("{} 4447", a.ipv4()), "not-the-tunnels");
    earlier.expect("not-the-tunnels");
    let (player, [x, y, z, _]) = (Socket::open(b, "0.0.0.0 4447"), a.ipv4().octets());
    earlier.send(&format!("{x}.{y}.{z}.255 4447"), "subnet");
    player.expect("subnet");
    for (to, listen) in [
        (format!("{GROUP} 4445"), format!("0.0.0.0 4445 {GROUP}")),
        (format!("{GROUP} 4446"), format!("{GROUP} 4446 {GROUP}")),
        (format!("{BROADCAST} 4447"), "0.0.0.0 4447".into()),
    ] {
        let [player, neighbour, at_home] = [b, &near_b, a].map(|at| Socket::open(at, &listen));
        stranger.send(&to, "stranger");
        at_home.expect("stranger");
        for text in ["one", "two"] {
            game.send(&to, text);
            assert_eq!(player.expect(text), "127.0.0.1 7777");
            at_home.expect(text);
        }
        local.send(&to, "first");
        neighbour.expect("first");
    }
}

/// The game answers both to the asker and to the group.
fn search_by_multicast() {
    let stage = Stage::new([Nat::PortRestricted; 2]);
    let ([a, b], server, near_a) = (&stage.hosts, stage.serve(), stage.sites[0].host("near"));
    let _tunnels = connect(&stage, &server, &format!("--to tcp:5556 --lan {GROUP}:4555"));
    let (to, listen) = (format!("{GROUP} 4555"), format!("0.0.0.0 4555 {GROUP}"));
    let [mut game, neighbour, listener] = [a, &near_a, b].map(|at| Socket::open(at, &listen));
    let mut player = Socket::open(b, "0.0.0.0 0");
    for _ in 0..2 {
        player.send(&to, "anyone");
        listener.expect("anyone");
        let asker = game.expect("anyone");
        game.send(&asker, "direct");
        assert_eq!(player.expect("direct"), format!("{} 4555", b.ipv4()));
        game.send(&to, "to-all");
        // Had anything gone round, or onto the host's LAN, it would come before these.
        [&game, &neighbour, &listener].iter().for_each(|socket| drop(socket.expect("to-all")));
    }
}
