//! A native player for the browser game of `pinhole serve --demo`: `comet_bot SERVER CODE [NAME]`.
//!
//! It flies to the nearest star, and neither bumps nor the pinhole move it. `src/server/demo/protocol.js` describes
//! what it sends, and `rules.js` beside that the rounds and the stars.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::time::Duration;

use pinhole::{Client, Error, Event, MemberId, Options, Transport, Via};

const GAME: &str = "pinhole-comets/1";
const TICK: Duration = Duration::from_millis(33);

/// In milliseconds of the room's clock.
const ROUND: u32 = 60_000;
const PLAY: u32 = 54_000;
const STAR_INTERVAL: u32 = 600;
const STARS: u32 = 16;

/// In the arena's units. A person flies three times as fast.
const CATCH_DISTANCE: f32 = 46.0;
const SPEED: f32 = 160.0;

fn place_of(star: u32) -> [f32; 2] {
    let hash = (star + 1).wrapping_mul(0x9e37_79b1);
    let hash = (hash ^ (hash >> 15)).wrapping_mul(0x85eb_ca6b);
    [hash >> 22, hash >> 8].map(|bits| (100 + bits % 800) as f32)
}

/// The stars that a message's bits stand for, with those bits.
fn recent_stars(time: u32) -> impl Iterator<Item = (u32, u16)> {
    (0..=time / STAR_INTERVAL).rev().zip((0..STARS).map(|age| 1 << age))
}

#[derive(Default)]
struct Comet {
    time: u32,
    place: [f32; 2],
    velocity: [f32; 2],
    score: u16,
    /// The recent stars that it has caught, and those that anyone has.
    own: BTreeSet<u32>,
    gone: BTreeSet<u32>,
    scores: BTreeMap<MemberId, u16>,
}

impl Comet {
    /// Another member may send anything.
    fn hear(&mut self, from: MemberId, message: &[u8]) {
        let Ok(message) = <[u8; 16]>::try_from(message) else { return };
        let [t0, t1, t2, t3, .., s0, s1, k0, k1] = message;
        let (time, taken) = (u32::from_be_bytes([t0, t1, t2, t3]), u16::from_be_bytes([k0, k1]));
        if time.abs_diff(self.time) < 1000 {
            self.scores.insert(from, u16::from_be_bytes([s0, s1]));
            self.gone.extend(recent_stars(time).filter(|it| taken & it.1 != 0).map(|it| it.0));
        }
    }

    /// Gives whether it has caught a star.
    fn fly(&mut self, time: u32) -> bool {
        let seconds = time.saturating_sub(self.time).min(100) as f32 / 1000.0;
        if time / ROUND != self.time / ROUND {
            self.score = 0;
        }
        (self.time, self.velocity) = (time, [0.0; 2]);
        for stars in [&mut self.own, &mut self.gone] {
            stars.retain(|star| star + STARS > time / STAR_INTERVAL);
        }

        let in_play =
            |star: &u32| time % ROUND < PLAY && star * STAR_INTERVAL >= time - time % ROUND;
        let stars = recent_stars(time).map(|it| it.0).filter(in_play);
        let ways = stars.filter(|star| !self.gone.contains(star)).map(|star| {
            let way = [0, 1].map(|axis| place_of(star)[axis] - self.place[axis]);
            (star, way, way[0].hypot(way[1]))
        });
        let Some((star, way, distance)) = ways.min_by(|a, b| a.2.total_cmp(&b.2)) else {
            return false;
        };
        if distance < CATCH_DISTANCE {
            self.score += if star % 8 == 7 { 3 } else { 1 };
            self.own.insert(star);
            return self.gone.insert(star);
        }
        self.velocity = way.map(|part| part / distance * SPEED);
        self.place = [0, 1].map(|axis| self.place[axis] + self.velocity[axis] * seconds);
        false
    }

    fn message(&self) -> Vec<u8> {
        let taken = recent_stars(self.time).filter(|it| self.own.contains(&it.0)).map(|it| it.1);
        let motion = self.place.iter().chain(&self.velocity).map(|&it| it as i16 as u16);
        let fields = motion.chain([self.score, taken.sum()]).flat_map(u16::to_be_bytes);
        self.time.to_be_bytes().into_iter().chain(fields).collect()
    }
}

fn paths(client: &Client, transport: Transport) -> String {
    let direct = client.members().into_iter().filter(|member| member.path.via == Via::Direct);
    direct.fold(transport.as_str().into(), |words, member| format!("{words} {}", member.id))
}

fn play(server: &str, code: &str, name: &str) -> Result<(), Error> {
    let client = Client::join(server, Options::code(code).game(GAME).name(name))?;
    let place = place_of(client.id().map_or(0, |id| id.0 as u16).into());
    let mut comet = Comet { place, ..Comet::default() };
    let (mut transport, mut published) = (Transport::Udp, String::new());
    loop {
        while let Some(event) = client.poll() {
            match event {
                Event::Message { from, data, .. } => comet.hear(from, &data),
                // `{:?}` escapes whatever in a stranger's name a terminal would act on.
                Event::MemberJoined { name, .. } => println!("playing with {name:?}"),
                Event::MemberLeft { id, .. } => _ = comet.scores.remove(&id),
                Event::ServerReached { transport: now, .. } => transport = now,
                Event::Closed { error, .. } => return error.map_or(Ok(()), Err),
                _ => {}
            }
        }
        if comet.fly(client.time()?.as_millis() as u32) {
            let best = comet.scores.values().max().unwrap_or(&0);
            println!("I have {}, and the best of the others has {best}", comet.score);
        }
        client.broadcast(&comet.message())?;
        let paths = paths(&client, transport);
        if paths != published {
            client.set_own_property("paths", paths.as_str())?;
            published = paths;
        }
        std::thread::sleep(TICK);
    }
}

fn main() -> ExitCode {
    let played = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [server, code] => play(server, code, "Bot"),
        [server, code, name] => play(server, code, name),
        _ => {
            eprintln!("usage: comet_bot SERVER CODE [NAME]");
            return ExitCode::FAILURE;
        }
    };
    played
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
