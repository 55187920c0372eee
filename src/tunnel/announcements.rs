//! What the host's game sends to its whole LAN, from the host's machine to the guests' machines.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};

use mio::Registry;
use slab::Slab;

use super::drops::DropReason;
use super::game::Game;
use super::lan::{self, OwnAddresses};
use super::listener::Listener;
use super::listeners::Listeners;
use super::packet::Announcement;
use super::socket::ReadError;
use super::token::Table;
use crate::member::Error;

/// The host's part.
pub(super) struct Receiver {
    discovery: Vec<SocketAddrV4>,
    /// Each with the entry of `discovery` that it is for. A token holds the key.
    listeners: Slab<(SocketAddrV4, Listener)>,
    registry: Registry,
}

impl Receiver {
    pub fn new(
        discovery: &[SocketAddrV4],
        own: &OwnAddresses,
        registry: Registry,
    ) -> Result<Receiver, Error> {
        let mut receiver =
            Receiver { discovery: discovery.into(), listeners: Slab::new(), registry };
        for &to in discovery {
            receiver.listen(to, to).map_err(|error| {
                Error::Socket(format!(
                    "cannot listen for announcements to {to} ({error}); if the game's server has that port, forward it instead"
                ))
            })?;
        }
        receiver.follow(own);
        Ok(receiver)
    }

    /// Replaces sockets that the system has killed, and follows the machine to another network.
    pub fn maintain(&mut self, own: &mut OwnAddresses) {
        if !self.discovery.is_empty() {
            own.refresh();
            self.follow(own);
        }
    }

    fn follow(&mut self, own: &OwnAddresses) {
        self.listeners
            .retain(|_, (to, it)| lan::destinations(*to, own).any(|at| it.discovery == Some(at)));
        for to in self.discovery.clone() {
            for at in lan::destinations(to, own) {
                if !self.listeners.iter().any(|(_, (_, it))| it.discovery == Some(at)) {
                    // It is tried again in a second.
                    let _ = self.listen(to, at);
                }
            }
        }
        for (key, (_, listener)) in &mut self.listeners {
            listener.reopen(&self.registry, Table::Announcements.token(key));
            listener.join_group(own);
        }
    }

    fn listen(&mut self, to: SocketAddrV4, at: SocketAddrV4) -> io::Result<()> {
        let mut listener = Listener::for_discovery(at)?;
        listener
            .register(&self.registry, Table::Announcements.token(self.listeners.vacant_key()))?;
        self.listeners.insert((to, listener));
        Ok(())
    }

    /// Takes only what comes from this machine, or from one on which the game is.
    pub fn read<'a>(
        &mut self,
        index: usize,
        (games, own): (&[Game], &OwnAddresses),
        into: &'a mut [u8],
    ) -> Result<Option<Announcement<'a>>, ReadError> {
        let (to, listener) = self.listeners.get_mut(index).ok_or(ReadError::Empty)?;
        let (len, source, _) = listener.receive(into)?;
        let mut addresses = games.iter().flat_map(Game::addresses);
        let is_games = own.is_original(source.ip())
            || !source.ip().is_loopback() && addresses.any(|address| address.ip() == source.ip());
        let is_source = |game: &Game| {
            game.group.is_none()
                && game.protocol.has_udp()
                && game.address().port() == source.port()
        };
        let from = games.iter().position(is_source).map(|position| position as u8);
        Ok(is_games.then_some(Announcement { from, to: *to, payload: &into[..len] }))
    }
}

/// A guest's part.
pub(super) struct Repeater {
    /// The guest has named these, and a host can have nothing sent elsewhere.
    discovery: Vec<SocketAddrV4>,
    /// For those that did not come from one of the tunnel's ports. It is never read.
    socket: Listener,
}

impl Repeater {
    pub fn new(discovery: &[SocketAddrV4]) -> io::Result<Repeater> {
        Ok(Repeater {
            discovery: discovery.into(),
            socket: Listener::bind((Ipv4Addr::LOCALHOST, 0).into())?,
        })
    }

    /// Some games connect to the port that an announcement has come from.
    pub fn repeat(
        &self,
        announcement: Announcement<'_>,
        listeners: &Listeners,
    ) -> Result<(), DropReason> {
        let Announcement { from, to, payload } = announcement;
        if !self.discovery.contains(&to) {
            return Err(DropReason::NoSuchPort);
        }
        let is_source = |(position, listener): &&(u8, Listener)| {
            Some(*position) == from
                && listener.discovery.is_none()
                && listener.address.ip() == Ipv4Addr::UNSPECIFIED
        };
        let socket = listeners.udp.iter().find(is_source).map_or(&self.socket, |(_, it)| it);
        socket.repeat(payload, to).map(drop).map_err(|_| DropReason::SendFailed)
    }
}
