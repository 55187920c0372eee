//! The command that a host hands to its guests.

use std::net::SocketAddr;

use crate::cli::membership::Membership;

pub struct Invitation {
    server: String,
    options: Vec<String>,
}

impl Invitation {
    /// Guests listen on the game's own ports, since many games assume them.
    pub fn new(membership: &Membership, to: &[SocketAddr]) -> Invitation {
        let mut options = vec!["--listen".to_owned()];
        options.extend(to.iter().map(|to| format!("127.0.0.1:{}", to.port())));
        options.push("--or-any-port".into());
        options.extend(membership.for_others());
        Invitation { server: membership.network.server.trim().into(), options }
    }

    pub fn command(&self, room: &str, code: Option<&str>) -> String {
        let (server, options) = (self.server.as_str(), self.options.iter().map(String::as_str));
        let mut words = vec!["pinhole", "tunnel", "join", server];
        match code {
            Some(code) => words.extend(["--code", code].into_iter().chain(options)),
            None if room.starts_with('-') => words.extend(options.chain(["--", room])),
            None => words.extend([room].into_iter().chain(options)),
        }
        Vec::from_iter(words.into_iter().map(quote)).join(" ")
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
