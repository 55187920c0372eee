//! Relays with no protocol, no encryption and no bundling: the least that their I/O can cost.
//!
//! A datagram starts with its sender's index. If that is all, it registers the sender's address and
//! is echoed. Anything longer is copied unchanged to the sender's room-mates, a datagram for each.

mod mmsg;
mod uring;

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use nix::sys::socket::{setsockopt, sockopt};

use crate::arguments::within;
use crate::generator::{Layout, MAX_CLIENTS};

/// As much as a pinhole shard asks for.
const SOCKET_BUFFER: usize = 4 << 20;

/// Holds the longest message and its header.
const BUFFER_LEN: usize = 1280;

pub type Header = [u8; 4];

pub fn header(index: usize) -> Header {
    (index as u32).to_le_bytes()
}

/// A datagram's sender and message.
pub fn split(datagram: &[u8]) -> Option<(usize, &[u8])> {
    let (header, message) = datagram.split_first_chunk()?;
    Some((u32::from_le_bytes(*header) as usize, message))
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Io {
    Mmsg,
    TokioUring,
}

/// Runs a bare relay on loopback, for `compare`
#[derive(clap::Args)]
pub struct Bare {
    io: Io,
    #[arg(long)]
    port: u16,
    #[arg(long, value_parser = within(2..=MAX_CLIENTS))]
    clients: usize,
    #[arg(long, value_parser = within(2..=MAX_CLIENTS))]
    room_size: usize,
    #[arg(long, action = clap::ArgAction::Set)]
    mixed: bool,
}

impl Bare {
    pub fn run(self) -> anyhow::Result<()> {
        let layout = Layout { clients: self.clients, room_size: self.room_size, mixed: self.mixed };
        // The port opens last, since an open port tells `compare` that the relay works.
        let open = || {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, self.port))?;
            setsockopt(&socket, sockopt::RcvBuf, &SOCKET_BUFFER)?;
            setsockopt(&socket, sockopt::SndBuf, &SOCKET_BUFFER)?;
            Ok(socket)
        };
        match self.io {
            Io::Mmsg => mmsg::relay(&open()?, Routes::new(layout)),
            Io::TokioUring => uring::relay(open, Routes::new(layout)),
        }
    }
}

struct Routes {
    layout: Layout,
    addresses: Vec<Option<SocketAddr>>,
}

impl Routes {
    fn new(layout: Layout) -> Routes {
        Routes { layout, addresses: vec![None; layout.clients] }
    }

    /// Names each address that is to get a copy of this datagram.
    fn route(&mut self, from: SocketAddr, datagram: &[u8], mut copy_to: impl FnMut(SocketAddr)) {
        match split(datagram).filter(|&(sender, _)| sender < self.layout.clients) {
            Some((sender, [])) => copy_to(*self.addresses[sender].insert(from)),
            Some((sender, _)) => self
                .layout
                .relay_to(sender)
                .filter_map(|mate| self.addresses[mate])
                .for_each(copy_to),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(client: usize) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, 1000 + client as u16).into()
    }

    fn copies(routes: &mut Routes, sender: usize, message: &[u8]) -> Vec<SocketAddr> {
        let mut copies = Vec::new();
        routes.route(address(sender), &[&header(sender), message].concat(), |to| copies.push(to));
        copies
    }

    #[test]
    fn a_message_goes_to_the_room_mates_who_have_registered() {
        let mut routes = Routes::new(Layout::relayed(8, 4));
        for client in [0, 1, 3, 4] {
            assert_eq!(copies(&mut routes, client, b""), [address(client)]);
        }
        assert_eq!(copies(&mut routes, 1, b"hello"), [address(0), address(3)]);
    }

    #[test]
    fn an_index_out_of_range_is_ignored() {
        assert_eq!(copies(&mut Routes::new(Layout::relayed(8, 4)), 8, b""), []);
    }
}
