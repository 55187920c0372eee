//! What a tunnel needs to know of a TCP socket and no library offers.

#![allow(unsafe_code)]

use mio::net::TcpStream;

/// The bytes that have been written and not yet sent, which a reset would discard.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn unsent(socket: &TcpStream) -> usize {
    use std::os::fd::AsRawFd;
    /// The `libc` crate does not have it for every C library.
    const SIOCOUTQNSD: u16 = 0x894b;
    let mut bytes: libc::c_int = 0;
    // SAFETY: the borrow keeps the socket open, and the request writes one integer, or fails and leaves it.
    unsafe { libc::ioctl(socket.as_raw_fd(), SIOCOUTQNSD.into(), &raw mut bytes) };
    bytes as usize
}

/// Other systems do not tell them apart from those that have been sent.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub fn unsent(_: &TcpStream) -> usize {
    0
}
