//! Which socket the system tells of.

use mio::Token;
use mio::event::Event;

/// Bits of a token that hold the index.
const INDEX_BITS: u32 = 24;

/// The table that a socket is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Table {
    /// A host's sockets for flows, or a guest's listeners for UDP.
    Datagrams,
    /// A host's listeners for what its game sends to the LAN.
    Announcements,
    /// A guest's listeners for TCP, or a host's connections that the game has yet to take.
    NewConnections,
    Connections,
    /// The same sockets, when they have room for a write.
    WritableConnections,
}

impl Table {
    pub fn token(self, index: usize) -> Token {
        Token((self as usize) << INDEX_BITS | index)
    }

    /// With the socket's index in it.
    pub fn of(token: Token) -> (Table, usize) {
        let tables = [
            Table::Datagrams,
            Table::Announcements,
            Table::NewConnections,
            Table::Connections,
            Table::WritableConnections,
        ];
        (tables[token.0 >> INDEX_BITS], token.0 & ((1 << INDEX_BITS) - 1))
    }
}

/// A token for each thing that there is to do.
pub(super) fn tokens_of(event: &Event) -> impl Iterator<Item = Token> {
    let (table, index) = Table::of(event.token());
    let may_read = event.is_readable() || event.is_read_closed() || event.is_error();
    let may_write = event.is_writable() || event.is_write_closed() || event.is_error();
    let tokens = match table {
        Table::Connections => [(may_read, table), (may_write, Table::WritableConnections)],
        _ => [(true, table), (false, table)],
    };
    tokens.into_iter().filter(|&(is_due, _)| is_due).map(move |(_, table)| table.token(index))
}
