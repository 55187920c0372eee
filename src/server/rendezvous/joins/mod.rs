//! From a finished handshake to its outcome: a seat, a page of a list, a refusal, or another node of the cluster.

mod admission;
pub mod grace;
pub mod seating;

use std::time::{Duration, Instant};

use admission::{Admission, Decision, Lookup, Refusal};
use seating::Seating;

use super::cluster::{Grant, Waiter};
use super::context::Context;
use super::departures::Departures;
use super::handshake::{Applicant, Conditions, Handshakes, Step};
use super::lobby;
use super::output::RoomEvent;
use crate::crypto::{KeyPair, Random};
use crate::server::handoff::Endpoint;
use crate::wire::rate::{Rate, RateLimiter};
use crate::wire::{CloseCode, Frame, Join, LinkId, Name, Node, Parts};

/// Anyone can earn a refusal, so only this many are logged in a minute. All are counted.
const LOGGED_REFUSALS: u32 = 60;

/// An applicant may need several answers of the directory, but not once its handshake is this old.
const LAST_LOOKUP: Duration = Duration::from_secs(10);

pub(in crate::server::rendezvous) struct Joins {
    pub handshakes: Handshakes,
    pub seating: Seating,
    refusal_log: RateLimiter,
}

impl Joins {
    pub fn new(key: KeyPair, mut random: Random) -> Joins {
        Joins {
            handshakes: Handshakes::new(key, random.fork()),
            seating: Seating::new(random),
            refusal_log: RateLimiter::default(),
        }
    }

    /// Gives the applicant whose handshake this datagram finishes.
    pub fn receive(
        &mut self,
        cx: &mut Context,
        departures: &Departures,
        now: Instant,
        from: &Endpoint,
        datagram: &[u8],
    ) -> Option<Applicant> {
        let (uptime, limits) = (cx.clock.uptime(now), &cx.rules.limits);
        let allow = |request| cx.quotas.start_handshake(uptime, from.origin(), limits, request);
        let is_banned = &|address| departures.blocklist.is_banned(address);
        let conditions = Conditions { uptime, rules: &cx.rules, is_banned };
        match self.handshakes.receive(now, conditions, from, datagram, allow) {
            Ok(Step::Apply(applicant)) => return Some(*applicant),
            Ok(Step::Answer(answer)) => cx.transmit(from, answer),
            Ok(Step::Answers(answers)) => answers.into_iter().for_each(|it| cx.transmit(from, it)),
            Ok(Step::Nothing) => {}
            Err(reason) => self.handshakes.drops.count(reason),
        }
        None
    }

    /// Seats the applicant or refuses it, unless the cluster's directory must be asked first. Gives
    /// [`Refusal::contested`].
    pub fn apply(
        &mut self,
        cx: &mut Context,
        departures: &mut Departures,
        now: Instant,
        applicant: Applicant,
        grant: Option<&Grant>,
    ) -> Option<LinkId> {
        let (blocklist, journal) = (&departures.blocklist, &departures.revoker.journal);
        let admission = Admission { cx, blocklist, journal, now, applicant: &applicant, grant };
        match admission.decide() {
            Ok(Decision::Seat(approval)) => {
                if let Err(reason) =
                    self.seating.seat(cx, departures, now, applicant, *approval, grant)
                {
                    self.handshakes.drops.count(reason);
                }
            }
            Ok(Decision::LookUp(lookup)) => self.look_up(cx, now, applicant, lookup),
            Ok(Decision::MatchElsewhere(node, code)) => {
                cx.listings.note_sent(code);
                self.redirect(cx, applicant, &node);
            }
            Ok(Decision::List(game, query)) => {
                match lobby::list(cx, now, applicant.from.origin(), (game.as_ref(), &query)) {
                    Ok(page) => {
                        let frame =
                            |(part, last, bytes)| Frame::Update { number: 0, part, last, bytes };
                        self.end_without_link(
                            cx,
                            applicant,
                            &Vec::from_iter(Parts::split(&page).map(frame)),
                        );
                    }
                    Err(code) => self.refuse(cx, now, applicant, code.into()),
                }
            }
            Err(refusal) => {
                let contested = refusal.contested;
                self.refuse(cx, now, applicant, refusal);
                return contested;
            }
        }
        None
    }

