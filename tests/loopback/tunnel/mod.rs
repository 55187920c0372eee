//! Tunnels, with plain sockets for games.

mod command;
mod library;
mod own_addresses;
mod tcp;

use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use crate::support::*;

fn socket_at(address: &str) -> UdpSocket {
    let socket = UdpSocket::bind(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

fn socket() -> UdpSocket {
    socket_at("127.0.0.1:0")
}

fn at(socket: &UdpSocket) -> SocketAddr {
    socket.local_addr().unwrap()
}

/// Skips what is left over from [`await_passage`].
fn receive(socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut buffer = [0; 1 << 16];
    loop {
        let (len, from) = socket.recv_from(&mut buffer).expect("a datagram arrives");
        if !buffer[..len].starts_with(b"knock") {
            return (buffer[..len].to_vec(), from);
        }
    }
}

/// Sends one datagram there and back, and gives the address from which the game saw it.
fn exchange(player: &UdpSocket, entry: SocketAddr, game: &UdpSocket, bytes: &[u8]) -> SocketAddr {
    player.send_to(bytes, entry).unwrap();
    let (arrived, source) = receive(game);
    assert!(arrived == bytes, "{} bytes arrived for {}", arrived.len(), bytes.len());
    game.send_to(bytes, source).unwrap();
    assert!(receive(player) == (arrived, entry));
    source
}

/// Like [`exchange`], for a tunnel that may not be up yet.
fn await_passage(player: &UdpSocket, entry: SocketAddr, game: &UdpSocket) -> SocketAddr {
    let knock = format!("knock {:?}", std::time::Instant::now());
    let mut buffer = [0; 100];
    game.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
    wait_until("a datagram gets through", || {
        player.send_to(knock.as_bytes(), entry).unwrap();
        game.recv(&mut buffer).is_ok_and(|len| buffer[..len] == *knock.as_bytes())
    });
    game.set_read_timeout(Some(PATIENCE)).unwrap();
    exchange(player, entry, game, b"hello")
}
