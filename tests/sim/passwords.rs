//! Who gets into a server that has a password, and what those who do not know it can learn.

use std::net::SocketAddr;
use std::time::Instant;

use pinhole::internal::crypto::{
    Initiator, KeyPair, LinkKeys, Opener, PasswordKey, Random, Responder, Sealer, Verifier,
};
use pinhole::internal::rendezvous::Rules;
use pinhole::internal::wire::*;
use pinhole::server::Password;
use pinhole::{Error, Event, Member, Options};

use crate::world::*;

const RIGHT: &str = "correct horse";
const ATTACKER: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::new(203, 0, 113, 66)), 9);

fn with_password(text: &str) -> Rules {
    Rules { password: Password::new(text), ..Rules::default() }
}

fn knowing(text: &str) -> Options {
    Options::room(ROOM).password(text)
}

fn refusals(world: &World, reason: &str) -> u64 {
    world.server().rendezvous.census().refusals.get(reason).copied().unwrap_or(0)
}

fn try_at(world: &mut World, site: usize, text: &str) -> Option<Error> {
    let player = world.join_at(site, &format!("p{}", world.players.len()), knowing(text));
    world.run(ms(130));
    assert_ne!(world.is_in_room(player), world.players[player].error().is_some());
    world.players[player].error()
}

#[test]
fn joins_lists_matches_and_codes_all_need_it_and_take_no_longer_for_it() {
    let mut world = World::with_rules(0, with_password(RIGHT));
    let owner = world.try_join("Ada", Options::create().public(true).password(RIGHT));
    let code = world.code_of(owner);
    let unknown = Options::code("K7Q-M2X-PD9");
    for options in [
        Options::room(ROOM),
        Options::code(&code),
        unknown,
        Options::quick_match(),
        Options::list(),
    ] {
        assert_eq!(world.refusal(options.clone()), Some(Error::PasswordNeeded));
        assert_eq!(world.refusal(options.password("wrong")), Some(Error::WrongPassword));
    }
    assert_eq!((refusals(&world, "password_needed"), refusals(&world, "wrong_password")), (5, 5));

    assert_eq!(world.listed_codes(Options::list().password(RIGHT)), [code.as_str()]);
    let matched = world.try_join("Bo", Options::quick_match().password(RIGHT));
    assert_eq!(world.code_of(matched), code);
}

#[test]
fn a_long_request_gets_through_a_network_that_loses_and_reorders() {
    for_seeds(seeds(10), |seed| {
        let mut world = World::with_rules(seed, with_password(RIGHT));
        (world.link_impairment.loss, world.link_impairment.jitter) = (0.1, ms(15));
        let player = world.arrive(knowing(RIGHT).property("map", [7; 3000]));
        assert_eq!(world.players[player].properties(None)["map"], [7; 3000]);
        let wrong = world.arrive(knowing("wrong"));
        assert_eq!(world.players[wrong].error(), Some(Error::WrongPassword));
        assert_eq!(refusals(&world, "wrong_password"), 1);
    });
}

#[test]
fn a_server_with_tokens_too_demands_both() {
    let mut world = World::with_rules(0, Rules { password: Password::new(RIGHT), ..with_tokens() });
    assert!(matches!(world.refusal(knowing(RIGHT)), Some(Error::TokenRefused(_))));
    let token = world.token("Ada", 60);
    let player = world.try_join("Ada", Options::room(ROOM).token(&token));
    assert_eq!(world.players[player].error(), Some(Error::PasswordNeeded));
    let player = world.try_join("Ada", knowing(RIGHT).token(token));
    assert!(world.is_in_room(player));
}

