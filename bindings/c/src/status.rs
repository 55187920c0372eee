//! Status codes. Their numbers never change, and a new one takes the next that is free.

use pinhole::{Error, PropertyError};

/// PINHOLE_OK, PINHOLE_NONE, or a PINHOLE_ERROR_, all of which are negative.
pub type PinholeStatus = i32;

/// The call has done what it says.
pub const PINHOLE_OK: PinholeStatus = 0;
/// No failure, but what was asked or waited for is not there. Nothing has been written.
pub const PINHOLE_NONE: PinholeStatus = 1;

/// A pointer that must be given is NULL.
pub const PINHOLE_ERROR_NULL: PinholeStatus = -1;
/// A struct's `size` is not set, or cannot be that of any version of it.
pub const PINHOLE_ERROR_STRUCT_SIZE: PinholeStatus = -2;
/// A string is not UTF-8.
pub const PINHOLE_ERROR_NOT_UTF8: PinholeStatus = -3;
/// A value is out of range, or two options exclude each other.
pub const PINHOLE_ERROR_ARGUMENT: PinholeStatus = -4;
/// An option is set that this version of the library does not know.
pub const PINHOLE_ERROR_UNSUPPORTED: PinholeStatus = -5;
/// The call is only for tunnels, or only for clients that are not.
pub const PINHOLE_ERROR_WRONG_KIND: PinholeStatus = -6;
/// The library has a bug, and has caught its panic. Destroy the client.
pub const PINHOLE_ERROR_INTERNAL: PinholeStatus = -7;
/// The room's name is not allowed.
pub const PINHOLE_ERROR_ROOM_NAME: PinholeStatus = -8;
/// The member's name is not allowed.
pub const PINHOLE_ERROR_MEMBER_NAME: PinholeStatus = -9;
/// An address could not be understood or looked up.
pub const PINHOLE_ERROR_ADDRESS: PinholeStatus = -10;
/// A local socket or thread could not be set up, or has failed.
pub const PINHOLE_ERROR_SOCKET: PinholeStatus = -11;
/// Nothing came back from the server in time.
pub const PINHOLE_ERROR_NO_ANSWER: PinholeStatus = -12;
/// The server does not speak this library's protocol version.
pub const PINHOLE_ERROR_VERSION: PinholeStatus = -13;
/// The text cannot be a room's code.
pub const PINHOLE_ERROR_NOT_A_CODE: PinholeStatus = -14;
/// No room has this code.
pub const PINHOLE_ERROR_NO_SUCH_ROOM: PinholeStatus = -15;
/// The room's owner keeps newcomers out.
pub const PINHOLE_ERROR_LOCKED: PinholeStatus = -16;
/// The room is a mesh and a star was asked for, or the other way round.
pub const PINHOLE_ERROR_WRONG_LAYOUT: PinholeStatus = -17;
/// The star has a host.
pub const PINHOLE_ERROR_HOST_TAKEN: PinholeStatus = -18;
/// The host of a created star has left, which ends it.
pub const PINHOLE_ERROR_HOST_LEFT: PinholeStatus = -19;
/// Only the room's owner may do that.
pub const PINHOLE_ERROR_NOT_OWNER: PinholeStatus = -20;
/// The room has as many members as the server or its owner allows.
pub const PINHOLE_ERROR_ROOM_FULL: PinholeStatus = -21;
/// Another member of the room has this name.
pub const PINHOLE_ERROR_NAME_TAKEN: PinholeStatus = -22;
/// The server has as many members, rooms or joins a second as it allows.
pub const PINHOLE_ERROR_SERVER_FULL: PinholeStatus = -23;
/// The server heard nothing from this member for too long.
pub const PINHOLE_ERROR_TIMED_OUT: PinholeStatus = -24;
/// Another process has taken this member's place.
pub const PINHOLE_ERROR_REPLACED: PinholeStatus = -25;
/// The server has been away for longer than a ticket lasts, or has another key now.
pub const PINHOLE_ERROR_TICKET_REFUSED: PinholeStatus = -26;
/// The server demands a token, and this one is missing or no good.
pub const PINHOLE_ERROR_TOKEN_REFUSED: PinholeStatus = -27;
/// The token is longer than PINHOLE_MAX_TOKEN.
pub const PINHOLE_ERROR_TOKEN_TOO_LONG: PinholeStatus = -28;
/// The server's key is none of `server_keys`, in the options or in the token.
pub const PINHOLE_ERROR_WRONG_SERVER: PinholeStatus = -29;
/// The text is not that of a server's key.
pub const PINHOLE_ERROR_NOT_A_SERVER_KEY: PinholeStatus = -30;
/// This member has been removed from the room.
pub const PINHOLE_ERROR_REMOVED: PinholeStatus = -31;
/// The server's operator has closed the room.
pub const PINHOLE_ERROR_ROOM_CLOSED: PinholeStatus = -32;
/// The server's operator has banned this member's address.
pub const PINHOLE_ERROR_BANNED: PinholeStatus = -33;
/// The server has too many members, rooms or joins from this member's address.
pub const PINHOLE_ERROR_ADDRESS_LIMIT: PinholeStatus = -34;
/// The server has nearly used up its traffic for the month, and opens no more rooms.
pub const PINHOLE_ERROR_OVER_BUDGET: PinholeStatus = -35;
/// The text is not that of a ticket.
pub const PINHOLE_ERROR_NOT_A_TICKET: PinholeStatus = -36;
/// The WebSocket could not be opened.
pub const PINHOLE_ERROR_WEBSOCKET: PinholeStatus = -37;
/// The server refused or ended the membership for a reason that has no status here.
pub const PINHOLE_ERROR_REFUSED: PinholeStatus = -38;
/// The message is longer than PINHOLE_MAX_MESSAGE or PINHOLE_MAX_RELIABLE_MESSAGE.
pub const PINHOLE_ERROR_MESSAGE_TOO_LONG: PinholeStatus = -39;
/// `member` has too much still to acknowledge. The message was sent to nobody.
pub const PINHOLE_ERROR_BACKLOG: PinholeStatus = -40;
/// The client has left, and `member`, for one, had not acknowledged all reliable messages.
pub const PINHOLE_ERROR_UNDELIVERED: PinholeStatus = -41;
/// The room has another secret, or only one of the room and this member has any.
pub const PINHOLE_ERROR_WRONG_SECRET: PinholeStatus = -42;
/// The secret has no characters.
pub const PINHOLE_ERROR_EMPTY_SECRET: PinholeStatus = -43;
/// The client has not joined yet, or has left.
pub const PINHOLE_ERROR_NOT_IN_ROOM: PinholeStatus = -44;
/// Events piled up without the game taking any.
pub const PINHOLE_ERROR_NOT_POLLED: PinholeStatus = -45;
/// The join needs the cluster's directory, which is away. Trying again is safe.
pub const PINHOLE_ERROR_DIRECTORY_UNAVAILABLE: PinholeStatus = -46;
/// The room is on a node of the cluster that does not answer.
pub const PINHOLE_ERROR_NODE_UNREACHABLE: PinholeStatus = -47;
/// The game's id is not allowed.
pub const PINHOLE_ERROR_GAME_ID: PinholeStatus = -48;
/// The options do not go together, such as a named room that is to be public.
pub const PINHOLE_ERROR_OPTIONS: PinholeStatus = -49;
/// A filter or a condition could not be understood.
pub const PINHOLE_ERROR_CONDITION: PinholeStatus = -50;
/// The text describes no simulated network.
pub const PINHOLE_ERROR_SIMULATION: PinholeStatus = -51;
/// The code is that of a room of another game.
pub const PINHOLE_ERROR_WRONG_GAME: PinholeStatus = -52;
/// No public room fits a match that may only join a star.
pub const PINHOLE_ERROR_NO_MATCH: PinholeStatus = -53;
/// The server has been asked for too many lists. Try again in a few seconds.
pub const PINHOLE_ERROR_LIST_LIMIT: PinholeStatus = -54;
/// The server is of a release without what has been asked for.
pub const PINHOLE_ERROR_SERVER_TOO_OLD: PinholeStatus = -55;
/// That is no other member of the room, or in a star it has not volunteered to host.
pub const PINHOLE_ERROR_CANNOT_HAND_OVER: PinholeStatus = -56;
/// The buffer cannot hold what was asked for. Only the length that it needs has been written.
pub const PINHOLE_ERROR_BUFFER_TOO_SMALL: PinholeStatus = -57;
/// A key did not have the value that the change expected.
pub const PINHOLE_ERROR_PROPERTY_CONFLICT: PinholeStatus = -58;
/// The room has an owner, who has not opened that key to all.
pub const PINHOLE_ERROR_PROPERTY_NOT_OWNER: PinholeStatus = -59;
/// The room would have more than 64 keys.
pub const PINHOLE_ERROR_PROPERTY_ROOM_KEYS: PinholeStatus = -60;
/// The room's keys and values would take more than 16 KiB.
pub const PINHOLE_ERROR_PROPERTY_ROOM_BYTES: PinholeStatus = -61;
/// The member would have more than 16 keys.
pub const PINHOLE_ERROR_PROPERTY_MEMBER_KEYS: PinholeStatus = -62;
/// The member's keys and values would take more than 2 KiB.
pub const PINHOLE_ERROR_PROPERTY_MEMBER_BYTES: PinholeStatus = -63;
/// More than 8 keys would be listed.
pub const PINHOLE_ERROR_PROPERTY_LISTED_KEYS: PinholeStatus = -64;
/// The listed keys and values would take more than 512 bytes.
pub const PINHOLE_ERROR_PROPERTY_LISTED_BYTES: PinholeStatus = -65;
/// A key was to be listed in a private room, or a member's key was to be listed or opened.
pub const PINHOLE_ERROR_PROPERTY_NOT_LISTABLE: PinholeStatus = -66;
/// A listed key cannot be called code, members, limit or locked.
pub const PINHOLE_ERROR_PROPERTY_RESERVED_KEY: PinholeStatus = -67;
/// This member changes properties more often than the server allows.
pub const PINHOLE_ERROR_PROPERTY_RATE: PinholeStatus = -68;
/// All rooms together hold as many properties as the server allows.
pub const PINHOLE_ERROR_PROPERTY_SERVER_FULL: PinholeStatus = -69;
/// The key is not 1 to 64 bytes without control characters.
pub const PINHOLE_ERROR_PROPERTY_KEY: PinholeStatus = -70;
/// 256 changes are waiting for the server already.
pub const PINHOLE_ERROR_PROPERTY_BACKLOG: PinholeStatus = -71;
/// The server refused the change for a reason that has no status here.
pub const PINHOLE_ERROR_PROPERTY_REFUSED: PinholeStatus = -72;
/// The invitation is cut short or damaged, or is for a server whose key is not pinned.
pub const PINHOLE_ERROR_INVITATION: PinholeStatus = -73;
/// The server has a password, and none was given.
pub const PINHOLE_ERROR_PASSWORD_NEEDED: PinholeStatus = -74;
/// The server has another password.
pub const PINHOLE_ERROR_WRONG_PASSWORD: PinholeStatus = -75;
/// The server has been given too many wrong passwords. Try again in a minute.
pub const PINHOLE_ERROR_PASSWORD_LIMIT: PinholeStatus = -76;
/// A password was given to a server that has none, which may be an impostor.
pub const PINHOLE_ERROR_SERVER_HAS_NO_PASSWORD: PinholeStatus = -77;

