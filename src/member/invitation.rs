//! One string that holds all that a friend needs to find a room.

use std::fmt::{self, Write};
use std::str::FromStr;

use super::error::Error;
use super::server_key::ServerKey;
use crate::wire::Name;

const SCHEME: &str = "pinhole://";

/// Without this, a text that has lost its tail would still be read, and pin no key.
const END: &str = "/end";

const MAX_ADDRESS: usize = 512;
const MAX_PORT_ITEMS: usize = 256;
const MAX_PORT_ITEM: usize = 32;

const CUT_SHORT: Error =
    Error::Invitation("is cut short; copy all of it, from pinhole:// up to and including /end");
const DAMAGED: Error = Error::Invitation("is damaged; ask its host for it again");

/// A server, one of its rooms, and whatever else a guest must know of them, as one string:
///
/// ```
/// use pinhole::Invitation;
///
/// let text = "pinhole://play.example.org/K7Q-M2X-PD9/game=tanks/ports=tcp:25565+udp:4445/lan/end";
/// let invitation: Invitation = text.parse()?;
/// assert_eq!(invitation.server(), "play.example.org");
/// assert_eq!(invitation.code(), Some("K7Q-M2X-PD9"));
/// assert_eq!(invitation.to_string(), text);
/// # Ok::<(), pinhole::Error>(())
/// ```
///
/// The text needs no quotes in a shell. Reading it skips white space, any brackets, quotes and punctuation
/// around it, and fields of later releases. It never holds a password, a secret or a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invitation {
    server: String,
    room: Name,
    key: Option<ServerKey>,
    game: Option<Name>,
    websocket: Option<String>,
    ports: Vec<String>,
    lan: bool,
}

impl Invitation {
    /// Invites to the room with this code or name. `server` is the address as a guest would give it.
    pub fn new(server: &str, room: &str) -> Result<Invitation, Error> {
        Ok(Invitation {
            server: address(server)?,
            room: Name::new(room).map_err(Error::RoomName)?,
            key: None,
            game: None,
            websocket: None,
            ports: Vec::new(),
            lan: false,
        })
    }

    /// Reads a text that may be an invitation or something else, such as an address or a code. It gives
    /// `None` for something else, and an error only for an invitation that is damaged.
    pub fn detect(text: &str) -> Result<Option<Invitation>, Error> {
        // Mail and terminals break long lines, and chat programs put invisible characters in.
        let is_visible =
            |c: &char| !c.is_whitespace() && !matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}');
        let text: String = text.chars().filter(is_visible).collect();
        let text = text.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        match text.split_at_checked(SCHEME.len()) {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case(SCHEME) => {
                let rest = rest.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
                Invitation::read(rest.strip_suffix(END).ok_or(CUT_SHORT)?).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn read(text: &str) -> Result<Invitation, Error> {
        let mut parts = text.split('/');
        let (server, room) = parts.next().zip(parts.next()).ok_or(CUT_SHORT)?;
        let mut it = Invitation::new(&unescape(server)?, &unescape(room)?)?;
        for field in parts {
            it = match field.split_once('=').unwrap_or((field, "")) {
                ("key", key) if it.key.is_none() => it.with_key(key.parse().or(Err(DAMAGED))?),
                ("game", id) if it.game.is_none() => it.with_game(&unescape(id)?)?,
                ("websocket", url) if it.websocket.is_none() => {
                    it.with_websocket(&unescape(url)?)?
                }
                ("ports", items) if it.ports.is_empty() => it.with_ports(items.split('+'))?,
                ("lan", "") => it.with_lan(true),
                ("key" | "game" | "websocket" | "ports" | "lan", _) => return Err(DAMAGED),
                _ => it,
            };
        }
        Ok(it)
    }

    /// Names the server by another address, such as the one that works from outside the host's LAN.
    pub fn with_server(self, server: &str) -> Result<Invitation, Error> {
        Ok(Invitation { server: address(server)?, ..self })
    }

    /// Has guests refuse any server but the one with this key.
    #[must_use]
    pub fn with_key(self, key: ServerKey) -> Invitation {
        Invitation { key: Some(key), ..self }
    }

    /// Names the room's [game](crate::Options::game).
    pub fn with_game(self, id: &str) -> Result<Invitation, Error> {
        Ok(Invitation { game: Some(Name::new(id).map_err(Error::GameId)?), ..self })
    }

    /// Names the [WebSocket](crate::Options::websocket) that guests use if UDP fails.
    pub fn with_websocket(self, url: &str) -> Result<Invitation, Error> {
        Ok(Invitation { websocket: Some(address(url)?), ..self })
    }

    /// Names a tunnel's ports, as up to 256 items such as `tcp:25565` or `udp:27015-27020`. Each has 1 to 32
    /// letters, digits, colons, dots and dashes. What they mean is left to the tunnel.
    pub fn with_ports(
        self,
        items: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Invitation, Error> {
        let ports: Vec<String> =
            items.into_iter().take(MAX_PORT_ITEMS + 1).map(Into::into).collect();
        let is_item = |item: &String| {
            (1..=MAX_PORT_ITEM).contains(&item.len())
                && item.bytes().all(|it| it.is_ascii_alphanumeric() || b":.-".contains(&it))
        };
        if ports.len() > MAX_PORT_ITEMS || !ports.iter().all(is_item) {
            return Err(Error::Invitation(
                "must name its ports as at most 256 items such as tcp:25565 or udp:27015-27020",
            ));
        }
        Ok(Invitation { ports, ..self })
    }

    /// Says whether the tunnel carries the game's LAN discovery.
    #[must_use]
    pub fn with_lan(self, lan: bool) -> Invitation {
        Invitation { lan, ..self }
    }

    /// The server's address.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The room's name. That of a created room is its code.
    pub fn room(&self) -> &str {
        self.room.as_str()
    }

    /// The room's code, if it is a created one.
    pub fn code(&self) -> Option<&str> {
        self.room.is_code().then(|| self.room())
    }

    /// The key to pin.
    pub fn key(&self) -> Option<ServerKey> {
        self.key
    }

    /// The id of the room's game.
    pub fn game(&self) -> Option<&str> {
        self.game.as_ref().map(Name::as_str)
    }

    /// The URL of the WebSocket to use if UDP fails.
    pub fn websocket(&self) -> Option<&str> {
        self.websocket.as_deref()
    }

    /// A tunnel's ports.
    pub fn ports(&self) -> &[String] {
        &self.ports
    }

    /// Whether the tunnel carries the game's LAN discovery.
    pub fn lan(&self) -> bool {
        self.lan
    }
}

/// Whether it can be looked up shows only when it is used. It may be printed before that.
fn address(text: &str) -> Result<String, Error> {
    let text = text.trim();
    let is_plain = !text.contains(|c: char| c.is_control() || c.is_whitespace());
    match (1..=MAX_ADDRESS).contains(&text.len()) && is_plain {
        true => Ok(text.into()),
        false => Err(Error::Invitation(
            "must name its server by an address of 1 to 512 bytes without spaces",
        )),
    }
}

/// Percent-encodes all but those characters that mean nothing to a shell or to this format.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.bytes().try_for_each(|byte| {
            match byte.is_ascii_alphanumeric() || b".:-_".contains(&byte) {
                true => formatter.write_char(byte.into()),
                false => write!(formatter, "%{byte:02X}"),
            }
        })
    }
}