#[test]
fn a_new_password_ends_no_game_but_keeps_out_whoever_starts_again_with_the_old_one() {
    let mut world = World::with_rules(0, with_password(RIGHT));
    let [ada, bo] = ["Ada", "Bo"].map(|name| world.try_join(name, knowing(RIGHT).relay_only(true)));
    world.start_server(2, with_password("another"));
    world.run(secs(10));
    world.assert_nobody_left();
    assert_eq!(world.server().rendezvous.room(ROOM).unwrap().members.len(), 2);
    world.broadcast(ada, MIN_MESSAGE);
    world.run(ms(100));
    assert_eq!(world.players[bo].count_from(ada), 1);

    let (id, ticket) = (world.id(bo), world.players[bo].ticket());
    world.crash(bo);
    for (text, error) in [("", Error::PasswordNeeded), (RIGHT, Error::WrongPassword)] {
        let again = world.try_join("Bo", knowing(text).ticket(ticket.clone()));
        assert_eq!(world.players[again].error(), Some(error));
    }
    let again = world.try_join("Bo", knowing("another").ticket(ticket));
    assert_eq!(world.id(again), id);
}

#[test]
fn guesses_are_limited_by_address_and_then_tell_nothing() {
    let mut world = World::with_rules(0, with_password(RIGHT));
    let (guesser, friend) = (world.site(Nat::PortRestricted), world.site(Nat::PortRestricted));
    for _ in 0..10 {
        assert_eq!(try_at(&mut world, guesser, "wrong"), Some(Error::WrongPassword));
    }
    for text in ["wrong", RIGHT] {
        assert_eq!(try_at(&mut world, guesser, text), Some(Error::PasswordLimit));
    }
    assert!((0..20).all(|_| try_at(&mut world, friend, RIGHT).is_none()));
    world.run(secs(6));
    assert_eq!(try_at(&mut world, guesser, RIGHT), None);

    world.operate(|server, now| server.ban(now, "198.18.0.0/16".parse().unwrap(), None));
    for text in ["wrong", RIGHT] {
        assert_eq!(try_at(&mut world, friend, text), Some(Error::Banned));
    }
}

#[test]
fn many_guessers_share_a_total_and_keep_no_friend_out() {
    let mut world = World::with_rules(0, with_password(RIGHT));
    let guessers = [(); 40].map(|()| world.site(Nat::PortRestricted));
    for round in 0..10 {
        for site in guessers {
            world.join_at(site, &format!("g{round}-{site}"), knowing("wrong"));
        }
        world.run(secs(6));
    }
    // Each may try ten times. The total allows 120 at once, and 108 more in these 54 s.
    assert!((120..=228).contains(&refusals(&world, "wrong_password")));
    assert_eq!(refusals(&world, "wrong_password") + refusals(&world, "password_limit"), 400);

    for site in guessers {
        world.join_at(site, &format!("last-{site}"), knowing("wrong"));
    }
    let friend = world.site(Nat::PortRestricted);
    assert_eq!(try_at(&mut world, friend, "a typo"), Some(Error::WrongPassword));
    assert_eq!(try_at(&mut world, friend, RIGHT), None);
}

/// A client of the real server that says what a test wants.
struct Caller {
    initiator: Initiator,
    attempt: Attempt,
    ephemeral: PublicKey,
    challenge: PasswordChallenge,
}

impl Caller {
    fn start(world: &mut World) -> Caller {
        let (key, attempt) = (KeyPair::new([5; 32]), world.rng.0.u64());
        let (mut initiator, ephemeral) = Initiator::start(&key, &mut world.rng.0);
        let hello = world.proven_hello(ATTACKER, attempt, ephemeral);
        let reply = &world.ask_server(ATTACKER, hello)[0][10..];
        let (_, payload) = initiator.read_reply_with_payload(reply).unwrap();
        let challenge = PasswordChallenge::decode(&payload).unwrap();
        Caller { initiator, attempt, ephemeral, challenge }
    }

    fn guess(&self, text: &str) -> Vec<u8> {
        let (password, bound) =
            (Password::new(text).unwrap(), (&self.ephemeral, &self.initiator.hash()));
        let random = &mut Random::from_seed(0);
        PasswordKey::prove(&password, &self.challenge, bound, random).unwrap().1.encode()
    }

