//! The byte streams on which a tunnel carries TCP.

use std::time::Duration;

use pinhole::Via;
use pinhole::internal::member::{MAX_STREAMS, StreamEvent, StreamId, Streams};
use pinhole::internal::rendezvous::Rules;

use crate::reliable::pair;
use crate::world::*;

const MIB: usize = 1 << 20;

/// Player 0 writes without end to each stream, and player 1 reads those that are not stalled.
struct Transfer {
    world: World,
    /// Repeats after a length that no packet or window has.
    pattern: Vec<u8>,
    written: Vec<(StreamId, usize)>,
    read: Vec<(StreamId, usize)>,
    stalled: usize,
}

impl Transfer {
    fn new(mut world: World, streams: usize) -> Transfer {
        (0..2).for_each(|id| world.act(id, |member, _| Streams(member).enable()));
        let to = world.id(1);
        let open = |_| (world.act(0, |member, now| Streams(member).open(now, to)).unwrap(), 0);
        let written = (0..streams).map(open).collect();
        Transfer { world, pattern: text(0, 65_521), written, read: Vec::new(), stalled: 0 }
    }

    /// Gives the rate at which the last stream was read, in Mbit/s.
    fn run(&mut self, duration: Duration) -> f64 {
        let Transfer { world, pattern, written, read, stalled } = self;
        let (end, before) = (world.now + duration, read.last().map_or(0, |last| last.1));
        while world.now < end {
            world.act(0, |member, now| {
                let mut streams = Streams(member);
                for (id, offset) in written.iter_mut() {
                    let mut stream = streams.get(*id).unwrap();
                    while let len @ 1.. = stream.write(&pattern[*offset % pattern.len()..]).unwrap()
                    {
                        *offset += len;
                    }
                }
                streams.flush(now);
            });
            world.run(ms(5));
            world.act(1, |member, now| {
                let mut streams = Streams(member);
                for event in streams.take_events() {
                    if let StreamEvent::Opened(id) = event {
                        read.push((id, 0));
                    }
                }
                for (id, offset) in read.iter_mut().skip(*stalled) {
                    let mut bytes = Vec::new();
                    streams.get(*id).unwrap().read(usize::MAX, &mut bytes).unwrap();
                    assert!(
                        bytes
                            .iter()
                            .zip(*offset..)
                            .all(|(&it, at)| it == pattern[at % pattern.len()])
                    );
                    *offset += bytes.len();
                }
                streams.flush(now);
            });
        }
        (8 * (read.last().unwrap().1 - before)) as f64 / duration.as_secs_f64() / 1e6
    }
}

/// Prints the figures of docs/guides/tunnel-a-game.md.
#[test]
fn a_stream_fills_seven_tenths_of_a_lossy_line() {
    for (via, rtt, queue, least) in [
        (Via::Direct, 50, 50, 7.0),
        (Via::Relay, 50, 50, 7.0),
        (Via::Direct, 100, 50, 7.0),
        // The library sends in bursts that fill such a queue.
        (Via::Direct, 50, 10, 5.0),
    ] {
        let rates = std::cell::RefCell::new(Vec::new());
        for_seeds(seeds(2), |seed| {
            let mut world = pair(seed, via, rtt);
            // On the relay, each of the two legs loses that much.
            (world.path_impairment.loss, world.link_impairment.loss) = (0.01, 0.01);
            world.uplinks.insert(0, Bottleneck::new(10_000_000, ms(queue)));
            rates.borrow_mut().push(Transfer::new(world, 1).run(secs(10)));
        });
        let mut rates = rates.into_inner();
        rates.sort_by(f64::total_cmp);
        let (median, worst) = (rates[rates.len() / 2], rates[0]);
        println!(
            "{via}, {rtt} ms, queue of {queue} ms: median {median:.2} Mbit/s, worst {worst:.2}"
        );
        assert!(worst >= least, "{worst}");
    }
}

#[test]
fn a_stream_backs_off_from_a_line_that_has_next_to_no_queue() {
    let mut world = pair(0, Via::Direct, 50);
    world.uplinks.insert(0, Bottleneck::new(10_000_000, ms(4)));
    let mut transfer = Transfer::new(world, 1);
    let rate = transfer.run(secs(10));
    let Bottleneck { passed, dropped, .. } = transfer.world.uplinks[&0];
    println!("{rate:.2} Mbit/s, {dropped} dropped, {passed} passed");
    assert!(dropped < passed / 15, "{dropped} of {passed}");
}

#[test]
fn streams_that_stall_take_a_window_each_and_hold_up_no_other() {
    let mut transfer = Transfer::new(pair(0, Via::Direct, 10), MAX_STREAMS);
    transfer.world.uplinks.insert(0, Bottleneck::new(200_000_000, ms(20)));
    transfer.stalled = MAX_STREAMS - 1;
    transfer.run(secs(4));
    let rate = transfer.run(ms(200));
    assert!(rate > 150.0, "{rate}");
    assert!(transfer.written[..MAX_STREAMS - 1].iter().all(|&(_, written)| written == MIB));
}

#[test]
fn a_stream_goes_on_when_its_path_dies_a_member_moves_and_the_server_restarts() {
    let mut world = pair(0, Via::Direct, 20);
    world.uplinks.insert(0, Bottleneck::new(4_000_000, ms(50)));
    let mut transfer = Transfer::new(world, 2);
    let faults: [fn(&mut World); 3] = [
        |world| world.cut(0, 1),
        |world| {
            let site = world.site(Nat::ServerOnly);
            world.move_to(1, site);
        },
        |world| {
            world.kill_server();
            world.run(secs(10));
            world.start_server(2, Rules::default());
        },
    ];
    transfer.run(secs(1));
    for fault in faults {
        fault(&mut transfer.world);
        transfer.run(secs(4));
        let rate = transfer.run(secs(1));
        assert!(rate > 1.5, "{rate}");
    }
}
