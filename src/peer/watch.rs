//! Whether the link's way to the server works, for small and for full-size datagrams, and when to
//! try another. It decides which pings to send; the server moves the link to wherever they are
//! answered from.

use std::time::{Duration, Instant};

use super::run::{Run, STREAM_PATIENCE};
use super::way::{Hardship, Way, Ways};

/// Quiet in either direction for this long earns a ping. Two fit within the 10 s after which the
/// hastiest NATs forget.
const KEEPALIVE: Duration = Duration::from_secs(4);

/// So does hearing nothing for this long after sending something that matters.
const UNANSWERED_UPLOAD: Duration = Duration::from_secs(1);

/// A busy link needs no keepalive, but is still pinged this often, for its round-trip time and in case
/// only its uplink has died. It is once a second while a direct path is being weighed against it.
const RTT_REFRESH: Duration = Duration::from_secs(15);
const RTT_REFRESH_WHEN_WANTED: Duration = Duration::from_secs(1);

/// After this many unanswered pings the way is failing, and pings go by all ways.
const PINGS_TO_FAIL: u32 = 2;

/// The same while other things still arrive, when plain loss is the likelier cause.
const PINGS_TO_FAIL_WHILE_HEARD: u32 = 5;

/// After this many the game is told that the server is lost: about 4 s.
const PINGS_TO_LOSE: u32 = 7;

/// The wait for an answer is two round trips and this, for jitter and scheduling.
const RESEND_MARGIN: Duration = Duration::from_millis(60);

/// The wait doubles up to this, so that a returning network or server is noticed within a second.
const MAX_RESEND_WAIT: Duration = Duration::from_millis(750);

/// Datagrams up to this size get through any network that passes UDP at all.
const SAFE_LEN: usize = 512;

/// A doubt about full-size datagrams is looked into with this many full-size pings, so far apart,
/// and no more often than this. Together they stay well within 3 s.
const SIZE_TRIES: u8 = 7;
const SIZE_TRY_WAIT: Duration = Duration::from_millis(200);
const SIZE_CHECK_SPACING: Duration = Duration::from_millis(750);

/// How often UDP is tried from the WebSocket, or the WebSocket from UDP that is too narrow.
const RETRY_OTHER_WAY: Duration = Duration::from_secs(3);

pub(super) struct Ping {
    pub way: Way,
    pub full_size: bool,
}

/// What an authentic datagram from the server held.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrival {
    pub full_size: bool,
    pub after_gap: bool,
    pub relayed: bool,
    /// A pong or a challenge, which shows that its way works in both directions.
    pub answer: bool,
}

pub(super) struct Watch {
    pub way: Way,
    pub rtt: Duration,
    pub rtt_wanted: bool,
    sent_at: Instant,
    heard_at: Instant,
    pinged_at: Instant,
    unanswered: u32,
    inflow: Run,
    /// The first upload since the server was last heard.
    uploaded_at: Option<Instant>,
    /// Full-size pings sent in vain; `None` while there is no doubt.
    size_tries: Option<u8>,
    /// The earliest time for the next full-size ping.
    size_ping_at: Instant,
}

impl Watch {
    pub fn new(now: Instant, way: Way, rtt: Duration) -> Watch {
        Watch {
            way,
            rtt,
            rtt_wanted: false,
            sent_at: now,
            heard_at: now,
            pinged_at: now,
            unanswered: 0,
            inflow: Run::new(now),
            uploaded_at: None,
            size_tries: None,
            size_ping_at: now + SIZE_CHECK_SPACING,
        }
    }

    pub fn is_lost(&self) -> bool {
        self.unanswered >= PINGS_TO_LOSE
    }

    /// Whether pings have begun to go by all ways.
    pub fn is_failing(&self, now: Instant) -> bool {
        self.unanswered > self.pings_to_fail(now)
    }

    pub fn hardship(&self) -> Hardship {
        match self.way {
            Way::Stream => Hardship::NoUdp,
            Way::Udp(_) if self.is_too_narrow() => Hardship::Narrow,
            Way::Udp(_) => Hardship::None,
        }
    }

    /// The server has said that it is stopping.
    pub fn lose(&mut self, now: Instant) {
        (self.unanswered, self.pinged_at) = (PINGS_TO_LOSE, now);
    }

    /// How long to wait for an answer to something that has been resent this often.
    pub fn resend_wait(&self, resends: u32) -> Duration {
        ((2 * self.rtt + RESEND_MARGIN) * (1 << resends.min(4))).min(MAX_RESEND_WAIT)
    }

