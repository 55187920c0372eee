//! What a hostile member can and cannot do to the channels.

use std::time::{Duration, Instant};

use bytes::BufMut;
use quinn_proto::{Dir, Side};

use super::Channels;
use super::limits::LENGTH_LEN;
use super::outgoing::ReliableMessage;
use super::pair::PairInfo;
use super::quic::Quic;
use crate::crypto::Random;
use crate::member::event::{Event, Via};
use crate::member::output::Output;
use crate::wire::drops::Dropped;
use crate::wire::{Class, Frame, MAX_FRAMES, MAX_RELIABLE_MESSAGE, Parcel, Seats, TAG_LEN};
use crate::wire::{MemberId, Party, Segment};

const RTT: Duration = Duration::from_millis(10);

/// As packet 0.
const PING: &[u8] = &[0, 0, 0, 0, 1];

/// Honest channels, and a bare QUIC connection to them.
struct Fixture {
    now: Instant,
    pair_info: PairInfo,
    victim: Channels,
    out: Output,
    hostile: Quic,
    longest_body: usize,
}

impl Fixture {
    fn new() -> Fixture {
        let party = |id| Party { id: MemberId(id), path_key: [id as u8; 32] };
        let now = Instant::now();
        Fixture {
            now,
            pair_info: PairInfo { own: party(1), theirs: party(2), rtt: RTT, relayed_rtt: RTT },
            victim: Channels::new(now, [0; 32]),
            out: Output::default(),
            hostile: Quic::new(now, Side::Server, RTT, false, [1; 32]),
            longest_body: 0,
        }
    }

    fn inject(&mut self, epoch: u16, receipt: u32, packet: &[u8]) -> Result<(), Dropped> {
        let pair = Segment::pair_of(&self.pair_info.own, &self.pair_info.theirs);
        let segment = Segment { pair, epoch, receipt, packet };
        self.victim.handle(self.now, self.pair_info, (Via::Direct, segment), &mut self.out)
    }

    fn answers(&mut self) -> Vec<Vec<u8>> {
        self.victim.advance(self.now, &mut self.out);
        std::iter::from_fn(|| Some(self.victim.poll_body(self.now, |_| Via::Direct)?.1)).collect()
    }

    /// Lets packets go back and forth for a while.
    fn run(&mut self) -> Result<(), Dropped> {
        for _ in 0..20 {
            while let Some(packet) = self.hostile.poll_packet(self.now) {
                self.inject(0, 0, &packet)?;
            }
            self.now += RTT;
            for body in self.answers() {
                self.longest_body = self.longest_body.max(body.len());
                let packet = Segment::decode(&body).unwrap().packet;
                self.hostile.handle(self.now, packet).unwrap();
            }
        }
        Ok(())
    }

    /// Opens a stream and announces a message of this length.
    fn announce(&mut self, len: usize) -> quinn_proto::StreamId {
        let mut start = vec![0];
        start.put_uint(len as u64, LENGTH_LEN);
        let stream = self.hostile.connection().streams().open(Dir::Uni).unwrap();
        self.hostile.connection().send_stream(stream).write(&start).unwrap();
        stream
    }

    fn resets(&self) -> usize {
        self.out.events.iter().filter(|event| matches!(event, Event::ChannelsReset { .. })).count()
    }
}

#[test]
fn too_long_too_many_or_ended_messages_reset_the_channels() {
    let offences: [fn(&mut Fixture); 3] = [
        |fixture| _ = fixture.announce(MAX_RELIABLE_MESSAGE + 1),
        |fixture| (0..2).for_each(|_| _ = fixture.announce(MAX_RELIABLE_MESSAGE)),
        |fixture| {
            let stream = fixture.announce(1);
            fixture.hostile.connection().send_stream(stream).finish().unwrap();
        },
    ];
    for offence in offences {
        let mut fixture = Fixture::new();
        fixture.announce(MAX_RELIABLE_MESSAGE);
        assert_eq!(fixture.run(), Ok(()));
        offence(&mut fixture);
        assert_eq!((fixture.run(), fixture.resets()), (Err(Dropped::BrokenChannels), 1));
    }
}

#[test]
fn a_receipt_for_more_than_was_sent_is_ignored() {
    let mut fixture = Fixture::new();
    fixture.victim.send(fixture.now, fixture.pair_info, ReliableMessage::new(0, b""));
    fixture.answers();
    for (receipt, left) in [(65, 64), (u32::MAX, 64), (64, 0), (0, 0)] {
        fixture.inject(0, receipt, PING).unwrap();
        assert_eq!(fixture.victim.unacknowledged(MemberId(2)), left);
    }
}

#[test]
fn a_packet_that_comes_again_much_later_is_not_taken_for_a_newer_one() {
    let mut fixture = Fixture::new();
    fixture.announce(1000);
    let (stream, first) =
        (fixture.announce(1000), fixture.hostile.poll_packet(fixture.now).unwrap());
    for _ in 0..300 {
        fixture.inject(0, 0, &first).unwrap();
        fixture.hostile.connection().send_stream(stream).write(b"x").unwrap();
        fixture.run().unwrap();
    }
    assert_eq!(fixture.resets(), 0);
}

#[test]
fn a_flood_of_epochs_causes_two_resets_a_second() {
    let mut fixture = Fixture::new();
    for epoch in 1..=1000 {
        _ = fixture.inject(epoch, 0, PING);
        fixture.now += Duration::from_millis(1);
    }
    assert_eq!(fixture.resets(), 2);
}

#[test]
fn one_who_sends_and_never_acknowledges_is_cut_off() {
    let mut fixture = Fixture::new();
    fixture.victim.send(fixture.now, fixture.pair_info, ReliableMessage::new(0, b""));
    let cut_off = (0..20_000_u32).any(|number| {
        fixture.now += Duration::from_millis(1);
        fixture.answers();
        fixture.inject(0, 0, &[&number.to_be_bytes()[..], &[1]].concat()).is_err()
    });
    assert!(cut_off);
}

#[test]
fn the_longest_segment_fits_in_a_datagram_however_it_travels() {
    let mut fixture = Fixture::new();
    fixture.victim.send(fixture.now, fixture.pair_info, ReliableMessage::new(0, &[0; 10_000]));
    fixture.run().unwrap();
    let body = &vec![0; fixture.longest_body + TAG_LEN];
    let parcel = &Parcel { number: (1 << 54) - 1, class: Class::Segment, body }.encode();
    let mut longest = 0;
    Seats::in_lists([crate::wire::Seat { slot: 0, generation: 1 }], parcel.len(), |to| {
        longest = Frame::SendTo { to, parcel }.encode().len();
    });
    assert_eq!(longest, MAX_FRAMES);
}

#[test]
fn arbitrary_frames_never_panic() {
    let (mut fixture, mut random, mut epoch) = (Fixture::new(), Random::from_seed(0), 0);
    for number in 0..4000_u32 {
        fixture.victim.send(
            fixture.now,
            fixture.pair_info,
            ReliableMessage::new(random.u32() as u8, b"x"),
        );
        fixture.answers();
        let mut packet = number.to_be_bytes().to_vec();
        // Small numbers make frame types, and fields that are nearly right.
        let byte =
            |random: &mut Random| random.u32() as u8 >> [0, 3, 3, 5, 7][random.u32() as usize % 5];
        packet.extend((0..random.u32() % 12).map(|_| byte(&mut random)));
        if fixture.inject(epoch, random.u32() % 200, &packet).is_err() {
            epoch += 1;
            fixture.now += Duration::from_secs(1);
        }
    }
    assert!((100..3900).contains(&fixture.resets()), "{}", fixture.resets());
}
