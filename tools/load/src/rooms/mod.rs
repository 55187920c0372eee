//! `pinhole-load rooms`: how quickly the routes behind the dashboard answer among many rooms, and how
//! long they make other work of the control thread wait.

mod occupants;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::ensure;
use hdrhistogram::Histogram;
use serde_json::{Value, json};

use self::occupants::{Occupants, member_name, room_name};
use crate::arguments::within;
use crate::generator::Percentiles;
use crate::interrupt;
use crate::rig::{Binary, Server, admin, alongside};

/// As the dashboard's.
const PAGE: usize = 12;

/// The control thread answers it with no work, so its time is the wait for that thread and for the
/// side thread.
const PROBE: &str = "/cluster";
const PROBE_PAUSE: Duration = Duration::from_millis(1);

#[derive(clap::Args)]
pub struct Rooms {
    /// Rooms, each with one member
    #[arg(long, value_name = "N", default_value_t = 50_000, value_parser = within(100..=50_000usize))]
    rooms: usize,
    /// How many requests of each kind are timed, one after another
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = within(1..=10_000u32))]
    requests: u32,
    /// Keeps the rooms open for this long afterwards, so that you can look at the dashboard
    #[arg(long, value_name = "S", value_parser = within(1..=3600u64))]
    hold: Option<u64>,
    #[command(flatten)]
    binary: Binary,
}

/// A request, and one part of its right answer.
struct Case {
    what: &'static str,
    route: String,
    pointer: String,
    expected: Value,
}

impl Rooms {
    pub fn run(self) -> anyhow::Result<()> {
        interrupt::catch()?;
        let server = Server::start(&self.binary, "auto", Ipv4Addr::LOCALHOST)?;
        let mut occupants = Occupants::join(server.address, self.rooms)?;
        let measure = || {
            let mut out = io::stdout();
            writeln!(
                out,
                "Milliseconds with {} rooms; a wait is that of {PROBE} meanwhile",
                self.rooms
            )?;
            writeln!(
                out,
                "{:24}{:>8}{:>8}{:>10}{:>10}",
                "", "median", "max", "wait p99", "wait max"
            )?;
            for case in self.cases() {
                let (waits, times) =
                    alongside(|stop| probe(server.admin, stop), || self.time(server.admin, &case))?;
                let [a, b, c, d] = [times.p50_us, times.max_us, waits.p99_us, waits.max_us]
                    .map(|micros| micros as f64 / 1000.0);
                writeln!(out, "{:24}{a:8.1}{b:8.1}{c:10.1}{d:10.1}", case.what)?;
            }
            self.hold.map_or(Ok(()), |seconds| hold(server.admin, Duration::from_secs(seconds)))
        };
        alongside(|stop| occupants.idle(stop), measure).map(drop)
    }

    fn cases(&self) -> [Case; 8] {
        let (middle, last) = (self.rooms / 2, self.rooms - 1);
        let case = |what, route: &str, pointer: &str, expected| Case {
            what,
            route: route.into(),
            pointer: pointer.into(),
            expected,
        };
        let page = |what, query: String, first| {
            let route = format!("/rooms?limit={PAGE}&sort=members&{query}");
            case(what, &route, "/rooms/0/name", json!(room_name(first)))
        };
        [
            case("recent events", "/events", "/events/0/event", json!("joined")),
            case("overview", "/overview", "/rooms", json!(self.rooms)),
            page("first page", "offset=0".into(), 0),
            page("middle page", format!("offset={middle}"), middle),
            page("last page", format!("offset={last}"), last),
            page("search for a member", format!("search={}", member_name(middle)), middle),
            page("search for an address", "search=127.0.0.1".into(), 0),
            case(
                "all rooms, unpaged",
                "/rooms",
                &format!("/rooms/{last}/name"),
                json!(room_name(last)),
            ),
        ]
    }

    fn time(&self, admin: SocketAddr, case: &Case) -> anyhow::Result<Percentiles> {
        let mut times = Histogram::new(3)?;
        for _ in 0..self.requests {
            let start = Instant::now();
            let body = admin::body(admin, &case.route)?;
            times += start.elapsed().as_micros() as u64;
            let answer: Value = serde_json::from_str(&body)?;
            let (Case { route, expected, .. }, found) = (case, answer.pointer(&case.pointer));
            ensure!(found == Some(expected), "{route} gives {found:?} and not {expected}");
            interrupt::check()?;
        }
        Ok(Percentiles::of(&times))
    }
}

fn probe(admin: SocketAddr, stop: &AtomicBool) -> anyhow::Result<Percentiles> {
    let mut waits = Histogram::new(3)?;
    while waits.is_empty() || !stop.load(Ordering::Relaxed) {
        let start = Instant::now();
        admin::body(admin, PROBE)?;
        waits += start.elapsed().as_micros() as u64;
        std::thread::sleep(PROBE_PAUSE);
    }
    Ok(Percentiles::of(&waits))
}

fn hold(admin: SocketAddr, time: Duration) -> anyhow::Result<()> {
    writeln!(io::stdout(), "The dashboard is at http://{admin}/")?;
    let end = Instant::now() + time;
    while Instant::now() < end {
        std::thread::sleep(Duration::from_millis(100));
        interrupt::check()?;
    }
    Ok(())
}
