//! `pinhole join`

use std::io::{self, BufRead, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use pinhole::{Client, Error, Event, MAX_MESSAGE, Options};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::local_address;
use super::print::Printer;

/// Piped input is sent at 2,000 lines a second, after a first burst, because messages are
/// unreliable and a file sent at once would overflow every buffer on the way.
const PER_LINE: Duration = Duration::from_micros(500);
const BURST: Duration = Duration::from_millis(25);

/// Soon enough for Ctrl-C to feel immediate.
const SIGNAL_CHECK: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Join {
    /// The server: HOST or HOST:PORT
    server: String,
    /// The room, which is created if need be
    room: String,
    /// Your name in the room [default: a random one]
    #[arg(long)]
    name: Option<String>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Local UDP address [default: any free port on every address]
    #[arg(long, value_name = "ADDR", value_parser = bind_address)]
    bind: Option<SocketAddr>,
    /// Use only the relay, and reveal your address to no other member
    #[arg(long)]
    relay_only: bool,
}

impl Join {
    pub fn run(self) -> anyhow::Result<()> {
        let mut options = Options::room(self.room).relay_only(self.relay_only);
        if let Some(name) = self.name {
            options = options.name(name);
        }
        if let Some(address) = self.bind {
            options = options.bind(address);
        }
        let client = Arc::new(Client::join(&self.server, options)?);
        let interrupted = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }

        // The thread may stay blocked on its input, so its outcome comes by a channel.
        let (sender, (tell, input_outcome)) = (client.clone(), mpsc::channel());
        std::thread::spawn(move || {
            let _ = tell.send(broadcast_lines(&sender, io::stdin().lock()));
            sender.leave();
        });

        let mut printer = Printer::new(self.json);
        let mut output_outcome = Ok(());
        loop {
            match client.wait(SIGNAL_CHECK) {
                Some(Event::Closed { error: Some(error), .. }) => return Err(error.into()),
                Some(Event::Closed { .. }) => break,
                Some(event) => output_outcome = output_outcome.and_then(|()| printer.print(&event)),
                None => {}
            }
            if output_outcome.is_err() || interrupted.load(Ordering::Relaxed) {
                client.leave();
            }
        }
        match output_outcome {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot write to standard output")
            }
            _ => input_outcome.try_recv().unwrap_or(Ok(())),
        }
    }
}

fn broadcast_lines(client: &Client, mut input: impl BufRead) -> anyhow::Result<()> {
    let mut paid_at = Instant::now();
    for number in 1_u64.. {
        let mut line = Vec::new();
        let mut bounded = input.by_ref().take((MAX_MESSAGE + "\r\n".len()) as u64);
        if bounded.read_until(b'\n', &mut line).context("cannot read standard input")? == 0 {
            break;
        }
        let line = line.strip_suffix(b"\n").unwrap_or(&line);
        match client.broadcast(line.strip_suffix(b"\r").unwrap_or(line)) {
            Err(Error::MessageTooLong(_)) => {
                bail!(
                    "line {number} is too long; a message holds at most {MAX_MESSAGE} bytes, so split it"
                )
            }
            Err(Error::NotInRoom) => break,
            sent => sent?,
        }
        let now = Instant::now();
        paid_at = paid_at.max(now) + PER_LINE;
        std::thread::sleep((paid_at - now).saturating_sub(BURST));
    }
    Ok(())
}

fn bind_address(text: &str) -> Result<SocketAddr, String> {
    local_address(text, (Ipv4Addr::UNSPECIFIED, 0).into())
}
