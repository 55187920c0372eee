//! The formats: the published test vectors, and what parsers make of other bytes.

#[path = "wire/lobby.rs"]
mod lobby;

use std::fmt::Write;
use std::net::SocketAddr;

use pinhole::internal::crypto::{
    Initiator, KeyPair, Password, PasswordKey, PathKeys, Random, Responder, RoomKey, Sealer,
    SecretKey, Verifier,
};
use pinhole::internal::wire::*;

fn address(text: &str) -> SocketAddr {
    text.parse().unwrap()
}

fn echo(random: u32, counts: bool) -> Echo {
    Echo { token: ProbeToken::from_random(random), counts }
}

fn node() -> Node {
    let addresses = ["198.51.100.7:7840", "[2001:db8::7]:7840"].map(|text| text.parse().unwrap());
    Node { addresses: addresses.into(), url: Some("wss://b.example/".into()) }
}

fn join() -> Join {
    Join {
        features: Default::default(),
        lobby: Default::default(),
        redirected: false,
        room: Name::new("lobby").ok(),
        create: Some(8),
        timeout: None,
        role: Some(Role::Host),
        name: Name::new("A").unwrap(),
        path_key: *KeyPair::new([3; 32]).public(),
        relay_only: false,
        rtt_ms: 40,
        offered: vec![address("192.168.1.2:5000")],
        resumption: Some(Resumption { ticket: vec![0x77; 4], live: true }),
        secret_check: None,
        unnamed: false,
        token: Some(b"a.b.c"[..].into()),
    }
}

fn update() -> [Record; 4] {
    let other = Profile {
        may_host: false,
        quality: Default::default(),
        is_silent: false,
        features: Default::default(),
        seat: Seat { slot: 0, generation: 1 },
        id: MemberId(0xbbbb_bbbb_bbbb_bbbb),
        path_key: *KeyPair::new([4; 32]).public(),
        relay_only: false,
        rtt_ms: 25,
        name: Name::new("B").unwrap(),
        candidates: vec![address("203.0.113.9:6000"), address("[2001:db8::9]:6000")],
    };
    let (seat, id) = (Seat { slot: 1, generation: 1 }, MemberId(0xaaaa_aaaa_aaaa_aaaa));
    [
        Record::Welcome(Welcome {
            features: Default::default(),
            fallbacks: vec![node()],
            clock: None,
            game: None,
            seat,
            id,
            observed: address("198.51.100.7:5000"),
            relay_only: false,
            grace_ms: 30_000,
            ticket: vec![0x88; 4],
            name: join().name,
            room: join().room.unwrap(),
            settings: Settings {
                number: 7,
                owner: Some(id),
                limit: 8,
                star: true,
                ..Settings::default()
            },
            host: Some(id),
        }),
        Record::Member(other),
        Record::Route { slot: 0, echo: Some(echo(0x1234_5678, true)) },
        Record::Left { id: MemberId(0xcccc_cccc_cccc_cccc), code: CloseCode::TIMED_OUT },
    ]
}

fn update_bytes() -> Vec<u8> {
    let mut bytes = Vec::new();
    update().iter().for_each(|record| record.put(&mut bytes));
    bytes
}

fn report() -> Report {
    let heard = [(0, echo(0x0bad_cafe, true)), (9, echo(0x0000_0010, false))].into_iter().collect();
    Report {
        number: 1,
        applied: 0,
        rtt_ms: 40,
        offered: join().offered,
        heard,
        quality: Default::default(),
        page: Default::default(),
    }
}

fn status() -> Status {
    let direct = PathStatus { reason: None, rtt: 125, incoming_loss: Some(3) };
    let relayed = PathStatus { reason: Some(RelayReason::Lost), rtt: 650, incoming_loss: None };
    Status { loss: 1, paths: vec![(0, direct), (9, relayed)] }
}

fn probe() -> Probe {
    let (token, echo) = (ProbeToken::from_random(0x1234_5678), Some(echo(0x0bad_cafe, false)));
    Probe {
        token,
        lan: false,
        patience_ms: 4500,
        stamp: 1_000_000,
        echo,
        echo_stamp: 2_000_000,
        sent: 12,
        full_sent: 3,
        lossy: false,
    }
}

