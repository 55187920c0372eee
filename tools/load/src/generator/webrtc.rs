//! A client's data channel, which opens when it is first used.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::time::Instant;

use webrtc_client::Client;

use super::udp::Udp;

pub(super) struct WebRtc {
    pub udp: Udp,
    server: SocketAddr,
    client: RefCell<Option<Client>>,
    /// The latest datagram from before the channel was open. Its member repeats it until then, which also
    /// serves the timers of the handshake.
    early: RefCell<Option<Vec<u8>>>,
}

impl WebRtc {
    pub fn new(server: SocketAddr) -> io::Result<WebRtc> {
        let (client, early) = Default::default();
        Ok(WebRtc { udp: Udp::open(server, true)?, server, client, early })
    }

    pub fn send(&self, datagram: &[u8]) -> io::Result<()> {
        self.drive(|client, now| match client.is_open {
            true => client.send(now, datagram),
            false => {
                self.early.replace(Some(datagram.to_vec()));
                client.advance(now);
            }
        })
    }

    /// Reads one datagram, and lends `handle` each message that this completes.
    pub fn receive(
        &self,
        buffer: &mut [u8],
        mut handle: impl FnMut(&mut [u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let Some((len, _)) = self.udp.receive(buffer) else { return Ok(()) };
        self.drive(|client, now| {
            client.handle_datagram(now, &buffer[..len]);
            if client.is_open {
                self.early.take().inspect(|datagram| client.send(now, datagram));
            }
        })?;
        let next = || self.client.borrow_mut().as_mut()?.messages.pop_front();
        std::iter::from_fn(next).try_for_each(|mut message| handle(&mut message))
    }

    fn drive(&self, act: impl FnOnce(&mut Client, Instant)) -> io::Result<()> {
        let (now, mut client) = (Instant::now(), self.client.borrow_mut());
        let client = client.get_or_insert_with(|| Client::new(now));
        act(client, now);
        client.datagrams.drain(..).try_for_each(|datagram| self.udp.send(self.server, &datagram))
    }
}
