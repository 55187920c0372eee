//! The way in: the cookie and the server's side of the handshake.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::allowance::{Allowance, Rate};
use crate::crypto::{CookieJar, KeyPair, LinkKeys, Random, Responder};
use crate::drops::{Dropped, Drops, screen};
use crate::wire::{
    Attempt, CloseCode, Cookie, Handshake, Header, Kind, LinkId, MIN_HELLO, PublicKey, VERSION,
    hello_of_another_version,
};

/// Handshakes under way at once: enough for 2,000 joins a second at 500 ms a round trip, in about
/// 4 MiB. More hellos wait, by being dropped and repeated. Pushing out older ones instead would
/// let nobody finish when thousands come back at once.
const MAX_UNFINISHED: usize = 1024;

/// A handshake that has been unfinished this long may be pushed out all the same.
const PROTECTED: Duration = Duration::from_secs(1);

/// Finished handshakes that are remembered, so that repeats cost nothing. Past it the oldest goes.
const MAX_FINISHED: usize = 1024;

/// Longer than a client keeps repeating one attempt.
const LIFETIME: Duration = Duration::from_secs(5);

/// Bad third messages after which a handshake is forgotten. Each can cost a public-key operation.
const MAX_BAD_FINISHES: u8 = 4;

/// Retries that are padded in a second: 25 Mbit/s. Beyond that they are short, so that a flood of
/// full-size hellos does not run up the bill.
const PADDED_RETRIES: u32 = 2500;

/// A handshake is known by its proven address and its client's name for it.
pub(super) type HandshakeId = (SocketAddr, Attempt);

/// A client that has finished the handshake.
pub(super) struct Applicant {
    pub handshake: HandshakeId,
    pub started: Instant,
    pub identity: PublicKey,
    pub request: Vec<u8>,
    pub keys: LinkKeys,
}

pub(super) enum Step {
    Answer(Vec<u8>),
    Apply(Box<Applicant>),
    /// A repeat that the room's first update will answer.
    Nothing,
}

enum Progress {
    Replied { responder: Box<Responder>, reply: Vec<u8>, started: Instant, bad_finishes: u8 },
    Finished { refusal: Option<Vec<u8>> },
}

pub(super) struct Gate {
    pub drops: Drops,
    /// How many hellos have cost public-key operations.
    pub started_handshakes: u64,
    padding: Allowance,
    key: KeyPair,
    cookies: CookieJar,
    started: Instant,
    random: Random,
    /// Strangers choose the keys, hence the standard library's keyed hasher.
    handshakes: HashMap<HandshakeId, Progress>,
    /// Each of those is in one of these, with the time at which it got there.
    unfinished: BTreeSet<(Instant, HandshakeId)>,
    finished: VecDeque<(Instant, HandshakeId)>,
}

impl Gate {
    pub fn new(now: Instant, key: KeyPair, mut random: Random) -> Gate {
        Gate {
            drops: Drops::default(),
            started_handshakes: 0,
            padding: Allowance::default(),
            key,
            cookies: CookieJar::new(random.bytes()),
            started: now,
            random,
            handshakes: HashMap::new(),
            unfinished: BTreeSet::new(),
            finished: VecDeque::new(),
        }
    }

    pub fn public_key(&self) -> PublicKey {
        *self.key.public()
    }

    /// `allow` is asked before a handshake is started, and may give a reason to put it off. It is
    /// told whether a quarter of the table is taken.
    pub fn receive(
        &mut self,
        now: Instant,
        from: SocketAddr,
        datagram: &[u8],
        allow: impl FnOnce(bool) -> Result<(), CloseCode>,
    ) -> Result<Step, Dropped> {
        if let Some(attempt) = hello_of_another_version(datagram) {
            self.drops.count(Dropped::WrongVersion);
            let versions = Handshake::Versions { lowest: VERSION, highest: VERSION };
            return Ok(Step::Answer(versions.encode(attempt)));
        }
        match screen(datagram)? {
            // It names no shard, as after a restart with fewer of them.
            Kind::Link => {
                let id = LinkId(Header::decode(datagram)?.id);
                self.drops.count(Dropped::UnknownId);
                return Ok(Step::Answer(id.reset().into()));
            }
            Kind::Hello | Kind::Finish => {}
            _ => return Err(Dropped::Unexpected),
        }
        match Handshake::decode(datagram)? {
            (attempt, Handshake::Hello { cookie, ephemeral }) => {
                match self.retry(now, (from, attempt), &cookie, datagram.len()) {
                    Some(retry) => Ok(Step::Answer(retry)),
                    None => self.hello(now, (from, attempt), &ephemeral, allow),
                }
            }
            (attempt, Handshake::Finish { noise }) => self.finish(now, (from, attempt), noise),
            _ => Err(Dropped::Unexpected),
        }
    }