    /// Tells the applicant why it does not get in, and counts and logs that.
    pub fn refuse(
        &mut self,
        cx: &mut Context,
        now: Instant,
        applicant: Applicant,
        refusal: Refusal,
    ) {
        let (Refusal { code, text, .. }, from, uptime) =
            (refusal, applicant.from, cx.clock.uptime(now));
        let is_logged =
            self.refusal_log.spend(uptime, Rate::per(LOGGED_REFUSALS, Duration::from_secs(60)), 1);
        let names = is_logged.then(|| names_asked_for(&applicant));
        self.end_without_link(cx, applicant, &[Frame::Close { code, text: text.as_bytes() }]);
        // These are no wrong guesses, and a game may rightly try again and again.
        if !matches!(code, CloseCode::UNAVAILABLE | CloseCode::LIST_LIMIT | CloseCode::NO_MATCH) {
            cx.quotas.join_failed(uptime, from.origin(), &cx.rules.limits);
        }
        *cx.census.refusals.entry(code.as_str()).or_default() += 1;
        if let Some((room, member)) = names {
            let address = from.observed();
            cx.outputs.event(RoomEvent::Refused { room, member, address, code, text });
        }
    }

    pub fn redirect(&mut self, cx: &mut Context, applicant: Applicant, to: &Node) {
        self.end_without_link(cx, applicant, &[Frame::Resume(&to.encode())]);
        cx.census.redirects += 1;
    }

    fn end_without_link(&mut self, cx: &mut Context, applicant: Applicant, frames: &[Frame<'_>]) {
        let from = applicant.from;
        for datagram in self.handshakes.end_without_link(applicant, frames) {
            cx.transmit(&from, datagram);
        }
    }

    /// The directory has no room with the code that this waiter has asked for. If that was only what
    /// the name of its room reads as, it is given back to apply again.
    pub fn no_such_code(
        &mut self,
        cx: &mut Context,
        now: Instant,
        waiter: Waiter,
    ) -> Option<Applicant> {
        let Waiter { applicant, room, .. } = waiter;
        if Join::decode(&applicant.request).is_ok_and(|join| join.room != Some(room)) {
            return Some(Applicant { is_no_code: true, ..applicant });
        }
        self.refuse(cx, now, applicant, CloseCode::NO_SUCH_ROOM.into());
        None
    }

    fn look_up(&mut self, cx: &mut Context, now: Instant, applicant: Applicant, lookup: Lookup) {
        let Lookup { room, purpose, may_stay, is_live, returning_to } = lookup;
        let (room, refusal) =
            (room.unwrap_or_else(|| self.seating.new_code()), CloseCode::UNAVAILABLE);
        let waiter = Waiter {
            applicant,
            room,
            purpose,
            may_stay,
            is_live,
            returning_to,
            is_repeat: false,
            refusal,
        };
        let unasked = match &mut cx.cluster {
            Some(cluster) if now < waiter.applicant.started + LAST_LOOKUP => {
                cluster.ask(now, waiter)
            }
            _ => Some(waiter),
        };
        if let Some(Waiter { applicant, .. }) = unasked {
            self.refuse(cx, now, applicant, refusal.into());
        }
    }
}

/// The room and the member that a request names. A name that the client has made up says nothing.
fn names_asked_for(applicant: &Applicant) -> (Option<Name>, Option<Name>) {
    let Ok(join) = Join::decode(&applicant.request) else { return (None, None) };
    let room = join.room.map(|room| room.in_game(join.lobby.game.as_ref()));
    (room, (!join.unnamed).then_some(join.name))
}
