//! The client's side of the handshake: three round trips, each repeated until it is answered.
//! A server that is short of handshakes asks for a puzzle, which adds one.

use std::time::{Duration, Instant};

use super::join_request::JoinRequest;
use super::link::Link;
use super::server_addrs::{ServerAddrs, UdpStatus};
use crate::crypto::puzzle::Solver;
use crate::crypto::{Initiator, KeyPair, Opener, PasswordKey, Random};
use crate::member::error::Error;
use crate::member::output::Output;
use crate::member::server_key::ServerKey;
use crate::member::transport::TransportAddr;
use crate::wire::drops::Dropped;
use crate::wire::{
    Attempt, CloseCode, Cookie, Frame, Handshake, Header, Join, MAX_DATAGRAM, PasswordChallenge,
    PasswordProof, PublicKey, frames, millis,
};

/// Longer than most round trips, so that little is sent twice on a healthy network.
const RESEND: Duration = Duration::from_millis(300);

/// UDP has this head start over the WebSocket: three tries.
const WEBSOCKET_AFTER: Duration = Duration::from_millis(900);

/// After this, UDP that carries only small datagrams is better than nothing.
const SMALL_UDP_AFTER: Duration = Duration::from_millis(2400);

/// A server that has answered and then stays silent this long has forgotten the attempt.
const GIVE_UP: Duration = Duration::from_secs(3);

/// A node that may be dead gets this long to answer at all: four tries.
const GIVE_UP_FAST: Duration = Duration::from_millis(1200);

/// From one slice of work on a puzzle to the next, so that most of the time is left to the game.
const SLICE_INTERVAL: Duration = Duration::from_millis(1);

/// Where the first hello, which has no cookie yet, is sent.
#[derive(Clone, Copy)]
pub enum DialMode {
    /// By all transports, and the first to be answered is kept. By UDP it is full-size, and so is its
    /// answer, which tests the transport at no cost in time.
    AllTransports,
    /// Likewise to another node of a cluster, which is given up if it stays silent.
    OtherNode { udp_status: UdpStatus, fail_fast: bool },
    /// By a transport that is known to work.
    Known(TransportAddr),
}

enum Stage {
    AwaitingCookie(DialMode),
    /// The solver holds the cookie.
    Hello(TransportAddr, Solver),
    /// The finish, and any supplements.
    Finish(Box<Link>, Vec<Vec<u8>>),
}

/// What a handshake datagram has brought.
pub enum Answer {
    Progress,
    Versions {
        lowest: u8,
        highest: u8,
    },
    /// The hello goes on being repeated, also while a puzzle is being solved.
    Busy(CloseCode),
    /// The server is none of the trusted ones, and has been told nothing. The dial is spent.
    UntrustedKey(ServerKey),
    /// The password cannot be proved to this server, which has been told nothing. The join is over.
    Failed(Error),
}

pub struct Dial {
    pub addrs: ServerAddrs,
    attempt: Attempt,
    initiator: Initiator,
    ephemeral: PublicKey,
    stage: Stage,
    stage_since: Instant,
    resend_at: Instant,
    /// The earliest time for the next slice of work on a puzzle.
    solve_at: Instant,
    /// Whose reply has been accepted.
    pub server: Option<ServerKey>,
    /// For the refusal of a password, which cannot come under keys that the password is mixed into.
    unmixed: Option<Opener>,
    /// The quickest stage so far.
    rtt: Duration,
}

impl Dial {
    /// It begins at `now`, which may lie ahead.
    pub fn new(
        now: Instant,
        identity: &KeyPair,
        addrs: ServerAddrs,
        mode: DialMode,
        random: &mut Random,
    ) -> Dial {
        let (initiator, ephemeral) = Initiator::start(identity, random);
        Dial {
            addrs,
            attempt: random.u64(),
            initiator,
            ephemeral,
            stage: Stage::AwaitingCookie(mode),
            stage_since: now,
            resend_at: now,
            solve_at: now,
            server: None,
            unmixed: None,
            rtt: GIVE_UP,
        }
    }

    pub fn deadline(&self) -> Instant {
        match &self.stage {
            Stage::Hello(_, solver) if solver.has_work() => self.resend_at.min(self.solve_at),
            _ => self.resend_at,
        }
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        match self.stage {
            Stage::AwaitingCookie(DialMode::AllTransports) => false,
            Stage::AwaitingCookie(DialMode::OtherNode { fail_fast: true, .. }) => {
                now >= self.stage_since + GIVE_UP_FAST
            }
            _ => now >= self.stage_since + GIVE_UP,
        }
    }