    pub fn sent(&mut self, now: Instant) {
        self.sent_at = now;
    }

    /// Notes that a message or a report of this length has been sent.
    pub fn uploaded(&mut self, now: Instant, len: usize) {
        self.uploaded_at.get_or_insert(now);
        if len > SAFE_LEN {
            self.doubt_size();
        }
    }

    pub fn doubt_size(&mut self) {
        self.size_tries.get_or_insert(0);
    }

    fn pings_to_fail(&self, now: Instant) -> u32 {
        if now < self.heard_at + STREAM_PATIENCE {
            PINGS_TO_FAIL_WHILE_HEARD
        } else {
            PINGS_TO_FAIL
        }
    }

    fn is_too_narrow(&self) -> bool {
        self.way != Way::Stream && self.size_tries >= Some(SIZE_TRIES)
    }

    /// Says whether the datagram came by the link's way, which it may just have become.
    pub fn heard(&mut self, now: Instant, way: Way, arrival: Arrival) -> bool {
        if way != self.way {
            let is_better = match way {
                Way::Stream => self.is_too_narrow(),
                Way::Udp(_) => self.way == Way::Stream && arrival.full_size,
            };
            if !(arrival.answer && (is_better || self.is_failing(now))) {
                return false;
            }
            (self.way, self.size_tries, self.size_ping_at) =
                (way, Some(0), now + SIZE_CHECK_SPACING);
        }
        if !arrival.relayed && now >= self.inflow.last + STREAM_PATIENCE {
            self.inflow = Run::new(now);
        } else if arrival.relayed {
            self.inflow.message(now);
        }
        (self.heard_at, self.uploaded_at) = (now, None);
        if arrival.answer {
            self.unanswered = 0;
        }
        if arrival.answer && arrival.full_size {
            (self.size_tries, self.size_ping_at) = (None, now + SIZE_CHECK_SPACING);
        } else if arrival.after_gap {
            // What is missing may have been too long.
            self.doubt_size();
        }
        true
    }

    fn ping_deadline(&self) -> Instant {
        if self.unanswered > 0 {
            return self.pinged_at + self.resend_wait(self.unanswered - 1);
        }
        let refresh = if self.rtt_wanted { RTT_REFRESH_WHEN_WANTED } else { RTT_REFRESH };
        let routine = (self.sent_at.min(self.heard_at) + KEEPALIVE).min(self.pinged_at + refresh);
        let stream_stopped = self.inflow.is_stream().then(|| self.heard_at + STREAM_PATIENCE);
        let upload_unanswered = self.uploaded_at.map(|uploaded| uploaded + UNANSWERED_UPLOAD);
        stream_stopped.into_iter().chain(upload_unanswered).fold(routine, Instant::min)
    }

    fn size_deadline(&self, ways: &Ways) -> Option<Instant> {
        let in_doubt = self.way == Way::Stream || self.size_tries.is_some();
        (in_doubt && ways.udp_allowed).then_some(self.size_ping_at)
    }

    pub fn deadline(&self, ways: &Ways) -> Instant {
        self.size_deadline(ways).into_iter().fold(self.ping_deadline(), Instant::min)
    }

    /// The pings that are due.
    pub fn pings(&mut self, now: Instant, ways: &Ways) -> Vec<Ping> {
        let mut pings = Vec::new();
        if self.ping_deadline() <= now {
            let failing = self.unanswered >= self.pings_to_fail(now);
            let all = ways.udp().chain([Way::Stream]).filter(|&way| failing && way != self.way);
            pings.extend(all.chain([self.way]).map(|way| Ping { way, full_size: false }));
            self.unanswered = self.unanswered.saturating_add(1);
            (self.pinged_at, self.rtt_wanted) = (now, false);
        }
        if self.size_deadline(ways).is_some_and(|deadline| deadline <= now) {
            self.size_ping_at = now + RETRY_OTHER_WAY;
            if self.way == Way::Stream {
                pings.extend(ways.udp().map(|way| Ping { way, full_size: true }));
            } else if self.is_too_narrow() {
                pings.extend([
                    Ping { way: self.way, full_size: true },
                    Ping { way: Way::Stream, full_size: false },
                ]);
            } else {
                pings.push(Ping { way: self.way, full_size: true });
                self.size_tries = self.size_tries.map(|tries| tries + 1);
                self.size_ping_at = now + SIZE_TRY_WAIT;
            }
        }
        pings
    }
}
