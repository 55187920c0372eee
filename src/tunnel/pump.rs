//! The tunnel's thread, which reads the game's sockets and sends at once.
//!
//! The other direction runs on the client's network thread, so no datagram changes threads.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use mio::Poll;

use super::end::End;
use super::session::Session;
use super::shared::{Shared, WAKE};
use super::socket::ReadError;
use super::token::tokens_of;
use crate::member::{Error, Event};

/// How often flows are expired, and questions and joins repeated.
const TICK: Duration = Duration::from_secs(1);

/// Reads of one socket before the others get a turn.
const READS_PER_TURN: usize = 16;

/// Keeps a socket whose reads all fail from taking a whole core.
const REST_AFTER_FAILURES: Duration = Duration::from_millis(1);

/// Runs until the tunnel has closed. Whatever goes wrong, its holder gets a last event.
pub(super) fn run(shared: &Shared, poll: Poll, session: Session) {
    let failed = |cause: &str| {
        Some(Error::Socket(format!("the tunnel's thread has failed ({cause}); start it again")))
    };
    let error = match catch_unwind(AssertUnwindSafe(|| serve(shared, poll, session))) {
        Ok(Ok(error)) => error,
        Ok(Err(error)) => failed(&error.to_string()),
        Err(_) => failed("it panicked"),
    };
    shared.dismiss_client();
    shared.events.push(Event::Closed { error });
}

/// Gives the error for the last event.
fn serve(shared: &Shared, mut poll: Poll, mut session: Session) -> io::Result<Option<Error>> {
    let mut polled = mio::Events::with_capacity(256);
    // The system tells of a socket only once, so each stays here until it has been emptied.
    let mut readable = Vec::new();
    let mut tick_at = Instant::now() + TICK;
    loop {
        let mut busy = false;
        readable.retain(|&token| {
            (0..READS_PER_TURN).all(|_| {
                let read = shared.with_end(|end, member, now| end.serve_socket(member, now, token));
                busy |= read.is_ok();
                !matches!(read, Err(ReadError::Empty))
            })
        });
        if let Some(error) = session.advance().break_value() {
            return Ok(error);
        }
        let now = Instant::now();
        if tick_at <= now {
            tick_at = now + TICK;
            shared.with_end(End::tick);
        }
        let timeout = match (readable.is_empty(), busy) {
            (true, _) => tick_at - now,
            (false, true) => Duration::ZERO,
            (false, false) => REST_AFTER_FAILURES,
        };
        match poll.poll(&mut polled, Some(timeout)) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            polled => polled?,
        }
        readable.extend(polled.iter().filter(|event| event.token() != WAKE).flat_map(tokens_of));
        readable.sort_unstable();
        readable.dedup();
    }
}
