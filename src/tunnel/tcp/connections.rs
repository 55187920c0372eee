//! The table of an end's open connections.

use mio::net::TcpStream;
use mio::{Interest, Registry};
use slab::Slab;

use super::connection::{Connection, Progress, RECORD};
use crate::member::Member;
use crate::member::streams::StreamId;
use crate::tunnel::drops::DropReason;
use crate::tunnel::token::Table;
use crate::wire::MemberId;

pub const READ_AND_WRITE: Interest = Interest::READABLE.add(Interest::WRITABLE);

/// The connections that are open at both ends.
pub struct Connections {
    /// A socket's index is its key.
    open: Slab<Connection>,
    registry: Registry,
    /// Where a socket's bytes are read to.
    buffer: Box<[u8; RECORD]>,
}

impl Connections {
    pub fn new(registry: Registry) -> Connections {
        Connections { open: Slab::new(), registry, buffer: Box::new([0; RECORD]) }
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn count_with(&self, member: MemberId) -> usize {
        self.open.iter().filter(|(_, it)| it.stream.member == member).count()
    }

    /// Starts to copy. The stream begins with `preface`.
    pub(super) fn add(
        &mut self,
        member: &mut Member,
        mut socket: TcpStream,
        stream: StreamId,
        preface: &[u8],
    ) -> Result<(), DropReason> {
        let token = Table::Connections.token(self.open.vacant_key());
        if self.registry.register(&mut socket, token, READ_AND_WRITE).is_err() {
            refuse(member, stream);
            return Err(DropReason::NoSocket);
        }
        let key = self.open.insert(Connection::new(socket, stream, preface));
        let count = self.count_with(stream.member);
        member.stream(stream).into_iter().for_each(|mut it| it.share_connection_among(count));
        self.advance(member, key);
        Ok(())
    }

    pub fn socket_is_ready(&mut self, member: &mut Member, key: usize, interest: Interest) {
        if let Some(connection) = self.open.get_mut(key) {
            connection.socket_is_ready(interest);
            self.advance(member, key);
        }
    }

    pub fn stream_is_ready(&mut self, member: &mut Member, stream: StreamId) {
        if let Some((key, _)) = self.open.iter().find(|(_, it)| it.stream == stream) {
            self.advance(member, key);
        }
    }

    fn advance(&mut self, member: &mut Member, key: usize) {
        let connection = &mut self.open[key];
        let stream = member.stream(connection.stream);
        if stream
            .is_none_or(|mut it| connection.advance(&mut it, &mut self.buffer) == Progress::Over)
        {
            self.open.remove(key);
        }
    }

    /// Due about once a second.
    pub fn tick(&mut self, member: &mut Member) {
        self.open.retain(|_, connection| {
            member
                .stream(connection.stream)
                .is_some_and(|mut it| connection.tick(&mut it) == Progress::Waiting)
        });
    }

    /// Resets those whose streams have gone with their member, or with its channels.
    pub fn remove_lost(&mut self, member: &mut Member) {
        self.open.retain(|_, connection| member.stream(connection.stream).is_some());
    }

    pub fn clear(&mut self) {
        self.open.clear();
    }
}

/// Ends both directions of a stream, which resets the connection at its other end.
pub fn refuse(member: &mut Member, stream: StreamId) {
    if let Some(mut stream) = member.stream(stream) {
        stream.reset();
        stream.stop();
    }
}