    /// Gives the code and the words with which this payload is refused.
    fn refusal(mut self, world: &mut World, payload: &[u8]) -> (CloseCode, String) {
        let (noise, keys) = self.initiator.finish(payload);
        let finish = Handshake::Finish { noise: &noise }.encode(self.attempt);
        let answer = open(Opener::new(keys.down), &world.ask_server(ATTACKER, finish)[0]).unwrap();
        match frames(&answer).next() {
            Some(Ok(Frame::Close { code, text })) => (code, String::from_utf8_lossy(text).into()),
            other => panic!("{other:?}"),
        }
    }
}

fn open(mut opener: Opener, datagram: &[u8]) -> Option<Vec<u8>> {
    let (header, mut copy) = (Header::decode(datagram).unwrap(), datagram.to_vec());
    Some(opener.open(header, &mut copy).ok()?.frames.to_vec())
}

#[test]
fn handshakes_that_were_started_together_get_no_more_guesses() {
    let mut world = World::with_rules(0, with_password(RIGHT));
    for caller in [(); 30].map(|()| Caller::start(&mut world)) {
        let guess = caller.guess("wrong");
        caller.refusal(&mut world, &guess);
    }
    assert_eq!((refusals(&world, "wrong_password"), refusals(&world, "password_limit")), (10, 20));
}

