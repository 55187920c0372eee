//! A game that takes TCP connections, and a player who times a download and small exchanges.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::{ANY_PORT, LIGHT_RATE};

/// A connection's first byte, which says what the game is to do.
const ECHO: u8 = 0;
const DOWNLOAD: u8 = 1;

/// About the size of a game's move.
const EXCHANGE: usize = 100;

const BLOCK: usize = 128 << 10;

/// A tunnel that passes nothing for this long is broken.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Outcome {
    pub mbit: f64,
    pub p50_us: u64,
    pub p99_us: u64,
}

/// It serves one connection at a time, on a thread that ends with the process.
pub fn start_game() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind(ANY_PORT)?;
    let address = listener.local_addr()?;
    // A download ends with an error, when the player has had enough.
    thread::spawn(move || listener.incoming().for_each(|it| drop(it.and_then(serve))));
    Ok(address)
}

fn serve(mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut wish, mut block) = ([0], vec![0; BLOCK]);
    stream.read_exact(&mut wish)?;
    if wish == [ECHO] {
        block.truncate(EXCHANGE);
    }
    loop {
        if wish == [ECHO] {
            stream.read_exact(&mut block)?;
        }
        stream.write_all(&block)?;
    }
}

/// Each of the two measurements takes this long.
pub fn measure(to: SocketAddr, length: Duration) -> anyhow::Result<Outcome> {
    let (mut stream, mut round_trips) = (connect(to, ECHO)?, Histogram::<u64>::new(3)?);
    let (start, mut block) = (Instant::now(), vec![0; BLOCK]);
    while start.elapsed() < length {
        thread::sleep(Duration::from_secs_f64(1.0 / LIGHT_RATE));
        let sent_at = Instant::now();
        stream.write_all(&block[..EXCHANGE])?;
        stream.read_exact(&mut block[..EXCHANGE])?;
        round_trips.record(sent_at.elapsed().as_micros() as u64)?;
    }

    stream = connect(to, DOWNLOAD)?;
    let (start, mut bytes) = (Instant::now(), 0);
    while start.elapsed() < length {
        stream.read_exact(&mut block)?;
        bytes += BLOCK;
    }
    Ok(Outcome {
        mbit: (8 * bytes) as f64 / start.elapsed().as_secs_f64() / 1e6,
        p50_us: round_trips.value_at_quantile(0.5),
        p99_us: round_trips.value_at_quantile(0.99),
    })
}

fn connect(to: SocketAddr, wish: u8) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect(to)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(&[wish]).map(|()| stream)
}
