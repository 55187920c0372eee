//! Nodes that move their rooms away before they exit.

use pinhole::Options;

use super::*;

/// Gives how long it took.
fn drain(world: &mut World, node: NodeId) -> std::time::Duration {
    let start = world.now;
    world.drain_node(node);
    while world.node(node).server.is_some() {
        world.chatter(ms(20), ms(20));
    }
    world.now - start
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_rolling_restart_loses_no_message_and_drops_nobody() {
    for (delay, most) in [(1, ms(120)), (20, ms(220)), (100, ms(700))] {
        let mut world = World::clustered(delay);
        world.link_impairment = Impairment::delay_only(delay);
        mixed_room(&mut world);
        world.forgive();
        let start = world.now;
        for _ in 0..4 {
            let node = world.holder(ROOM);
            assert!(drain(&mut world, node) < secs(2));
            world.start_node(node);
            world.chatter(secs(1), ms(20));
        }
        assert!(world.longest_gap_of_all(start) <= most, "{:?}", world.longest_gap_of_all(start));
        world.run(secs(1));
        world.assert_all_delivered();
        assert_all_is_well(&mut world);
    }
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn reliable_messages_cross_a_move_once_and_in_order() {
    let mut world = World::clustered(0);
    let [sender, _, relayed, _] = mixed_room(&mut world);
    for number in 0..200_u8 {
        if number == 50 {
            world.drain_node(0);
        }
        world.act(sender, |member, now| member.broadcast_reliable(now, 1, &[number])).unwrap();
        world.run(ms(10));
    }
    world.run(secs(1));
    assert_ne!(world.holder(ROOM), 0);
    assert!(
        world.players[relayed].reliable_messages.iter().map(|message| message.data[0]).eq(0..200)
    );
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn many_rooms_leave_a_few_at_a_time_and_spread_over_the_other_nodes() {
    let mut world = World::clustered(0);
    for node in [1, 2] {
        world.drain_node(node);
    }
    world.run(secs(1));
    for player in 0..1200 {
        let options = Options::room(format!("r{}", player / 4)).relay_only(true);
        world.join_through(0, Nat::Public, options);
        world.run(ms(1));
    }
    for node in [1, 2] {
        world.start_node(node);
    }
    world.run(secs(2));
    world.drain_node(0);
    world.run(ms(60));
    let moving = world.operate_node(0, |node, _| node.census().rooms_handed_over);
    assert_eq!(moving, 512 / 4);
    world.run(secs(1));

    assert!(world.node(0).server.is_none());
    let members: Vec<_> =
        world.running_nodes().map(|(_, node)| node.rendezvous.census().members).collect();
    assert!(
        members.iter().sum::<usize>() == 1200 && members[0].abs_diff(members[1]) < 200,
        "{members:?}"
    );
    world.assert_nobody_left();
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_member_that_sleeps_through_two_drains_finds_its_room_again() {
    let mut world = World::clustered(0);
    world.run(secs(60));
    let [sleeper, ..] = mixed_room(&mut world);
    world.suspended.insert(sleeper);
    assert_eq!(drain(&mut world, 0).as_secs(), 5);
    let holder = world.holder(ROOM);
    drain(&mut world, holder);
    world.wake(sleeper);
    world.chatter(secs(6), ms(20));
    assert!(matches!(world.holders(ROOM)[..], [(_, 4)]));
    assert_all_is_well(&mut world);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_room_can_come_back_to_a_node_that_had_lost_it() {
    let mut world = World::clustered(0);
    world.drain_node(2);
    world.run(secs(60));
    let [sleeper, ..] = mixed_room(&mut world);
    world.suspended.insert(sleeper);
    world.freeze_node(0);
    world.chatter(secs(5), ms(20));
    world.thaw_node(0);
    world.chatter(secs(1), ms(20));
    drain(&mut world, 1);
    // Its ticket is from node 0's own run, which must not take its absence for leaving.
    world.wake(sleeper);
    world.chatter(secs(3), ms(20));
    assert_eq!(world.holders(ROOM), [(0, 4)]);
    assert_all_is_well(&mut world);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn newcomers_are_sent_on_by_a_draining_node() {
    let mut world = World::clustered(0);
    let [sleeper, ..] = mixed_room(&mut world);
    world.suspended.insert(sleeper);
    world.drain_node(0);
    for room in [ROOM, "new"] {
        let player = visit(&mut world, 0, Options::room(room));
        assert!(world.is_in_room(player));
    }
    assert!(matches!(world.holders(ROOM)[..], [(0, 4), (_, 4)]));
    assert_ne!(world.holder("new"), 0);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn without_the_directory_a_node_serves_its_rooms_until_the_drains_time_is_up() {
    let mut world = World::clustered(0);
    mixed_room(&mut world);
    world.set_lines(Line::Refused);
    let start = world.now;
    assert_eq!(drain(&mut world, 0), secs(25));
    assert!(world.longest_gap_of_all(start) < ms(200));
    world.set_lines(GOOD_LINE);
    world.chatter(secs(8), ms(100));
    assert_all_is_well(&mut world);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn nodes_that_all_drain_at_once_all_exit() {
    let mut world = World::clustered(0);
    mixed_room(&mut world);
    (0..3).for_each(|node| world.drain_node(node));
    world.run(secs(1));
    assert_eq!(world.running_nodes().count(), 0);
    assert_eq!(world.cluster().redis.call::<usize>(&["HLEN", "pinhole:nodes"]), 0);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_drain_finds_a_node_that_has_only_just_started() {
    let mut world = World::clustered(0);
    for node in [1, 2] {
        world.drain_node(node);
    }
    mixed_room(&mut world);
    world.start_node(1);
    world.run(ms(2));
    drain(&mut world, 0);
    assert_eq!(world.holders(ROOM), [(1, 4)]);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_drain_drops_nobody_for_the_limit_on_an_address() {
    let rules = limited(|limits| limits.address_members = 2);
    let mut world = World::clustered_with(0, rules, std::time::Duration::ZERO);
    world.drain_node(2);
    world.run(secs(1));
    let site = world.site(Nat::PortRestricted);
    let players = [0, 0, 1, 1].map(|node| {
        world.dialled = vec![node_address(node)];
        let name = format!("p{}", world.players.len());
        let player = world.join_at(site, &name, Options::room(format!("r{node}")));
        world.run(secs(1));
        player
    });
    assert!(players.iter().all(|&player| world.is_in_room(player)));
    world.drain_node(0);
    world.run(secs(6));
    assert_eq!(players.map(|player| world.players[player].error()), [None, None, None, None]);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_lock_that_is_set_while_the_room_moves_holds() {
    let mut lost = Vec::new();
    for after in (0..200).step_by(10) {
        let mut world = World::clustered(0);
        world.run(secs(60));
        let owner = visit(&mut world, 0, Options::create());
        let code = world.room_of(owner).name;
        let guest = visit(&mut world, 0, Options::code(&code));
        world.drain_node(0);
        world.run(ms(after));
        world.act(owner, |member, now| member.set_locked(now, true)).unwrap();
        world.run(secs(5));
        lost.extend((!world.room_of(guest).locked).then_some(after));
    }
    assert_eq!(lost, [0; 0]);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_newcomer_whose_welcome_is_lost_as_the_drain_begins_is_one_member() {
    let mut world = World::clustered(0);
    mixed_room(&mut world);
    let newcomer = world.join_through(0, Nat::Public, Options::room(ROOM));
    world.run(ms(110));
    world.offline.insert(newcomer);
    world.run(ms(11));
    world.offline.clear();
    world.drain_node(0);
    world.run(secs(2));
    assert!(world.is_in_room(newcomer));
    assert_all_is_well(&mut world);
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_created_star_moves_whole_though_its_host_comes_last() {
    for leave_node in [World::drain_node, World::kill_node] {
        let mut world = World::clustered(0);
        world.run(secs(60));
        let host = visit(&mut world, 0, Options::create().host());
        let code = world.room_of(host).name;
        let guests =
            [1, 2].map(|node| visit(&mut world, node, Options::code(&code).relay_only(true)));
        world.suspended.insert(host);
        leave_node(&mut world, 0);
        world.run(secs(10));
        world.wake(host);
        world.run(secs(6));

        assert!(matches!(world.holders(&code)[..], [(_, 3)]));
        assert_all_is_well(&mut world);
        for guest in guests {
            assert_eq!(world.room_of(guest).host, Some(world.id(host)));
            assert!(world.players[guest].received.keys().eq([&host]));
        }
    }
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn no_room_is_sent_off_while_the_directory_could_not_grant_it() {
    let mut world = World::clustered(0);
    mixed_room(&mut world);
    world.restart_redis();
    world.run(secs(1));
    world.drain_node(0);
    world.run(secs(1));
    assert_eq!(world.operate_node(0, |node, _| node.census().rooms_handed_over), 0);
    world.run(secs(3));
    assert!(matches!(world.holders(ROOM)[..], [(1 | 2, 4)]));
}

#[test]
#[ignore = "needs redis-server; run tools/test"]
fn a_password_is_proved_through_redirects_and_a_move_needs_none() {
    let rules = |text| pinhole::internal::rendezvous::Rules {
        password: pinhole::server::Password::new(text),
        ..Default::default()
    };
    let mut world = World::clustered_with(0, rules("first"), secs(0));
    for node in 0..3 {
        world.join_through(node, Nat::Public, Options::room(ROOM).password("first"));
        world.run(secs(1));
    }
    let holder = world.holder(ROOM);
    assert_eq!(world.holders(ROOM), [(holder, 3)]);

    for node in 0..3 {
        world.operate_node(node, |server, _| server.set_rules(rules("second")));
    }
    drain(&mut world, holder);
    world.run(secs(1));
    assert_eq!(world.holders(ROOM), [(world.holder(ROOM), 3)]);
    world.assert_nobody_left();
}
