//! Events that wait for the game.

use std::collections::VecDeque;

use crate::Event;

/// Messages that may wait: at most 36 MiB, and half a minute of a busy room of 16 at 60 Hz.
const MAX_MESSAGES: usize = 1 << 15;

/// Other events that may wait. None can be dropped, so past this the client closes.
const MAX_NEWS: usize = 1 << 16;

/// What became of an event.
pub(super) enum Pushed {
    Kept,
    /// The oldest message made way, because a game has most use for the newest.
    DisplacedMessage,
    Overflowing,
}

/// Two queues, merged by order of arrival, so that messages can be dropped from between the rest.
#[derive(Default)]
pub(super) struct Inbox {
    messages: VecDeque<(u64, Event)>,
    news: VecDeque<(u64, Event)>,
    arrivals: u64,
}

impl Inbox {
    pub fn push(&mut self, event: Event) -> Pushed {
        self.arrivals += 1;
        let is_message = matches!(event, Event::Message { .. });
        let queue = if is_message { &mut self.messages } else { &mut self.news };
        queue.push_back((self.arrivals, event));
        if self.messages.len() > MAX_MESSAGES {
            self.messages.pop_front();
            Pushed::DisplacedMessage
        } else if self.news.len() > MAX_NEWS {
            Pushed::Overflowing
        } else {
            Pushed::Kept
        }
    }

    pub fn pop(&mut self) -> Option<Event> {
        let arrival =
            |queue: &VecDeque<(u64, Event)>| queue.front().map_or(u64::MAX, |first| first.0);
        let message_first = arrival(&self.messages) < arrival(&self.news);
        let queue = if message_first { &mut self.messages } else { &mut self.news };
        queue.pop_front().map(|(_, event)| event)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MemberId, Via};

    fn message(number: usize) -> Event {
        Event::Message { from: MemberId(1), via: Via::Relay, data: number.to_be_bytes().into() }
    }

    #[test]
    fn a_full_inbox_drops_its_oldest_messages_and_keeps_all_else_in_order() {
        let mut inbox = Inbox::default();
        inbox.push(message(0));
        inbox.push(Event::ServerLost);
        (1..MAX_MESSAGES).for_each(|number| _ = inbox.push(message(number)));
        inbox.push(Event::Closed { error: None });
        assert!(matches!(inbox.push(message(MAX_MESSAGES)), Pushed::DisplacedMessage));

        let events: Vec<_> = std::iter::from_fn(|| inbox.pop()).collect();
        assert_eq!(events.len(), MAX_MESSAGES + 2);
        assert_eq!(events[..2], [Event::ServerLost, message(1)]);
        assert_eq!(events[MAX_MESSAGES..], [Event::Closed { error: None }, message(MAX_MESSAGES)]);
    }
}
