//! Which socket the system tells of.

use mio::Token;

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
}

impl Table {
    pub fn token(self, index: usize) -> Token {
        Token((self as usize) << INDEX_BITS | index)
    }

    /// With the socket's index in it.
    pub fn of(token: Token) -> (Table, usize) {
        let tables =
            [Table::Datagrams, Table::Announcements, Table::NewConnections, Table::Connections];
        (tables[token.0 >> INDEX_BITS], token.0 & ((1 << INDEX_BITS) - 1))
    }
}