pub(crate) fn status_of(error: &Error) -> PinholeStatus {
    match error {
        Error::RoomName(_) => PINHOLE_ERROR_ROOM_NAME,
        Error::MemberName(_) => PINHOLE_ERROR_MEMBER_NAME,
        Error::Address(_) => PINHOLE_ERROR_ADDRESS,
        Error::Socket(_) => PINHOLE_ERROR_SOCKET,
        Error::NoAnswer(_) => PINHOLE_ERROR_NO_ANSWER,
        Error::Version { .. } => PINHOLE_ERROR_VERSION,
        Error::NotACode => PINHOLE_ERROR_NOT_A_CODE,
        Error::NoSuchRoom => PINHOLE_ERROR_NO_SUCH_ROOM,
        Error::Locked => PINHOLE_ERROR_LOCKED,
        Error::WrongLayout => PINHOLE_ERROR_WRONG_LAYOUT,
        Error::HostTaken => PINHOLE_ERROR_HOST_TAKEN,
        Error::HostLeft => PINHOLE_ERROR_HOST_LEFT,
        Error::NotOwner => PINHOLE_ERROR_NOT_OWNER,
        Error::RoomFull => PINHOLE_ERROR_ROOM_FULL,
        Error::NameTaken => PINHOLE_ERROR_NAME_TAKEN,
        Error::ServerFull => PINHOLE_ERROR_SERVER_FULL,
        Error::TimedOut => PINHOLE_ERROR_TIMED_OUT,
        Error::Replaced => PINHOLE_ERROR_REPLACED,
        Error::TicketRefused => PINHOLE_ERROR_TICKET_REFUSED,
        Error::TokenRefused(_) => PINHOLE_ERROR_TOKEN_REFUSED,
        Error::TokenTooLong(_) => PINHOLE_ERROR_TOKEN_TOO_LONG,
        Error::WrongServer(_) => PINHOLE_ERROR_WRONG_SERVER,
        Error::NotAServerKey => PINHOLE_ERROR_NOT_A_SERVER_KEY,
        Error::Removed => PINHOLE_ERROR_REMOVED,
        Error::RoomClosed => PINHOLE_ERROR_ROOM_CLOSED,
        Error::Banned => PINHOLE_ERROR_BANNED,
        Error::AddressLimit => PINHOLE_ERROR_ADDRESS_LIMIT,
        Error::OverBudget => PINHOLE_ERROR_OVER_BUDGET,
        Error::NotATicket => PINHOLE_ERROR_NOT_A_TICKET,
        Error::WebSocket(_) => PINHOLE_ERROR_WEBSOCKET,
        Error::Refused { .. } => PINHOLE_ERROR_REFUSED,
        Error::MessageTooLong(_) | Error::ReliableMessageTooLong(_) => {
            PINHOLE_ERROR_MESSAGE_TOO_LONG
        }
        Error::Backlog(_) => PINHOLE_ERROR_BACKLOG,
        Error::Undelivered(_) => PINHOLE_ERROR_UNDELIVERED,
        Error::WrongSecret => PINHOLE_ERROR_WRONG_SECRET,
        Error::EmptySecret => PINHOLE_ERROR_EMPTY_SECRET,
        Error::NotInRoom => PINHOLE_ERROR_NOT_IN_ROOM,
        Error::NotPolled => PINHOLE_ERROR_NOT_POLLED,
        Error::DirectoryUnavailable => PINHOLE_ERROR_DIRECTORY_UNAVAILABLE,
        Error::NodeUnreachable(_) => PINHOLE_ERROR_NODE_UNREACHABLE,
        Error::GameId(_) => PINHOLE_ERROR_GAME_ID,
        Error::Options(_) => PINHOLE_ERROR_OPTIONS,
        Error::Condition(_) => PINHOLE_ERROR_CONDITION,
        Error::Simulation(_) => PINHOLE_ERROR_SIMULATION,
        Error::WrongGame => PINHOLE_ERROR_WRONG_GAME,
        Error::NoMatch => PINHOLE_ERROR_NO_MATCH,
        Error::ListLimit => PINHOLE_ERROR_LIST_LIMIT,
        Error::ServerTooOld => PINHOLE_ERROR_SERVER_TOO_OLD,
        Error::CannotHandOver => PINHOLE_ERROR_CANNOT_HAND_OVER,
        Error::Invitation(_) => PINHOLE_ERROR_INVITATION,
        Error::PasswordNeeded => PINHOLE_ERROR_PASSWORD_NEEDED,
        Error::WrongPassword => PINHOLE_ERROR_WRONG_PASSWORD,
        Error::PasswordLimit => PINHOLE_ERROR_PASSWORD_LIMIT,
        Error::ServerHasNoPassword => PINHOLE_ERROR_SERVER_HAS_NO_PASSWORD,
        Error::Property(error) => property_status(*error),
        _ => PINHOLE_ERROR_INTERNAL,
    }
}

