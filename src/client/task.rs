//! Calls that the system may hold up for many seconds and cannot interrupt, such as looking up a
//! name. Each runs on a thread of its own, which nobody has to wait for.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// A call that is not held up ends within this, so as a rule no thread outlives its client.
const GRACE: Duration = Duration::from_millis(5);

/// One such call. Dropping it leaves the thread behind if the call has not returned.
pub(crate) struct Task<T> {
    result: Receiver<T>,
    is_taken: bool,
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Task<T> {
    /// `notify` runs once the result can be taken.
    pub fn spawn(
        call: impl FnOnce() -> T + Send + 'static,
        notify: impl FnOnce() + Send + 'static,
    ) -> io::Result<Task<T>> {
        let (sender, result) = sync_channel(1);
        let thread = std::thread::Builder::new().name("pinhole-task".into()).spawn(move || {
            if sender.send(call()).is_ok() {
                notify();
            }
        })?;
        Ok(Task { result, is_taken: false, thread: Some(thread) })
    }

    /// The result, once, and without waiting.
    pub fn take(&mut self) -> Option<T> {
        self.result.try_recv().ok().inspect(|_| self.is_taken = true)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        let timed_out = |result| matches!(result, Err(RecvTimeoutError::Timeout));
        if !self.is_taken && timed_out(self.result.recv_timeout(GRACE)) {
            // A game may unload the library next, and the call would return into nothing.
            crate::client::os::system::pin_library();
        } else if let Some(thread) = self.thread.take() {
            // A panic on that thread has been reported there.
            let _ = thread.join();
        }
    }
}

/// Frees a thread from waiting for a name server, which can take many seconds.
///
/// [`Client::start`](crate::Client::start), a tunnel's start and [`resolve`](crate::resolve) block
/// while they look up a name. Call them within [`scope`](Self::scope), and another thread can make
/// them fail at once with [`Error::Address`](crate::Error::Address). Clones cancel the same lookups.
///
/// ```no_run
/// use pinhole::{Client, LookupCanceller, Options};
///
/// let lookups = LookupCanceller::default();
/// let theirs = lookups.clone();
/// let starting = std::thread::spawn(move || {
///     theirs.scope(|| Client::start("localhost", Options::room("duel")))
/// });
/// // The player has pressed Cancel.
/// lookups.cancel();
/// drop(starting.join());
/// ```
#[derive(Clone, Debug, Default)]
pub struct LookupCanceller(Arc<(Mutex<bool>, Condvar)>);

thread_local! {
    /// It belongs to the thread, so that it covers every lookup, however deep in a start.
    static CANCELLER: RefCell<Option<LookupCanceller>> = const { RefCell::new(None) };
}

impl LookupCanceller {
    /// Runs `body`, and lets [`cancel`](Self::cancel) fail the lookups that it makes on this thread.
    pub fn scope<T>(&self, body: impl FnOnce() -> T) -> T {
        struct Restore(Option<LookupCanceller>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CANCELLER.set(self.0.take());
            }
        }
        let _outer = Restore(CANCELLER.replace(Some(self.clone())));
        body()
    }

    /// Fails the lookup under way, and all later ones.
    pub fn cancel(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }
}

/// Waits for a call, unless this thread is in the scope of a [`LookupCanceller`] that is used first.
pub(super) fn cancellable<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let Some(LookupCanceller(signal)) = CANCELLER.with_borrow(Clone::clone) else { return call() };
    if *signal.0.lock() {
        return Err(io::ErrorKind::Interrupted.into());
    }
    let theirs = signal.clone();
    let mut task = Task::spawn(call, move || {
        let _not_between_look_and_wait = theirs.0.lock();
        theirs.1.notify_all();
    })?;
    let mut result = None;
    signal.1.wait_while(&mut signal.0.lock(), |cancelled| {
        result = task.take();
        result.is_none() && !*cancelled
    });
    result.unwrap_or(Err(io::ErrorKind::Interrupted.into()))
}
