//! The cookie and the server's side of the handshake.

mod continued;
mod guesses;
pub mod reserve;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use continued::ContinuedRequest;
use guesses::Guesses;

use super::rules::Rules;
use crate::crypto::{
    HandshakeHash, KeyPair, LinkKeys, Password, PasswordKey, Random, Responder, Sealer, Verifier,
};
use crate::server::auth::CookieJar;
use crate::server::handoff::Endpoint;
use crate::wire::drops::{Dropped, Drops, screen};
use crate::wire::rate::{Rate, RateLimiter};
use crate::wire::{
    Attempt, CloseCode, Cookie, Frame, Handshake, Header, Join, Kind, LinkId, MIN_HELLO,
    PasswordProof, PublicKey, VERSION, hello_of_another_version,
};

/// Handshakes under way at once: enough for 2,000 joins a second at 500 ms a round trip, in about
/// 4 MiB. More hellos are asked for a puzzle, and repeated. Pushing out older ones instead would
/// let nobody finish when thousands come back at once.
const MAX_UNFINISHED: usize = 1024;

/// A handshake that has been unfinished this long may be pushed out all the same.
const PROTECTED: Duration = Duration::from_secs(1);

/// Further ones that puzzles have paid for: about 500. The oldest always makes way, since the reserve
/// cannot start this many while that is protected.
const MAX_RESERVED: usize = reserve::most_within(PROTECTED);

/// Finished handshakes that are remembered, so that repeats cost nothing. Past it the oldest goes.
const MAX_FINISHED: usize = 1024;

/// Longer than a client keeps repeating one attempt.
const LIFETIME: Duration = Duration::from_secs(5);

/// Bad third messages after which a handshake is forgotten. Each can cost a public-key operation.
const MAX_BAD_FINISHES: u8 = 4;

/// A page of a list is far longer than the finish that earns it, so it is sent again only this often.
const PAGE_REPEATS: u8 = 4;

/// Retries that are padded in a second: 25 Mbit/s. Beyond that they are short, so that a flood of
/// full-size hellos does not run up the bill.
const PADDED_RETRIES: u32 = 2500;

/// A handshake is known by its proven address and its client's name for it.
type HandshakeId = (SocketAddr, Attempt);

/// A client that has finished the handshake.
pub(super) struct Applicant {
    pub from: Endpoint,
    pub attempt: Attempt,
    pub started: Instant,
    pub identity: PublicKey,
    pub request: Vec<u8>,
    pub keys: LinkKeys,
    pub guess: Guess,
    /// Its room's name reads as a code, and the directory has said that no room has that.
    pub is_no_code: bool,
}

/// What has come of the server's password in a handshake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Guess {
    /// The client has proved none.
    None,
    Right,
    /// It was wrong or has not been looked at. The applicant has no request, and the keys of Noise alone.
    Refused(CloseCode),
}

/// What a handshake must know of the rest of the server.
#[derive(Clone, Copy)]
pub(super) struct Conditions<'a> {
    /// In nanoseconds.
    pub uptime: u64,
    pub rules: &'a Rules,
    /// Asked only about the sender of a guess, so that a flood costs no look-ups.
    pub is_banned: &'a dyn Fn(IpAddr) -> bool,
}

pub(super) enum Step {
    Answer(Vec<u8>),
    Answers(Vec<Vec<u8>>),
    Apply(Box<Applicant>),
    /// A repeat that the room's first update will answer, or not yet the whole request.
    Nothing,
}

/// A proven hello that wants a handshake, and the state of the table of ordinary ones.
pub(super) struct HandshakeRequest {
    pub cookie: Cookie,
    pub nonce: u64,
    /// A quarter of it is taken.
    pub is_crowded: bool,
    /// All of it is, and none can be pushed out.
    pub is_full: bool,
}

/// What a handshake counts against.
#[derive(Clone, Copy)]
pub(super) enum Pool {
    Ordinary,
    /// Those for solved puzzles.
    Reserve,
}

/// Why a hello gets no handshake now.
pub(super) enum Deferral {
    /// Its address is past a limit.
    Address,
    /// The server is, and would take a puzzle of this difficulty, unless that is 0.
    Busy { difficulty: u8 },
}

