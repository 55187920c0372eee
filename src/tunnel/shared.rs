//! What a tunnel's holder, its own thread and its client's thread all reach.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::Instant;

use mio::{Poll, Token, Waker};
use parking_lot::{Mutex, RwLock};

use super::end::End;
use super::events::Events;
use crate::client::{Client, Tap};
use crate::member::{Event, Member};

/// What the tunnel's thread is told when it has been woken, and no socket is readable.
pub(super) const WAKE: Token = Token(usize::MAX - 1);

/// Locks are taken in this order: `client`, the client's own, `end`.
pub(super) struct Shared {
    /// `None` between two memberships, and after the last.
    pub client: RwLock<Option<Client>>,
    pub end: Arc<Mutex<End>>,
    pub events: Events,
    leaving: AtomicBool,
    waker: Arc<Waker>,
}

impl Shared {
    pub fn new(end: End, poll: &Poll) -> io::Result<Shared> {
        Ok(Shared {
            client: RwLock::new(None),
            end: Arc::new(Mutex::new(end)),
            events: Events::default(),
            leaving: AtomicBool::new(false),
            waker: Arc::new(Waker::new(poll.registry(), WAKE)?),
        })
    }

    pub fn with_client<T>(&self, action: impl FnOnce(&Client) -> T) -> Option<T> {
        self.client.read().as_ref().map(action)
    }

    pub fn with_end<T>(
        &self,
        action: impl FnOnce(&mut End, Option<&mut Member>, Instant) -> T,
    ) -> T {
        match &*self.client.read() {
            Some(client) => {
                client.act(|member, now| action(&mut self.end.lock(), Some(member), now))
            }
            None => action(&mut self.end.lock(), None, crate::client::platform::now()),
        }
    }

    pub fn tap(&self, news: Sender<Event>) -> Box<dyn Tap> {
        Box::new(Forwarder { end: self.end.clone(), news, waker: self.waker.clone() })
    }

    pub fn leave(&self) {
        self.leaving.store(true, Ordering::Relaxed);
        let _ = self.waker.wake();
    }

    pub fn is_leaving(&self) -> bool {
        self.leaving.load(Ordering::Relaxed)
    }

    /// Ends the membership, and keeps its counts.
    pub fn dismiss_client(&self) {
        let mut slot = self.client.write();
        let client = slot.take();
        let drops = client.as_ref().map(Client::drops).unwrap_or_default();
        self.end.lock().drops.extend(drops);
        // Dropping the client may wait, which others must not.
        drop(slot);
    }
}

/// Forwards a client's messages and streams, and passes its other events to the tunnel's thread.
struct Forwarder {
    end: Arc<Mutex<End>>,
    news: Sender<Event>,
    waker: Arc<Waker>,
}

impl Tap for Forwarder {
    fn handle(&mut self, member: &mut Member, now: Instant, event: Event) {
        self.end.lock().handle(member, now, &event);
        if !matches!(event, Event::Message { .. }) && self.news.send(event).is_ok() {
            // At worst the thread wakes at its next tick.
            let _ = self.waker.wake();
        }
    }

    fn serve_streams(&mut self, member: &mut Member, now: Instant) {
        self.end.lock().serve_streams(member, now);
    }
}