    /// Puts the next message off.
    pub fn pause(&mut self, wait: Duration) {
        (self.stage_since, self.resend_at) = (self.stage_since + wait, self.resend_at + wait);
    }

    pub fn is_unanswered(&self) -> bool {
        matches!(self.stage, Stage::AwaitingCookie(_))
    }

    /// The address that has been settled on.
    pub fn addr(&self) -> Option<TransportAddr> {
        match &self.stage {
            Stage::AwaitingCookie(DialMode::Known(addr)) | Stage::Hello(addr, _) => Some(*addr),
            Stage::AwaitingCookie(_) => None,
            Stage::Finish(link, _) => Some(link.monitor.addr),
        }
    }

    /// Other addresses of the same server, which include [`addr`](Self::addr).
    pub fn set_addrs(&mut self, addrs: &ServerAddrs) {
        self.addrs = addrs.clone();
        self.pending_link().into_iter().for_each(|link| link.addrs = addrs.clone());
    }

    pub fn advance(&mut self, now: Instant, out: &mut Output) {
        let is_solved = self.solve(now);
        if now >= self.resend_at {
            self.resend_at = now + RESEND;
        } else if !is_solved {
            return;
        }
        let (addr, datagram) = match &self.stage {
            Stage::AwaitingCookie(DialMode::AllTransports) => {
                return self.send_first_hello(now, UdpStatus::Works, out);
            }
            Stage::AwaitingCookie(DialMode::OtherNode { udp_status, .. }) => {
                return self.send_first_hello(now, *udp_status, out);
            }
            Stage::AwaitingCookie(DialMode::Known(addr)) => {
                (*addr, self.hello(Cookie::default(), 0))
            }
            Stage::Hello(addr, solver) => (*addr, self.hello(solver.cookie(), solver.nonce())),
            Stage::Finish(link, datagrams) => {
                return datagrams
                    .iter()
                    .for_each(|it| self.addrs.send(link.monitor.addr, it.clone(), out));
            }
        };
        self.addrs.send(addr, datagram, out);
    }

    /// Does a slice of work on the puzzle if one is due, and says whether that has solved it.
    fn solve(&mut self, now: Instant) -> bool {
        match &mut self.stage {
            Stage::Hello(_, solver) if solver.has_work() && now >= self.solve_at => {
                self.solve_at = now + SLICE_INTERVAL;
                solver.work()
            }
            _ => false,
        }
    }

    fn hello(&self, cookie: Cookie, nonce: u64) -> Vec<u8> {
        Handshake::Hello { cookie, ephemeral: self.ephemeral, nonce }.encode(self.attempt)
    }

    fn send_first_hello(&self, now: Instant, udp_status: UdpStatus, out: &mut Output) {
        let skipped = match udp_status {
            UdpStatus::Works => Duration::ZERO,
            UdpStatus::Blocked => WEBSOCKET_AFTER,
            UdpStatus::SmallOnly => SMALL_UDP_AFTER,
        };
        let (waited, mut hello) =
            (now - self.stage_since + skipped, self.hello(Cookie::default(), 0));
        if waited >= WEBSOCKET_AFTER || !self.addrs.udp_allowed || self.addrs.is_websocket_first {
            self.addrs.send(TransportAddr::WebSocket, hello.clone(), out);
        }
        if waited < SMALL_UDP_AFTER {
            hello.resize(MAX_DATAGRAM, 0);
        }
        self.addrs.udp().for_each(|addr| self.addrs.send(addr, hello.clone(), out));
    }

