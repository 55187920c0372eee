//! A client with a socket, whose calls wait.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use crate::Client;

const TURN: Duration = Duration::from_millis(10);

pub struct Channel {
    /// Connected, so that it takes answers only from the address that it has dialled.
    pub socket: UdpSocket,
    pub client: Client,
}

impl Channel {
    pub fn open(from: IpAddr, server: SocketAddr, timeout: Duration) -> io::Result<Channel> {
        let socket = UdpSocket::bind((from, 0))?;
        socket.connect(server)?;
        socket.set_read_timeout(Some(TURN))?;
        let started = Instant::now();
        let mut channel = Channel { socket, client: Client::new(started) };
        while !channel.client.is_open {
            if started.elapsed() > timeout {
                return Err(ErrorKind::TimedOut.into());
            }
            channel.turn();
        }
        Ok(channel)
    }

    /// Sends what is due, and waits a moment for one datagram. An error is as good as a loss.
    pub fn turn(&mut self) {
        self.client.advance(Instant::now());
        self.client.datagrams.drain(..).for_each(|datagram| drop(self.socket.send(&datagram)));
        let mut buffer = [0; 2048];
        if let Ok(len) = self.socket.recv(&mut buffer) {
            self.client.handle_datagram(Instant::now(), &buffer[..len]);
        }
    }
}
