//! The client of the bare relays.

use std::net::SocketAddr;
use std::time::Instant;

use super::{Arrival, Client, Protocol, RESEND, Stage};
use crate::bare::{header, split};
use crate::generator::{Layout, Port};

pub struct Bare {
    pub server: SocketAddr,
}

impl Protocol for Bare {
    fn server(&self) -> SocketAddr {
        self.server
    }

    fn server_only(&self, _: Layout) -> bool {
        true
    }

    fn client(&self, _: Layout, index: usize, _: &[SocketAddr]) -> anyhow::Result<Box<dyn Client>> {
        Ok(Box::new(Player {
            server: self.server,
            index,
            stage: Stage::Joining,
            register_at: Instant::now(),
            datagram: Vec::new(),
        }))
    }
}

struct Player {
    server: SocketAddr,
    index: usize,
    stage: Stage,
    register_at: Instant,
    datagram: Vec<u8>,
}

impl Client for Player {
    fn stage(&self) -> Stage {
        self.stage
    }

    fn tend(&mut self, now: Instant, port: &Port) -> anyhow::Result<()> {
        if self.stage == Stage::Joining && self.register_at <= now {
            self.register_at = now + RESEND;
            port.send(self.server, &header(self.index));
        }
        Ok(())
    }

    fn broadcast(&mut self, _: Instant, port: &Port, message: &[u8]) -> anyhow::Result<()> {
        self.datagram.clear();
        self.datagram.extend_from_slice(&header(self.index));
        self.datagram.extend_from_slice(message);
        port.send(self.server, &self.datagram);
        Ok(())
    }

    fn receive(
        &mut self,
        _: Instant,
        _: &Port,
        _: SocketAddr,
        datagram: &mut [u8],
        deliver: &mut dyn FnMut(Arrival<'_>),
    ) -> anyhow::Result<()> {
        match split(datagram) {
            Some((sender, [])) if sender == self.index => self.stage = self.stage.max(Stage::Ready),
            Some((sender, message)) => {
                deliver(Arrival { sender: Some(sender), relayed: true, message })
            }
            None => deliver(Arrival { sender: None, relayed: true, message: datagram }),
        }
        Ok(())
    }

    fn leave(&mut self, _: Instant) {
        self.stage = Stage::Gone;
    }
}
