//! One kind of flood against one server, with rooms running and players arriving.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pinhole::{Client, Error, Options};
use serde::Serialize;
use webrtc_client::Channel;

use super::Flood;
use super::attack::{FIRST_SOURCE, Kind, Tally, crowd};
use crate::generator::{Idle, Offer, Outcome};
use crate::rig::{Server, alongside};

/// What the server promises.
const MAX_LOSS: f64 = 0.001;
const MAX_JOIN: Duration = Duration::from_secs(1);
const MAX_GROWTH_KIB: u64 = 10 << 10;

/// Log lines, beside one for each honest join and leave.
const MAX_LOG_LINES: usize = 10;

/// A flood that falls further short of its rate has proven nothing.
const MIN_SHARE_OF_RATE: f64 = 0.99;

/// The flood's head start, in which the server's tables fill.
const HEAD_START: Duration = Duration::from_millis(300);

const BETWEEN_JOINS: Duration = Duration::from_millis(200);

#[derive(Serialize)]
pub struct Trial {
    kind: Kind,
    flood: Tally,
    /// Datagrams that the server's sockets had no room for.
    kernel_drops: u64,
    rooms: Outcome,
    #[serde(flatten)]
    joining: JoinResults,
    growth_kib: u64,
    log_lines: usize,
}

#[derive(Default, Serialize)]
struct JoinResults {
    joins: usize,
    failed_joins: usize,
    /// A failed join counts with the time at which it gave up.
    slowest_join_ms: u128,
    /// Under a flood of STUN or DTLS, each player also opens a data channel, and gives up after a second.
    channels: usize,
    failed_channels: usize,
    #[serde(skip)]
    peak_bytes: u64,
}

impl Trial {
    pub const HEADING: &str = "flood               sent/s  answered  overflow   rooms lose      p99  \
                               joins  slowest  channels    memory  log lines";

    pub fn run(settings: &Flood, kind: Kind) -> anyhow::Result<Trial> {
        let server = Server::start(&settings.binary, &settings.io, crowd(1))?;
        let mut fleet = server.join(settings.clients)?;
        let offer = Offer {
            hz: 10.0,
            size: 100,
            warm_up: HEAD_START,
            window: Duration::from_secs_f64(settings.seconds),
            deadline: Duration::from_secs(1),
            patience: Duration::from_secs(1),
            seed: 0,
            idle: Idle::Sleep,
        };
        let bytes_before = server.process.resident_bytes()?;

        // The flood lasts until the last player has got in or given up.
        let (flood, (joining, rooms)) = alongside(
            |stop| kind.flood(server.address, settings.rate, stop),
            || alongside(|stop| join_repeatedly(&server, kind, stop), || fleet.offer(&offer)),
        )?;
        server.process.ensure_running()?;
        rooms.ensure_intact()?;
        let peak_bytes = joining.peak_bytes.max(server.process.resident_bytes()?);
        Ok(Trial {
            kind,
            flood,
            kernel_drops: server.kernel_drops()?,
            rooms,
            growth_kib: peak_bytes.saturating_sub(bytes_before) >> 10,
            log_lines: lines_of_the_flood(&server.process.log()?, settings.clients, joining.joins),
            joining,
        })
    }

    pub fn misses(&self, rate: u32) -> impl Iterator<Item = &'static str> {
        let JoinResults { failed_joins, slowest_join_ms, failed_channels, .. } = self.joining;
        let checks = [
            (
                self.flood.per_second < MIN_SHARE_OF_RATE * f64::from(rate),
                "this machine did not reach the rate",
            ),
            (self.rooms.loss > MAX_LOSS, "the rooms lost over 0.1%"),
            (failed_joins > 0 || slowest_join_ms > MAX_JOIN.as_millis(), "a join took over 1 s"),
            // A browser cannot solve a puzzle in DTLS, so it has no way past a crowd that returns cookies.
            (failed_channels > 0 && self.kind != Kind::DtlsCookiesMany, "a channel took over 1 s"),
            (self.growth_kib >= MAX_GROWTH_KIB, "memory grew by 10 MiB or more"),
            (self.log_lines > MAX_LOG_LINES, "the log was flooded"),
        ];
        checks.into_iter().filter_map(|(missed, how)| missed.then_some(how))
    }
}

/// The server writes its log on a thread of its own, so the time at which a line shows says nothing of
/// its cause. The lines come in order, though, and the flood begins once all `clients` have joined.
fn lines_of_the_flood(log: &str, clients: usize, honest_joins: usize) -> usize {
    let mut lines = log.lines();
    lines.by_ref().filter(|line| line.contains(" joined ")).take(clients).for_each(drop);
    lines.count().saturating_sub(2 * honest_joins)
}

/// One player after another joins, each from a new address, and leaves.
fn join_repeatedly(server: &Server, kind: Kind, stop: &AtomicBool) -> anyhow::Result<JoinResults> {
    let mut joining = JoinResults::default();
    std::thread::sleep(HEAD_START);
    for number in 2..FIRST_SOURCE {
        let options = Options::room("honest").bind((crowd(number), 0).into());
        let start = Instant::now();
        let joined = Client::join(&server.address.to_string(), options);
        joining.slowest_join_ms = joining.slowest_join_ms.max(start.elapsed().as_millis());
        match joined {
            Ok(_) => joining.joins += 1,
            Err(Error::NoAnswer(_) | Error::ServerFull) => joining.failed_joins += 1,
            Err(error) => return Err(error.into()),
        }
        if kind.is_webrtc() {
            match Channel::open(crowd(number).into(), server.address, MAX_JOIN) {
                Ok(_) => joining.channels += 1,
                Err(_) => joining.failed_channels += 1,
            }
        }
        joining.peak_bytes = joining.peak_bytes.max(server.process.resident_bytes()?);
        if stop.load(Ordering::Relaxed) {
            break;
        }
        std::thread::sleep(BETWEEN_JOINS);
    }
    Ok(joining)
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Trial { kind, flood, kernel_drops, rooms, joining, growth_kib, log_lines } = self;
        write!(
            formatter,
            "{kind:17} {:8.0} {:8.1}% {kernel_drops:9} {:11.3}% {:5.1} ms {:>6} {:5} ms {:>9} \
             {growth_kib:+5} KiB {log_lines:10}",
            flood.per_second,
            100.0 * flood.bytes_answered as f64 / flood.bytes_sent.max(1) as f64,
            100.0 * rooms.loss,
            rooms.latency.p99_us as f64 / 1000.0,
            format!("{}/{}", joining.joins, joining.joins + joining.failed_joins),
            joining.slowest_join_ms,
            format!("{}/{}", joining.channels, joining.channels + joining.failed_channels),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_of_the_start_and_of_honest_players_are_not_the_floods() {
        let log = "INFO listening\nINFO joined a\nINFO joined b\nINFO refused\nINFO joined c\nINFO left c\n";
        assert_eq!(lines_of_the_flood(log, 2, 1), 1);
    }
}
