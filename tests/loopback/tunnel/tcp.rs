//! TCP connections through a `Tunnel`.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use pinhole::server::Server;
use pinhole::tunnel::{Forwarding, Protocol, Tunnel};
use socket2::SockRef;

use super::library::{any_port, await_drops};
use super::*;

/// The most that one guest has open at once.
const MAX_CONNECTIONS: usize = 64;

/// A host with a TCP port and a UDP port, and a guest who has named neither.
struct Scene {
    host: Tunnel,
    guest: Tunnel,
    game: TcpListener,
    udp_game: UdpSocket,
    _server: Server,
}

impl Scene {
    fn new(game_at: &str, relay_only: bool) -> Scene {
        let (server, game, udp_game) =
            (start_server(|_| ()), TcpListener::bind(game_at).unwrap(), socket());
        let to = Forwarding::new()
            .port(Protocol::Tcp, [game.local_addr().unwrap()])
            .port(Protocol::Udp, [at(&udp_game)]);
        let host = Tunnel::host_with(&address(&server), options("r", "host"), &to).unwrap();
        let options = options("r", "Ada").relay_only(relay_only);
        let guest = Tunnel::join_with(&address(&server), options, &Forwarding::new()).unwrap();
        wait_until("the guest listens", || guest.ports().len() == 2);
        Scene { host, guest, game, udp_game, _server: server }
    }

    fn direct() -> Scene {
        Scene::new("127.0.0.1:0", false)
    }

    /// The player's end of a new connection, and the game's.
    fn connect(&self) -> (TcpStream, TcpStream) {
        (dial(self.guest.ports()[0].address), accept(&self.game))
    }

    fn await_connections(&self, count: usize) {
        let (host, guest) = (self.host.id().unwrap(), self.guest.id().unwrap());
        wait_until("both ends have as many connections", || {
            [self.host.connections(guest), self.guest.connections(host)] == [count; 2]
        });
    }
}

pub fn dial(to: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(to).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

pub fn accept(game: &TcpListener) -> TcpStream {
    // The connection inherits it.
    SockRef::from(game).set_read_timeout(Some(PATIENCE)).unwrap();
    game.accept().expect("a connection arrives").0
}

pub fn pass(mut from: &TcpStream, mut to: &TcpStream, bytes: &[u8]) {
    from.write_all(bytes).unwrap();
    let mut arrived = vec![0; bytes.len()];
    to.read_exact(&mut arrived).unwrap();
    assert_eq!(arrived, bytes);
}

/// All that comes, and how it ends.
fn rest(mut stream: &TcpStream) -> (Vec<u8>, Result<(), ErrorKind>) {
    let mut bytes = Vec::new();
    let end = stream.read_to_end(&mut bytes);
    (bytes, end.map(drop).map_err(|error| error.kind()))
}

fn reset(stream: TcpStream) {
    SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8).collect()
}

/// Writes the pattern until nothing has been taken for a while, and gives its length.
fn fill(mut stream: &TcpStream) -> usize {
    let (bytes, mut written) = (pattern(251 * 1000), 0);
    stream.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
    while let Ok(len) = stream.write(&bytes[written % 251..]) {
        written += len;
        // The tunnel holds 1.2 MiB of this, and four sockets' buffers the rest.
        assert!(written < 96 << 20, "nothing pushes back");
    }
    written
}

