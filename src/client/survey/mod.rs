//! Finds out what a network lets through to a server, without joining a room. `pinhole doctor`
//! prints this, and a game can use it for a connection test or to choose the nearest server.
//!
//! ```no_run
//! let survey = pinhole::survey::survey("localhost", None, None)?;
//! let udp_works = survey.udp.iter().any(|(_, found)| found.observed.is_some());
//! # Ok::<(), pinhole::Error>(())
//! ```

// A server answers any hello that lacks a cookie, keeps no state for it, and makes its answer as
// long as a padded hello was. That is enough to measure each address and the WebSocket.

mod measurement;
mod nat;
mod router;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

pub use self::measurement::Reachability;
use self::measurement::{Measurement, Phase};
pub use self::nat::{Nat, PortAllocation};
use super::transports::{ResolvedServer, Source, Transports};
use crate::crypto::Random;
use crate::member::Invitation;
use crate::member::TransportAddr;
pub use crate::member::port_mapping::{Mapping, MappingFailure, MappingProtocol};
use crate::wire::{Handshake, canonical};
use crate::{Error, Transmit};

/// How long a server gets to answer at all, which is as long as a join waits.
const FIRST_CONTACT: Duration = Duration::from_secs(8);

/// Once one target has answered, the others get this long from the start, and this many of its round
/// trips: a WebSocket under TLS needs five.
const CONTACT: Duration = Duration::from_millis(1500);
const CONTACT_ROUND_TRIPS: u32 = 6;

/// They get this much more on a network that loses packets, where TCP waits seconds to try again.
const LOSSY_CONTACT: Duration = Duration::from_secs(4);

/// How often the targets are asked what is due. Answers are timed as they arrive.
const STEP: Duration = Duration::from_millis(2);

/// What a network lets through to a server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// By UDP, to each of the server's addresses. It is empty if the server was given as a URL.
    pub udp: Vec<(SocketAddr, Reachability)>,
    /// By WebSocket.
    pub websocket: Reachability,
    /// Why the WebSocket failed, if it was given as a URL.
    pub websocket_failure: Option<String>,
    /// The addresses of the UDP socket on this host.
    pub own: Vec<SocketAddr>,
    /// Where that socket was bound.
    local: SocketAddr,
}

/// Measures the network, and blocks meanwhile: for under two seconds on a good network, and for as
/// long as it must on a slow one. A server that does not answer is a finding, and no error.
///
/// `server` is as for [`Client::join`](crate::Client::join), and the other two are as for
/// [`Options::websocket`](crate::Options::websocket) and [`Options::bind`](crate::Options::bind).
pub fn survey(
    server: &str,
    websocket: Option<&str>,
    bind: Option<SocketAddr>,
) -> Result<Survey, Error> {
    let resolved = match Invitation::detect(server)? {
        Some(it) => ResolvedServer::find(it.server(), websocket.or(it.websocket()))?,
        None => ResolvedServer::find(server, websocket)?,
    };
    let first = resolved.addresses[0];
    let udp = resolved.addresses.iter().filter(|_| !resolved.websocket_only).take(8);
    // `None` is the WebSocket.
    let targets: Vec<_> = udp.map(|&address| Some(canonical(address))).chain([None]).collect();
    let (mut transports, mut waiter) = Transports::open(bind, resolved)?;
    let (start, first_attempt) = (Instant::now(), Random::from_os().u64());
    let mut all =
        Vec::from_iter(targets.iter().map(|target| Measurement::new(start, target.is_none())));
    let mut hellos = Vec::new();

    while !is_over(&all, start.elapsed()) {
        let is_sampling = all.iter().any(|it| it.phase == Phase::Samples);
        for (index, target) in targets.iter().enumerate() {
            if let Some(hello) = all[index].poll(Instant::now(), is_sampling) {
                let attempt = first_attempt.wrapping_add(hellos.len() as u64);
                let mut bytes = Handshake::Hello { cookie: [0; _], ephemeral: [0; _], nonce: 0 }
                    .encode(attempt);
                bytes.resize(hello.len, 0);
                hellos.push(Some((index, hello)));
                // An address that cannot be sent to shows as one that does not answer.
                let transmit = Transmit {
                    url: None,
                    to: target.unwrap_or(first),
                    bytes,
                    ttl: None,
                    websocket: target.is_none(),
                };
                let _ = transports.send(Instant::now(), transmit);
            }
        }
        let until = Instant::now() + STEP;
        while Instant::now() < until {
            let Some((source, answer)) = transports.receive(Instant::now()) else {
                waiter.wait(until).map_err(|error| Error::Socket(error.to_string()))?;
                continue;
            };
            let by = match source {
                Source::Transport(TransportAddr::Udp(from)) => Some(canonical(from)),
                _ => None,
            };
            if let Ok((attempt, answer)) = Handshake::decode(answer)
                && let Some(hello) = hellos.get_mut(attempt.wrapping_sub(first_attempt) as usize)
                && let Some((index, hello)) = hello.take_if(|(index, _)| targets[*index] == by)
            {
                match answer {
                    Handshake::Retry { observed, .. } => {
                        all[index].answered(Instant::now(), hello, observed)
                    }
                    Handshake::Versions { lowest, highest } => {
                        return Err(Error::Version { lowest, highest });
                    }
                    _ => {}
                }
            }
        }
    }

    let mut reaches = Vec::from_iter(all.into_iter().map(|it| it.reach));
    let websocket = reaches.pop().expect("the WebSocket is the last target");
    let udp = targets.into_iter().flatten().zip(reaches).collect();
    Ok(Survey {
        udp,
        websocket,
        websocket_failure: transports.websocket_failure(),
        own: waiter.own_addresses(),
        local: transports.socket.local,
    })
}

/// Whether each target has been measured, or has had its time to answer.
fn is_over(all: &[Measurement], elapsed: Duration) -> bool {
    let answered = all.iter().filter(|it| it.phase != Phase::Contact);
    let rtt = answered.clone().map(|it| it.longest_rtt).min();
    let mut patience = rtt.map_or(FIRST_CONTACT, |rtt| CONTACT + CONTACT_ROUND_TRIPS * rtt);
    if answered.clone().any(Measurement::has_lost_any) {
        patience += LOSSY_CONTACT;
    }
    all.iter()
        .all(|it| it.phase == Phase::Done || it.phase == Phase::Contact && elapsed >= patience)
}
