//! What can go wrong for a member.

use std::net::SocketAddr;

use crate::wire::{CloseCode, MAX_MESSAGE, NameError, VERSION};

/// Why a call failed or a membership ended. Each message names the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The room's name is not allowed.
    #[error("the room's name {0}")]
    RoomName(NameError),
    /// The member's name is not allowed.
    #[error("the member's name {0}")]
    MemberName(NameError),
    /// The server's address could not be understood or looked up.
    #[error("{0}")]
    Address(String),
    /// The local socket or thread could not be set up or has failed.
    #[error("{0}")]
    Socket(String),
    /// Nothing came back from the server in time.
    #[error(
        "no answer from {0}; check the address, that `pinhole serve` runs there, and that its firewall lets the port through"
    )]
    NoAnswer(SocketAddr),
    /// The server does not speak this library's protocol version.
    #[error(
        "the server speaks protocol versions {lowest} to {highest} and this client {VERSION}; upgrade the older one"
    )]
    Version {
        /// The oldest version that the server speaks.
        lowest: u8,
        /// The newest.
        highest: u8,
    },
    /// The room has as many members as the server allows.
    #[error("the room is full; wait for someone to leave, or join another room")]
    RoomFull,
    /// Another member of the room has this name.
    #[error("that name is taken in this room; choose another")]
    NameTaken,
    /// The server has as many members as it allows.
    #[error("the server is full; try again later")]
    ServerFull,
    /// The server heard nothing from this member for too long.
    #[error("the server heard nothing from this member for too long; join again")]
    TimedOut,
    /// Another process has taken this member's place with its ticket.
    #[error("another process has taken this member's place with its ticket; run only one")]
    Replaced,
    /// The server has been away for longer than a ticket lasts, or has another key now.
    #[error("the server no longer accepts this member's ticket; join again")]
    TicketRefused,
    /// The text is not that of a [`Ticket`](crate::Ticket).
    #[error("that is not a pinhole ticket; join without it")]
    NotATicket,
    /// The WebSocket that was asked for by its URL could not be opened.
    #[error("{0}")]
    WebSocket(String),
    /// The server refused or ended the membership for a reason that has no variant here.
    #[error("the server closed the link (code {code}): {text:?}")]
    Refused {
        /// The protocol's code for the reason.
        code: u8,
        /// The server's own words.
        text: String,
    },
    /// The message has this many bytes, which is too many.
    #[error("a message of {0} bytes is too long; split it into messages of at most {MAX_MESSAGE}")]
    MessageTooLong(usize),
    /// The member has not joined yet, or has left.
    #[error("not in a room; send only after joining and before leaving")]
    NotInRoom,
    /// Events piled up without the game taking any.
    #[error("too many events went untaken; poll the client regularly")]
    NotPolled,
}

impl Error {
    pub(super) fn from_close(code: CloseCode, text: &[u8]) -> Error {
        match code {
            CloseCode::ROOM_FULL => Error::RoomFull,
            CloseCode::NAME_TAKEN => Error::NameTaken,
            CloseCode::SERVER_FULL => Error::ServerFull,
            CloseCode::TIMED_OUT => Error::TimedOut,
            CloseCode::REPLACED => Error::Replaced,
            CloseCode::BAD_TICKET => Error::TicketRefused,
            CloseCode(code) => Error::Refused { code, text: String::from_utf8_lossy(text).into() },
        }
    }
}
