//! The driver on epoll, `recvmmsg` and `sendmmsg`, which works on every kernel and in containers.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::ops::{ControlFlow, Range};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use libc::mmsghdr;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use socket2::Socket;

use super::envelope::{CONTROL_LEN, NAME_LEN, empty_header, endpoint};
use super::sender::Sender;
use super::{Driver, Offload, RECEIVE_LEN, Sent, Waker};
use crate::server::handoff::{Endpoint, Outgoing};

/// Datagrams in one system call. Beyond this the call's own cost no longer shows.
const BATCH: usize = 64;

const WAKER: Token = Token(usize::MAX);

#[derive(Clone)]
#[repr(C, align(8))]
struct Buffer<const LEN: usize> {
    name: [u8; NAME_LEN],
    control: [u8; CONTROL_LEN],
    payload: [u8; LEN],
}

/// See [`Driver`]. It cuts a datagram off after `LEN` bytes.
pub struct MmsgDriver<const LEN: usize = RECEIVE_LEN> {
    sender: Sender,
    poll: Poll,
    events: Events,
    /// Listeners that may have datagrams waiting. They take turns, a batch each.
    readable: VecDeque<u8>,
    buffers: Box<[Buffer<LEN>]>,
    vectors: Box<[libc::iovec]>,
    received: Box<[mmsghdr]>,
    /// The listener of the last batch, and which of its datagrams have not been handed out.
    unread: (u8, Range<usize>),
    /// How many headers the kernel has overwritten since they were set up.
    used: usize,
}

impl MmsgDriver {
    /// A driver over these sockets, one for each listener.
    pub fn new(sockets: Vec<Socket>, waker: &Waker, offload: Offload) -> io::Result<MmsgDriver> {
        MmsgDriver::with_len(sockets, waker, offload)
    }
}

impl<const LEN: usize> MmsgDriver<LEN> {
    /// Like [`new`](MmsgDriver::new), for datagrams of another protocol.
    pub fn with_len(sockets: Vec<Socket>, waker: &Waker, offload: Offload) -> io::Result<Self> {
        let poll = Poll::new()?;
        let watch = |fd: RawFd, token| {
            poll.registry().register(&mut SourceFd(&fd), token, Interest::READABLE)
        };
        watch(waker.as_raw_fd(), WAKER)?;
        for (listener, socket) in sockets.iter().enumerate() {
            watch(socket.as_raw_fd(), Token(listener))?;
        }
        let buffer = Buffer { name: [0; _], control: [0; _], payload: [0; _] };
        Ok(MmsgDriver {
            events: Events::with_capacity(sockets.len() + BATCH),
            readable: (0..sockets.len()).map(|listener| listener as u8).collect(),
            sender: Sender::new(sockets, offload),
            poll,
            buffers: vec![buffer; BATCH].into(),
            vectors: [libc::iovec { iov_base: std::ptr::null_mut(), iov_len: 0 }; BATCH].into(),
            received: [mmsghdr { msg_hdr: empty_header(), msg_len: 0 }; BATCH].into(),
            unread: (0, 0..0),
            used: BATCH,
        })
    }

    /// Makes a wait end when there is something new to read from this too.
    pub(super) fn wake_for(&self, descriptor: RawFd) -> io::Result<()> {
        self.poll.registry().register(&mut SourceFd(&descriptor), WAKER, Interest::READABLE)
    }

    /// Lends `handle` the datagrams of one system call, and says whether more may be waiting.
    #[inline]
    pub(super) fn receive_batch(
        &mut self,
        handle: &mut impl FnMut(&Endpoint, &mut [u8]) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<(), bool>> {
        if self.unread.1.is_empty()
            && let Some(listener) = self.readable.pop_front()
        {
            let count = self.read_batch(listener)?;
            self.unread = (listener, 0..count);
            if count == BATCH {
                self.readable.push_back(listener);
            }
        }
        for index in &mut self.unread.1 {
            let (buffer, received) = (&mut self.buffers[index], &self.received[index]);
            let control_len: usize = received.msg_hdr.msg_controllen as _;
            let payload = &mut buffer.payload[..received.msg_len as usize];
            if let Some(from) =
                endpoint(self.unread.0, &buffer.name, &buffer.control[..control_len])
                && handle(&from, payload).is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(!self.readable.is_empty()))
    }

    fn read_batch(&mut self, listener: u8) -> io::Result<usize> {
        for index in 0..std::mem::take(&mut self.used) {
            let (buffer, header) = (&mut self.buffers[index], &mut self.received[index].msg_hdr);
            let payload = buffer.payload.as_mut_ptr().cast();
            self.vectors[index] = libc::iovec { iov_base: payload, iov_len: LEN };
            (header.msg_iov, header.msg_iovlen) = (&raw mut self.vectors[index], 1);
            (header.msg_name, header.msg_namelen) =
                (buffer.name.as_mut_ptr().cast(), NAME_LEN as _);
            header.msg_control = buffer.control.as_mut_ptr().cast();
            header.msg_controllen = CONTROL_LEN as _;
        }
        let (fd, headers) =
            (self.sender.sockets[usize::from(listener)].as_raw_fd(), self.received.as_mut_ptr());
        // SAFETY: there are `BATCH` headers. Each points, with the right lengths, into boxes that
        // this driver owns and that nothing borrows during the call.
        let count = unsafe { libc::recvmmsg(fd, headers, BATCH as _, 0, std::ptr::null_mut()) };
        self.used = match usize::try_from(count).map_err(|_| io::Error::last_os_error()) {
            Ok(count) => count,
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::OutOfMemory) =>
            {
                0
            }
            Err(error) => return Err(error),
        };
        Ok(self.used)
    }
}

impl<const LEN: usize> Driver for MmsgDriver<LEN> {
    fn receive(
        &mut self,
        mut handle: impl FnMut(&Endpoint, &mut [u8]) -> ControlFlow<()>,
    ) -> io::Result<()> {
        while let ControlFlow::Continue(true) = self.receive_batch(&mut handle)? {}
        Ok(())
    }

    fn send<'a>(&mut self, datagrams: impl Iterator<Item = Outgoing<'a>>) -> Sent {
        self.sender.send(datagrams)
    }

    fn wait(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        let idle = self.readable.is_empty() && self.unread.1.is_empty();
        match self.poll.poll(&mut self.events, if idle { timeout } else { Some(Duration::ZERO) }) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        for token in self.events.iter().map(|event| event.token()).filter(|&token| token != WAKER) {
            if !self.readable.contains(&(token.0 as u8)) {
                self.readable.push_back(token.0 as u8);
            }
        }
        Ok(())
    }
}