/// Calls `each` with one frame of every type.
fn sample_frames(mut each: impl FnMut(&str, Frame<'_>)) {
    let parcel = &Parcel { number: 300, class: Class::Message, body: b"hi" }.encode();
    each("padding", Frame::Padding(3));
    each("ping", Frame::Ping(7));
    each("pong", Frame::Pong(7));
    each("close", Frame::Close { code: CloseCode::BAD_REQUEST, text: b"no" });
    each("broadcast", Frame::Broadcast { table: 2, parcel });
    let seats = [Seat { slot: 0, generation: 1 }, Seat { slot: 9, generation: 2 }];
    Seats::in_lists(seats, parcel.len(), |to| each("send_to", Frame::SendTo { to, parcel }));
    each("relayed", Frame::Relayed { from: seats[1], parcel });
    each("direct", Frame::Direct { parcel });
    each("probe", Frame::Probe(probe()));
    each("update", Frame::Update { number: 0, part: 0, last: 0, bytes: &update_bytes() });
    each("update_ack", Frame::UpdateAck { number: 0, parts: [0].into_iter().collect() });
    each("report", Frame::Report(&report().encode()));
    each("report_ack", Frame::ReportAck(1));
    each("challenge", Frame::Challenge(7));
    each("response", Frame::Response(7));
    each("limited", Frame::Limited(Limit::Room));
    each("inquiry", Frame::Inquiry);
    each("status", Frame::Status(&status().encode()));
    each("resume", Frame::Resume(&[]));
    each("resume_elsewhere", Frame::Resume(&node().encode()));
    each("order_set", Frame::Order(Order::Set { number: 7, limit: 4, locked: true }));
    each("order_remove", Frame::Order(Order::Remove(MemberId(0xbbbb_bbbb_bbbb_bbbb))));
}

fn vectors() -> String {
    let mut text = String::new();
    let mut line =
        |name: &str, bytes: &[u8]| writeln!(text, "{name} = {}", hex::encode(bytes)).unwrap();
    let (client, server, attempt) =
        (KeyPair::new([1; 32]), KeyPair::new([2; 32]), 0x0102_0304_0506_0708);
    line("client_ephemeral_private", &Random::from_seed(1).bytes::<32>());
    line("server_ephemeral_private", &Random::from_seed(2).bytes::<32>());
    line("server_public", server.public());

    let (mut initiator, ephemeral) = Initiator::start(&client, &mut Random::from_seed(1));
    let (mut responder, reply) =
        Responder::start(&server, &mut Random::from_seed(2), &ephemeral).unwrap();
    initiator.read_reply(&reply).unwrap();
    let (finish, client_keys) = initiator.finish(&join().encode());
    let (_, _, server_keys) = responder.finish(&finish).unwrap();
    line(
        "retry",
        &Handshake::Retry { cookie: [0xc0; 16], observed: address("198.51.100.7:5000") }
            .encode(attempt),
    );
    line("hello", &Handshake::Hello { cookie: [0xc0; 16], ephemeral, nonce: 0 }.encode(attempt));
    line("reply", &Handshake::Reply { noise: &reply }.encode(attempt));
    line("join", &join().encode());
    line("finish", &Handshake::Finish { noise: &finish }.encode(attempt));
    line("versions", &Handshake::Versions { lowest: 1, highest: 1 }.encode(attempt));
    line(
        "busy",
        &Handshake::Busy { code: CloseCode::ADDRESS_LIMIT, difficulty: 0 }.encode(attempt),
    );
    let (cookie, difficulty) = ([0xc0; 16], 12);
    line(
        "busy_puzzle",
        &Handshake::Busy { code: CloseCode::SERVER_FULL, difficulty }.encode(attempt),
    );
    let nonce = (1..)
        .find(|&nonce| pinhole::internal::crypto::puzzle::strength(&cookie, nonce) >= difficulty)
        .unwrap();
    line("hello_solved", &Handshake::Hello { cookie, ephemeral, nonce }.encode(attempt));
    line("reset", &LinkId(0x01ab_cdef).reset());

    sample_frames(|name, frame| line(&format!("frame_{name}"), &frame.encode()));
    line(
        "link_up",
        &Sealer::new(client_keys.up, 0).datagram(Kind::Link, 0x01ab_cdef, &[Frame::Ping(7)]),
    );
    line(
        "link_down",
        &Sealer::new(server_keys.down, 5).datagram(Kind::Link, 0x01ab_cdef, &[Frame::Pong(7)]),
    );

    let (a, b) = (MemberId(0xaaaa_aaaa_aaaa_aaaa), MemberId(0xbbbb_bbbb_bbbb_bbbb));
    let path = PathKeys::derive((a, &KeyPair::new([3; 32])), (b, KeyPair::new([4; 32]).public()))
        .unwrap()
        .outgoing;
    line(
        "direct_a_to_b",
        &Sealer::new(path.key, 0).datagram(Kind::Direct, path.id, &[Frame::Probe(probe())]),
    );

    let body = &Fragment { index: 1, last: 1, bytes: b"hi" }.encode();
    line("fragment", &Parcel { number: 301, class: Class::Fragment, body }.encode());
    let [a, b] =
        [(a, 3), (b, 4)].map(|(id, key)| Party { id, path_key: *KeyPair::new([key; 32]).public() });
    let packet = b"\0\0\0\0\x0a\x02\x06\x07\0\0\x02hi";
    let body = &Segment { pair: Segment::pair_of(&a, &b), epoch: 0, receipt: 0, packet }.encode();
    let segment = Parcel { number: 0, class: Class::Segment, body };
    line("segment", &segment.encode());
    let room = RoomKey::derive("open sesame", Some("lobby"));
    line("secret_check", &room.check());
    let seal = |parcel: Parcel<'_>, to| {
        Parcel { body: &room.of(&a).seal(parcel, to, true), ..parcel }.encode()
    };
    line("sealed_message", &seal(Parcel { number: 300, class: Class::Message, body: b"hi" }, None));
    line("sealed_segment", &seal(segment, Some(&b)));

    let features = Features::KEY_UPDATE;
    line("join_with_key_update", &Join { features, ..join() }.encode());
    for (name, counter) in
        [("last_of_phase_0", 0xffff), ("phase_1", 0x1_0000), ("phase_65538", 0x1_0002_0003)]
    {
        let mut sealer = Sealer::new(SecretKey::from_bytes([7; 32]), counter);
        sealer.set_receiver(features);
        line(name, &sealer.datagram(Kind::Link, 0x01ab_cdef, &[Frame::Ping(7)]));
    }
    let late = Parcel { number: 0x2_0003, class: Class::Message, body: b"hi" };
    line("sealed_message_in_phase_2", &seal(late, None));
    lobby::vectors(&mut line);
    let body = &Signal::Birthday(BirthdaySignal::Met(50_000)).encode();
    line("signal", &Parcel { number: 302, class: Class::Signal, body }.encode());
    password_vectors(&mut line);
    text
}

