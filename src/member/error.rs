//! What can go wrong for a member.

use std::net::SocketAddr;

use super::server_key::ServerKey;
use super::simulation::SimulationError;
use crate::wire::property::PropertyError;
use crate::wire::{
    CloseCode, ConditionError, Join, MAX_MESSAGE, MAX_RELIABLE_MESSAGE, MAX_TOKEN, MemberId,
    NameError, VERSION,
};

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
    /// The text cannot be a room's code.
    #[error(
        "that is not a room's code, which is nine letters and digits such as K7Q-M2X-PD9; check it"
    )]
    NotACode,
    /// No room has this code.
    #[error("no room has that code; check it, and that its creator has not left")]
    NoSuchRoom,
    /// The room's owner keeps newcomers out.
    #[error("the room is locked; ask its owner")]
    Locked,
    /// The room is a mesh and this member must have a star, or the other way round.
    #[error(
        "the room has another layout than was asked for; join another, or ask for neither host nor guest"
    )]
    WrongLayout,
    /// The star has a host.
    #[error("the room already has a host; join as a guest, or choose another room")]
    HostTaken,
    /// The host of a created star has left, which ends it.
    #[error("the host has left, and the room has ended")]
    HostLeft,
    /// Only the room's owner may do that.
    #[error("only the room's owner may set its limit, lock it, hand it over or remove members")]
    NotOwner,
    /// The room has as many members as the server or its owner allows.
    #[error("the room is full; wait for someone to leave, or join another room")]
    RoomFull,
    /// Another member of the room has this name.
    #[error("that name is taken in this room; choose another")]
    NameTaken,
    /// The server has as many members, rooms or joins a second as it allows.
    #[error("the server is full; try again later")]
    ServerFull,
    /// The join needs the cluster's directory, which is away. Trying again is safe.
    #[error("the servers' directory of rooms is unavailable; try again in a few seconds")]
    DirectoryUnavailable,
    /// The room is on the cluster's node with this address, which does not answer.
    #[error(
        "the room is on the node {0}, which does not answer; try again, or check that node's --advertise and its firewall"
    )]
    NodeUnreachable(SocketAddr),
    /// The server heard nothing from this member for too long.
    #[error("the server heard nothing from this member for too long; join again")]
    TimedOut,
    /// Another process has taken this member's place, with its ticket or a newer token.
    #[error(
        "another process has taken this member's place, with its ticket or a token for the same name; run only one, and give each player a token of their own"
    )]
    Replaced,
    /// The server has been away for longer than a ticket lasts, or has another key now.
    #[error("the server no longer accepts this member's ticket; join again")]
    TicketRefused,
    /// The server demands a token, and this one is missing or no good for this reason. The client
    /// itself refuses one whose claims it cannot decode, or whose `server_keys` it cannot use.
    #[error("the token is refused: {0}")]
    TokenRefused(String),
    /// The token has this many bytes, which is too many.
    #[error("a token of {0} bytes is too long; leave out claims until it has at most {MAX_TOKEN}")]
    TokenTooLong(usize),
    /// The server has this key, which the game's pins or the token's `server_keys` leave out.
    #[error(
        "the server's key is {0}, which is not pinned; check the address, or put what `pinhole key` prints on the server in the pins and in any `server_keys` of the token"
    )]
    WrongServer(ServerKey),
    /// The text is not that of a [`ServerKey`].
    #[error("a server's key is 64 hexadecimal digits; `pinhole key` prints it on the server")]
    NotAServerKey,
    /// This member has been removed from the room.
    #[error("this member has been removed from the room")]
    Removed,
    /// The server's operator has closed the room.
    #[error("the server's operator has closed the room")]
    RoomClosed,
    /// The server's operator has banned this member's address.
    #[error("this address is banned from the server; ask its operator")]
    Banned,
    /// The server has too many members, rooms, joins or failed joins from this member's address.
    #[error(
        "the server has too many members, rooms or joins from this address; try again in a minute"
    )]
    AddressLimit,
    /// The server has nearly used up its traffic for the month, and opens no more rooms.
    #[error(
        "the server has nearly used up its traffic for the month, and opens no new rooms; tell its operator"
    )]
    OverBudget,
    /// The text is not that of a [`Ticket`](crate::Ticket).
    #[error("that is not a pinhole ticket; join without it")]
    NotATicket,
    /// The WebSocket that was asked for by its URL could not be opened.
    #[error("{0}")]
    WebSocket(String),
    /// The server refused or ended the membership for a reason that has no variant here.
    #[error("the server refuses: {text:?} (code {code})")]
    Refused {
        /// The protocol's code for the reason.
        code: u8,
        /// The server's own words.
        text: String,
    },
    /// The message has this many bytes, which is too many.
    #[error("a message of {0} bytes is too long; split it into messages of at most {MAX_MESSAGE}")]
    MessageTooLong(usize),
    /// The reliable message has this many bytes, which is too many.
    #[error(
        "a reliable message of {0} bytes is too long; split it into messages of at most {MAX_RELIABLE_MESSAGE}"
    )]
    ReliableMessageTooLong(usize),
    /// This member has too much still to acknowledge. The message was sent to nobody.
    #[error("member {0} is behind with reliable messages; try again later, or leave it out")]
    Backlog(MemberId),
    /// The game has left, and this member, for one, had not acknowledged all reliable messages.
    #[error("member {0} may not have got every reliable message; wait for it before leaving")]
    Undelivered(MemberId),
    /// The room has another secret, or only one of the room and this member has any.
    #[error(
        "the secret is not this room's; use the same as its members, or none if they have none"
    )]
    WrongSecret,
    /// The secret has no characters.
    #[error("the room's secret is empty; give some text, or no secret at all")]
    EmptySecret,
    /// The member has not joined yet, or has left.
    #[error("not in a room; send only after joining and before leaving")]
    NotInRoom,
    /// Events piled up without the game taking any.
    #[error("too many events went untaken; poll the client regularly")]
    NotPolled,
    /// The game's id is not allowed.
    #[error("the game's id {0}")]
    GameId(NameError),
    /// The options do not go together, for this reason.
    #[error("{0}")]
    Options(&'static str),
    /// A condition could not be read.
    #[error(transparent)]
    Condition(#[from] ConditionError),
    /// A simulated network could not be read.
    #[error(transparent)]
    Simulation(#[from] SimulationError),
    /// The code is that of a room with another game's id, or only one of the room and this member has any.
    #[error(
        "that code is for another game, or for another version of this one; use the same as the room's creator"
    )]
    WrongGame,
    /// No public room fits a match that may only join a star.
    #[error("no public room fits; try again later, or host one")]
    NoMatch,
    /// The server has given this address, or everyone together, as many lists as it allows.
    #[error("the server has been asked for too many lists; try again in a few seconds")]
    ListLimit,
    /// The server, or a node of its cluster, is of a release without what has been asked for.
    #[error(
        "the server is too old for games, public rooms, properties, the room's clock and changing hosts; upgrade it"
    )]
    ServerTooOld,
    /// Properties could not be changed, or given to a new room.
    #[error(transparent)]
    Property(#[from] PropertyError),
    /// The room cannot be handed to that member.
    #[error(
        "the room can be handed only to another member, who in a star must have volunteered to host"
    )]
    CannotHandOver,
    /// An [`Invitation`](crate::Invitation) cannot be read, written or followed, for this reason.
    #[error("the invitation {0}")]
    Invitation(&'static str),
    /// The server has a password, and the options have none.
    #[error("the server has a password; ask its operator for it, and join with it")]
    PasswordNeeded,
    /// The server has another password, or is an impostor that does not know it.
    #[error("the password is not this server's; check the password and the address")]
    WrongPassword,
    /// The server has been given too many wrong passwords, from this address or in all, and has not looked at this one.
    #[error("the server has been given too many wrong passwords; try again in a minute")]
    PasswordLimit,
    /// The options have a password, and the server has none. It has been told nothing, since it may be an impostor.
    #[error(
        "the server has no password, so it may not be the one that is meant; check the address, or join without a password"
    )]
    ServerHasNoPassword,
}

