//! `Tunnel` itself.

use std::collections::HashSet;

use pinhole::server::Server;
use pinhole::tunnel::{MAX_DATAGRAM, Tunnel};
use pinhole::{Client, Error, Event, Options, Via};

use super::*;

pub fn any_port() -> SocketAddr {
    "127.0.0.1:0".parse().unwrap()
}

fn host(server: &Server, to: &[SocketAddr]) -> Tunnel {
    Tunnel::host(&address(server), options("r", "host"), to).unwrap()
}

/// A guest that has heard from its host.
fn guest(server: &Server, name: &str, listen: &[SocketAddr]) -> Tunnel {
    let guest = Tunnel::join(&address(server), options("r", name), listen).unwrap();
    wait_until("the host has answered", || guest.host_ports().is_some());
    guest
}

pub fn await_drops(tunnel: &Tunnel, reason: &str, count: u64) {
    wait_until(&format!("{count} are {reason}"), || tunnel.drops().contains(&(reason, count)));
}

fn next<T>(tunnel: &Tunnel, pick: impl FnMut(Event) -> Option<T>) -> T {
    std::iter::from_fn(|| tunnel.wait(PATIENCE)).find_map(pick).expect("the event comes")
}

fn ending(tunnel: &Tunnel) -> Option<Error> {
    next(tunnel, |event| if let Event::Closed { error, .. } = event { Some(error) } else { None })
}

#[test]
fn datagrams_keep_their_boundaries_and_longer_ones_are_counted() {
    let server = start_server(|_| ());
    for (room, via) in [("direct", Via::Direct), ("relayed", Via::Relay)] {
        let (game, player) = (socket(), socket());
        let options = |name| options(room, name).relay_only(via == Via::Relay);
        let host = Tunnel::host(&address(&server), options("host"), &[at(&game)]).unwrap();
        let guest = Tunnel::join(&address(&server), options("guest"), &[any_port()]).unwrap();
        for end in [&host, &guest] {
            next(end, |event| {
                matches!(event, Event::Path { path, .. } if path.via == via).then_some(())
            });
        }
        let entry = guest.addresses()[0];
        let source = exchange(&player, entry, &game, b"first");
        for len in [MAX_DATAGRAM + 1, 65_507] {
            player.send_to(&vec![0; len], entry).unwrap();
            game.send_to(&vec![0; len], source).unwrap();
        }
        for len in [0, 1, 1097, 1098, 1400, MAX_DATAGRAM] {
            let bytes = Vec::from_iter((0..len).map(|index| (index % 251) as u8));
            assert_eq!(exchange(&player, entry, &game, &bytes), source);
        }
        [&host, &guest].into_iter().for_each(|end| await_drops(end, "too_long", 2));
    }
}

#[test]
fn each_socket_has_its_own_port_and_each_guest_its_own_ip_until_it_leaves() {
    let (server, games) = (start_server(|_| ()), [socket(), socket()]);
    let host = host(&server, &games.each_ref().map(at));
    let guests = ["Ada", "Bo"].map(|name| guest(&server, name, &[any_port(); 2]));
    let (players, mut sources) = ([socket(), socket()], Vec::new());
    for guest in &guests {
        for (&entry, game) in guest.addresses().iter().zip(&games) {
            for player in &players {
                let source = exchange(player, entry, game, b"hi");
                assert_eq!(Some(source.ip()), host.guest_ip(guest.id().unwrap()));
                sources.push(source);
            }
        }
    }
    assert_eq!(HashSet::<_>::from_iter(sources.iter().map(SocketAddr::port)).len(), 8);
    assert_ne!(sources[0].ip(), sources[4].ip());

    // Only the game's own socket can answer.
    games[1].send_to(b"from another port", sources[0]).unwrap();
    games[0].send_to(b"from the game", sources[0]).unwrap();
    assert_eq!(receive(&players[0]).0, b"from the game");

    let [ada, _bo] = guests;
    drop(ada);
    wait_until("her sockets are closed", || {
        sources[..4].iter().all(|&s| UdpSocket::bind(s).is_ok())
    });
    assert!(sources[4..].iter().all(|&source| UdpSocket::bind(source).is_err()));
}

