//! A host's connections to its game, from when a guest opens a stream until the game takes them.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Instant;

use mio::Registry;
use mio::net::TcpStream;
use slab::Slab;
use socket2::{Domain, SockRef, Socket, Type};

use super::connection::prepare;
use super::connections::{Connections, READ_AND_WRITE, refuse};
use crate::member::Member;
use crate::member::streams::StreamId;
use crate::tunnel::drops::DropReason;
use crate::tunnel::game::Game;
use crate::tunnel::token::Table;

/// For all guests together. With full windows both ways, these hold 1 GiB.
const MAX_CONNECTIONS: usize = 512;

struct Dial {
    stream: StreamId,
    /// The loopback address from which the game is to see this guest.
    guest_ip: Option<Ipv4Addr>,
    /// `None` until the stream's first byte has come.
    position: Option<usize>,
    /// The game's addresses that are yet to be tried, the next one last.
    untried: Vec<SocketAddr>,
    attempt: Option<(TcpStream, SocketAddr)>,
}

pub struct Dials {
    /// A socket's index is its key.
    dials: Slab<Dial>,
    registry: Registry,
}

impl Dials {
    pub fn new(registry: Registry) -> Dials {
        Dials { dials: Slab::new(), registry }
    }

    /// Gives the key with which to `advance` it.
    pub fn add(
        &mut self,
        member: &mut Member,
        (stream, guest_ip): (StreamId, Option<Ipv4Addr>),
        connections: &Connections,
    ) -> Result<usize, DropReason> {
        if self.dials.len() + connections.len() >= MAX_CONNECTIONS {
            refuse(member, stream);
            return Err(DropReason::TooManyConnections);
        }
        Ok(self.dials.insert(Dial {
            stream,
            guest_ip,
            position: None,
            untried: Vec::new(),
            attempt: None,
        }))
    }

    pub fn key_of(&self, stream: StreamId) -> Option<usize> {
        self.dials.iter().find(|(_, dial)| dial.stream == stream).map(|(key, _)| key)
    }

    /// Goes on after news of the stream or of the socket.
    pub fn advance(
        &mut self,
        member: &mut Member,
        now: Instant,
        key: usize,
        (games, connections): (&mut [Game], &mut Connections),
    ) -> Result<(), DropReason> {
        let Some(dial) = self.dials.get_mut(key) else { return Ok(()) };
        let Some(outcome) = dial.advance(member, now, games, (&self.registry, key)).transpose()
        else {
            return Ok(());
        };
        let stream = self.dials.remove(key).stream;
        let socket = outcome.inspect_err(|_| refuse(member, stream))?;
        connections.add(member, socket, stream, &[])
    }

    /// Gives up those whose streams have gone with their member, or with its channels.
    pub fn remove_lost(&mut self, member: &mut Member) {
        self.dials.retain(|_, dial| member.stream(dial.stream).is_some());
    }

    pub fn clear(&mut self) {
        self.dials.clear();
    }
}

impl Dial {
    /// Gives the socket once it is connected, and no longer registered.
    fn advance(
        &mut self,
        member: &mut Member,
        now: Instant,
        games: &mut [Game],
        (registry, key): (&Registry, usize),
    ) -> Result<Option<TcpStream>, DropReason> {
        if self.position.is_none() {
            let (mut stream, mut first) = (member.stream(self.stream), Vec::new());
            stream
                .as_mut()
                .and_then(|it| it.read(1, &mut first).ok())
                .ok_or(DropReason::NotTunnel)?;
            let [position] = first[..] else { return Ok(None) };
            let game = games.get_mut(usize::from(position)).filter(|game| game.protocol.has_tcp());
            self.untried = game.ok_or(DropReason::NoSuchPort)?.dial(now);
            self.untried.reverse();
            self.position = Some(position.into());
        }
        let game = &mut games[self.position.expect("it has just been set")];
        loop {
            if let Some((mut socket, to)) = self.attempt.take() {
                match is_connected(&socket) {
                    Ok(false) => {
                        self.attempt = Some((socket, to));
                        return Ok(None);
                    }
                    Ok(true) => {
                        game.is_open(now);
                        registry.deregister(&mut socket).map_err(|_| DropReason::NoSocket)?;
                        return Ok(Some(socket));
                    }
                    // The game has taken it, so no other address is to be tried.
                    Err(error) if error.kind() == ErrorKind::ConnectionReset => {
                        self.untried.clear()
                    }
                    Err(_) => game.refuses(now, to),
                }
            }
            let to = self.untried.pop().ok_or(DropReason::Refused)?;
            match connect(to, self.guest_ip) {
                Ok(mut socket) => {
                    let token = Table::NewConnections.token(key);
                    registry
                        .register(&mut socket, token, READ_AND_WRITE)
                        .map_err(|_| DropReason::NoSocket)?;
                    self.attempt = Some((socket, to));
                }
                Err(_) => game.refuses(now, to),
            }
        }
    }
}

/// Starts to connect.
fn connect(to: SocketAddr, guest_ip: Option<Ipv4Addr>) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(to), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    // Writing to a connection that has been reset must not end a game that has the library inside.
    #[cfg(target_vendor = "apple")]
    socket.set_nosigpipe(true)?;
    prepare(SockRef::from(&socket))?;
    if let Some(ip) = guest_ip.filter(|_| to.is_ipv4() && to.ip().is_loopback()) {
        socket.bind(&SocketAddr::from((ip, 0)).into())?;
    }
    match socket.connect(&to.into()) {
        #[cfg(unix)]
        Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {}
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        outcome => outcome?,
    }
    Ok(TcpStream::from_std(socket.into()))
}

/// It may have been closed again since, with bytes still to be read.
fn is_connected(socket: &TcpStream) -> io::Result<bool> {
    match socket.peek(&mut [0]).map_err(|error| (error.kind(), error)) {
        Ok(_) => Ok(true),
        Err((ErrorKind::WouldBlock, _)) => match socket.peer_addr() {
            // A socket that has drawn the closed port that it dials connects to itself.
            Ok(peer) if peer == socket.local_addr()? => Err(ErrorKind::ConnectionRefused.into()),
            peer => Ok(peer.is_ok()),
        },
        Err((ErrorKind::NotConnected, _)) => socket.take_error()?.map_or(Ok(false), Err),
        Err((_, error)) => Err(error),
    }
}
