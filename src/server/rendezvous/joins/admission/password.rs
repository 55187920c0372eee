//! Whether a join request has met the server's password, which the handshake has checked.

use super::refusal::Refusal;
use super::request::Admission;
use crate::server::rendezvous::handshake::Guess;
use crate::wire::{CloseCode, Join};

/// Clients of release 0.1.0 know none of these codes, and show the words.
const NEEDED: &str =
    "this server has a password; give it, or update the game if that has no place for one";

/// A guess that has failed has no request after it.
pub(super) fn check_guess(admission: &Admission<'_>) -> Result<(), Refusal> {
    match admission.applicant.guess {
        Guess::Refused(code) => Err(code.into()),
        Guess::None | Guess::Right => Ok(()),
    }
}

/// A live ticket stands for the password as it does for a token, so a change of password ends no game. Such a
/// request can get only the ticket's seat, and is refused later on if its ticket is no good.
pub(super) fn check_need(admission: &Admission<'_>, join: &Join) -> Result<(), Refusal> {
    let is_coming_back = join.is_live() && join.create.is_none() && join.lobby.search.is_none();
    match admission.cx.rules.password {
        Some(_) if admission.applicant.guess != Guess::Right && !is_coming_back => {
            Err(Refusal::because(CloseCode::PASSWORD_NEEDED, NEEDED))
        }
        // Such a node cannot judge the ticket yet, and would tell anyone where the room is. Members try again.
        Some(_)
            if admission.applicant.guess != Guess::Right
                && admission.cx.cluster.as_ref().is_some_and(|it| !it.has_been_answered()) =>
        {
            Err(CloseCode::UNAVAILABLE.into())
        }
        _ => Ok(()),
    }
}
