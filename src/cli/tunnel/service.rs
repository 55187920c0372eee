//! Running a tunnel: with the ticket of a crashed run, and for a named room until it gets in.

use std::io::ErrorKind;
use std::net::UdpSocket;
use std::time::{Duration, Instant};

use pinhole::tunnel::{REJOIN_INTERVAL, Tunnel};
use pinhole::{Error, Event, Options};

use super::address::Address;
use super::commands::Commands;
use super::report::Report;
use crate::cli::interrupt::{self, Interrupt};
use crate::cli::kept_ticket::KeptTicket;

/// Between tries that have not reached the server, and so count against none of its limits.
const RETRY_LOCALLY_AFTER: Duration = Duration::from_secs(1);

pub struct Service {
    pub options: Options,
    pub is_named: bool,
    /// What must be addresses of this machine.
    pub binds: Vec<Address>,
    pub kept: KeptTicket,
    pub report: Report,
    /// A host takes them.
    pub commands: Option<Commands>,
}

impl Service {
    pub fn run(mut self, start: impl Fn(Options) -> Result<Tunnel, Error>) -> anyhow::Result<()> {
        let interrupt = Interrupt::catch()?;
        let outcome = loop {
            let began = Instant::now();
            let (error, pause) = match start(self.kept.offer(&self.options)) {
                Err(error) if self.is_named && self.lacks_network(&error) => {
                    (error, RETRY_LOCALLY_AFTER)
                }
                Err(error) => break Err(error),
                Ok(tunnel) => match self.attend(&tunnel, interrupt) {
                    Ok(ending) => break ending.map_or(Ok(()), Err),
                    Err(error) if self.kept.discard_after(&error) => continue,
                    Err(error) if self.is_named && error.is_temporary() => (error, REJOIN_INTERVAL),
                    Err(error) => break Err(error),
                },
            };
            self.report.waiting(&error);
            if interrupt.wait(Some(began + pause)) {
                break Ok(());
            }
        };
        self.report.finish();
        Ok(outcome?)
    }

    /// Gives the error of the last event, or fails with it if the tunnel never got in.
    fn attend(&mut self, tunnel: &Tunnel, interrupt: Interrupt) -> Result<Option<Error>, Error> {
        let mut has_joined = false;
        loop {
            let event = tunnel.wait(interrupt::CHECK);
            // Before anything is printed, so that whoever has read "joined" can rely on it.
            tunnel.ticket().into_iter().for_each(|ticket| self.kept.save(ticket));
            if let Some(event) = event {
                if let (Event::Closed { error: Some(error), .. }, false) = (&event, has_joined) {
                    return Err(error.clone());
                }
                has_joined |= matches!(event, Event::Joined { .. });
                self.kept.notice(&event);
                if let Event::Closed { error, .. } = event {
                    self.report.drops(tunnel);
                    return Ok(error);
                }
                self.report.event(tunnel, &event);
            }
            if has_joined {
                self.report.update(tunnel);
                self.commands.iter().for_each(|commands| commands.carry_out(tunnel, &self.report));
            }
            if interrupt.has_come() {
                tunnel.leave();
            }
        }
    }

    /// Whether the tunnel could not start for want of a name or an address that the network gives.
    fn lacks_network(&self, error: &Error) -> bool {
        let is_missing = |address: &Address| {
            address.resolve().is_ok_and(|found| {
                let mut any_port = found[0];
                any_port.set_port(0);
                UdpSocket::bind(any_port).is_err_and(|it| it.kind() == ErrorKind::AddrNotAvailable)
            })
        };
        match error {
            Error::Address(cause) => cause.contains("cannot look up"),
            Error::Socket(_) => self.binds.iter().any(is_missing),
            _ => false,
        }
    }
}
