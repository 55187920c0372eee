//! Every fault of a cluster at once, in seeded matches.

use pinhole::Options;

use super::*;

fn strike(world: &mut World) {
    let holders = world.holders(ROOM);
    let any = world.dice.within(0..3);
    let node = holders.first().filter(|_| world.dice.chance(0.7)).map_or(any, |&(node, _)| node);
    let is_running = world.running_nodes().any(|(running, _)| running == node);
    let bad_line =
        world.dice.pick(&[Line::Refused, Line::Silent, Line::Open(ms(800)), Line::Open(ms(1500))]);
    match world.dice.within(0..14) {
        0 => world.kill_node(node),
        1 => world.start_node(node),
        2 | 3 if is_running => world.drain_node(node),
        4 => world.freeze_node(node),
        5 => world.node(node).line = bad_line,
        6 => world.node(node).offline = true,
        7 => world.set_lines(bad_line),
        8 => world.cluster().redis.call(&["SAVE"]),
        9 => world.restart_redis(),
        10 => world.set_lines(GOOD_LINE),
        _ => heal(world, any),
    }
}

fn heal(world: &mut World, node: NodeId) {
    (world.node(node).offline, world.node(node).line) = (false, GOOD_LINE);
    world.thaw_node(node);
    if world.node(node).server.is_none() {
        world.start_node(node);
    }
}

fn play(seed: u64) {
    let mut world = World::clustered_with(seed, Default::default(), secs(seed % 3));
    let delay = world.dice.pick(&[1, 20, 100]);
    world.link_weather = Weather::calm(delay);
    let size = world.dice.within(2..6);
    for _ in 0..size {
        let (node, kind) = (world.dice.within(0..3), world.dice.pick(&Nat::ALL));
        let player = world.join_through(node, kind, Options::room(ROOM));
        if world.dice.chance(0.15) {
            world.sites[world.players[player].site].udp = (false, false);
        }
    }
    world.chatter(secs(5), ms(100));

    world.link_weather.loss = world.dice.pick(&[0.0, 0.02, 0.15]);
    // With the time to recover, nobody is apart from the others for the 40 s that mean leaving.
    let calm_at = world.now + secs(20);
    while world.now < calm_at {
        strike(&mut world);
        let pause = world.dice.up_to(secs(3)).min(calm_at - world.now);
        world.chatter(pause, ms(100));
    }
    world.link_weather = Weather::calm(delay);
    for _ in 0..15 {
        (0..3).for_each(|node| heal(&mut world, node));
        world.chatter(secs(1), ms(100));
    }

    assert_all_is_well(&mut world);
    assert_eq!(world.holders(ROOM), [(world.holder(ROOM), size)]);
    assert!(world.players.iter().all(|player| player.known.len() == size - 1));
}

#[test]
fn a_rooms_members_end_up_on_one_node_once_the_faults_stop() {
    for_seeds(100, play);
}
