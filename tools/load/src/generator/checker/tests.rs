use super::*;
use crate::generator::Idle;

const MS: Duration = Duration::from_millis(1);
const ROUND: u32 = 2;
const LAYOUT: Layout = Layout::relayed(8, 4);
const OFFER: Offer = Offer {
    hz: 10.0,
    size: 40,
    warm_up: Duration::ZERO,
    window: Duration::from_secs(2),
    deadline: Duration::from_millis(250),
    patience: Duration::ZERO,
    seed: 1,
    idle: Idle::Sleep,
};

struct Sent {
    turn: Turn,
    message: Vec<u8>,
}

impl Sent {
    fn after(checker: &mut Checker, lateness: Duration) -> Sent {
        let (turn, mut message) = (checker.upcoming().unwrap(), Vec::new());
        checker.send(turn.due + lateness, &mut message);
        Sent { turn, message }
    }

    fn arrival(&self) -> Arrival<'_> {
        Arrival { sender: Some(self.turn.sender), relayed: true, message: &self.message }
    }

    fn mate(&self) -> usize {
        self.turn.sender ^ 1
    }
}

/// Sends everything, and delivers it to every room-mate a millisecond later.
fn relay_faithfully(layout: Layout, offer: &Offer) -> Tally {
    let mut checker = Checker::new(layout, offer, ROUND);
    while checker.upcoming().is_some() {
        assert!(!checker.is_complete());
        let sent = Sent::after(&mut checker, Duration::ZERO);
        for mate in layout.room_of(sent.turn.sender).filter(|&mate| mate != sent.turn.sender) {
            let arrival = Arrival { relayed: layout.is_relayed_to(mate), ..sent.arrival() };
            checker.receive(sent.turn.due + MS, mate, arrival);
        }
    }
    assert!(checker.is_complete());
    assert_eq!((checker.tally.corrupt, checker.tally.duplicates), (0, 0));
    checker.tally
}

#[test]
fn a_faithful_relay_delivers_everything_and_the_warm_up_is_not_counted() {
    let tally = relay_faithfully(LAYOUT, &Offer { warm_up: 300 * MS, ..OFFER });
    assert_eq!((tally.sent, tally.expected, tally.delivered, tally.carried), (160, 480, 480, 480));
}

#[test]
fn the_largest_room_has_a_bit_for_every_seat() {
    let tally = relay_faithfully(Layout::relayed(255, 255), &Offer { hz: 1.0, ..OFFER });
    assert_eq!(tally.delivered, 2 * 255 * 254);
}

#[test]
fn direct_copies_are_not_credited_to_the_relay() {
    let tally = relay_faithfully(Layout { mixed: true, ..LAYOUT }, &OFFER);
    assert_eq!((tally.expected, tally.delivered, tally.direct), (120, 120, 360));
}

#[test]
fn latency_counts_from_when_the_message_was_due() {
    let mut checker = Checker::new(LAYOUT, &OFFER, ROUND);
    let sent = Sent::after(&mut checker, MS);
    checker.receive(sent.turn.due + 2 * MS, sent.mate(), sent.arrival());
    assert_eq!((checker.tally.lateness.max(), checker.tally.latency.max()), (1000, 2000));
}

#[test]
fn a_message_past_its_deadline_is_not_delivered() {
    let mut checker = Checker::new(LAYOUT, &OFFER, ROUND);
    let sent = Sent::after(&mut checker, Duration::ZERO);
    checker.receive(sent.turn.due + OFFER.deadline + MS, sent.mate(), sent.arrival());
    assert_eq!((checker.tally.delivered, checker.tally.late), (0, 1));
}

#[test]
fn the_longest_gap_is_that_of_the_worst_path_also_if_it_never_opens_or_never_resumes() {
    let gap_with_outage = |outage: Range<Duration>| {
        let mut checker = Checker::new(LAYOUT, &OFFER, ROUND);
        while checker.upcoming().is_some() {
            let sent = Sent::after(&mut checker, Duration::ZERO);
            let Turn { sender, due } = sent.turn;
            let works = |&mate: &usize| (sender, mate) != (5, 6) || !outage.contains(&due);
            for mate in LAYOUT.relay_to(sender).filter(works) {
                checker.receive(due, mate, sent.arrival());
            }
        }
        checker.longest_gap_ms()
    };
    assert_eq!(gap_with_outage(MS..MS), 100);
    assert_eq!(gap_with_outage(500 * MS..1200 * MS), 800);
    assert_eq!(gap_with_outage(Duration::ZERO..2000 * MS), 2000);
    assert!((1000..=1100).contains(&gap_with_outage(1000 * MS..2000 * MS)));
}

#[test]
fn a_second_copy_is_noticed_up_to_the_deadline() {
    let mut checker = Checker::new(LAYOUT, &OFFER, ROUND);
    let sent = Sent::after(&mut checker, Duration::ZERO);
    checker.receive(sent.turn.due, sent.mate(), sent.arrival());
    let deadline = sent.turn.due + OFFER.deadline;
    while checker.upcoming().unwrap().due <= deadline {
        Sent::after(&mut checker, Duration::ZERO);
    }
    checker.receive(deadline, sent.mate(), sent.arrival());
    assert_eq!((checker.tally.delivered, checker.tally.duplicates), (1, 1));
}

#[test]
fn anything_but_the_right_message_at_the_right_member_is_corrupt() {
    let mut checker = Checker::new(LAYOUT, &OFFER, ROUND);
    let sent = Sent::after(&mut checker, Duration::ZERO);
    let (good, mate, sender) = (sent.arrival(), sent.mate(), sent.turn.sender);
    let mut flipped = sent.message.clone();
    flipped[30] ^= 1;
    let longer = [&sent.message[..], &[0]].concat();
    let mut unsent = Vec::new();
    Messages::new(OFFER.size).write(Label { round: ROUND, number: 8 }, &mut unsent);

    for (what, recipient, arrival) in [
        ("content", mate, Arrival { message: &flipped, ..good }),
        ("cut short", mate, Arrival { message: &sent.message[..39], ..good }),
        ("too long", mate, Arrival { message: &longer, ..good }),
        ("empty", mate, Arrival { message: &[], ..good }),
        ("never sent", mate, Arrival { message: &unsent, ..good }),
        ("wrong sender", mate, Arrival { sender: Some(sender ^ 2), ..good }),
        ("unknown sender", mate, Arrival { sender: None, ..good }),
        ("wrong room", sender ^ 4, good),
        ("echo", sender, good),
    ] {
        checker.receive(sent.turn.due, recipient, arrival);
        assert_eq!(std::mem::take(&mut checker.tally.corrupt), 1, "{what}");
    }
    assert_eq!(checker.tally.delivered, 0);
}

#[test]
fn a_straggler_from_an_earlier_offer_is_ignored() {
    let sent = Sent::after(&mut Checker::new(LAYOUT, &OFFER, ROUND - 1), Duration::ZERO);
    let mut checker = Checker::new(LAYOUT, &OFFER, ROUND);
    checker.receive(MS, sent.mate(), sent.arrival());
    assert_eq!((checker.tally.delivered, checker.tally.carried, checker.tally.corrupt), (0, 0, 0));
}
