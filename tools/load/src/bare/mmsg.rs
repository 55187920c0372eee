//! The floor: one blocking `recvmmsg`, then `sendmmsg` for all the copies.

use std::io::{IoSlice, IoSliceMut};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, MultiHeaders, SockaddrIn, recvmmsg, sendmmsg};

use super::{BUFFER_LEN, Routes};

/// Datagrams in one system call. Beyond this the call's own cost no longer shows.
const BATCH: usize = 64;

pub(super) fn relay(socket: &UdpSocket, mut routes: Routes) -> anyhow::Result<()> {
    let mut buffers = [[0; BUFFER_LEN]; BATCH];
    let [mut receiving, mut sending] =
        [(); 2].map(|()| MultiHeaders::<SockaddrIn>::preallocate(BATCH, None));
    let (mut received, mut recipients) = (Vec::new(), Vec::new());
    loop {
        received.clear();
        let mut slices = buffers.each_mut().map(|buffer| [IoSliceMut::new(buffer)]);
        let wait = MsgFlags::MSG_WAITFORONE;
        match recvmmsg(socket.as_raw_fd(), &mut receiving, &mut slices, wait, None) {
            Ok(batch) => received.extend(batch.map(|datagram| (datagram.address, datagram.bytes))),
            Err(Errno::EINTR) => continue,
            Err(error) => return Err(error.into()),
        }

        recipients.clear();
        let mut copies = Vec::with_capacity(BATCH);
        for (&(from, len), buffer) in received.iter().zip(&buffers) {
            let (Some(from), datagram) = (from, &buffer[..len]) else { continue };
            routes.route(from.into(), datagram, |to| {
                if let SocketAddr::V4(to) = to {
                    recipients.push(Some(SockaddrIn::from(to)));
                    copies.push([IoSlice::new(datagram)]);
                }
            });
        }
        for (copies, recipients) in copies.chunks(BATCH).zip(recipients.chunks(BATCH)) {
            sendmmsg(socket.as_raw_fd(), &mut sending, copies, recipients, [], MsgFlags::empty())?;
        }
    }
}