    /// The answer to an unproven address, which costs no state and no public-key operation. A
    /// padded hello gets one just as long, so that clients can test what sizes get through.
    fn retry(
        &mut self,
        now: Instant,
        (from, attempt): HandshakeId,
        cookie: &Cookie,
        len: usize,
    ) -> Option<Vec<u8>> {
        let uptime = now - self.started;
        let is_proven =
            *cookie != Cookie::default() && self.cookies.check(uptime, from, attempt, cookie);
        (!is_proven).then(|| {
            let cookie = self.cookies.make(uptime, from, attempt);
            let mut retry = Handshake::Retry { cookie, observed: from }.encode(attempt);
            let rate = Rate::per(PADDED_RETRIES, Duration::from_secs(1));
            if len > MIN_HELLO && self.padding.spend(uptime.as_nanos() as u64, rate, 1) {
                retry.resize(len, 0);
            }
            retry
        })
    }

    fn hello(
        &mut self,
        now: Instant,
        id: HandshakeId,
        ephemeral: &PublicKey,
        allow: impl FnOnce(bool) -> Result<(), CloseCode>,
    ) -> Result<Step, Dropped> {
        match self.handshakes.get(&id) {
            Some(Progress::Replied { reply, .. }) => return Ok(Step::Answer(reply.clone())),
            Some(Progress::Finished { .. }) => return Err(Dropped::Replayed),
            None => {}
        }
        let is_full = self.unfinished.len() == MAX_UNFINISHED;
        if is_full && self.unfinished.first().is_some_and(|&(since, _)| now < since + PROTECTED) {
            return Err(Dropped::HandshakesFull);
        }
        if let Err(code) = allow(self.unfinished.len() >= MAX_UNFINISHED / 4) {
            self.drops.count(Dropped::JoinRate);
            return Ok(Step::Answer(Handshake::Busy { code }.encode(id.1)));
        }
        if is_full {
            self.forget_unfinished(now, PROTECTED);
        }
        self.started_handshakes += 1;
        let (responder, noise) = Responder::start(&self.key, &mut self.random, ephemeral)
            .map_err(|_| Dropped::Forged)?;
        let reply = Handshake::Reply { noise: &noise }.encode(id.1);
        let responder = Box::new(responder);
        self.handshakes.insert(
            id,
            Progress::Replied { responder, reply: reply.clone(), started: now, bad_finishes: 0 },
        );
        self.unfinished.insert((now, id));
        Ok(Step::Answer(reply))
    }

    fn finish(&mut self, now: Instant, id: HandshakeId, noise: &[u8]) -> Result<Step, Dropped> {
        let progress = self.handshakes.get_mut(&id).ok_or(Dropped::UnknownId)?;
        let (responder, started, bad_finishes) = match progress {
            Progress::Replied { responder, started, bad_finishes, .. } => {
                (responder, *started, bad_finishes)
            }
            Progress::Finished { refusal } => {
                return Ok(refusal.clone().map_or(Step::Nothing, Step::Answer));
            }
        };
        let Ok((identity, request, keys)) = responder.finish(noise) else {
            *bad_finishes += 1;
            if *bad_finishes == MAX_BAD_FINISHES {
                self.unfinished.remove(&(started, id));
                self.handshakes.remove(&id);
            }
            return Err(Dropped::Forged);
        };
        *progress = Progress::Finished { refusal: None };
        self.unfinished.remove(&(started, id));
        if self.finished.len() == MAX_FINISHED {
            self.forget_finished(now, Duration::ZERO);
        }
        self.finished.push_back((now, id));
        Ok(Step::Apply(Box::new(Applicant { handshake: id, started, identity, request, keys })))
    }

    /// Keeps a refusal, to answer the same finish again if this answer is lost.
    pub fn remember_refusal(&mut self, id: HandshakeId, datagram: Vec<u8>) {
        // It may have been forgotten while its applicant waited for the directory.
        if let Some(Progress::Finished { refusal }) = self.handshakes.get_mut(&id) {
            *refusal = Some(datagram);
        }
    }

    pub fn expire(&mut self, now: Instant) {
        while self.forget_unfinished(now, LIFETIME) || self.forget_finished(now, LIFETIME) {}
    }

    /// Forgets the oldest, if it has this age, and says whether it had.
    fn forget_unfinished(&mut self, now: Instant, age: Duration) -> bool {
        let oldest = self.unfinished.first().copied().filter(|&(since, _)| since + age <= now);
        oldest.is_some_and(|oldest| {
            self.unfinished.remove(&oldest) && self.handshakes.remove(&oldest.1).is_some()
        })
    }

    fn forget_finished(&mut self, now: Instant, age: Duration) -> bool {
        let is_old = self.finished.front().is_some_and(|&(since, _)| since + age <= now);
        is_old
            && self
                .finished
                .pop_front()
                .is_some_and(|(_, id)| self.handshakes.remove(&id).is_some())
    }
}