fn password_vectors(line: &mut impl FnMut(&str, &[u8])) {
    let (client, server, attempt) =
        (KeyPair::new([1; 32]), KeyPair::new([2; 32]), 0x0102_0304_0506_0708);
    let password = Password::new("open sesame").unwrap();
    line("server_cpace_random", &Random::from_seed(3).bytes::<64>());
    line("client_cpace_random", &Random::from_seed(4).bytes::<64>());

    let (mut initiator, ephemeral) = Initiator::start(&client, &mut Random::from_seed(1));
    let (_, challenge) = Verifier::start(&password, &ephemeral, &mut Random::from_seed(3));
    let (random, payload) = (&mut Random::from_seed(2), challenge.encode());
    let (_, reply) = Responder::start_with_payload(&server, random, &ephemeral, &payload).unwrap();
    initiator.read_reply(&reply).unwrap();
    let bound = (&ephemeral, &initiator.hash());
    let (key, proof) =
        PasswordKey::prove(&password, &challenge, bound, &mut Random::from_seed(4)).unwrap();
    let (finish, keys) = initiator.finish(&proof.encode());
    line("password_challenge", &payload);
    line("password_reply", &Handshake::Reply { noise: &reply }.encode(attempt));
    line("password_handshake_hash", bound.1);
    line("password_proof", &proof.encode());
    line("password_finish", &Handshake::Finish { noise: &finish }.encode(attempt));
    let mut sealer = Sealer::new(key.mix(&keys).down, 0);
    line("password_link_down", &sealer.datagram(Kind::Link, 0x01ab_cdef, &[Frame::Pong(7)]));
}

#[test]
fn the_published_vectors_are_what_the_code_produces() {
    let published = include_str!("../docs/internals/test-vectors.txt").lines();
    let published: Vec<_> =
        published.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let produced = vectors();
    assert!(produced.lines().eq(published), "the code produces:\n{produced}");
}

