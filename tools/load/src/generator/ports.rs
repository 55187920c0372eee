//! The ports of all clients of a fleet, and reading from whichever has something.

use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Context;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use super::port::{Carrier, Network, Port};
use super::udp::{Udp, allow_sockets, receive_drops};
use super::webrtc::WebRtc;
use super::websocket::WebSocket;
use super::xdp::Card;

/// Sockets read in one pass. Each may hold a bundle of messages, so sends fall behind by up to
/// 0.4 ms meanwhile. A card's queue gives as many frames.
pub(super) const RECEIVE_BATCH: usize = 64;

/// Longer than any datagram of any contender, so that one that has grown shows as corrupt.
const RECEIVE_LEN: usize = 8192;

/// Client `n` uses port `n`.
pub(super) struct Ports {
    pub all: Vec<Port>,
    server: SocketAddr,
    card: Option<Card>,
    epoll: Epoll,
    events: [EpollEvent; RECEIVE_BATCH],
    buffer: Box<[u8]>,
}

impl Ports {
    /// With `connect`, UDP sockets talk to the server alone.
    pub fn open(
        network: &Network,
        server: SocketAddr,
        clients: usize,
        connect: bool,
    ) -> anyhow::Result<Ports> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let card = match network {
            Network::Xdp(interface, addresses) => {
                Some(Card::open(interface, *addresses, server, clients)?)
            }
            _ => allow_sockets(clients).map(|()| None)?,
        };
        let open = |client: usize| {
            // Level-triggered, so that one read is enough and none is spent on an empty socket.
            let event = EpollEvent::new(EpollFlags::EPOLLIN, client as u64);
            anyhow::Ok(Port::new(match (&card, network) {
                (Some(card), _) => Carrier::Xdp {
                    client,
                    address: card.address(client),
                    outbox: card.outbox.clone(),
                },
                (_, Network::WebSocket) => {
                    let websocket = WebSocket::open(server, client)?;
                    epoll.add(&websocket.stream, event)?;
                    Carrier::WebSocket(websocket)
                }
                (_, Network::WebRtc) => {
                    let webrtc = WebRtc::new(server)?;
                    epoll.add(&webrtc.udp, event)?;
                    Carrier::WebRtc(webrtc.into())
                }
                _ => {
                    let udp = Udp::open(server, connect)?;
                    epoll.add(&udp, event)?;
                    Carrier::Udp(udp)
                }
            }))
        };
        let explained = |client| {
            open(client).with_context(|| format!("cannot open socket {client} to {server}; check the address, or use fewer clients"))
        };
        let all = (0..clients).map(explained).collect::<anyhow::Result<_>>()?;
        let (events, buffer) = ([EpollEvent::empty(); RECEIVE_BATCH], vec![0; RECEIVE_LEN].into());
        Ok(Ports { all, server, card, epoll, events, buffer })
    }

    /// Sends what waits for the card, then reads a batch without waiting, and gives its size. `handle`
    /// gets each datagram with its client, that one's port and its sender.
    pub fn exchange(
        &mut self,
        mut handle: impl FnMut(usize, &Port, SocketAddr, &mut [u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<usize> {
        if let Some(card) = &mut self.card {
            card.flush();
            return card.receive(|client, offset, from, datagram| {
                let Some(port) = self.all.get(client) else { return Ok(()) };
                port.offset.set(offset);
                handle(client, port, from, datagram)
            });
        }
        let ready = self.epoll.wait(&mut self.events, EpollTimeout::ZERO)?;
        for client in self.events[..ready].iter().map(|event| event.data() as usize) {
            let port = &self.all[client];
            match &port.carrier {
                Carrier::Udp(udp) => {
                    if let Some((len, from)) = udp.receive(&mut self.buffer) {
                        handle(client, port, from, &mut self.buffer[..len])?;
                    }
                }
                Carrier::WebSocket(websocket) => websocket
                    .receive(&mut self.buffer, |message| {
                        handle(client, port, self.server, message)
                    })?,
                Carrier::WebRtc(webrtc) => webrtc.receive(&mut self.buffer, |message| {
                    handle(client, port, self.server, message)
                })?,
                Carrier::Xdp { .. } => {}
            }
        }
        Ok(ready)
    }

    /// Sleeps until a datagram arrives, for this long at most. epoll's own timeout is in whole
    /// milliseconds, which is too coarse.
    pub fn sleep(&mut self, most: Duration) -> anyhow::Result<()> {
        self.card.iter_mut().for_each(Card::flush);
        let receivers = self.card.iter().flat_map(|card| &card.receivers).map(AsFd::as_fd);
        let watched =
            receivers.chain([self.epoll.0.as_fd()]).map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        match ppoll(&mut Vec::from_iter(watched), Some(most.into()), None) {
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub fn take_send_failures(&mut self) -> u64 {
        let by_card = self.card.as_mut().map_or(0, |card| std::mem::take(&mut card.send_failures));
        by_card + self.all.iter().map(Port::take_send_failures).sum::<u64>()
    }

    /// Datagrams that the kernel has had no room for, since the start.
    pub fn receive_drops(&self) -> anyhow::Result<u64> {
        let sockets = self.all.iter().filter_map(|port| match &port.carrier {
            Carrier::Udp(udp) => Some(udp),
            Carrier::WebRtc(webrtc) => Some(&webrtc.udp),
            _ => None,
        });
        Ok(match &Vec::from_iter(sockets)[..] {
            [] => self.card.iter().flat_map(|card| &card.receivers).map(|it| it.drops()).sum(),
            sockets => receive_drops(sockets)?,
        })
    }
}
