//! Errors as a Godot game gets them: one of the engine's codes, and a sentence for the player.

use godot::global::Error as Code;
use godot::prelude::*;
use pinhole::{Error, PropertyError};

use crate::session::{Dismissal, End};

#[derive(Clone)]
pub struct Failure {
    pub code: Code,
    pub sentence: GString,
}

impl Failure {
    /// `cause` is in the style of Rust's errors, without a capital or a full stop.
    pub fn new(code: Code, cause: impl ToString) -> Failure {
        let mut sentence = cause.to_string() + ".";
        sentence.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        Failure { code, sentence: GString::from(&sentence) }
    }

    pub fn invalid(cause: impl ToString) -> Failure {
        Failure::new(Code::ERR_INVALID_PARAMETER, cause)
    }

    pub fn none() -> Failure {
        Failure { code: Code::OK, sentence: GString::new() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let code = match &error {
            Error::Address(_) => Code::ERR_CANT_RESOLVE,
            Error::Socket(_) => Code::ERR_CANT_CREATE,
            Error::NoAnswer(_) | Error::NodeUnreachable(_) | Error::WebSocket(_) => {
                Code::ERR_CANT_CONNECT
            }
            Error::NoSuchRoom | Error::NoMatch => Code::ERR_DOES_NOT_EXIST,
            Error::Locked => Code::ERR_LOCKED,
            Error::RoomFull | Error::Property(PropertyError::Rate | PropertyError::Backlog) => {
                Code::ERR_BUSY
            }
            Error::NameTaken | Error::HostTaken | Error::Property(PropertyError::Conflict) => {
                Code::ERR_ALREADY_EXISTS
            }
            Error::TimedOut | Error::TicketRefused => Code::ERR_TIMEOUT,
            Error::NotInRoom => Code::ERR_UNCONFIGURED,
            Error::TokenRefused(_)
            | Error::WrongServer(_)
            | Error::WrongSecret
            | Error::PasswordNeeded
            | Error::WrongPassword
            | Error::ServerHasNoPassword
            | Error::Removed
            | Error::Banned
            | Error::NotOwner
            | Error::Property(PropertyError::NotOwner) => Code::ERR_UNAUTHORIZED,
            Error::ServerFull
            | Error::DirectoryUnavailable
            | Error::AddressLimit
            | Error::ListLimit
            | Error::PasswordLimit
            | Error::OverBudget
            | Error::Property(PropertyError::ServerFull) => Code::ERR_UNAVAILABLE,
            Error::Version { .. } | Error::ServerTooOld | Error::WrongGame | Error::WrongLayout => {
                Code::ERR_INVALID_DATA
            }
            Error::RoomName(_)
            | Error::MemberName(_)
            | Error::GameId(_)
            | Error::NotACode
            | Error::Invitation(_)
            | Error::NotAServerKey
            | Error::TokenTooLong(_)
            | Error::Options(_)
            | Error::Condition(_)
            | Error::Property(_) => Code::ERR_INVALID_PARAMETER,
            _ => Code::ERR_CONNECTION_ERROR,
        };
        // These of the library's messages speak to a programmer or an operator.
        match error {
            Error::NoAnswer(address) => Failure::new(
                code,
                format!(
                    "the server at {address} does not answer; check the address and your connection"
                ),
            ),
            Error::TimedOut | Error::TicketRefused => {
                Failure::new(code, "the connection was lost for too long; join again")
            }
            Error::Removed => Failure::new(code, "you have been removed from the room"),
            error => Failure::new(code, error),
        }
    }
}

impl From<End> for Failure {
    fn from(end: End) -> Failure {
        let lost = Code::ERR_CONNECTION_ERROR;
        match end {
            End::Client(error) => error.into(),
            End::Dismissed(Dismissal::Refusing) => Error::Locked.into(),
            End::Dismissed(Dismissal::Full) => Error::RoomFull.into(),
            End::Dismissed(Dismissal::Disconnected) => {
                Failure::new(lost, "you have been disconnected from the host")
            }
            End::Dismissed(Dismissal::Behind) => {
                Failure::new(lost, "your connection is too slow for what the host sends")
            }
            End::Dismissed(Dismissal::Incompatible) => {
                Failure::new(Code::ERR_INVALID_DATA, "the host has another version of the game")
            }
            End::NoWelcome => Failure::new(
                Code::ERR_TIMEOUT,
                "the room's host does not answer; it may be running another game",
            ),
            End::Broken => Failure::new(lost, "the connection to the host has broken; join again"),
            End::OtherHost => {
                Failure::new(Code::ERR_ALREADY_EXISTS, "another player hosts this room; join again")
            }
        }
    }
}
