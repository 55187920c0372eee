//! A game that returns every datagram, and a player who times them.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use hdrhistogram::Histogram;
use nix::sys::socket::{setsockopt, sockopt};
use pinhole::tunnel::MAX_DATAGRAM;

use super::ANY_PORT;

/// A datagram starts with the time of its sending, in nanoseconds.
pub const STAMP: usize = 8;

/// What has not come back after this silence at the end is lost.
const STRAGGLERS: Duration = Duration::from_secs(1);

/// So that what is lost is lost by the tunnel.
const RECEIVE_BUFFER: usize = 4 << 20;

pub struct Outcome {
    pub sent: u64,
    pub arrived: u64,
    pub returned: u64,
    /// The rate at which the player really sent.
    pub mbit: f64,
    pub p50_us: u64,
    pub p99_us: u64,
}

/// Its thread ends with the process.
pub struct Echo {
    pub address: SocketAddr,
    arrived: Arc<AtomicU64>,
}

impl Echo {
    pub fn start() -> io::Result<Echo> {
        let (socket, arrived) = (bind()?, Arc::new(AtomicU64::new(0)));
        let echo = Echo { address: socket.local_addr()?, arrived: arrived.clone() };
        thread::spawn(move || -> io::Result<()> {
            let mut buffer = [0; MAX_DATAGRAM];
            loop {
                let (len, from) = socket.recv_from(&mut buffer)?;
                arrived.fetch_add(1, Ordering::Relaxed);
                socket.send_to(&buffer[..len], from)?;
            }
        });
        Ok(echo)
    }

    /// Sends `rate` datagrams a second to an address that leads to this game.
    pub fn measure(
        &self,
        to: SocketAddr,
        size: usize,
        rate: f64,
        seconds: f64,
    ) -> anyhow::Result<Outcome> {
        let socket = bind()?;
        socket.connect(to)?;
        socket.set_read_timeout(Some(STRAGGLERS))?;
        self.arrived.store(0, Ordering::Relaxed);
        let (sent, start, done) =
            ((rate * seconds).ceil() as u64, Instant::now(), AtomicBool::new(false));
        let (took, round_trips) = thread::scope(|scope| {
            let listener = scope.spawn(|| listen(&socket, start, size, sent, &done));
            let took = talk(&socket, start, size, sent, rate);
            done.store(true, Ordering::Relaxed);
            (took, listener.join().expect("the listener does not panic"))
        });
        let (took, round_trips) = (took?, round_trips?);
        Ok(Outcome {
            sent,
            arrived: self.arrived.load(Ordering::Relaxed),
            returned: round_trips.len(),
            mbit: (sent * 8 * size as u64) as f64 / took.as_secs_f64() / 1e6,
            p50_us: round_trips.value_at_quantile(0.5),
            p99_us: round_trips.value_at_quantile(0.99),
        })
    }
}

fn bind() -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(ANY_PORT)?;
    setsockopt(&socket, sockopt::RcvBuf, &RECEIVE_BUFFER)?;
    Ok(socket)
}

/// Gives the time that it took.
fn talk(
    socket: &UdpSocket,
    start: Instant,
    size: usize,
    count: u64,
    rate: f64,
) -> io::Result<Duration> {
    let mut datagram = vec![0; size];
    for number in 1..=count {
        thread::sleep(
            Duration::from_secs_f64(number as f64 / rate).saturating_sub(start.elapsed()),
        );
        datagram[..STAMP].copy_from_slice(&(start.elapsed().as_nanos() as u64).to_be_bytes());
        socket.send(&datagram)?;
    }
    Ok(start.elapsed())
}

/// Gives the round trips in microseconds.
fn listen(
    socket: &UdpSocket,
    start: Instant,
    size: usize,
    count: u64,
    done: &AtomicBool,
) -> anyhow::Result<Histogram<u64>> {
    let (mut round_trips, mut buffer) = (Histogram::new(3)?, [0; MAX_DATAGRAM + 1]);
    while round_trips.len() < count {
        match socket.recv(&mut buffer) {
            Ok(len) => {
                ensure!(len == size, "a datagram of {size} bytes came back with {len}");
                let sent_at = Duration::from_nanos(u64::from_be_bytes(buffer[..STAMP].try_into()?));
                round_trips.record(start.elapsed().saturating_sub(sent_at).as_micros() as u64)?;
            }
            Err(_) if done.load(Ordering::Relaxed) => break,
            Err(_) => {}
        }
    }
    Ok(round_trips)
}
