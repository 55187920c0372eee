//! Why a session has ended, when the game has not asked for that.

use pinhole::Error;

use super::record::Dismissal;

#[derive(Clone, Debug)]
pub enum End {
    Client(Error),
    Dismissed(Dismissal),
    /// The room has let this member in, but no host has.
    NoWelcome,
    /// Reliable packets have been lost, or cannot be read.
    Broken,
    /// A restarted server has joined this member's new room with the earlier one of that name.
    OtherHost,
}

impl From<Error> for End {
    fn from(error: Error) -> End {
        End::Client(error)
    }
}
