//! A shard's thread: receive a batch, forward it, send the batch.

use std::io;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use socket2::Socket;

use super::pacer::{Pacer, Turn};
use super::shedding::Shedding;
use crate::server::config::Io;
use crate::server::error::{ServerError, why_no_uring};
use crate::server::net::xdp::{XdpDriver, XdpShare};
use crate::server::net::{Driver, MmsgDriver, Offload, Sent, UringDriver, Waker};
use crate::server::queues::stats::ShardLoad;
use crate::server::queues::{ControlMail, Queues, ShardMail};
use crate::server::relay::Shard;
use crate::wire::drops::Dropped;

/// Commands carried out before datagrams get their turn: about a millisecond's worth.
const MAIL_PER_TURN: usize = 1024;

/// Datagrams thrown away in one turn. More than a socket holds, so only a flood that outruns even
/// this reaches it.
const MAX_SHED: u64 = 16_384;

const ASKED: &str = "it was asked for";

/// The driver that a shard runs on, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DriverChoice {
    pub io: &'static str,
    pub why: String,
}

/// What a shard's driver is made from.
pub struct DriverSpec {
    pub io: Io,
    /// One for each listener.
    pub sockets: Vec<Socket>,
    pub offload: Offload,
    /// With the XDP drivers.
    pub xdp: Option<XdpShare>,
}

pub struct ShardThread {
    pub shard: Shard,
    /// When the server started.
    pub origin: Instant,
    pub max_pause: Duration,
    pub mail: Receiver<ShardMail>,
    pub waker: Waker,
    pub queues: Queues,
}

impl ShardThread {
    /// Opens the driver, which a ring demands of its own thread, says how that went, and runs.
    pub fn run(
        self,
        spec: DriverSpec,
        started: &Sender<Result<DriverChoice, ServerError>>,
    ) -> io::Result<()> {
        let DriverSpec { io, sockets, offload, xdp } = spec;
        let chose = |io, why: &str| _ = started.send(Ok(DriverChoice { io, why: why.into() }));
        let failed = |error| {
            let _ = started.send(Err(error));
            Ok(())
        };
        let tries_uring = matches!(io, Io::Auto | Io::Uring);
        let why = match tries_uring.then(|| UringDriver::new(&sockets, &self.waker, offload)) {
            Some(Ok(driver)) => {
                chose("uring", if io == Io::Auto { "the kernel allows it" } else { ASKED });
                return self.forward("uring", driver);
            }
            Some(Err(error)) if io == Io::Auto => why_no_uring(&error),
            Some(Err(error)) => return failed(ServerError::Uring(error)),
            None => ASKED.into(),
        };
        match (MmsgDriver::new(sockets, &self.waker, offload), xdp) {
            (Err(error), _) => failed(error.into()),
            (Ok(driver), None) => {
                chose("mmsg", &why);
                self.forward("mmsg", driver)
            }
            (Ok(sockets), Some(share)) => match XdpDriver::new(sockets, share) {
                Err(error) => failed(error.into()),
                Ok(driver) => {
                    let name = if io == Io::Xdp { "xdp" } else { "xdp-send" };
                    chose(name, &why);
                    self.forward(name, driver)
                }
            },
        }
    }

    fn forward(mut self, io: &'static str, mut driver: impl Driver) -> io::Result<()> {
        let origin = self.origin;
        let (mut pacer, mut load) =
            (Pacer::new(self.max_pause), ShardLoad { io, ..ShardLoad::default() });
        let mut shedding = Shedding::default();
        loop {
            // Every batch begins here, so limits see the time after a sleep of any length.
            let (started, before) = (Instant::now(), self.shard.datagrams_in());
            self.shard.set_uptime(started - origin);
            if self.read_mail(&driver, &load, &mut shedding).is_break() {
                self.send(&mut driver, &mut load);
                return Ok(());
            }
            let (received, behind) = self.receive(
                &mut driver,
                pacer.quota(),
                pacer.is_overloaded(started),
                &mut shedding,
            )?;
            self.shard.take_link_changes().for_each(|change| self.queues.tell_webrtc(change));
            self.pass_on_notices();

            load.batches.observe(self.shard.datagrams_in() - before);
            let is_congested = self.send(&mut driver, &mut load).is_congested;

            let turn = Turn { started, took: started.elapsed(), received, behind, is_congested };
            load.busy += turn.took;
            std::thread::sleep(pacer.pause_after(turn));
            driver.wait(behind.then_some(Duration::ZERO))?;
        }
    }

    fn send(&mut self, driver: &mut impl Driver, load: &mut ShardLoad) -> Sent {
        let sent = self.shard.flush(|batch| {
            batch.bundle_sizes().for_each(|size| load.bundles.observe(size.into()));
            driver.send(self.queues.streams.divert(batch.iter()))
        });
        self.shard.count_drops(Dropped::SendFailed, sent.failures);
        sent
    }

    /// Forwards up to `quota` datagrams, and throws away the rest if `shed`. Gives how many it
    /// forwarded, and whether it had to stop.
    fn receive(
        &mut self,
        driver: &mut impl Driver,
        quota: usize,
        shed: bool,
        shedding: &mut Shedding,
    ) -> io::Result<(usize, bool)> {
        let (mut received, mut discarded, mut stopped) = (0, 0, self.shard.is_full());
        if !stopped {
            driver.receive(|from, datagram| {
                if stopped {
                    discarded += 1;
                } else {
                    self.shard.handle_datagram(from, datagram);
                    received += 1;
                    stopped = received == quota || self.shard.is_full();
                }
                match !stopped || shed && discarded < MAX_SHED {
                    true => ControlFlow::Continue(()),
                    false => ControlFlow::Break(()),
                }
            })?;
        }
        self.shard.count_drops(Dropped::Overload, discarded);
        shedding.note_turn(received as u64, discarded);
        Ok((received, stopped))
    }

    fn read_mail(
        &mut self,
        driver: &impl Driver,
        load: &ShardLoad,
        shedding: &mut Shedding,
    ) -> ControlFlow<()> {
        for _ in 0..MAIL_PER_TURN {
            match self.mail.try_recv() {
                Ok(ShardMail::Command(command)) => self.shard.handle_command(command),
                Ok(ShardMail::Datagram(_)) if shedding.takes_next() => {
                    self.shard.count_drops(Dropped::Overload, 1)
                }
                Ok(ShardMail::Datagram(mut mail)) => {
                    self.shard.handle_datagram(&mail.0, &mut mail.1)
                }
                Ok(ShardMail::Stats(reply)) => {
                    _ = reply.send(ShardLoad {
                        counters: self.shard.stats(),
                        driver: driver.stats(),
                        ..*load
                    })
                }
                Ok(ShardMail::Streams(reply)) => _ = reply.send(self.shard.streams().collect()),
                Ok(ShardMail::GoingAway(link, stream)) => self.shard.going_away(link, stream),
                Ok(ShardMail::Stop) => return ControlFlow::Break(()),
                Err(_) => return ControlFlow::Continue(()),
            }
            if self.shard.is_full() {
                break;
            }
        }
        self.waker.wake();
        ControlFlow::Continue(())
    }

    fn pass_on_notices(&mut self) {
        let notices = self.shard.take_notices();
        if notices.len() == 0 {
            return;
        }
        let sent = notices
            .map(|(link, notice)| self.queues.control.try_send(ControlMail::Notice(link, notice)));
        let refused = sent.filter(|sent| !sent).count();
        self.shard.count_drops(Dropped::ControlBusy, refused as u64);
        self.queues.control.wake();
    }
}
