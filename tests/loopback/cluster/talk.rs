//! Rooms whose members talk all the time, and what they have heard.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pinhole::{Client, Event, MemberId, Via};

use super::{Cluster, join};
use crate::support::*;

/// Two with direct paths, one who is relayed, and one who has only a WebSocket.
pub const MEMBERS: u64 = 4;

/// What one member has heard of another.
#[derive(Clone, Copy)]
struct Heard {
    last: Instant,
    longest_gap: Duration,
    /// Since the path first was direct: the latest message's number, and how many before it are missing.
    direct: Option<(u32, u32)>,
}

#[derive(Default)]
struct Record {
    paths: HashMap<(usize, MemberId), Heard>,
    /// Leaves and closes.
    mishaps: Vec<String>,
}

pub struct Talk {
    rooms: usize,
    record: Arc<Mutex<Record>>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Talk {
    /// The rooms are `r0` and so on, and their members dial the nodes in turn, from the first.
    pub fn start(cluster: &Cluster, rooms: usize) -> Talk {
        let member = |index: usize| {
            let (room, part) = (index / MEMBERS as usize, index % MEMBERS as usize);
            let address = cluster.nodes[(room + part) % 3].address();
            let server = if part == 3 { format!("ws://{address}") } else { address };
            join(&server, options(&format!("r{room}"), &format!("p{part}")).relay_only(part >= 2))
        };
        let clients: Vec<_> = (0..rooms * MEMBERS as usize).map(member).collect();
        let (record, stop) = (Arc::<Mutex<Record>>::default(), Arc::<AtomicBool>::default());
        let (shared, stopped) = (record.clone(), stop.clone());
        let thread = std::thread::spawn(move || {
            for number in (0_u32..).take_while(|_| !stopped.load(Relaxed)) {
                clients.iter().for_each(|client| _ = client.broadcast(&number.to_be_bytes()));
                std::thread::sleep(Duration::from_millis(30));
                clients.iter().enumerate().for_each(|it| shared.lock().listen(it));
            }
            clients.iter().for_each(Client::leave);
        });
        let talk = Talk { rooms, record, stop, thread: Some(thread) };
        wait_until("the direct paths are found", || talk.direct_losses().len() == 2 * rooms);
        talk.wait_until_all_are_heard();
        talk.record.lock().paths.values_mut().for_each(|heard| heard.longest_gap = Duration::ZERO);
        talk
    }

    /// Also checks that nobody has been told of a leave, and that nobody has closed.
    pub fn wait_until_all_are_heard(&self) {
        let (since, paths) = (Instant::now() + Duration::from_millis(100), self.rooms * 12);
        wait_until("everyone hears everyone", || {
            let record = self.record.lock();
            assert_eq!(record.mishaps, [""; 0]);
            record.paths.values().filter(|heard| heard.last > since).count() == paths
        });
    }

    pub fn longest_gap(&self) -> Duration {
        self.record.lock().paths.values().map(|heard| heard.longest_gap).max().unwrap()
    }

    /// For each direct path, the messages that it has lost.
    pub fn direct_losses(&self) -> Vec<u32> {
        self.record.lock().paths.values().filter_map(|heard| Some(heard.direct?.1)).collect()
    }
}

impl Record {
    fn listen(&mut self, (index, client): (usize, &Client)) {
        let now = Instant::now();
        while let Some(event) = client.poll() {
            match event {
                Event::Message { from, via, data, .. } => {
                    let fresh = Heard { last: now, longest_gap: Duration::ZERO, direct: None };
                    let heard = self.paths.entry((index, from)).or_insert(fresh);
                    (heard.longest_gap, heard.last) =
                        (heard.longest_gap.max(now - heard.last), now);
                    let number = u32::from_be_bytes(data.try_into().unwrap());
                    heard.direct = match heard.direct {
                        Some((latest, lost)) if number > latest => {
                            Some((number, lost + number - latest - 1))
                        }
                        Some((latest, lost)) => Some((latest, lost.saturating_sub(1))),
                        None => (via == Via::Direct).then_some((number, 0)),
                    };
                }
                Event::MemberLeft { .. } | Event::Closed { .. } => {
                    self.mishaps.push(format!("{event:?}"))
                }
                _ => {}
            }
        }
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}