#[test]
fn a_released_client_is_told_in_words_and_a_made_up_ticket_stands_for_nothing() {
    let mut world = World::with_rules(0, with_password(RIGHT));
    world.try_join("Ada", knowing(RIGHT));
    let mut join = Join::new(Name::new(ROOM).unwrap(), Name::new("Eve").unwrap(), [1; 32]);
    let (code, words) = Caller::start(&mut world).refusal(&mut world, &join.encode());
    assert!(code == CloseCode::PASSWORD_NEEDED && words.contains("has a password"), "{words}");

    join.resumption = Some(Resumption { ticket: vec![0; 90], live: true });
    let (code, _) = Caller::start(&mut world).refusal(&mut world, &join.encode());
    assert_eq!(code, CloseCode::BAD_TICKET);
    join.create = Some(4);
    let (code, _) = Caller::start(&mut world).refusal(&mut world, &join.encode());
    assert_eq!(code, CloseCode::PASSWORD_NEEDED);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_node_that_has_just_started_looks_up_no_room_for_a_made_up_ticket() {
    let mut world = World::clustered_with(0, with_password(RIGHT), secs(0));
    world.join_through(1, Nat::Public, knowing(RIGHT));
    world.run(secs(1));
    world.node(0).line = Line::Open(ms(400));
    world.start_node(0);
    let mut join = Join::new(Name::new(ROOM).unwrap(), Name::new("Eve").unwrap(), [1; 32]);
    join.resumption = Some(Resumption { ticket: vec![0; 90], live: true });
    let (code, _) = Caller::start(&mut world).refusal(&mut world, &join.encode());
    assert_eq!(code, CloseCode::UNAVAILABLE);
}

/// A real member, whose datagrams all go to a test that poses as its server.
struct Victim {
    member: Member,
    now: Instant,
}

/// What an impostor has once its victim has sent a finish.
struct Catch {
    proof: PasswordProof,
    hash: [u8; 32],
    keys: LinkKeys,
    supplement: Vec<u8>,
}

impl Victim {
    fn new(options: Options) -> Victim {
        let now = Instant::now();
        Victim { member: Member::new(now, &[SERVER], &[], &options).unwrap(), now }
    }

    fn sent(&mut self) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.member.poll_transmit()).map(|it| it.bytes).collect()
    }

    fn tell(&mut self, mut datagram: Vec<u8>) -> Vec<Vec<u8>> {
        self.member.handle_datagram(self.now, SERVER, &mut datagram);
        self.sent()
    }

    /// Answers its latest hello with a payload that is made for its ephemeral key.
    fn catch(&mut self, payload: impl FnOnce(&PublicKey) -> Vec<u8>) -> Option<Catch> {
        let hello = self.sent().pop()?;
        let Ok((attempt, Handshake::Hello { ephemeral, .. })) = Handshake::decode(&hello) else {
            panic!("{hello:?}")
        };
        self.tell(Handshake::Retry { cookie: [1; 16], observed: ATTACKER }.encode(attempt));
        let (key, random) = (KeyPair::new([6; 32]), &mut Random::from_seed(1));
        let (mut responder, noise) =
            Responder::start_with_payload(&key, random, &ephemeral, &payload(&ephemeral)).unwrap();
        let hash = responder.hash();
        let sent = self.tell(Handshake::Reply { noise: &noise }.encode(attempt));
        let (_, payload, keys) = responder.finish(&sent.first()?[10..]).unwrap();
        let proof = PasswordProof::decode(&payload).unwrap();
        assert_eq!(payload, proof.encode(), "the finish holds nothing else");
        Some(Catch { proof, hash, keys, supplement: sent[1][10..].to_vec() })
    }

    /// Also gives what the impostor makes of the proof.
    fn catch_by_guessing(&mut self, guess: &str) -> Option<(Catch, Option<PasswordKey>)> {
        let mut verifier = None;
        let catch = self.catch(|ephemeral| {
            let (password, random) = (Password::new(guess).unwrap(), &mut Random::from_seed(2));
            let (started, challenge) = Verifier::start(&password, ephemeral, random);
            verifier = Some(started);
            challenge.encode()
        })?;
        let key = verifier.unwrap().check(&catch.proof, &catch.hash);
        Some((catch, key))
    }

    fn end(&mut self) -> Option<Error> {
        match self.member.poll_event() {
            Some(Event::Closed { error, .. }) => error,
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_server_without_a_password_is_told_nothing() {
    let mut victim = Victim::new(knowing(RIGHT));
    assert!(victim.catch(|_| Vec::new()).is_none());
    assert_eq!(victim.end(), Some(Error::ServerHasNoPassword));
    assert_eq!(World::new(0).refusal(knowing(RIGHT)), Some(Error::ServerHasNoPassword));
}

#[test]
fn an_impostor_who_guesses_wrong_can_neither_read_the_request_nor_answer_it() {
    let (catch, key) = Victim::new(knowing(RIGHT)).catch_by_guessing(RIGHT).unwrap();
    let request = open(Opener::new(key.unwrap().mix(&catch.keys).up), &catch.supplement).unwrap();
    assert!(request.windows(ROOM.len()).any(|it| it == ROOM.as_bytes()));

    let elsewhere = Node { addresses: [ATTACKER].into(), url: None }.encode();
    for (link, frame) in [
        (0x0100_0001, Frame::Update { number: 0, part: 0, last: 0, bytes: &[] }),
        (0, Frame::Resume(&elsewhere)),
        (0, Frame::Close { code: CloseCode::NO_SUCH_ROOM, text: b"" }),
    ] {
        let mut victim = Victim::new(knowing(RIGHT));
        let (catch, key) = victim.catch_by_guessing("wrong").unwrap();
        assert!(key.is_none() && open(Opener::new(catch.keys.up), &catch.supplement).is_none());
        let answer = Sealer::new(catch.keys.down, 0).datagram(Kind::Link, link, &[frame]);
        assert!(victim.tell(answer).is_empty());
        assert_eq!(victim.end(), Some(Error::WrongPassword));
    }
}

#[test]
fn an_impostor_who_stalls_gets_three_guesses_however_patient_the_game_is() {
    let mut victim = Victim::new(knowing(RIGHT).join_timeout(secs(3600)));
    let mut guesses = 0;
    while victim.catch_by_guessing("wrong").is_some() {
        guesses += 1;
        victim.now += secs(3);
        victim.member.advance(victim.now);
    }
    assert_eq!((guesses, victim.end()), (3, Some(Error::NoAnswer(SERVER))));
}

#[test]
fn a_man_in_the_middle_who_passes_the_exchange_on_gets_nowhere() {
    let mut world = World::with_rules(0, with_password(RIGHT));
    let (caller, mut victim) = (Caller::start(&mut world), Victim::new(knowing(RIGHT)));
    let catch = victim.catch(|_| caller.challenge.encode()).unwrap();
    let (code, _) = caller.refusal(&mut world, &catch.proof.encode());
    assert_eq!(code, CloseCode::WRONG_PASSWORD);
    assert!(open(Opener::new(catch.keys.up), &catch.supplement).is_none());
}
