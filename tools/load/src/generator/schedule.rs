//! When each message is due, and whose it is.

use std::time::Duration;

/// Every client sends once a period, at a random phase of its own: room-mates that sent in step
/// would flatter a relay that bundles. Messages are numbered from 0 in the order they are due.
pub struct Schedule {
    period_ns: u64,
    /// Each client's phase in nanoseconds, and the client; earliest first.
    turns: Vec<(u64, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    pub sender: usize,
    /// Counted from the start of the schedule.
    pub due: Duration,
}

impl Schedule {
    pub fn new(clients: usize, hz: f64, seed: u64) -> Schedule {
        let period_ns = (1e9 / hz).ceil() as u64;
        let mut random = fastrand::Rng::with_seed(seed);
        let mut turns: Vec<_> =
            (0..clients).map(|client| (random.u64(..period_ns), client)).collect();
        turns.sort_unstable();
        Schedule { period_ns, turns }
    }

    pub fn turn(&self, number: u64) -> Turn {
        let clients = self.turns.len() as u64;
        let (phase, sender) = self.turns[(number % clients) as usize];
        Turn { sender, due: Duration::from_nanos(number / clients * self.period_ns + phase) }
    }

    /// How many messages are due before this time.
    pub fn count_before(&self, time: Duration) -> u64 {
        let time = time.as_nanos() as u64;
        let begun = self.turns.partition_point(|&(phase, _)| phase < time % self.period_ns);
        time / self.period_ns * self.turns.len() as u64 + begun as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_second(schedule: &Schedule) -> Vec<Turn> {
        (0..schedule.count_before(Duration::from_secs(1))).map(|n| schedule.turn(n)).collect()
    }

    #[test]
    fn every_client_sends_at_the_rate_and_in_order_of_time() {
        let turns = first_second(&Schedule::new(16, 50.0, 1));
        assert!(turns.is_sorted_by_key(|turn| turn.due));
        for client in 0..16 {
            assert_eq!(turns.iter().filter(|turn| turn.sender == client).count(), 50);
        }
    }

    #[test]
    fn counting_agrees_with_the_turns_within_a_period() {
        let (schedule, time) = (Schedule::new(100, 7.0, 1), Duration::from_millis(333));
        let count = schedule.count_before(time);
        assert!(schedule.turn(count - 1).due < time && time <= schedule.turn(count).due);
    }

    #[test]
    fn room_mates_are_no_closer_in_time_than_strangers() {
        let turns = first_second(&Schedule::new(1000, 1.0, 1));
        let mates = turns.windows(2).filter(|pair| pair[0].sender / 8 == pair[1].sender / 8);
        // Chance makes 7 of the 999 neighbours room-mates; sending in step would make 875.
        assert!(mates.count() < 25);
    }

    #[test]
    fn the_seed_fixes_the_phases() {
        let with_seed = |seed| first_second(&Schedule::new(8, 1.0, seed));
        assert_eq!(with_seed(1), with_seed(1));
        assert_ne!(with_seed(1), with_seed(2));
    }
}