#[test]
fn a_busy_socket_outlasts_any_number_of_brief_ones() {
    let (server, game, player) = (start_server(|_| ()), socket(), socket());
    let (_host, guest) = (host(&server, &[at(&game)]), guest(&server, "Ada", &[any_port()]));
    let entry = guest.addresses()[0];
    let source = exchange(&player, entry, &game, b"playing");
    let mut brief = HashSet::new();
    for _ in 0..300 {
        brief.insert(exchange(&socket(), entry, &game, b"query"));
        game.send_to(b"state", source).unwrap();
        assert_eq!(receive(&player).0, b"state");
    }
    let held = brief.iter().filter(|&&source| UdpSocket::bind(source).is_err()).count();
    assert!((127..150).contains(&held), "{held} sockets are open");
}

#[test]
fn ipv6_and_wildcard_addresses_work() {
    let (server, games) = (start_server(|_| ()), [socket_at("[::1]:0"), socket()]);
    let wildcard = SocketAddr::from(([0; 4], at(&games[1]).port()));
    let _host = host(&server, &[at(&games[0]), wildcard]);
    let guest = guest(&server, "Ada", &[any_port(), "[::1]:0".parse().unwrap()]);
    exchange(&socket(), guest.addresses()[0], &games[0], b"4 to 6");
    exchange(&socket_at("[::1]:0"), guest.addresses()[1], &games[1], b"6 to 4");
}

#[test]
fn the_game_may_start_late_and_restart() {
    // No other test binds this address, so the port stays free.
    let (server, place, other) = (start_server(|_| ()), at(&socket_at("127.0.0.4:0")), socket());
    let _host = host(&server, &[place, at(&other)]);
    let (guest, player) = (guest(&server, "Ada", &[any_port(); 2]), socket());
    for _ in 0..2 {
        (0..5).for_each(|_| _ = player.send_to(b"knock", guest.addresses()[0]).unwrap());
        exchange(&player, guest.addresses()[1], &other, b"behind those");
        exchange(&player, guest.addresses()[0], &socket_at(&place.to_string()), b"hello");
    }
}

#[test]
fn what_no_tunnel_would_send_is_only_counted() {
    let (server, game) = (start_server(|_| ()), socket());
    let host = host(&server, &[at(&game)]);
    let guest = guest(&server, "Ada", &[any_port(); 2]);
    let plain = Client::join(&address(&server), options("r", "plain")).unwrap();
    wait_until("it knows the host", || !plain.members().is_empty());
    for message in [&b""[..], "été".as_bytes(), b"\x80\x00", b"\xf9\x01", b"\xff", b"\x81\0\0hi"]
    {
        plain.broadcast(message).unwrap();
    }
    plain.broadcast_reliable(0, b"\x80\0\0reliable").unwrap();
    await_drops(&host, "not_tunnel", 6);
    await_drops(&host, "no_such_port", 1);

    socket().send_to(b"one port too many", guest.addresses()[1]).unwrap();
    await_drops(&guest, "no_such_port", 1);
    exchange(&socket(), guest.addresses()[0], &game, b"still there");
}

#[test]
fn a_guest_that_listens_where_the_host_forwards_makes_no_loop() {
    let server = start_server(|_| ());
    let guest = Tunnel::join(&address(&server), options("r", "Ada"), &[any_port()]).unwrap();
    let _host = host(&server, guest.addresses());
    wait_until("the host has answered", || guest.host_ports().is_some());
    socket().send_to(b"round and round", guest.addresses()[0]).unwrap();
    await_drops(&guest, "looped", 1);
}

