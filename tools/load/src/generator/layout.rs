//! Who shares a room with whom, and whom only the relay can reach.

use std::ops::Range;

/// Each client takes a port, and one address has no more.
pub const MAX_CLIENTS: usize = 60_000;

/// In a mixed room, one member in this many is unreachable.
const UNREACHABLE_ONE_IN: usize = 4;

/// Clients are numbered from 0, and fill one room after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub clients: usize,
    pub room_size: usize,
    /// Whether most members can be reached directly. If not, everything is relayed.
    pub mixed: bool,
}

impl Layout {
    pub const fn relayed(clients: usize, room_size: usize) -> Layout {
        Layout { clients, room_size, mixed: false }
    }

    /// Everyone in this client's room, itself included.
    pub fn room_of(self, client: usize) -> Range<usize> {
        let first = client - client % self.room_size;
        first..self.clients.min(first + self.room_size)
    }

    pub fn is_relayed_to(self, client: usize) -> bool {
        !self.mixed || client.is_multiple_of(UNREACHABLE_ONE_IN)
    }

    /// Those to whom the relay owes this client's broadcasts.
    pub fn relay_to(self, sender: usize) -> impl Iterator<Item = usize> {
        self.room_of(sender).filter(move |&mate| mate != sender && self.is_relayed_to(mate))
    }

    /// The rate at which every client must broadcast for the relay to owe this many deliveries a
    /// second.
    pub fn hz_for(self, deliveries: f64) -> f64 {
        let copies: usize = (0..self.clients).map(|client| self.relay_to(client).count()).sum();
        deliveries / copies as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_room_takes_what_is_left() {
        let layout = Layout::relayed(10, 4);
        assert_eq!(layout.relay_to(5).collect::<Vec<_>>(), [4, 6, 7]);
        assert_eq!(layout.relay_to(9).collect::<Vec<_>>(), [8]);
    }

    #[test]
    fn a_mixed_room_relays_to_a_quarter_of_its_members() {
        let layout = Layout { clients: 16, room_size: 8, mixed: true };
        assert_eq!(layout.relay_to(9).collect::<Vec<_>>(), [8, 12]);
        assert_eq!(layout.relay_to(8).collect::<Vec<_>>(), [12]);
        assert_eq!(layout.hz_for(280.0), 10.0);
    }
}
