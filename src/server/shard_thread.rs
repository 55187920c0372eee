//! A shard's thread: receive a batch, forward it, send the batch.

use std::io;
use std::ops::ControlFlow;

use crossbeam_channel::{Receiver, Sender};
use socket2::Socket;

use super::control_thread::ControlMail;
use super::error::why_no_uring;
use super::mailbox::Mailbox;
use super::{Io, ServerError};
use crate::drops::Dropped;
use crate::handoff::Command;
use crate::net::{Driver, MmsgDriver, UringDriver, Waker};
use crate::relay::{Shard, ShardStats};

/// Datagrams or commands handled before a flush, even if they fill no batch, so that a flood of
/// junk delays the rest by a few milliseconds at most.
const MAX_PER_TURN: usize = 4096;

pub(super) enum ShardMail {
    Command(Command),
    Stats(Sender<ShardStats>),
    Stop,
}

/// The driver that a shard runs on, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Choice {
    pub io: &'static str,
    pub why: String,
}

pub(super) struct ShardThread {
    pub shard: Shard,
    pub mail: Receiver<ShardMail>,
    pub waker: Waker,
    pub control: Mailbox<ControlMail>,
}

impl ShardThread {
    /// Opens the driver, which a ring demands of its own thread, says how that went, and runs.
    pub fn run(
        self,
        sockets: Vec<Socket>,
        io: Io,
        started: &Sender<Result<Choice, ServerError>>,
    ) -> io::Result<()> {
        let tell = |outcome| drop(started.send(outcome));
        let asked = || String::from("it was asked for");
        let why = match (io, (io != Io::Mmsg).then(|| UringDriver::new(&sockets, &self.waker))) {
            (_, Some(Ok(driver))) => {
                let why = if io == Io::Auto { "the kernel allows it".into() } else { asked() };
                tell(Ok(Choice { io: "uring", why }));
                return self.forward(driver);
            }
            (Io::Auto, Some(Err(error))) => why_no_uring(&error),
            (_, Some(Err(error))) => {
                tell(Err(ServerError::Uring(error)));
                return Ok(());
            }
            (_, None) => asked(),
        };
        let driver = MmsgDriver::new(sockets, &self.waker)?;
        tell(Ok(Choice { io: "mmsg", why }));
        self.forward(driver)
    }

    fn forward(mut self, mut driver: impl Driver) -> io::Result<()> {
        while self.read_mail().is_continue() {
            if !self.shard.is_full() {
                let mut handled = 0;
                driver.receive(|from, datagram| {
                    self.shard.handle_datagram(from, datagram);
                    handled += 1;
                    match self.shard.is_full() || handled == MAX_PER_TURN {
                        true => ControlFlow::Break(()),
                        false => ControlFlow::Continue(()),
                    }
                })?;
            }
            self.pass_on_notices();
            self.shard.flush(|batch| driver.send_and_wait(batch.iter(), None))?;
            self.shard.count_drops(Dropped::SendFailed, driver.take_send_failures());
        }
        Ok(())
    }

    fn read_mail(&mut self) -> ControlFlow<()> {
        for _ in 0..MAX_PER_TURN {
            match self.mail.try_recv() {
                Ok(ShardMail::Command(command)) => self.shard.handle_command(command),
                Ok(ShardMail::Stats(reply)) => drop(reply.try_send(self.shard.stats())),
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
        let posted =
            notices.map(|(link, notice)| self.control.try_post(ControlMail::Notice(link, notice)));
        let refused = posted.filter(|posted| !posted).count();
        self.shard.count_drops(Dropped::ControlBusy, refused as u64);
        self.control.wake();
    }
}
