//! A guest's connections that wait for the host, or for room among the streams.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use socket2::SockRef;

use super::connection::prepare;
use super::connections::Connections;
use crate::member::Member;
use crate::member::streams::MAX_STREAMS;
use crate::tunnel::drops::{DropReason, Drops};
use crate::tunnel::packet::{Ports, Protocol};
use crate::wire::MemberId;

/// More are reset at once.
const MAX_WAITING: usize = 64;

/// Long enough for a join, and short enough that a player is still waiting for the answer.
const PATIENCE: Duration = Duration::from_secs(10);

struct Waiting {
    socket: TcpStream,
    position: u8,
    since: Instant,
}

#[derive(Default)]
pub struct Accepted(VecDeque<Waiting>);

impl Accepted {
    /// A connection that may not pass is reset.
    pub fn push(
        &mut self,
        now: Instant,
        socket: TcpStream,
        position: Result<u8, DropReason>,
    ) -> Result<(), DropReason> {
        prepare(SockRef::from(&socket)).map_err(|_| DropReason::NoSocket)?;
        let position = position?;
        if self.0.len() == MAX_WAITING {
            return Err(DropReason::TooManyConnections);
        }
        self.0.push_back(Waiting { socket, position, since: now });
        Ok(())
    }

    /// Gives a stream to as many as there is room for. Only its ports tell that a host takes streams.
    pub fn open(
        &mut self,
        member: &mut Member,
        now: Instant,
        (host, ports): (MemberId, &Ports),
        (connections, drops): (&mut Connections, &mut Drops),
    ) {
        while let Some(Waiting { socket, position, since }) = self.0.pop_front() {
            if !ports.protocol(position).is_some_and(Protocol::has_tcp) {
                drops.count(DropReason::NoSuchPort);
            } else if connections.len() < MAX_STREAMS
                && let Some(stream) = member.open_stream(now, host)
            {
                drops.note(connections.add(member, socket, stream, &[position]));
            } else {
                return self.0.push_front(Waiting { socket, position, since });
            }
        }
    }

    /// Resets those that have waited too long, and counts them under this reason.
    pub fn expire(&mut self, now: Instant, reason: DropReason, drops: &mut Drops) {
        while self.0.front().is_some_and(|waiting| waiting.since + PATIENCE <= now) {
            self.0.pop_front();
            drops.count(reason);
        }
    }
}
