//! What scenarios ask of a world.

use std::collections::BTreeSet;

use pinhole::{Event, Path, Via};

use super::{PlayerId, ROOM, World};

impl World {
    pub fn path(&self, from: PlayerId, to: PlayerId) -> Path {
        self.players[from].member.member(self.id(to)).expect("they know each other").path
    }

    /// Every path that its sender relays.
    pub fn relayed_by_senders(&self) -> BTreeSet<(PlayerId, PlayerId)> {
        let senders = (0..self.players.len()).filter(|&sender| self.is_in_room(sender));
        let relayed = |sender: PlayerId| {
            let others = self.players[sender].member.members().into_iter();
            others
                .filter(|other| other.path.via == Via::Relay)
                .map(move |other| (sender, self.ids[&other.id]))
        };
        senders.flat_map(relayed).collect()
    }

    /// Every path that the server's routes hold.
    pub fn relayed_by_server(&self) -> BTreeSet<(PlayerId, PlayerId)> {
        let player = |name: &String| self.names.iter().rposition(|other| other == name).unwrap();
        let members = self.server().rendezvous.room(ROOM).unwrap().members;
        let routes = members
            .iter()
            .flat_map(|sender| sender.relay_to.iter().map(move |to| (&sender.name, to)));
        routes.map(|(sender, to)| (player(sender), player(to))).collect()
    }

    /// How often the sender has been told that its path changed, after it was first told of it.
    pub fn path_changes(&self, from: PlayerId, to: PlayerId) -> usize {
        let id = self.id(to);
        self.players[from].count(|event| matches!(event, Event::Path { to, .. } if *to == id)) - 1
    }

    /// Forgets who owes whom what, so that later checks cover later messages only.
    pub fn forgive(&mut self) {
        self.players.iter_mut().flat_map(|player| &mut player.sent).for_each(Vec::clear);
    }

    /// Every message has reached everyone to whom it is owed and who is still there. That none
    /// arrives twice or under a wrong name is checked all the time. Gives the deliveries.
    pub fn assert_all_delivered(&self) -> usize {
        let mut deliveries = 0;
        for (sender, player) in self.players.iter().enumerate() {
            for (number, owed) in player.sent.iter().enumerate() {
                for &to in owed.iter().filter(|&&to| self.players[to].gone_at.is_none()) {
                    let arrived = self.players[to].arrival(sender, number).is_some();
                    assert!(
                        arrived,
                        "message {number} of player {sender} never reached player {to}"
                    );
                    deliveries += 1;
                }
            }
        }
        assert!(deliveries > 0, "no message was owed to anyone");
        deliveries
    }

    /// No message has reached anyone to whom it was not owed.
    pub fn assert_none_astray(&self) {
        for (to, player) in self.players.iter().enumerate() {
            for (&sender, arrivals) in &player.received {
                for number in (0..arrivals.len()).filter(|&number| arrivals[number].is_some()) {
                    let owed = self.players[sender].sent[number].contains(&to);
                    assert!(owed, "message {number} of player {sender} strayed to player {to}");
                }
            }
        }
    }
}