#[test]
fn everything_reads_back_as_it_was_written() {
    sample_frames(|_, frame| assert_eq!(frames(&frame.encode()).collect::<Vec<_>>(), [Ok(frame)]));
    assert_eq!(records(&update_bytes()).collect::<Vec<_>>(), update().map(Ok));
    assert_eq!(Join::decode(&join().encode()), Ok(join()));
    let with_secret = Join { secret_check: Some([5; 16]), ..join() };
    assert_eq!(Join::decode(&with_secret.encode()), Ok(with_secret));
    assert_eq!(Report::decode(&report().encode()), Ok(report()));
    assert_eq!(Status::decode(&status().encode()), Ok(status()));
    for number in (0..54).map(|bits| (1 << bits) - 1) {
        let parcel = Parcel { number, class: Class::Message, body: b"x" };
        assert_eq!(Parcel::decode(&parcel.encode()), Ok(parcel));
    }
}

#[test]
fn what_later_versions_may_add_is_skipped_unless_it_is_critical() {
    let item =
        |kind: u16, body: &[u8]| [&(kind << 11 | body.len() as u16).to_be_bytes(), body].concat();
    let plaintext = [item(30, b"new"), item(1, b"\0\0\0\x07more")].concat();
    assert_eq!(frames(&plaintext).collect::<Vec<_>>(), [Ok(Frame::Padding(3)), Ok(Frame::Ping(7))]);
    assert_eq!(records(&[item(30, b"new"), update_bytes()].concat()).count(), 4);
    assert_eq!(Report::decode(&[report().encode(), vec![0, 0, 0, 1, 2]].concat()), Ok(report()));
    assert_eq!(Signal::decode(Parcel::decode(&[3, 200, 1]).unwrap().body), Ok(None));
    assert_eq!(Join::decode(&[join().encode(), item(15, b"new")].concat()), Ok(join()));
    assert!(Join::decode(&[join().encode(), item(31, b"new")].concat()).is_err());
}

#[test]
fn the_largest_report_fits_in_one_datagram() {
    let heard = (1..=254).map(|slot| (slot, echo(u32::MAX, true))).collect();
    let report =
        Report { heard, offered: vec![address("[2001:db8::1]:1"); MAX_OFFERED], ..report() };
    assert!(Frame::Report(&report.encode()).encode().len() <= MAX_FRAMES);
}

#[test]
fn the_largest_join_request_fits_in_one_datagram() {
    let name = Name::new(&"n".repeat(MAX_NAME)).unwrap();
    let join = Join {
        room: Some(name.clone()),
        name,
        offered: vec![address("[2001:db8::1]:1"); MAX_OFFERED],
        resumption: Some(Resumption { ticket: vec![0; MAX_CREDENTIALS - MAX_TOKEN], live: false }),
        token: Some(vec![0; MAX_TOKEN].into()),
        secret_check: Some([0; 16]),
        timeout: Some(Timeout::MAX),
        ..join()
    };
    let created = Join { room: parse_code("K7Q-M2X-PD9"), ..join.clone() };
    assert!(created.encode().len() <= 1158);
    assert!(Join { create: None, ..join }.encode().len() <= 1158);
}

#[test]
fn the_largest_status_fits_in_one_datagram() {
    let paths = (1..=254).map(|slot| (slot, status().paths[0].1)).collect();
    assert!(Frame::Status(&Status { paths, ..status() }.encode()).encode().len() <= MAX_FRAMES);
}

#[test]
fn mutated_input_is_read_or_refused_and_never_panics() {
    let mut samples = vec![join().encode(), report().encode(), update_bytes()];
    sample_frames(|_, frame| samples.push(frame.encode()));
    let (mut random, mut refused) = (Random::from_seed(0), 0);
    for sample in samples.iter().cycle().take(100_000) {
        let mut bytes = sample.clone();
        bytes[random.u32() as usize % sample.len()] = random.u32() as u8;
        bytes.truncate(random.u32() as usize % (2 * sample.len()));
        refused += frames(&bytes).filter(Result::is_err).count()
            + records(&bytes).filter(Result::is_err).count();
        let _ = (Join::decode(&bytes), Report::decode(&bytes), Parcel::decode(&bytes));
        let _ = (Fragment::decode(&bytes), Segment::decode(&bytes));
        let _ =
            (Handshake::decode(&bytes), Header::decode(&bytes), hello_of_another_version(&bytes));
    }
    assert!(refused > 50_000);
}