    /// Handles a datagram from the server. The next message is then due at once. If no key is
    /// `trusted`, any is.
    pub fn handle(
        &mut self,
        now: Instant,
        by: TransportAddr,
        datagram: &[u8],
        request: &mut JoinRequest,
        random: &mut Random,
    ) -> Result<Answer, Dropped> {
        let (attempt, handshake) = Handshake::decode(datagram)?;
        if attempt != self.attempt {
            return Err(Dropped::UnknownId);
        }
        let rtt = self.rtt.min(now.duration_since(self.stage_since));
        self.stage = match (&mut self.stage, handshake) {
            (Stage::AwaitingCookie(_), Handshake::Versions { lowest, highest }) => {
                return Ok(Answer::Versions { lowest, highest });
            }
            (Stage::AwaitingCookie(_), Handshake::Retry { cookie, .. }) => {
                Stage::Hello(by, Solver::new(cookie))
            }
            (Stage::Hello(_, solver), Handshake::Busy { code, difficulty }) => {
                solver.set_difficulty(difficulty);
                return Ok(Answer::Busy(code));
            }
            (&mut Stage::Hello(addr, _), Handshake::Reply { noise }) if addr == by => {
                let (key, payload) =
                    self.initiator.read_reply_with_payload(noise).map_err(|_| Dropped::Forged)?;
                let key = ServerKey(key);
                if !request.trusted.is_empty() && !request.trusted.contains(&key) {
                    return Ok(Answer::UntrustedKey(key));
                }
                self.server = Some(key);
                match self.prove_password(&payload, request, random) {
                    Ok(proof) => self.finish(now, (addr, rtt), &mut request.join, proof),
                    Err(error) => return Ok(Answer::Failed(error)),
                }
            }
            _ => return Err(Dropped::Unexpected),
        };
        (self.rtt, self.stage_since, self.resend_at) = (rtt, now, now);
        Ok(Answer::Progress)
    }

    /// Answers the challenge in the reply's payload, if this member has a password.
    fn prove_password(
        &self,
        payload: &[u8],
        request: &mut JoinRequest,
        random: &mut Random,
    ) -> Result<Option<(PasswordKey, PasswordProof)>, Error> {
        let Some(password) = request.password.clone() else { return Ok(None) };
        let challenge = PasswordChallenge::decode(payload).ok_or(Error::ServerHasNoPassword)?;
        if !request.take_proof() {
            return Err(Error::NoAnswer(self.addrs.first_address()));
        }
        let handshake = (&self.ephemeral, &self.initiator.hash());
        let proof = PasswordKey::prove(&password, &challenge, handshake, random);
        proof.map(Some).ok_or(Error::WrongPassword)
    }

    /// Writes the finish. After a proof the request always follows in supplements, under the mixed keys.
    fn finish(
        &mut self,
        now: Instant,
        (addr, rtt): (TransportAddr, Duration),
        join: &mut Join,
        proof: Option<(PasswordKey, PasswordProof)>,
    ) -> Stage {
        // A member that comes back knows better than a server busy with many such.
        if !join.is_live() {
            join.rtt_ms = millis(rtt);
        }
        let request = join.encode();
        let stand_in = match &proof {
            Some((_, proof)) => Some(proof.encode()),
            None => (!Join::fits_in_finish(&request)).then(|| Join::CONTINUED.into()),
        };
        let (noise, mut keys) = self.initiator.finish(stand_in.as_ref().unwrap_or(&request));
        if let Some((key, _)) = proof {
            let mixed = key.mix(&keys);
            self.unmixed = Some(Opener::new(std::mem::replace(&mut keys, mixed).down));
        }
        let rtt = rtt.min(Duration::from_millis(u64::from(join.rtt_ms) + 1));
        let mut link = Link::new(now, self.addrs.clone(), addr, keys, rtt);
        let mut datagrams = vec![Handshake::Finish { noise: &noise }.encode(self.attempt)];
        if stand_in.is_some() {
            datagrams.extend(link.supplements(self.attempt, &request));
        }
        Stage::Finish(Box::new(link), datagrams)
    }

    /// Why the server has refused the password, if this link datagram says so. Its sender has not shown that
    /// it knows the password, so it is believed in nothing else.
    pub fn refusal_of_password(&mut self, header: Header, datagram: &[u8]) -> Option<Error> {
        let (opener, mut copy) = (self.unmixed.as_mut()?, datagram.to_vec());
        Some(match frames(opener.open(header, &mut copy).ok()?.frames).next() {
            Some(Ok(Frame::Close { code: CloseCode::PASSWORD_LIMIT, .. })) => Error::PasswordLimit,
            Some(Ok(Frame::Close { code: CloseCode::BANNED, .. })) => Error::Banned,
            _ => Error::WrongPassword,
        })
    }

    /// Whether the join request has gone, after which the server may have seated this member.
    pub fn has_sent_request(&self) -> bool {
        matches!(self.stage, Stage::Finish(..))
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
