//! The client's side of the handshake: three round trips, each repeated until it is answered.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::link::Link;
use super::output::Output;
use crate::crypto::{Initiator, KeyPair, Opener, Random, Sealer};
use crate::drops::Dropped;
use crate::wire::{Attempt, Cookie, Handshake, Join, PublicKey, millis};

/// Longer than most round trips, so that little is sent twice on a healthy network.
const RESEND: Duration = Duration::from_millis(300);

/// A server that has answered and then stays silent this long has forgotten the attempt.
const START_OVER: Duration = Duration::from_secs(3);

enum Stage {
    /// Sent to all of the server's addresses; the first to answer is kept.
    Knocking,
    Hello(SocketAddr, Cookie),
    Finish(Box<Link>, Vec<u8>),
}

/// What a handshake datagram has brought.
pub(super) enum Answer {
    Progress,
    Versions { lowest: u8, highest: u8 },
}

pub(super) struct Dial {
    attempt: Attempt,
    initiator: Initiator,
    ephemeral: PublicKey,
    stage: Stage,
    stage_since: Instant,
    resend_at: Instant,
    /// The quickest stage so far.
    rtt: Duration,
}

impl Dial {
    pub fn new(now: Instant, identity: &KeyPair, random: &mut Random) -> Dial {
        let (initiator, ephemeral) = Initiator::start(identity, random);
        Dial {
            attempt: random.u64(),
            initiator,
            ephemeral,
            stage: Stage::Knocking,
            stage_since: now,
            resend_at: now,
            rtt: START_OVER,
        }
    }

    pub fn deadline(&self) -> Instant {
        self.resend_at
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        !matches!(self.stage, Stage::Knocking) && now >= self.stage_since + START_OVER
    }

    pub fn advance(&mut self, now: Instant, servers: &[SocketAddr], out: &mut Output) {
        if now < self.resend_at {
            return;
        }
        self.resend_at = now + RESEND;
        let hello =
            |cookie| Handshake::Hello { cookie, ephemeral: self.ephemeral }.encode(self.attempt);
        match &self.stage {
            Stage::Knocking => {
                servers.iter().for_each(|&to| out.send(to, hello(Cookie::default())))
            }
            Stage::Hello(server, cookie) => out.send(*server, hello(*cookie)),
            Stage::Finish(link, finish) => out.send(link.server, finish.clone()),
        }
    }

    /// Handles a datagram from one of the server's addresses. The next message is then due at once.
    pub fn handle(
        &mut self,
        now: Instant,
        from: SocketAddr,
        datagram: &[u8],
        join: &mut Join,
    ) -> Result<Answer, Dropped> {
        let (attempt, handshake) = Handshake::decode(datagram)?;
        if attempt != self.attempt {
            return Err(Dropped::UnknownId);
        }
        let rtt = self.rtt.min(now.duration_since(self.stage_since));
        self.stage = match (&self.stage, handshake) {
            (Stage::Knocking, Handshake::Versions { lowest, highest }) => {
                return Ok(Answer::Versions { lowest, highest });
            }
            (Stage::Knocking, Handshake::Retry { cookie }) => Stage::Hello(from, cookie),
            (&Stage::Hello(server, _), Handshake::Reply { noise }) if server == from => {
                self.initiator.read_reply(noise).map_err(|_| Dropped::Forged)?;
                join.rtt_ms = millis(rtt);
                let (noise, keys) = self.initiator.finish(&join.encode());
                let keys = (Sealer::new(keys.up, 0), Opener::new(keys.down));
                let finish = Handshake::Finish { noise: &noise }.encode(attempt);
                Stage::Finish(Box::new(Link::new(now, server, keys, rtt)), finish)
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