enum Progress {
    Replied {
        responder: Box<Responder>,
        /// With the handshake's hash as of the reply, if the server has a password.
        verifier: Option<Box<(Verifier, HandshakeHash)>>,
        reply: Vec<u8>,
        started: Instant,
        pool: Pool,
        bad_finishes: u8,
    },
    /// It counts as unfinished.
    Continued { applicant: Box<Applicant>, request: Box<ContinuedRequest>, pool: Pool },
    /// The datagrams that have ended it without a link, if any have.
    Finished { answers: Vec<Vec<u8>>, repeats_left: u8 },
}

pub(super) struct Handshakes {
    pub drops: Drops,
    /// How many hellos have cost public-key operations.
    pub started_handshakes: u64,
    padding: RateLimiter,
    key: KeyPair,
    cookies: CookieJar,
    guesses: Guesses,
    random: Random,
    /// Strangers choose the keys, hence the standard library's keyed hasher.
    handshakes: HashMap<HandshakeId, Progress>,
    /// Each of those is in one of these, with the time at which it got there. There is a
    /// set for each [`Pool`].
    unfinished: [BTreeSet<(Instant, HandshakeId)>; 2],
    finished: VecDeque<(Instant, HandshakeId)>,
}

impl Handshakes {
    pub fn new(key: KeyPair, mut random: Random) -> Handshakes {
        Handshakes {
            drops: Drops::default(),
            started_handshakes: 0,
            padding: RateLimiter::default(),
            key,
            cookies: CookieJar::new(random.bytes()),
            guesses: Guesses::default(),
            random,
            handshakes: HashMap::new(),
            unfinished: Default::default(),
            finished: VecDeque::new(),
        }
    }

    pub fn public_key(&self) -> PublicKey {
        *self.key.public()
    }

