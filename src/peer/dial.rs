//! The client's side of the handshake: three round trips, each repeated until it is answered.

use std::time::{Duration, Instant};

use super::ServerKey;
use super::link::Link;
use super::output::Output;
use super::way::{Way, Ways};
use crate::crypto::{Initiator, KeyPair, Random};
use crate::drops::Dropped;
use crate::wire::{Attempt, CloseCode, Cookie, Handshake, Join, MAX_DATAGRAM, PublicKey, millis};

/// Longer than most round trips, so that little is sent twice on a healthy network.
const RESEND: Duration = Duration::from_millis(300);

/// UDP has this head start over the WebSocket: three tries.
const STREAM_AFTER: Duration = Duration::from_millis(900);

/// After this, UDP that carries only small datagrams is better than nothing.
const NARROW_AFTER: Duration = Duration::from_millis(2400);

/// A server that has answered and then stays silent this long has forgotten the attempt.
const GIVE_UP: Duration = Duration::from_secs(3);

enum Stage {
    /// A hello without a cookie goes by the given way, or else by all, and the first to be answered
    /// is kept. By UDP it is full-size, and so is its answer, which tests the way at no cost in time.
    Knocking(Option<Way>),
    Hello(Way, Cookie),
    Finish(Box<Link>, Vec<u8>),
}

/// What a handshake datagram has brought.
pub(super) enum Answer {
    Progress,
    Versions {
        lowest: u8,
        highest: u8,
    },
    /// The hello goes on being repeated.
    Busy(CloseCode),
    /// The server is none of the trusted ones, and has been told nothing. The dial is spent.
    Stranger(ServerKey),
}

pub(super) struct Dial {
    attempt: Attempt,
    initiator: Initiator,
    ephemeral: PublicKey,
    stage: Stage,
    stage_since: Instant,
    resend_at: Instant,
    /// Whose reply has been accepted.
    pub server: Option<ServerKey>,
    /// The quickest stage so far.
    rtt: Duration,
}

impl Dial {
    /// `way` is the one to use, if one is known to work.
    pub fn new(now: Instant, identity: &KeyPair, way: Option<Way>, random: &mut Random) -> Dial {
        let (initiator, ephemeral) = Initiator::start(identity, random);
        Dial {
            attempt: random.u64(),
            initiator,
            ephemeral,
            stage: Stage::Knocking(way),
            stage_since: now,
            resend_at: now,
            server: None,
            rtt: GIVE_UP,
        }
    }

    pub fn deadline(&self) -> Instant {
        self.resend_at
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        !matches!(self.stage, Stage::Knocking(None)) && now >= self.stage_since + GIVE_UP
    }

    pub fn advance(&mut self, now: Instant, ways: &Ways, out: &mut Output) {
        if now < self.resend_at {
            return;
        }
        self.resend_at = now + RESEND;
        let hello =
            |cookie| Handshake::Hello { cookie, ephemeral: self.ephemeral }.encode(self.attempt);
        match &self.stage {
            Stage::Knocking(None) => {
                let (waited, mut knock) = (now - self.stage_since, hello(Cookie::default()));
                if waited >= STREAM_AFTER || !ways.udp_allowed {
                    out.send_to_server(Way::Stream, knock.clone());
                }
                if waited < NARROW_AFTER {
                    knock.resize(MAX_DATAGRAM, 0);
                }
                ways.udp().for_each(|way| out.send_to_server(way, knock.clone()));
            }
            Stage::Knocking(Some(way)) => out.send_to_server(*way, hello(Cookie::default())),
            Stage::Hello(way, cookie) => out.send_to_server(*way, hello(*cookie)),
            Stage::Finish(link, finish) => out.send_to_server(link.watch.way, finish.clone()),
        }
    }

    /// Handles a datagram from the server. The next message is then due at once. If no key is
    /// `trusted`, any is.
    pub fn handle(
        &mut self,
        now: Instant,
        by: Way,
        datagram: &[u8],
        join: &mut Join,
        trusted: &[ServerKey],
    ) -> Result<Answer, Dropped> {
        let (attempt, handshake) = Handshake::decode(datagram)?;
        if attempt != self.attempt {
            return Err(Dropped::UnknownId);
        }
        let rtt = self.rtt.min(now.duration_since(self.stage_since));
        self.stage = match (&self.stage, handshake) {
            (Stage::Knocking(_), Handshake::Versions { lowest, highest }) => {
                return Ok(Answer::Versions { lowest, highest });
            }
            (Stage::Knocking(_), Handshake::Retry { cookie, .. }) => Stage::Hello(by, cookie),
            (Stage::Hello(..), Handshake::Busy { code }) => return Ok(Answer::Busy(code)),
            (&Stage::Hello(way, _), Handshake::Reply { noise }) if way == by => {
                let key = ServerKey(self.initiator.read_reply(noise).map_err(|_| Dropped::Forged)?);
                if !trusted.is_empty() && !trusted.contains(&key) {
                    return Ok(Answer::Stranger(key));
                }
                self.server = Some(key);
                // A member that comes back knows better than a server busy with many such.
                if !join.claim.as_ref().is_some_and(|claim| claim.live) {
                    join.rtt_ms = millis(rtt);
                }
                let (noise, keys) = self.initiator.finish(&join.encode());
                let link = Link::new(
                    now,
                    way,
                    keys,
                    rtt.min(Duration::from_millis(u64::from(join.rtt_ms) + 1)),
                );
                Stage::Finish(Box::new(link), Handshake::Finish { noise: &noise }.encode(attempt))
            }
            _ => return Err(Dropped::Unexpected),
        };
        (self.rtt, self.stage_since, self.resend_at) = (rtt, now, now);
        Ok(Answer::Progress)
    }

    /// The link that the server will confirm by sending on it.
    pub fn pending_link(&mut self) -> Option<&mut Link> {
        match &mut self.stage {
            Stage::Finish(link, _) => Some(link),
            _ => None,
        }
    }

    pub fn into_link(self) -> Option<Box<Link>> {
        match self.stage {
            Stage::Finish(link, _) => Some(link),
            _ => None,
        }
    }
}
