//! Members in browsers: how long a page keeps its seat, and with whom it negotiates. `tests/web` has real ones.

use std::net::SocketAddr;

use pinhole::browser::{PageState, member_at};
use pinhole::{Event, LeaveReason, Options, RelayReason};

use crate::world::*;

fn browser() -> Options {
    Options::room(ROOM).browser(false)
}

fn room<const N: usize>(world: &mut World, options: [Options; N]) -> [PlayerId; N] {
    let players = options.map(|options| {
        let site = world.site(Nat::FullCone);
        world.join_at(site, &format!("p{site}"), options)
    });
    world.run(secs(3));
    players
}

/// A page goes through these states, and then runs no more. Gives the whole seconds until it has left, and why.
fn departure(states: &[PageState], restarts_server: bool) -> (u64, LeaveReason) {
    let mut world = World::new(0);
    let [observer, page] = room(&mut world, [Options::room(ROOM), browser()]);
    for &state in states {
        world.act(page, |member, now| member.set_page_state(now, state));
    }
    if restarts_server {
        world.start_server(1, Default::default());
        world.run(secs(10));
        world.broadcast(page, MIN_MESSAGE);
    }
    world.crash(page);
    let seconds = (0..700).find(|_| {
        world.run(secs(1));
        world.players[observer].leaves_seen() > 0
    });
    let reason = world.players[observer].events.iter().find_map(|(_, event)| match event {
        Event::MemberLeft { reason, .. } => Some(*reason),
        _ => None,
    });
    seconds.zip(reason).expect("it leaves")
}

/// The server looks once a second, so a member has gone up to that much after its time.
#[test]
fn a_closed_page_has_left_after_5_s_and_a_hidden_one_times_out_after_10_minutes() {
    use LeaveReason::*;
    use PageState::*;
    let departures = [
        departure(&[Hidden, Closing], false),
        departure(&[Hidden], false),
        departure(&[Hidden], true),
        departure(&[Closing, Visible], false),
    ];
    assert_eq!(departures, [(6, Left), (601, TimedOut), (601, TimedOut), (41, TimedOut)]);
}

#[test]
fn a_browser_and_a_native_member_are_relayed_and_probe_nothing() {
    let mut world = World::new(0);
    let packets = world.record(|world| {
        let [native, page] = room(world, [Options::room(ROOM), browser()]);
        world.chatter(secs(10), ms(100));
        for (from, to) in [(native, page), (page, native)] {
            assert_eq!(world.path(from, to).reason, Some(RelayReason::BrowserAndNative));
            assert!(world.players[to].count_from(from) > 90);
        }
        assert!(world.players[native].member.members()[0].is_browser);
    });
    assert!(packets.iter().all(|(_, packet)| is_server(packet.to) || is_server(packet.from)));
}

#[test]
fn only_browsers_that_may_go_direct_negotiate_and_probe_their_data_channels() {
    let mut world = World::new(0);
    let options = [browser(), browser(), browser().relay_only(true), Options::room(ROOM)];
    let players = room(&mut world, options);
    let ids = players.map(|player| world.id(player));
    for (from, to) in players.into_iter().flat_map(|from| ids.map(|to| (from, to))) {
        world.act(from, |member, now| member.negotiate(now, to, b"offer")).unwrap();
    }
    world.run(secs(1));
    let heard = players.map(|player| {
        world.act(player, |member, _| {
            Vec::from_iter(std::iter::from_fn(|| member.poll_negotiation()))
        })
    });
    let offer = |from: usize| vec![(ids[from], Box::from(&b"offer"[..]))];
    assert_eq!(heard, [offer(1), offer(0), vec![], vec![]]);

    let probed = world.act(players[0], |member, now| {
        ids.into_iter().for_each(|id| member.data_channel_opened(now, id));
        member.advance(now);
        Vec::from_iter(
            std::iter::from_fn(|| member.poll_transmit()).filter_map(|it| member_at(it.to)),
        )
    });
    assert_eq!(probed, [ids[1]]);
}

#[test]
fn a_browser_is_aimed_at_a_private_address_only_by_a_housemate() {
    let mut world = World::new(0);
    let [own, stranger] = room(&mut world, [browser(), browser()]);
    let housemate = world.join_at(world.players[own].site, "housemate", browser());
    world.run(secs(2));
    let allowed = |of: PlayerId| {
        let addresses = [
            "203.0.113.9:9",
            "192.168.1.1:9",
            "127.0.0.1:9",
            "[::ffff:127.0.0.1]:9",
            "169.254.0.9:9",
            "224.0.0.1:9",
        ];
        let may_probe = |text: &str| {
            world.players[own].member.may_probe(world.id(of), text.parse::<SocketAddr>().unwrap())
        };
        addresses.map(may_probe)
    };
    assert_eq!(allowed(stranger), [true, false, false, false, false, false]);
    assert_eq!(allowed(housemate), [true, true, false, false, false, false]);
}
