//! Sending batches with `sendmmsg`, which every driver does: a request on a ring for each datagram
//! measured no cheaper.

use std::io;
use std::os::fd::AsRawFd;

use libc::{iovec, mmsghdr};
use socket2::Socket;

use super::Sent;
use super::envelope::Envelope;
use super::options::set_option;
use crate::server::handoff::{Endpoint, Outgoing};
use crate::wire::MAX_DATAGRAM;

/// Datagrams in one system call. Beyond this the call's own cost no longer shows.
const BATCH: usize = 64;

/// As many as fit in the 64 KiB that the kernel takes at once.
const MAX_SEGMENTS: usize = (u16::MAX as usize - 48) / MAX_DATAGRAM;

/// Whether datagrams of one length for one recipient go down the kernel's stack together, to be cut apart
/// at its bottom or by the card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offload {
    /// They do, where the kernel can: UDP segmentation offload, or GSO.
    Segmentation,
    /// Each goes by itself.
    None,
}

pub(super) struct Sender {
    /// One for each listener, none of them blocking: a full buffer must be a counted drop, and not a
    /// late retry.
    pub sockets: Vec<Socket>,
    offload: Offload,
    /// One for each header.
    envelopes: Box<[Envelope]>,
    /// Each has one or more of the payloads, in their order.
    headers: Vec<mmsghdr>,
    payloads: Vec<iovec>,
    recipients: Vec<Endpoint>,
    sent: Sent,
}

impl Sender {
    pub fn new(sockets: Vec<Socket>, offload: Offload) -> Sender {
        // A kernel that does not know the option would send the segments as one datagram.
        let is_known =
            |socket| set_option(socket, libc::SOL_UDP, libc::UDP_SEGMENT, &0_i32).is_ok();
        Sender {
            offload: if sockets.iter().all(is_known) { offload } else { Offload::None },
            sockets,
            envelopes: [Envelope::blank(); BATCH].into(),
            headers: Vec::with_capacity(BATCH),
            payloads: Vec::with_capacity(BATCH),
            recipients: Vec::with_capacity(BATCH),
            sent: Sent::default(),
        }
    }

    pub fn send<'a>(&mut self, datagrams: impl Iterator<Item = Outgoing<'a>>) -> Sent {
        // Should the last call have panicked, it has left pointers behind.
        self.payloads.clear();
        self.recipients.clear();
        for Outgoing { to, bytes, .. } in datagrams {
            let is_other_listener =
                self.recipients.last().is_some_and(|last| last.listener != to.listener);
            if self.payloads.len() == BATCH || is_other_listener {
                self.write();
            }
            self.payloads
                .push(iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() });
            self.recipients.push(*to);
        }
        if !self.payloads.is_empty() {
            self.write();
        }
        std::mem::take(&mut self.sent)
    }

    fn write(&mut self) {
        let fd = self.sockets[usize::from(self.recipients[0].listener)].as_raw_fd();
        self.make_headers(0, self.offload);
        // The next header, and its first payload.
        let (mut first, mut done) = (0, 0);
        while let rest @ [_, ..] = &mut self.headers[first..] {
            let (headers, len) = (rest.as_mut_ptr(), rest.len());
            // musl's function `sendmmsg` makes one system call for each header.
            // SAFETY: the headers point into `envelopes` and `payloads`, and those into datagrams that
            // the caller of `send` keeps borrowed. The kernel writes only to the headers.
            let count = unsafe { libc::syscall(libc::SYS_sendmmsg, fd, headers, len, 0) };
            // The call stops at a failure. Skipping that header keeps it from starving the rest.
            let passed = &rest[..count.max(1) as usize];
            let datagrams = passed
                .iter()
                .map(|header| -> usize { header.msg_hdr.msg_iovlen as _ })
                .sum::<usize>();
            match (count < 1).then(io::Error::last_os_error).and_then(|error| error.raw_os_error())
            {
                // The first says that the card cannot do it, and the others that this route cannot.
                Some(error @ (libc::EIO | libc::EINVAL | libc::EMSGSIZE)) if datagrams > 1 => {
                    if error == libc::EIO {
                        self.offload = Offload::None;
                    }
                    self.make_headers(done, Offload::None);
                    first = 0;
                    continue;
                }
                Some(error) => {
                    self.sent.failures += datagrams as u64;
                    self.sent.is_congested |= matches!(error, libc::EAGAIN | libc::ENOBUFS);
                }
                None => {}
            }
            (first, done) = (first + passed.len(), done + datagrams);
        }
        self.payloads.clear();
        self.recipients.clear();
    }

    /// For the payloads from this one on.
    fn make_headers(&mut self, mut first: usize, offload: Offload) {
        self.headers.clear();
        while first < self.payloads.len() {
            let (to, len) = (&self.recipients[first], self.payloads[first].iov_len);
            // Only the last segment may be shorter.
            let joins = |&next: &usize| {
                offload == Offload::Segmentation
                    && self.recipients[next] == *to
                    && self.payloads[next - 1].iov_len == len
                    && (1..=len).contains(&self.payloads[next].iov_len)
            };
            let count = 1
                + (first + 1..self.payloads.len().min(first + MAX_SEGMENTS))
                    .take_while(joins)
                    .count();
            let envelope = &mut self.envelopes[self.headers.len()];
            let mut msg_hdr = envelope.address(to);
            if count > 1 {
                envelope.segment(&mut msg_hdr, len as u16);
            }
            (msg_hdr.msg_iov, msg_hdr.msg_iovlen) =
                (self.payloads.as_mut_ptr().wrapping_add(first), count as _);
            self.headers.push(mmsghdr { msg_hdr, msg_len: 0 });
            first += count;
        }
    }
}
