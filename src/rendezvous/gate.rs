//! The way in: the cookie and the server's side of the handshake.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::crypto::{CookieJar, KeyPair, LinkKeys, Random, Responder};
use crate::drops::{Dropped, Drops, screen};
use crate::wire::{
    Attempt, Cookie, Handshake, Header, Kind, PublicKey, VERSION, hello_of_another_version,
};

/// Handshakes remembered at once; past it the oldest is forgotten, and its client starts over.
/// Enough for 2,000 joins a second at 500 ms a round trip, in about 4 MiB.
const MAX_HANDSHAKES: usize = 1024;

/// Longer than a client keeps repeating one attempt.
const HANDSHAKE_LIFETIME: Duration = Duration::from_secs(5);

/// A handshake is known by its proven address and its client's name for it.
pub(super) type HandshakeId = (SocketAddr, Attempt);

/// A client that has finished the handshake.
pub(super) struct Applicant {
    pub handshake: HandshakeId,
    pub identity: PublicKey,
    pub request: Vec<u8>,
    pub keys: LinkKeys,
}

pub(super) enum Step {
    Answer(Vec<u8>),
    Apply(Applicant),
    /// A repeat that the room's first update will answer.
    Nothing,
}

enum Progress {
    Replied { responder: Box<Responder>, reply: Vec<u8> },
    Finished { refusal: Option<Vec<u8>> },
}

pub(super) struct Gate {
    key: KeyPair,
    cookies: CookieJar,
    /// Strangers choose the keys, hence the standard library's keyed hasher.
    handshakes: HashMap<HandshakeId, Progress>,
    /// The same handshakes, oldest first, each with its expiry.
    by_age: VecDeque<(Instant, HandshakeId)>,
}

impl Gate {
    pub fn new(key: KeyPair, random: &mut Random, now: Instant) -> Gate {
        Gate {
            key,
            cookies: CookieJar::new(random.bytes(), now),
            handshakes: HashMap::new(),
            by_age: VecDeque::new(),
        }
    }

    pub fn receive(
        &mut self,
        now: Instant,
        from: SocketAddr,
        datagram: &[u8],
        random: &mut Random,
        drops: &mut Drops,
    ) -> Result<Step, Dropped> {
        if let Some(attempt) = hello_of_another_version(datagram) {
            drops.count(Dropped::WrongVersion);
            let versions = Handshake::Versions { lowest: VERSION, highest: VERSION };
            return Ok(Step::Answer(versions.encode(attempt)));
        }
        match screen(datagram)? {
            // Steering sends a link datagram here only if it names no shard.
            Kind::Link => {
                return Err(
                    Header::decode(datagram).map_or_else(Into::into, |_| Dropped::UnknownId)
                );
            }
            Kind::Hello | Kind::Finish => {}
            _ => return Err(Dropped::Unexpected),
        }
        match Handshake::decode(datagram)? {
            (attempt, Handshake::Hello { cookie, ephemeral }) => {
                self.hello(now, (from, attempt), &cookie, &ephemeral, random, drops)
            }
            (attempt, Handshake::Finish { noise }) => self.finish((from, attempt), noise),
            _ => Err(Dropped::Unexpected),
        }
    }

    fn hello(
        &mut self,
        now: Instant,
        id @ (from, attempt): HandshakeId,
        cookie: &Cookie,
        ephemeral: &PublicKey,
        random: &mut Random,
        drops: &mut Drops,
    ) -> Result<Step, Dropped> {
        // An unproven address costs no state and no public-key operation.
        if !self.cookies.check(now, from, attempt, cookie) {
            let cookie = self.cookies.make(now, from, attempt);
            return Ok(Step::Answer(Handshake::Retry { cookie }.encode(attempt)));
        }
        match self.handshakes.get(&id) {
            Some(Progress::Replied { reply, .. }) => return Ok(Step::Answer(reply.clone())),
            Some(Progress::Finished { .. }) => return Err(Dropped::Replayed),
            None => {}
        }
        let (responder, noise) =
            Responder::start(&self.key, random, ephemeral).map_err(|_| Dropped::Forged)?;
        if self.by_age.len() == MAX_HANDSHAKES
            && let Some(Progress::Replied { .. }) = self.forget_oldest()
        {
            drops.count(Dropped::HandshakeEvicted);
        }
        let reply = Handshake::Reply { noise: &noise }.encode(attempt);
        let progress = Progress::Replied { responder: Box::new(responder), reply: reply.clone() };
        self.handshakes.insert(id, progress);
        self.by_age.push_back((now + HANDSHAKE_LIFETIME, id));
        Ok(Step::Answer(reply))
    }

    fn finish(&mut self, id: HandshakeId, noise: &[u8]) -> Result<Step, Dropped> {
        let progress = self.handshakes.get_mut(&id).ok_or(Dropped::UnknownId)?;
        match progress {
            Progress::Replied { responder, .. } => {
                let (identity, request, keys) =
                    responder.finish(noise).map_err(|_| Dropped::Forged)?;
                *progress = Progress::Finished { refusal: None };
                Ok(Step::Apply(Applicant { handshake: id, identity, request, keys }))
            }
            Progress::Finished { refusal } => {
                Ok(refusal.clone().map_or(Step::Nothing, Step::Answer))
            }
        }
    }

    /// Keeps a refusal, to answer the same finish again if this answer is lost.
    pub fn remember_refusal(&mut self, id: HandshakeId, datagram: Vec<u8>) {
        if let Some(progress) = self.handshakes.get_mut(&id) {
            *progress = Progress::Finished { refusal: Some(datagram) };
        }
    }

    pub fn expire(&mut self, now: Instant) {
        while self.by_age.front().is_some_and(|&(expiry, _)| expiry <= now) {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) -> Option<Progress> {
        self.handshakes.remove(&self.by_age.pop_front()?.1)
    }
}
