//! What a member with real keys, or a stranger on the wire, cannot do to others.

use std::net::SocketAddr;

use pinhole::internal::crypto::{KeyPair, Random};
use pinhole::internal::drops::Dropped;
use pinhole::internal::meter::Meter;
use pinhole::internal::rendezvous::Rules;
use pinhole::internal::wire::*;
use pinhole::{Error, Event, Options, ServerKey, Via};

use crate::world::*;

fn stranger(port: u16) -> SocketAddr {
    SocketAddr::from(([203, 0, 113, 9], port))
}

#[test]
fn an_unproven_address_costs_no_state_and_no_public_key_operation() {
    let mut world = World::new(0);
    let good = world.proven_hello(stranger(1), 7, [9; 32]);
    let with_cookie = |cookie| Handshake::Hello { cookie, ephemeral: [9; 32], nonce: 0 }.encode(7);
    let mut other_attempt = good.clone();
    other_attempt[2] ^= 1;
    let refused = |world: &mut World, port, hello: Vec<u8>| {
        let answers = world.ask_server(stranger(port), hello);
        assert_eq!(answers[0][0], Kind::Retry.first_byte());
        let census = world.server().rendezvous.census();
        assert_eq!((census.handshakes, census.addresses), (0, 0));
    };
    refused(&mut world, 1, with_cookie([0; 16]));
    refused(&mut world, 1, with_cookie([1; 16]));
    refused(&mut world, 1, other_attempt);
    refused(&mut world, 2, good.clone());
    world.run(secs(20));
    refused(&mut world, 1, good);

    let fresh = world.proven_hello(stranger(1), 7, [9; 32]);
    for _ in 0..3 {
        assert_eq!(world.ask_server(stranger(1), fresh.clone())[0][0], Kind::Reply.first_byte());
    }
    assert_eq!(world.server().rendezvous.census().handshakes, 1);
}

#[test]
fn one_handshake_pays_for_only_a_few_bad_finishes() {
    let mut world = World::new(0);
    let hello = world.proven_hello(stranger(1), 7, [9; 32]);
    world.ask_server(stranger(1), hello);
    for _ in 0..100 {
        world.ask_server(stranger(1), Handshake::Finish { noise: &[1; 100] }.encode(7));
    }
    assert_eq!(world.server().drops().get(Dropped::Forged), 4);
}

#[test]
fn a_flood_of_full_size_hellos_is_mostly_answered_in_few_bytes() {
    let mut world = World::new(0);
    let mut hello = Handshake::Hello { cookie: [0; 16], ephemeral: [9; 32], nonce: 0 }.encode(7);
    hello.resize(MAX_DATAGRAM, 0);
    let (now, server) = (world.now, world.server.as_mut().unwrap());
    (0..50_000).for_each(|_| server.receive(now, &stranger(1).into(), &mut hello));
    let answers = server.settle(now);
    let full_size = answers.iter().filter(|(_, answer)| answer.len() == MAX_DATAGRAM).count();
    assert_eq!((answers.len(), full_size), (50_000, 2500));
    let billed = answers.iter().map(|(to, answer)| Meter::billed(&to.remote, answer.len()));
    assert_eq!(server.meter.sent(), billed.sum::<usize>() as u64);
}

#[test]
fn a_captured_datagram_that_wins_the_race_from_elsewhere_earns_only_a_challenge_no_longer_than_it()
{
    let mut world = World::new(0);
    let [friend] = world.settled([Nat::Public]);
    let mut victim = world.rogue(ROOM, "victim");
    let home = std::mem::replace(&mut victim.address, stranger(1));
    let report = Report {
        quality: Default::default(),
        page: Default::default(),
        number: 1,
        applied: 0,
        rtt_ms: 1,
        offered: Vec::new(),
        heard: Heard::default(),
    }
    .encode();
    let full_size = [Frame::Ping(0), Frame::filling_after(4)];
    let guess = [Frame::Response(7), Frame::Report(&report)];
    for (frames, answer) in [
        (&[Frame::Padding(0)][..], 0),
        (&[Frame::Ping(0)], 31),
        (&guess, 31),
        (&full_size, MAX_DATAGRAM),
    ] {
        victim.send(&mut world, frames);
        world.broadcast(friend, 500);
        let traffic = victim.listen(&mut world, ms(100));
        let to = |address| {
            traffic.iter().filter(move |packet| packet.to == address && packet.from == SERVER)
        };
        assert_eq!(to(stranger(1)).map(|packet| packet.bytes.len()).sum::<usize>(), answer);
        assert!(to(home).any(|packet| packet.bytes.len() > 500));
    }
    assert_eq!(world.server().rendezvous.room(ROOM).unwrap().members[1].address, home);
}