fn property_status(error: PropertyError) -> PinholeStatus {
    match error {
        PropertyError::Conflict => PINHOLE_ERROR_PROPERTY_CONFLICT,
        PropertyError::NotOwner => PINHOLE_ERROR_PROPERTY_NOT_OWNER,
        PropertyError::RoomKeys => PINHOLE_ERROR_PROPERTY_ROOM_KEYS,
        PropertyError::RoomBytes => PINHOLE_ERROR_PROPERTY_ROOM_BYTES,
        PropertyError::MemberKeys => PINHOLE_ERROR_PROPERTY_MEMBER_KEYS,
        PropertyError::MemberBytes => PINHOLE_ERROR_PROPERTY_MEMBER_BYTES,
        PropertyError::ListedKeys => PINHOLE_ERROR_PROPERTY_LISTED_KEYS,
        PropertyError::ListedBytes => PINHOLE_ERROR_PROPERTY_LISTED_BYTES,
        PropertyError::NotListable => PINHOLE_ERROR_PROPERTY_NOT_LISTABLE,
        PropertyError::ReservedKey => PINHOLE_ERROR_PROPERTY_RESERVED_KEY,
        PropertyError::Rate => PINHOLE_ERROR_PROPERTY_RATE,
        PropertyError::ServerFull => PINHOLE_ERROR_PROPERTY_SERVER_FULL,
        PropertyError::Key(_) => PINHOLE_ERROR_PROPERTY_KEY,
        PropertyError::Backlog => PINHOLE_ERROR_PROPERTY_BACKLOG,
        PropertyError::Other => PINHOLE_ERROR_PROPERTY_REFUSED,
        _ => PINHOLE_ERROR_PROPERTY_REFUSED,
    }
}