#[test]
fn both_ends_join_a_named_room_again_when_their_places_are_lost() {
    // No other test binds this address, so the port is still free for the second server.
    let first = start_server(|config| config.listen = vec!["127.0.0.5:0".parse().unwrap()]);
    let (listen, game, player) = (first.addresses(), socket(), socket());
    let _host = host(&first, &[at(&game)]);
    let unnamed = Options::room("r").bind(any_port());
    let guest = Tunnel::join(&address(&first), unnamed, &[any_port()]).unwrap();
    let source = await_passage(&player, guest.addresses()[0], &game);
    drop(first);

    // It has another key, so no ticket is any good.
    let second = start_server(|config| config.listen = listen);
    next(&guest, |event| matches!(event, Event::MemberLeft { .. }).then_some(()));
    next(&guest, |event| matches!(event, Event::Joined { .. }).then_some(()));
    wait_until("both are back", || second.room("r").is_some_and(|room| room.members.len() == 2));
    assert_eq!(await_passage(&player, guest.addresses()[0], &game), source);
}

#[test]
fn the_host_owns_a_created_room_which_ends_with_it() {
    let (server, game) = (start_server(|_| ()), socket());
    let created = Options::create().bind(any_port());
    let host = Tunnel::host(&address(&server), created, &[at(&game)]).unwrap();
    let code =
        next(&host, |event| if let Event::Joined { code, .. } = event { code } else { None });
    let join = || {
        Tunnel::join(&address(&server), Options::code(&code).bind(any_port()), &[any_port()])
            .unwrap()
    };
    let (ada, bo) = (join(), join());
    wait_until("both are in", || host.members().len() == 2 && bo.id().is_some());
    host.remove(bo.id().unwrap()).unwrap();
    assert_eq!(ending(&bo), Some(Error::Removed));
    host.set_locked(true).unwrap();
    wait_until("the room is locked", || host.room().unwrap().locked);
    assert_eq!(ending(&join()), Some(Error::Locked));
    host.leave();
    assert_eq!([&host, &ada].map(ending), [None, Some(Error::HostLeft)]);
    assert_eq!((host.wait(PATIENCE), host.set_limit(2)), (None, Err(Error::NotInRoom)));
}

#[test]
fn addresses_that_cannot_work_are_refused_at_once() {
    let (server, taken) = (start_server(|_| ()), socket());
    let (server, options) = (address(&server), || options("r", "Ada"));
    for (refused, cure) in [
        (Tunnel::host(&server, options(), &[]), "from 1 to 64"),
        (Tunnel::join(&server, options(), &[any_port(); 65]), "from 1 to 64"),
        (Tunnel::host(&server, options(), &[any_port()]), "on which the game listens"),
        (Tunnel::join(&server, options(), &[at(&taken)]), "choose a free port"),
    ] {
        assert!(refused.unwrap_err().to_string().contains(cure), "{cure}");
    }
}

#[test]
fn the_two_loopback_addresses_stand_for_each_other() {
    let (server, game) = (start_server(|_| ()), socket_at("[::1]:0"));
    let host = host(&server, &[([127, 0, 0, 1], at(&game).port()).into()]);
    let guest = guest(&server, "Ada", &[any_port()]);
    let entry = SocketAddr::new(at(&game).ip(), guest.addresses()[0].port());
    exchange(&socket_at("[::1]:0"), entry, &game, b"6 to 6");
    assert_eq!(host.guest_ip(guest.id().unwrap()), None);
}

#[test]
fn a_loop_by_ipv6_ends_too() {
    let server = start_server(|_| ());
    let guest = Tunnel::join(&address(&server), options("r", "Ada"), &[any_port()]).unwrap();
    let _host = host(&server, &[format!("[::1]:{}", guest.addresses()[0].port()).parse().unwrap()]);
    wait_until("the host has answered", || guest.host_ports().is_some());
    socket().send_to(b"round and round", guest.addresses()[0]).unwrap();
    await_drops(&guest, "looped", 1);
}
