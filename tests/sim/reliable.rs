//! Reliable messages on slow and bad networks, and their back-pressure.

use std::time::Duration;

use pinhole::{Error, MAX_RELIABLE_MESSAGE, Options, Via};

use crate::world::*;

const MIB: usize = MAX_RELIABLE_MESSAGE;

/// Two players with this round trip between them.
pub fn pair(seed: u64, via: Via, rtt_ms: u64) -> World {
    let mut world = World::new(seed);
    world.path_impairment = Impairment::delay_only(rtt_ms / 2);
    // A direct path stays in use only while the relay is no better.
    let to_server = ms(rtt_ms) / if via == Via::Relay { 4 } else { 2 };
    world.link_impairment.delay = to_server;
    world.settled([if via == Via::Relay { Nat::ServerOnly } else { Nat::Public }; 2]);
    assert_eq!(world.path(0, 1).via, via);
    world
}

/// Prints the figures of docs/reference/messages.md, and gives the longest time.
fn over_seeds(what: &str, usual: u64, scenario: impl Fn(u64) -> Duration) -> Duration {
    let times = std::cell::RefCell::new(Vec::new());
    for_seeds(seeds(usual), |seed| times.borrow_mut().push(scenario(seed)));
    let mut times = times.into_inner();
    times.sort();
    println!("{what}: median {:?}, worst {:?}", times[times.len() / 2], times[times.len() - 1]);
    times[times.len() - 1]
}

#[test]
fn a_mebibyte_crosses_a_slow_lossy_path_in_time() {
    let message = text(0, MIB);
    for (via, queue) in [(Via::Direct, 150), (Via::Direct, 30), (Via::Relay, 150)] {
        let worst = over_seeds(&format!("1 MiB, {via}, queue of {queue} ms"), 20, |seed| {
            let mut world = pair(seed, via, 150);
            // On the relay, each of the two legs loses that much.
            (world.path_impairment.loss, world.link_impairment.loss) = (0.02, 0.02);
            world.uplinks.extend([0, 1].map(|id| (id, Bottleneck::new(1_000_000, ms(queue)))));
            world.send_reliable((0, 1), 0, &message).unwrap();
            let took = world.flush((0, 1), secs(20));
            assert!(world.received_reliable((0, 1), 0) == [&message]);
            took
        });
        assert!(worst < secs(15), "{worst:?}");
    }
}

#[test]
fn ten_thousand_lines_get_through_a_fifth_lost_each_way() {
    let lines: Vec<_> = (0..10_000).map(|number| text(number, 40)).collect();
    for via in [Via::Direct, Via::Relay] {
        over_seeds(&format!("10,000 lines, {via}"), 5, |seed| {
            let mut world = pair(seed, via, 40);
            // The direct path is given up in the course of it, and then both legs lose.
            (world.path_impairment.loss, world.link_impairment.loss) = (0.2, 0.2);
            lines.iter().for_each(|line| world.send_reliable((0, 1), 0, line).unwrap());
            let took = world.flush((0, 1), secs(15));
            assert!(world.received_reliable((0, 1), 0) == lines);
            took
        });
    }
}

#[test]
fn senders_that_share_a_thin_line_back_off() {
    let mut world = World::new(0);
    world.settled([Nat::Public; 5]);
    world.uplinks.insert(0, Bottleneck::new(1_000_000, ms(200)));
    world.broadcast_reliable(0, 0, &text(0, MIB / 2)).unwrap();
    let took: Duration = (1..5).map(|to| world.flush((0, to), secs(30))).sum();
    let Bottleneck { passed, dropped, .. } = world.uplinks[&0];
    println!("shared line: {took:?}, {dropped} dropped, {passed} passed");
    // The bytes alone take 16.8 s.
    assert!(took < secs(20) && dropped < passed / 6, "{took:?}, {dropped} of {passed}");
}

#[test]
fn relayed_channels_share_and_keep_within_the_relays_limits() {
    let mut world = World::new(0);
    world.link_impairment = Impairment::delay_only(1);
    world.settled([Nat::ServerOnly; 3]);
    let start = world.now;
    let traffic = world.record(|world| {
        (0..2).for_each(|_| world.broadcast_reliable(0, 0, &text(0, MIB)).unwrap());
        let [first, second] = [1, 2].map(|to| world.flush((0, to), secs(3)));
        assert!(first > secs(2) && second < ms(200), "{first:?}, then {second:?}");
    });
    let uploads =
        traffic.iter().filter(|(at, packet)| packet.sender == Some(0) && *at < start + secs(1));
    let bits: usize = uploads.map(|(_, packet)| 8 * packet.bytes.len()).sum();
    assert!((15_000_000..18_000_000).contains(&bits), "{bits}");
}

