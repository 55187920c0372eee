//! A [`Client`] that a thread of its own starts and drops, since either would hold up a frame.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use bevy_ecs::prelude::*;
use parking_lot::Mutex;
use pinhole::{Client, Error, LookupCanceller};

pub(crate) type Start = Box<dyn FnOnce() -> Result<Client, Error> + Send + Sync>;

/// A room's entity and its sessions share one, so it leaves only after the last of them has sent its
/// reason, in whatever order Bevy drops them.
pub(crate) struct Membership {
    // The fields are dropped in this order, which makes the thread the client's last holder.
    outcome: Arc<OnceLock<Result<Client, Error>>>,
    _wakes_thread_on_drop: Sender<()>,
    departures: Departures,
    lookups: LookupCanceller,
    thread: Option<JoinHandle<()>>,
}

impl Membership {
    pub fn start(start: Start, departures: Departures) -> Membership {
        let (outcome, lookups) = (Arc::<OnceLock<_>>::default(), LookupCanceller::default());
        let (sender, dropped) = channel();
        let earlier = std::mem::take(&mut *departures.0.lock());
        let (shared, scope) = (outcome.clone(), lookups.clone());
        let thread = std::thread::Builder::new().name("pinhole-room".into()).spawn(move || {
            // A player who reconnects would otherwise find their own name or seat taken.
            drop(earlier);
            shared.get_or_init(|| scope.scope(start));
            _ = dropped.recv();
        });
        if let Err(error) = &thread {
            let text = format!("cannot start a thread ({error}); raise the limit on threads");
            outcome.get_or_init(|| Err(Error::Socket(text)));
        }
        let thread = thread.ok();
        Membership { outcome, _wakes_thread_on_drop: sender, departures, lookups, thread }
    }

    /// `None` while it starts, and if it could not.
    pub fn client(&self) -> Option<&Client> {
        self.outcome.get()?.as_ref().ok()
    }

    /// Why it could not start.
    pub fn error(&self) -> Option<&Error> {
        self.outcome.get()?.as_ref().err()
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.lookups.cancel();
        self.departures.0.lock().0.extend(self.thread.take());
    }
}

/// The threads of memberships that have been dropped. The next start waits for them on its own thread, or
/// else the end of the app does, so that the process does not exit before the server has been told.
#[derive(Clone, Default, Resource)]
pub(crate) struct Departures(Arc<Mutex<JoinedOnDrop>>);

#[derive(Default)]
struct JoinedOnDrop(Vec<JoinHandle<()>>);

impl Drop for JoinedOnDrop {
    fn drop(&mut self) {
        // A panic on one of those threads has been reported there.
        self.0.drain(..).for_each(|thread| _ = thread.join());
    }
}
