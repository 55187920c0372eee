//! Whether a server would let this player in.
//!
//! It is asked for a room with a random code. Bans, passwords and tokens are checked before the room is looked
//! for, so the refusal tells, and no room is opened or entered.

use pinhole::{Client, Error, Options, normalize_code};

use crate::cli::network::Network;

pub enum AdmissionCheck {
    Admitted,
    /// The server has a password, and none was given.
    NeedsPassword,
    /// The server demands a token, and none was given.
    NeedsToken,
    Refused(Error),
    /// The join failed for a reason that may pass.
    Unknown(Error),
}

impl AdmissionCheck {
    pub fn ask(network: &Network, password: Option<&str>, token: Option<&str>) -> AdmissionCheck {
        let mut options = Options::code(random_code()).relay_only(true);
        options = password.into_iter().fold(options, Options::password);
        options = token.into_iter().fold(options, Options::token);
        match Client::join(&network.server, network.options(options)) {
            Ok(_) | Err(Error::NoSuchRoom) => AdmissionCheck::Admitted,
            Err(Error::PasswordNeeded) => AdmissionCheck::NeedsPassword,
            Err(Error::TokenRefused(_)) if token.is_none() => AdmissionCheck::NeedsToken,
            // Only a token that is good for some other room gets this far.
            Err(Error::TokenRefused(why)) if why.contains("needs the claim `codes`") => {
                AdmissionCheck::Admitted
            }
            Err(error) if error.is_temporary() => AdmissionCheck::Unknown(error),
            Err(error) => AdmissionCheck::Refused(error),
        }
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            AdmissionCheck::Admitted => "admitted",
            AdmissionCheck::NeedsPassword => "needs_password",
            AdmissionCheck::NeedsToken => "needs_token",
            AdmissionCheck::Refused(_) => "refused",
            AdmissionCheck::Unknown(_) => "unknown",
        }
    }

    /// What stands in the player's way.
    pub fn obstacle(&self) -> Option<String> {
        Some(match self {
            AdmissionCheck::Admitted => return None,
            AdmissionCheck::NeedsPassword => {
                "This server has a password. Check yours with --password.".into()
            }
            AdmissionCheck::NeedsToken => {
                "This server demands a token from the game's backend. Check yours with --token."
                    .into()
            }
            AdmissionCheck::Refused(error) => format!("You cannot play on this server: {error}."),
            AdmissionCheck::Unknown(error) => format!("A trial join has failed: {error}."),
        })
    }
}

/// Draws digits and letters until they make a code as the server writes one. About one try in
/// forty does.
fn random_code() -> String {
    let symbol = |_| {
        let digit = getrandom::u32().expect("the system gives random numbers") % 36;
        char::from_digit(digit, 36).expect("it is below 36").to_ascii_uppercase()
    };
    loop {
        let text = [(); 3].map(|()| String::from_iter((0..3).map(symbol))).join("-");
        if normalize_code(&text).as_ref() == Some(&text) {
            return text;
        }
    }
}