#[test]
fn bytes_flow_both_ways_at_once_and_either_side_may_close_first() {
    for relay_only in [false, true] {
        let (scene, bytes) = (Scene::new("127.0.0.1:0", relay_only), pattern(1_200_000));
        let (player, game) = scene.connect();
        let ip = scene.host.guest_ip(scene.guest.id().unwrap());
        assert_eq!(Some(game.peer_addr().unwrap().ip()), ip);
        pass(&game, &player, b"the game speaks first");
        thread::scope(|scope| {
            for mut end in [&player, &game] {
                let bytes = &bytes;
                scope.spawn(move || {
                    end.write_all(bytes).and_then(|()| end.shutdown(Shutdown::Write)).unwrap()
                });
                scope.spawn(move || assert!(rest(end) == (bytes.clone(), Ok(()))));
            }
        });
        for player_is_first in [true, false] {
            let (player, game) = scene.connect();
            let (first, mut second) = if player_is_first { (player, game) } else { (game, player) };
            first.shutdown(Shutdown::Write).unwrap();
            assert_eq!(rest(&second), (Vec::new(), Ok(())));
            second.write_all(b"after your end").unwrap();
            drop(second);
            assert_eq!(rest(&first), (b"after your end".into(), Ok(())));
        }
        scene.await_connections(0);
    }
}

#[test]
fn a_reset_arrives_as_one_after_the_last_words() {
    let scene = Scene::direct();
    // Often the game has reset a connection before the host has seen it open.
    for player_resets in [true, false].repeat(50) {
        let (player, game) = scene.connect();
        let (mut one, other) = if player_resets { (player, game) } else { (game, player) };
        one.write_all(b"you are banned").unwrap();
        reset(one);
        assert_eq!(rest(&other), (b"you are banned".into(), Err(ErrorKind::ConnectionReset)));
    }
    scene.await_connections(0);
}

#[test]
fn a_writer_learns_that_its_reader_is_gone_however_full_the_buffers_are() {
    let scene = Scene::direct();
    for both_are_full in [false, true] {
        let (mut player, game) = scene.connect();
        if both_are_full {
            fill(&player);
            fill(&game);
        }
        drop(game);
        player.set_write_timeout(Some(PATIENCE)).unwrap();
        let error = io::copy(&mut io::repeat(0), &mut player).unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe),
            "{error}"
        );
        scene.await_connections(0);
    }
}

#[test]
fn stalled_connections_push_back_hold_up_nothing_else_and_lose_nothing() {
    let scene = Scene::direct();
    let (player, game) = scene.connect();
    let (up, down) = (fill(&player), fill(&game));

    let (other_player, other_game) = scene.connect();
    pass(&other_player, &other_game, b"up");
    pass(&other_game, &other_player, b"down");
    exchange(&socket(), scene.guest.ports()[1].address, &scene.udp_game, b"a datagram");

    for (from, to, len) in [(&player, &game, up), (&game, &player, down)] {
        from.shutdown(Shutdown::Write).unwrap();
        assert!(rest(to) == (pattern(len), Ok(())));
    }
}

#[test]
fn connections_past_the_limit_wait_and_every_way_of_ending_frees_a_place() {
    let scene = Scene::direct();
    let mut held = Vec::from_iter((0..MAX_CONNECTIONS).map(|_| scene.connect()));
    let waiting = dial(scene.guest.ports()[0].address);
    scene.await_connections(MAX_CONNECTIONS);
    held.pop();
    pass(&waiting, &accept(&scene.game), b"at last");
    drop(waiting);
    for round in 0..4 * MAX_CONNECTIONS {
        let (player, game) = scene.connect();
        pass(&player, &game, b"hello");
        match round % 4 {
            0 => reset(player),
            1 => reset(game),
            2 => [player, game].into_iter().for_each(reset),
            _ => {}
        }
    }
    assert_eq!(scene.guest.drops().iter().find(|drop| drop.0 == "too_many_connections"), None);
}

#[test]
fn a_closed_port_resets_and_a_game_that_starts_later_is_reached() {
    // No other test binds this address, so the port stays free.
    let mut scene = Scene::new("127.0.0.31:0", false);
    let place = scene.game.local_addr().unwrap();
    scene.game = TcpListener::bind(any_port()).unwrap();
    let refused = TcpStream::connect(scene.guest.ports()[0].address);
    let end = refused.map_err(|error| error.kind()).and_then(|player| rest(&player).1);
    assert_eq!(end, Err(ErrorKind::ConnectionReset));
    await_drops(&scene.host, "refused", 1);
    wait_until("the guest is told", || scene.guest.closed_ports() == Some(vec![0]));
    scene.await_connections(0);

    scene.game = TcpListener::bind(place).unwrap();
    wait_until("the guest is told", || scene.guest.closed_ports() == Some(Vec::new()));
    let (player, game) = scene.connect();
    pass(&player, &game, b"hello");
}

