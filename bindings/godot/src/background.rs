//! Starting and ending a client, each of which takes longer than a frame and so has a thread.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pinhole::{Client, Error, Event, LookupCanceller, Options};

/// How long packets that the client has not taken yet may hold up a leave. The client adds up to 3.5 s of its own.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// How long quitting waits for leaves under way. They take two round trips as a rule.
const QUIT_TIMEOUT: Duration = Duration::from_millis(500);

/// How often the threads here look at what they wait for.
const STEP: Duration = Duration::from_millis(5);

/// The threads that end clients. They must be gone before the engine unloads this library.
static ENDING: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());
static LEAVES_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
static IS_OUT_OF_TIME: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
pub struct Request {
    pub server: String,
    pub options: Options,
    /// It is applied on the thread, since deriving its key takes a tenth of a second.
    pub secret: Option<String>,
    /// Whether to try again as a guest if the star has a host.
    pub may_be_guest: bool,
}

impl Request {
    /// Gives whether that has changed anything.
    pub fn become_guest(&mut self) -> bool {
        self.options = self.options.clone().guest();
        std::mem::take(&mut self.may_be_guest)
    }
}

/// A client that is being started. Dropping this gives it up.
pub struct Start {
    thread: Option<JoinHandle<Result<Client, Error>>>,
    lookups: LookupCanceller,
}

impl Start {
    pub fn spawn(Request { server, mut options, secret, .. }: Request) -> Start {
        let lookups = LookupCanceller::default();
        let theirs = lookups.clone();
        let thread = std::thread::spawn(move || {
            if let Some(secret) = secret {
                options = options.secret(secret);
            }
            // A player who leaves and joins again at once would find its own name or seat taken.
            wait_for_leaves(DRAIN_TIMEOUT);
            theirs.scope(|| Client::start(&server, options))
        });
        Start { thread: Some(thread), lookups }
    }

    pub fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn finish(mut self) -> Result<Client, Error> {
        let outcome = self.thread.take().and_then(|thread| thread.join().ok());
        outcome.unwrap_or_else(|| {
            Err(Error::Socket("the client has failed to start; join again".into()))
        })
    }
}

impl Drop for Start {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        self.lookups.cancel();
        spawn_ending(move || {
            if let Ok(Ok(client)) = thread.join() {
                finish_leaving(client);
            }
        });
    }
}

/// Leaves once `drain`, which gives the client what is left to send, says that nothing is. The client's last
/// event must not have been taken.
pub fn leave(client: Client, mut drain: impl FnMut(&Client) -> bool + Send + 'static) {
    LEAVES_UNDER_WAY.fetch_add(1, Ordering::Relaxed);
    spawn_ending(move || {
        let deadline = Instant::now() + DRAIN_TIMEOUT;
        while !drain(&client)
            && Instant::now() < deadline
            && !IS_OUT_OF_TIME.load(Ordering::Relaxed)
        {
            std::thread::sleep(STEP);
        }
        finish_leaving(client);
        LEAVES_UNDER_WAY.fetch_sub(1, Ordering::Relaxed);
    });
}

fn finish_leaving(client: Client) {
    client.leave();
    while !IS_OUT_OF_TIME.load(Ordering::Relaxed) {
        if let Some(Event::Closed { .. }) = client.wait(STEP) {
            break;
        }
    }
    client.close(Duration::ZERO);
}

/// Ends a client that has nothing more to say.
pub fn discard(client: Client) {
    spawn_ending(move || client.close(Duration::ZERO));
}

fn spawn_ending(body: impl FnOnce() + Send + 'static) {
    let mut threads = ENDING.lock();
    threads.retain(|thread| !thread.is_finished());
    threads.push(std::thread::spawn(body));
}

fn wait_for_leaves(timeout: Duration) {
    let deadline = Instant::now() + timeout;
    while LEAVES_UNDER_WAY.load(Ordering::Relaxed) > 0 && Instant::now() < deadline {
        std::thread::sleep(STEP);
    }
}

/// Returns once every thread has ended. All sessions must have been dropped.
pub fn shut_down() {
    wait_for_leaves(QUIT_TIMEOUT);
    IS_OUT_OF_TIME.store(true, Ordering::Relaxed);
    for thread in ENDING.lock().drain(..) {
        // A panic on that thread has been reported there.
        let _ = thread.join();
    }
    IS_OUT_OF_TIME.store(false, Ordering::Relaxed);
}