#[test]
fn every_channel_keeps_its_order_in_a_storm() {
    for_seeds(seeds(10), |seed| {
        let mut world = World::new(seed);
        let players = world.settled([Nat::Public, Nat::PortRestricted, Nat::ServerOnly]);
        let (loss, duplication, reordering) = (0.1, 0.1, 0.1);
        let storm = Impairment {
            loss,
            duplication,
            reordering,
            jitter: ms(30),
            ..Impairment::delay_only(20)
        };
        (world.path_impairment, world.link_impairment) =
            (Impairment { bursts: 0.002, ..storm }, storm);
        let mut sent = std::collections::BTreeMap::<_, Vec<_>>::new();
        for number in 0..600 {
            let (from, channel) = (world.rng.pick(&players), world.rng.pick(&[0, 1, 255]));
            let message = text(number, world.rng.pick(&[0, 0, 1, 30, 1200, 5000]));
            world.broadcast_reliable(from, channel, &message).unwrap();
            sent.entry((from, channel)).or_default().push(message);
            world.run(ms(10));
        }
        for ((from, channel), messages) in sent {
            for to in players.into_iter().filter(|&to| to != from) {
                world.flush((from, to), secs(60));
                assert!(world.received_reliable((from, to), channel) == messages);
            }
        }
        assert!(players.iter().all(|&id| world.resets(id).is_empty()));
    });
}

#[test]
fn a_first_message_takes_one_trip_and_passes_a_long_one_on_another_channel() {
    let mut world = pair(0, Via::Direct, 40);
    let start = world.now;
    for (from, to) in [(0, 1), (1, 0)] {
        world.send_reliable((from, to), 9, b"first").unwrap();
    }
    world.run(ms(100));
    assert!(world.players.iter().all(|player| player.reliable_messages[0].at == start + ms(20)));

    world.uplinks.insert(0, Bottleneck::new(1_000_000, ms(100)));
    world.send_reliable((0, 1), 0, &text(0, MIB)).unwrap();
    world.run(secs(1));
    (1..=255).for_each(|channel| world.send_reliable((0, 1), channel, &[channel]).unwrap());
    world.run(ms(500));
    assert!(
        (1..=255).all(|channel| world.received_reliable((0, 1), channel).ends_with(&[&[channel]]))
    );
    assert!(world.received_reliable((0, 1), 0).is_empty());
}

#[test]
fn a_suspended_member_pushes_back_holds_up_nobody_and_catches_up() {
    let mut world = World::new(0);
    let [sender, awake, asleep] = world.settled([Nat::Public; 3]);
    world.suspended.insert(asleep);
    let messages: Vec<_> = (0..4).map(|number| text(number, MIB / 2)).collect();
    for message in &messages {
        world.broadcast_reliable(sender, 0, message).unwrap();
        world.flush((sender, awake), secs(1));
    }
    assert_eq!(world.broadcast_reliable(sender, 0, b""), Err(Error::Backlog(world.id(asleep))));
    assert_eq!(world.unacknowledged((sender, awake)), 0);
    assert_eq!(world.unacknowledged((sender, asleep)), 4 * (MIB / 2 + 64));
    world.send_reliable((sender, awake), 1, b"on we go").unwrap();
    world.flush((sender, awake), ms(100));

    world.run(secs(30));
    world.wake(asleep);
    world.flush((sender, asleep), secs(4));
    assert!([awake, asleep].iter().all(|&to| world.received_reliable((sender, to), 0) == messages));
}

#[test]
fn a_game_that_takes_no_events_gets_a_bounded_amount_and_loses_nothing() {
    let mut world = World::new(0);
    let site = world.site(Nat::Public);
    world.join_at(site, "patient", Options::room(ROOM).reliable_backlog(16 * MIB));
    world.settled([Nat::Public]);
    world.players[1].polls = false;
    let messages: Vec<_> = (0..40).map(|number| text(number, MIB / 4)).collect();
    messages.iter().for_each(|message| world.send_reliable((0, 1), 0, message).unwrap());
    world.run(secs(60));
    assert_eq!(world.unacknowledged((0, 1)), (40 - 16) * (MIB / 4 + 64));
    world.send_reliable((1, 0), 0, b"it can still send").unwrap();
    world.flush((1, 0), ms(100));

    world.send_reliable((0, 1), 1, b"behind it all").unwrap();
    world.players[1].polls = true;
    world.act(1, |_, _| ());
    world.flush((0, 1), secs(3));
    assert!(world.received_reliable((0, 1), 0) == messages);
    assert_eq!(world.received_reliable((0, 1), 1), [b"behind it all"]);
}

#[test]
fn what_cannot_be_sent_is_refused_and_idle_channels_are_silent() {
    let mut world = pair(0, Via::Relay, 40);
    let too_long = world.send_reliable((0, 1), 0, &[0; MIB + 1]);
    assert_eq!(too_long, Err(Error::ReliableMessageTooLong(MIB + 1)));
    let twice = [world.id(1), world.id(0), world.id(1)];
    world.act(0, |member, now| member.send_reliable(now, &twice, 0, b"once")).unwrap();
    world.run(secs(1));
    assert_eq!(world.received_reliable((0, 1), 0), [b"once"]);

    let forwarded = |world: &World| world.server().total(|stats| stats.deliveries);
    let before = forwarded(&world);
    world.run(secs(60));
    assert_eq!(forwarded(&world), before);
    world.leave(0);
    assert_eq!(world.send_reliable((0, 1), 0, b""), Err(Error::NotInRoom));
}
