//! A bounded queue into a thread that sleeps in its driver.

use std::io;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TrySendError};

use crate::server::net::Waker;

/// Enough for one change in a full room, twice told, from each of several rooms at once.
const CAPACITY: usize = 4096;

/// How soon an async sender looks again whether a full queue has room.
const RETRY: Duration = Duration::from_millis(1);

/// The sending side. Sending does not wake the thread: send a burst, then [`wake`](Self::wake).
pub struct Mailbox<T> {
    queue: Sender<T>,
    pub waker: Waker,
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Self {
        Mailbox { queue: self.queue.clone(), waker: self.waker.clone() }
    }
}

impl<T> Mailbox<T> {
    pub fn new() -> io::Result<(Mailbox<T>, Receiver<T>)> {
        let (queue, receiver) = crossbeam_channel::bounded(CAPACITY);
        Ok((Mailbox { queue, waker: Waker::new()? }, receiver))
    }

    /// Waits while the queue is full. Shards never call this, so two threads cannot wait for each
    /// other. Mail for a thread that has ended is discarded.
    pub fn send(&self, mail: T) {
        if let Err(TrySendError::Full(mail)) = self.queue.try_send(mail) {
            self.wake();
            let _ = self.queue.send(mail);
            self.wake();
        }
    }

    /// Says whether there was room.
    pub fn try_send(&self, mail: T) -> bool {
        self.queue.try_send(mail).is_ok()
    }

    /// Sends unless the queue is half full, so that outsiders cannot crowd out the threads' own mail.
    /// Says whether it has.
    pub fn offer(&self, mail: T) -> bool {
        self.queue.len() < CAPACITY / 2 && self.try_send(mail)
    }

    pub fn wake(&self) {
        self.waker.wake();
    }

    /// Like [`deliver`](Self::deliver), without holding up the caller's other tasks.
    pub async fn deliver_async(&self, mut mail: T) {
        while let Err(TrySendError::Full(unsent)) = self.queue.try_send(mail) {
            mail = unsent;
            self.wake();
            tokio::time::sleep(RETRY).await;
        }
        self.wake();
    }

    /// Sends one piece of mail and wakes the thread.
    pub fn deliver(&self, mail: T) {
        self.send(mail);
        self.wake();
    }
}