impl Error {
    /// Whether joining again later may work: the cause may go by itself, and is nobody's decision
    /// about this member. A timeout or a full server is temporary; a ban or a wrong secret is not.
    ///
    /// [`Error::Address`] counts as temporary, since a lookup fails while the network is down.
    pub fn is_temporary(&self) -> bool {
        matches!(
            self,
            Error::TimedOut
                | Error::TicketRefused
                | Error::NoAnswer(_)
                | Error::WebSocket(_)
                | Error::Address(_)
                | Error::Socket(_)
                | Error::ServerFull
                | Error::AddressLimit
                | Error::ListLimit
                | Error::PasswordLimit
                | Error::NoMatch
                | Error::DirectoryUnavailable
                | Error::NodeUnreachable(_)
        )
    }

    pub(super) fn from_close(code: CloseCode, text: &[u8]) -> Error {
        // The server's words may end up on a terminal.
        let text = String::from_utf8_lossy(text).replace(char::is_control, " ");
        match code {
            CloseCode::ROOM_FULL => Error::RoomFull,
            CloseCode::NAME_TAKEN => Error::NameTaken,
            CloseCode::SERVER_FULL => Error::ServerFull,
            CloseCode::TIMED_OUT => Error::TimedOut,
            CloseCode::REPLACED => Error::Replaced,
            CloseCode::BAD_TICKET => Error::TicketRefused,
            CloseCode::NO_SUCH_ROOM => Error::NoSuchRoom,
            CloseCode::LOCKED => Error::Locked,
            CloseCode::WRONG_LAYOUT => Error::WrongLayout,
            CloseCode::HOST_TAKEN => Error::HostTaken,
            CloseCode::HOST_LEFT => Error::HostLeft,
            CloseCode::BAD_TOKEN => Error::TokenRefused(text),
            CloseCode::REMOVED => Error::Removed,
            CloseCode::ROOM_CLOSED => Error::RoomClosed,
            CloseCode::BANNED => Error::Banned,
            CloseCode::ADDRESS_LIMIT => Error::AddressLimit,
            CloseCode::OVER_BUDGET => Error::OverBudget,
            CloseCode::WRONG_SECRET => Error::WrongSecret,
            CloseCode::WRONG_GAME => Error::WrongGame,
            CloseCode::NO_MATCH => Error::NoMatch,
            CloseCode::LIST_LIMIT => Error::ListLimit,
            CloseCode::PASSWORD_NEEDED => Error::PasswordNeeded,
            CloseCode::WRONG_PASSWORD => Error::WrongPassword,
            CloseCode::PASSWORD_LIMIT => Error::PasswordLimit,
            CloseCode::BAD_REQUEST if text == Join::TOO_NEW.to_string() => Error::ServerTooOld,
            CloseCode(code) => Error::Refused { code, text },
        }
    }
}