#[test]
fn a_tunnel_that_ends_resets_what_it_has_cut_short() {
    let scene = Scene::direct();
    let (player, game) = scene.connect();
    pass(&game, &player, b"half of a file");
    drop(scene.host);
    for end in [&player, &game] {
        assert_eq!(rest(end).1, Err(ErrorKind::ConnectionReset));
    }
}

#[test]
fn a_connection_waits_for_the_host_and_reaches_only_what_that_forwards_by_tcp() {
    let (server, game) = (start_server(|_| ()), TcpListener::bind("[::1]:0").unwrap());
    let listen = (0..2).fold(Forwarding::new(), |all, _| all.port(Protocol::Both, [any_port()]));
    let guest = Tunnel::join_with(&address(&server), options("r", "Ada"), &listen).unwrap();
    let [player, stray] = [0, 1].map(|position| dial(guest.addresses()[position]));

    let to = game.local_addr().unwrap();
    let to = Forwarding::new().port(Protocol::Tcp, [to]).port(Protocol::Udp, [to]);
    let _host = Tunnel::host_with(&address(&server), options("r", "host"), &to).unwrap();
    pass(&player, &accept(&game), b"early");
    assert_eq!(rest(&stray).1, Err(ErrorKind::ConnectionReset));
    socket().send_to(b"to a TCP port", guest.addresses()[0]).unwrap();
    await_drops(&guest, "no_such_port", 2);
}

#[test]
fn a_guest_that_listens_where_the_host_connects_makes_no_loop() {
    let (server, tcp_at) = (start_server(|_| ()), |at| Forwarding::new().port(Protocol::Tcp, [at]));
    let guest =
        Tunnel::join_with(&address(&server), options("r", "Ada"), &tcp_at(any_port())).unwrap();
    let entry = guest.addresses()[0];
    let _host = Tunnel::host_with(&address(&server), options("r", "host"), &tcp_at(entry)).unwrap();
    let _player = TcpStream::connect(entry);
    wait_until("the loop is noticed", || guest.drops().iter().any(|drop| drop.0 == "looped"));
}

#[test]
fn a_slow_reader_gets_all_that_the_game_sent_before_it_went() {
    let (scene, bytes) = (Scene::direct(), pattern(600_000));
    for is_reset in [false, true] {
        let (mut player, mut game) = scene.connect();
        game.write_all(&bytes).unwrap();
        wait_until("the host's tunnel has taken it", || unsent(&game) == 0);
        if is_reset {
            reset(game)
        } else {
            drop(game)
        }
        let (mut arrived, mut piece) = (Vec::<u8>::new(), [0; 20_000]);
        while let Ok(len @ 1..) = player.read(&mut piece) {
            arrived.extend(&piece[..len]);
            // The first of these tell the host's tunnel that the game is gone, and the last may fail.
            let _ = player.write(b"keepalive");
            thread::sleep(Duration::from_millis(10));
        }
        assert!(arrived == bytes, "{} bytes arrived", arrived.len());
    }
}

/// By the column `tx_queue` of its line, which has its two ports.
fn unsent(stream: &TcpStream) -> u32 {
    let ends =
        [stream.local_addr(), stream.peer_addr()].map(|it| format!(":{:04X}", it.unwrap().port()));
    let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
    let mut rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let row = rows.find(|row| row[1].ends_with(&ends[0]) && row[2].ends_with(&ends[1]));
    row.map_or(u32::MAX, |row| u32::from_str_radix(&row[4][..8], 16).unwrap())
}