    /// `allow` is asked before a handshake is started, and may give a reason to put it off.
    pub fn receive(
        &mut self,
        now: Instant,
        conditions: Conditions<'_>,
        from: &Endpoint,
        datagram: &[u8],
        allow: impl FnOnce(HandshakeRequest) -> Result<Pool, Deferral>,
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
            Kind::Hello | Kind::Finish | Kind::Supplement => {}
            _ => return Err(Dropped::Unexpected),
        }
        match Handshake::decode(datagram)? {
            (attempt, Handshake::Hello { cookie, ephemeral, nonce }) => {
                match self.retry(conditions.uptime, (from.remote, attempt), &cookie, datagram.len())
                {
                    Some(retry) => Ok(Step::Answer(retry)),
                    None => {
                        let (id, password) =
                            ((from.remote, attempt), conditions.rules.password.as_ref());
                        self.hello(now, id, &ephemeral, (cookie, nonce), password, allow)
                    }
                }
            }
            (attempt, Handshake::Finish { noise }) => {
                self.finish(now, conditions, from, attempt, noise)
            }
            (attempt, Handshake::Supplement { sealed }) => {
                self.supplement(now, (from.remote, attempt), sealed)
            }
            _ => Err(Dropped::Unexpected),
        }
    }

    /// The answer to an unproven address, which costs no state and no public-key operation. A
    /// padded hello gets one just as long, so that clients can test what sizes get through.
    fn retry(
        &mut self,
        nanos: u64,
        (from, attempt): HandshakeId,
        cookie: &Cookie,
        len: usize,
    ) -> Option<Vec<u8>> {
        let uptime = Duration::from_nanos(nanos);
        let is_proven =
            *cookie != Cookie::default() && self.cookies.check(uptime, from, attempt, cookie);
        (!is_proven).then(|| {
            let cookie = self.cookies.make(uptime, from, attempt);
            let mut retry = Handshake::Retry { cookie, observed: from }.encode(attempt);
            let rate = Rate::per(PADDED_RETRIES, Duration::from_secs(1));
            if len > MIN_HELLO && self.padding.spend(nanos, rate, 1) {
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
        (cookie, nonce): (Cookie, u64),
        password: Option<&Password>,
        allow: impl FnOnce(HandshakeRequest) -> Result<Pool, Deferral>,
    ) -> Result<Step, Dropped> {
        match self.handshakes.get(&id) {
            Some(Progress::Replied { reply, .. }) => return Ok(Step::Answer(reply.clone())),
            Some(_) => return Err(Dropped::Replayed),
            None => {}
        }
        let ordinary = &self.unfinished[Pool::Ordinary as usize];
        let is_crowded = ordinary.len() >= MAX_UNFINISHED / 4;
        let is_full = ordinary.len() == MAX_UNFINISHED
            && ordinary.first().is_some_and(|&(since, _)| now < since + PROTECTED);
        let pool = match allow(HandshakeRequest { cookie, nonce, is_crowded, is_full }) {
            Ok(pool) => pool,
            Err(deferral) => {
                self.drops.count(if is_full { Dropped::HandshakesFull } else { Dropped::JoinRate });
                let (code, difficulty) = match deferral {
                    Deferral::Address => (CloseCode::ADDRESS_LIMIT, 0),
                    Deferral::Busy { difficulty } => (CloseCode::SERVER_FULL, difficulty),
                };
                return Ok(Step::Answer(Handshake::Busy { code, difficulty }.encode(id.1)));
            }
        };
        let capacity = match pool {
            Pool::Ordinary => MAX_UNFINISHED,
            Pool::Reserve => MAX_RESERVED,
        };
        if self.unfinished[pool as usize].len() == capacity {
            self.forget_unfinished(now, pool, Duration::ZERO);
        }
        self.started_handshakes += 1;
        let (verifier, challenge) =
            password.map(|password| Verifier::start(password, ephemeral, &mut self.random)).unzip();
        let payload = challenge.map(|challenge| challenge.encode()).unwrap_or_default();
        let (responder, noise) =
            Responder::start_with_payload(&self.key, &mut self.random, ephemeral, &payload)
                .map_err(|_| Dropped::Forged)?;
        let verifier = verifier.map(|verifier| Box::new((verifier, responder.hash())));
        let reply = Handshake::Reply { noise: &noise }.encode(id.1);
        let responder = Box::new(responder);
        self.handshakes.insert(
            id,
            Progress::Replied {
                responder,
                verifier,
                reply: reply.clone(),
                started: now,
                pool,
                bad_finishes: 0,
            },
        );
        self.unfinished[pool as usize].insert((now, id));
        Ok(Step::Answer(reply))
    }

    fn finish(
        &mut self,
        now: Instant,
        conditions: Conditions<'_>,
        from: &Endpoint,
        attempt: Attempt,
        noise: &[u8],
    ) -> Result<Step, Dropped> {
        let id = (from.remote, attempt);
        let progress = self.handshakes.get_mut(&id).ok_or(Dropped::UnknownId)?;
        let (responder, verifier, started, pool, bad_finishes) = match progress {
            Progress::Replied { responder, verifier, started, pool, bad_finishes, .. } => {
                (responder, verifier, *started, *pool, bad_finishes)
            }
            Progress::Continued { .. } | Progress::Finished { repeats_left: 0, .. } => {
                return Ok(Step::Nothing);
            }
            Progress::Finished { answers, repeats_left } => {
                *repeats_left -= 1;
                return Ok(Step::Answers(answers.clone()));
            }
        };
        let Ok((identity, request, keys)) = responder.finish(noise) else {
            *bad_finishes += 1;
            if *bad_finishes == MAX_BAD_FINISHES {
                self.unfinished[pool as usize].remove(&(started, id));
                self.handshakes.remove(&id);
            }
            return Err(Dropped::Forged);
        };
        let mut applicant = Box::new(Applicant {
            from: *from,
            attempt,
            started,
            identity,
            request,
            keys,
            guess: Guess::None,
            is_no_code: false,
        });
        if let Some((verifier, proof)) =
            verifier.take().zip(PasswordProof::decode(&applicant.request))
        {
            match judge(&mut self.guesses, conditions, from, *verifier, &proof) {
                Ok(key) => {
                    (applicant.guess, applicant.keys) = (Guess::Right, key.mix(&applicant.keys))
                }
                Err(code) => {
                    applicant.guess = Guess::Refused(code);
                    return Ok(self.apply(now, pool, applicant));
                }
            }
        } else if applicant.request != Join::CONTINUED {
            return Ok(self.apply(now, pool, applicant));
        }
        let request = Box::new(ContinuedRequest::new(&applicant.keys));
        *progress = Progress::Continued { applicant, request, pool };
        Ok(Step::Nothing)
    }

    fn supplement(
        &mut self,
        now: Instant,
        id: HandshakeId,
        sealed: &[u8],
    ) -> Result<Step, Dropped> {
        let Some(Progress::Continued { request, .. }) = self.handshakes.get_mut(&id) else {
            return Err(Dropped::UnknownId);
        };
        let Some(request) = request.add(sealed)? else { return Ok(Step::Nothing) };
        let Some(Progress::Continued { applicant, pool, .. }) = self.handshakes.remove(&id) else {
            unreachable!("it has just been found");
        };
        Ok(self.apply(now, pool, Box::new(Applicant { request, ..*applicant })))
    }

    fn apply(&mut self, now: Instant, pool: Pool, applicant: Box<Applicant>) -> Step {
        let id = (applicant.from.remote, applicant.attempt);
        self.handshakes.insert(id, Progress::Finished { answers: Vec::new(), repeats_left: 0 });
        self.unfinished[pool as usize].remove(&(applicant.started, id));
        if self.finished.len() == MAX_FINISHED {
            self.forget_finished(now, Duration::ZERO);
        }
        self.finished.push_back((now, id));
        Step::Apply(applicant)
    }

    /// Gives the datagrams that end the handshake with these frames and no link. They are kept, to answer
    /// the same finish again if any is lost.
    pub fn end_without_link(&mut self, applicant: Applicant, frames: &[Frame<'_>]) -> Vec<Vec<u8>> {
        let mut sealer = Sealer::new(applicant.keys.down, 0);
        let seal = |&frame| sealer.datagram(Kind::Link, LinkId::NONE.0, &[frame]);
        let answers = Vec::from_iter(frames.iter().map(seal));
        let repeats_left =
            if matches!(frames, [Frame::Update { .. }, ..]) { PAGE_REPEATS } else { u8::MAX };
        // It may have been forgotten while its applicant waited for the directory.
        if let Some(progress @ Progress::Finished { .. }) =
            self.handshakes.get_mut(&(applicant.from.remote, applicant.attempt))
        {
            *progress = Progress::Finished { answers: answers.clone(), repeats_left };
        }
        answers
    }

    pub fn expire(&mut self, now: Instant) {
        for pool in [Pool::Ordinary, Pool::Reserve] {
            while self.forget_unfinished(now, pool, LIFETIME) {}
        }
        while self.forget_finished(now, LIFETIME) {}
    }

    /// Forgets the oldest, if it has this age, and says whether it had.
    fn forget_unfinished(&mut self, now: Instant, pool: Pool, age: Duration) -> bool {
        let unfinished = &mut self.unfinished[pool as usize];
        let oldest = unfinished.first().copied().filter(|&(since, _)| since + age <= now);
        oldest.is_some_and(|oldest| {
            unfinished.remove(&oldest) && self.handshakes.remove(&oldest.1).is_some()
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

/// The limits are applied here and not to the hello, since a guesser can start many handshakes before it ends one.
fn judge(
    guesses: &mut Guesses,
    Conditions { uptime, rules, is_banned }: Conditions<'_>,
    from: &Endpoint,
    (verifier, hash): (Verifier, HandshakeHash),
    proof: &PasswordProof,
) -> Result<PasswordKey, CloseCode> {
    if is_banned(from.remote.ip()) {
        return Err(CloseCode::BANNED);
    } else if !guesses.allows(uptime, from, &rules.limits) {
        return Err(CloseCode::PASSWORD_LIMIT);
    }
    let key = verifier.check(proof, &hash);
    match key {
        Some(_) => guesses.note_right(uptime, from),
        None => guesses.note_wrong(uptime, from, &rules.limits),
    }
    key.ok_or(CloseCode::WRONG_PASSWORD)
}