/// Unlike in a URL, a broken escape is an error.
fn unescape(text: &str) -> Result<String, Error> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).ok_or(DAMAGED)?;
        bytes.extend(hex::decode(digits).or(Err(DAMAGED))?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).or(Err(DAMAGED))
}

impl fmt::Display for Invitation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{SCHEME}{}/{}", Escaped(&self.server), Escaped(self.room()))?;
        for (name, value) in [("game", self.game()), ("websocket", self.websocket())] {
            value.iter().try_for_each(|value| write!(formatter, "/{name}={}", Escaped(value)))?;
        }
        for (index, item) in self.ports.iter().enumerate() {
            write!(formatter, "{}{item}", if index == 0 { "/ports=" } else { "+" })?;
        }
        if self.lan {
            formatter.write_str("/lan")?;
        }
        self.key.iter().try_for_each(|key| write!(formatter, "/key={key}"))?;
        formatter.write_str(END)
    }
}

impl FromStr for Invitation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Invitation, Error> {
        Invitation::detect(text)?
            .ok_or(Error::Invitation("does not begin with pinhole://; copy all of it"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn full(server: &str, room: &str) -> Result<Invitation, Error> {
        let invitation = Invitation::new(server, room)?.with_key(ServerKey([0xab; 32]));
        let invitation = invitation.with_game("tanks/1.2")?.with_websocket("wss://a.test/p?q=1")?;
        invitation.with_lan(true).with_ports(["tcp:25565", "udp:27015-27020"])
    }

    #[test]
    fn any_names_come_back_from_a_text_that_no_shell_would_change() {
        for server in ["a.test", "[::1]:9", "wss://a.test/x", "webrtc://192.0.2.1:7840/a-b_c"] {
            for room in ["K7Q-M2X-PD9", "end", "Ada's café/end", " $(x) & `y` 100% ", "-", "a=b+c"]
            {
                let invitation = full(server, room).unwrap();
                let text = invitation.to_string();
                assert!(text.chars().all(|c| c.is_ascii_alphanumeric() || ".:-_/=+%".contains(c)));
                assert_eq!(text.parse(), Ok(invitation), "{text}");
            }
        }
    }

    #[test]
    fn it_is_read_however_a_chat_program_has_wrapped_it() {
        let invitation = full("a.test", "K7Q-M2X-PD9").unwrap();
        let text = invitation.to_string();
        for wrapped in [
            format!("\u{feff}  {text}\r\n"),
            format!("<{text}>"),
            format!("“{text}”."),
            format!("'`{text}`'"),
            format!("{}\r\n  \u{200b}{}", &text[..70], &text[70..]),
            text.replace("pinhole", "Pinhole"),
            text.replace("/lan", "/later=%zz/lan/flag"),
        ] {
            assert_eq!(wrapped.parse().as_ref(), Ok(&invitation), "{wrapped}");
        }
    }

    #[test]
    fn one_that_is_cut_anywhere_says_so() {
        let text = full("a.test", "end").unwrap().to_string();
        for len in SCHEME.len()..text.len() {
            assert_eq!(Invitation::detect(&text[..len]), Err(CUT_SHORT), "{}", &text[..len]);
        }
        assert!(text[1..].parse::<Invitation>().unwrap_err().to_string().contains("begin with"));
    }

    #[test]
    fn a_damaged_field_is_never_skipped() {
        let key = ServerKey([1; 32]);
        let twice = format!("key={key}/key={key}");
        for field in ["key=ab", "key", &twice, "game=%f", "game=%ff", "game=%0A", "ports=", "lan=0"]
        {
            assert!(Invitation::detect(&format!("{SCHEME}a/b/{field}{END}")).is_err(), "{field}");
        }
        assert!(Invitation::detect("pinhole://a%1B/b/end").is_err());
    }

    #[test]
    fn addresses_and_codes_are_no_invitations() {
        for text in ["", "pinhole", "pinhole:7840", "ws://pinhole/", "K7Q-M2X-PD9", "pinhole:/é"] {
            assert_eq!(Invitation::detect(text), Ok(None), "{text}");
        }
    }
}