#[test]
fn a_member_speaks_only_under_its_own_name_and_only_in_its_own_room() {
    let mut world = World::new(0);
    world.start_server(1, Rules::default());
    let site = world.site(Nat::Public);
    let elsewhere = ["x", "y"]
        .map(|name| world.join_at(site, name, Options::room("elsewhere").relay_only(true)));
    world.run(secs(1));
    let traffic = world.record(|world| _ = world.settled([Nat::ServerOnly; 2]));
    let (a, b) = (2, 3);
    let link_of_a = traffic.iter().filter(|(_, packet)| packet.sender == Some(a));
    let mut link_of_a = link_of_a.filter_map(|(_, packet)| Header::decode(&packet.bytes).ok());
    let link_of_a = link_of_a.rfind(|header| header.kind == Kind::Link).unwrap().id;

    let mut rogue = world.rogue(ROOM, "rogue");
    let (own, seat_of_a) = (4, rogue.profiles().next().unwrap().seat);
    // The checks of every event fail on a message that comes under another's id.
    let parcel = |number| {
        Parcel { number, class: Class::Message, body: &Player::message(own, number as usize, 20) }
            .encode()
    };
    rogue.send(&mut world, &[Frame::Relayed { from: seat_of_a, parcel: &parcel(0) }]);
    (0..500).for_each(|_| rogue.send(&mut world, &[Frame::Padding(0)]));
    rogue.send_on(link_of_a, &mut world, &[Frame::Broadcast { table: 0, parcel: &parcel(1) }]);
    let every_seat =
        (0..8).flat_map(|slot| (0..4).map(move |generation| Seat { slot, generation }));
    Seats::in_lists(every_seat, 30, |to| {
        rogue.send(&mut world, &[Frame::SendTo { to, parcel: &parcel(2) }])
    });
    world.run(secs(1));

    for player in [a, b].map(|id| &world.players[id]) {
        assert_eq!((player.count_from(own), player.arrival(own, 2).is_some()), (1, true));
    }
    assert_eq!(elsewhere.map(|id| world.players[id].received.len()), [0, 0]);
    assert_eq!(world.server().drops().get(Dropped::Forged), 1);
}

#[test]
fn false_candidates_and_reports_cut_no_path_and_aim_only_the_probe_budget() {
    let mut world = World::new(0);
    let honest = world.settled([Nat::Public, Nat::PortRestricted, Nat::Public]);
    let mut rogues: Vec<_> = (0..20).map(|n| world.rogue(ROOM, &format!("rogue {n}"))).collect();
    let (victim, started) = (stranger(0).ip(), world.now);
    let mut traffic = Vec::new();
    for round in 0..500 {
        let rogue = &mut rogues[round % 20];
        let mut offered: Vec<_> = (0..5).map(|n| stranger(1 + 5 * round as u16 + n)).collect();
        offered.push(rogue.profiles().next().unwrap().candidates[0]);
        let guess =
            |slot| (slot, Echo { token: ProbeToken::from_random(world.rng.0.u32()), counts: true });
        let heard = (0..30).map(guess).collect();
        rogue.report(&mut world, offered, heard);
        traffic.extend(
            world
                .record(|world| honest.iter().for_each(|&id| _ = world.broadcast(id, 1000)))
                .into_iter()
                .map(|(_, packet)| packet),
        );
        // Each reads its own mail, so that its next report is based on the latest update.
        let heard = rogue.listen(&mut world, ms(20));
        rogues
            .iter_mut()
            .enumerate()
            .filter(|&(n, _)| n != round % 20)
            .for_each(|(_, other)| other.read(&mut world, &heard));
        traffic.extend(heard);
    }
    let seconds = (world.now - started).as_secs_f64();
    for sender in honest {
        let aimed: Vec<_> = traffic
            .iter()
            .filter(|packet| packet.sender == Some(sender) && packet.to.ip() == victim)
            .collect();
        let rate = aimed.len() as f64 / seconds;
        assert!((100.0..510.0).contains(&rate), "{rate}");
        assert!(aimed.iter().all(|packet| packet.bytes.len() < 60), "only small probes go there");
        for other in honest.into_iter().filter(|&other| other != sender) {
            assert_eq!(
                (world.path(sender, other).via, world.path_changes(sender, other)),
                (Via::Direct, 1)
            );
        }
    }
    world.run(secs(1));
    world.assert_all_delivered();
}

fn key(byte: u8) -> ServerKey {
    hex::encode(KeyPair::new([byte; 32]).public()).parse().unwrap()
}

#[test]
fn a_pinned_client_tells_another_server_nothing() {
    let mut world = World::new(0);
    let site = world.site(Nat::Public);
    let pinning = |keys: &[u8]| {
        keys.iter().map(|&byte| key(byte)).fold(Options::room(ROOM), Options::server_key)
    };
    let traffic = world.record(|world| {
        world.join_at(site, "wary", pinning(&[1, 2]));
        world.run(secs(1));
    });
    assert_eq!(world.players[0].error(), Some(Error::WrongServer(key(SERVER_KEY))));
    assert!(traffic.iter().all(|(_, packet)| packet.bytes[0] != Kind::Finish.first_byte()));

    let rotating = world.join_at(site, "rotating", pinning(&[1, SERVER_KEY]));
    world.run(secs(1));
    assert!(world.is_in_room(rotating));
}

#[test]
fn a_member_never_takes_its_ticket_to_a_server_with_another_key() {
    let mut world = World::new(0);
    let [member] = world.settled([Nat::Public]);
    let clocks = (world.now, std::time::SystemTime::now());
    world.server = Some(Server::new(clocks, 1, 2, Rules::default(), Random::from_seed(1)));
    let traffic = world.record(|world| world.run(secs(15)));
    assert!(traffic.iter().any(|(_, packet)| packet.bytes[0] == Kind::Reply.first_byte()));
    assert!(traffic.iter().all(|(_, packet)| packet.bytes[0] != Kind::Finish.first_byte()));
    assert_eq!(world.players[member].count(|event| *event == Event::ServerLost), 1);
    assert_eq!(world.players[member].error(), Some(Error::TicketRefused));
}
