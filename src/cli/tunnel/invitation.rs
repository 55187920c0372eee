//! What a host hands to its guests.

use pinhole::tunnel::Port;
use pinhole::{Error, Invitation};

use super::ports::Ports;
use crate::cli::membership::Membership;
use crate::cli::reach::{self, Reach};

/// A guest who leaves it in the command gets a random name.
pub const NAME_PLACEHOLDER: &str = "YOUR_NAME";

const JOIN: [&str; 3] = ["pinhole", "tunnel", "join"];

/// What is known before the room is.
pub struct Hosting {
    ports: Ports,
    /// The flags that end a command with an invitation, and one without.
    beside_invitation: Vec<String>,
    without_invitation: Vec<String>,
}

pub struct ForGuests {
    pub invitation: Invitation,
    pub command: String,
    /// The same with a flag for each thing, for a launcher that changes some of them.
    pub long_command: String,
    pub reach: Reach,
}

impl Hosting {
    pub fn new(membership: &Membership, ports: &Ports) -> Hosting {
        // A token has the name in it, and allows no other.
        let name = ["--name", NAME_PLACEHOLDER].map(String::from);
        let name = if membership.has_token() { &[] } else { &name[..] };
        Hosting {
            ports: ports.clone(),
            beside_invitation: [&membership.secrets_for_others(), name].concat(),
            without_invitation: [&membership.for_others(), name].concat(),
        }
    }

    /// `own` names the server as the host reaches it.
    pub fn for_guests(&self, own: &Invitation, to: &[Port]) -> Result<ForGuests, Error> {
        let (server, reach) = reach::for_guests(own.server());
        let mut invitation = Invitation::new(&server, own.room())?;
        invitation = own.key().into_iter().fold(invitation, Invitation::with_key);
        invitation = own.game().into_iter().try_fold(invitation, Invitation::with_game)?;
        let mut flags = self.ports.flags(to);
        if let Some((url, url_reach)) = own.websocket().map(reach::for_guests)
            && (url_reach != Reach::ThisMachine || reach == Reach::ThisMachine)
        {
            invitation = invitation.with_websocket(&url)?;
            flags.extend(["--websocket".into(), url]);
        }
        let invitation = self.ports.add_to(invitation, to)?;

        let flags = flags.iter().chain(&self.without_invitation).map(String::as_str);
        let mut words = vec![&*server];
        match (own.code(), own.room()) {
            (Some(code), _) => words.extend(["--code", code].into_iter().chain(flags)),
            (None, room) if room.starts_with('-') => words.extend(flags.chain(["--", room])),
            (None, room) => words.extend([room].into_iter().chain(flags)),
        }
        let long_command = Vec::from_iter(JOIN.into_iter().chain(words).map(quote)).join(" ");
        // None of these needs quotes.
        let command =
            [&JOIN.map(String::from)[..], &[invitation.to_string()], &self.beside_invitation];
        Ok(ForGuests { invitation, command: command.concat().join(" "), long_command, reach })
    }
}

/// For a POSIX shell, and where possible for Windows' shells too: cmd knows only double quotes.
fn quote(word: &str) -> String {
    let posix = shlex::Quoter::new().allow_nul(true).quote(word);
    let posix = posix.expect("only a NUL is ever refused");
    if posix == word || word.contains(['"', '$', '`', '\\', '!']) {
        posix.into()
    } else {
        format!("\"{word}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_get_double_quotes_unless_a_shell_would_expand_something_in_them() {
        assert_eq!(quote("127.0.0.1:9"), "127.0.0.1:9");
        assert_eq!(quote("[::1]:9"), r#""[::1]:9""#);
        assert_eq!(quote("Ada's café"), r#""Ada's café""#);
        assert_eq!(quote("$HOME sweet"), "'$HOME sweet'");
    }
}
