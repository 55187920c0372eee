//! What lets a command in, and to whose rooms.

use pinhole::{Options, ServerKey};

#[derive(clap::Args)]
pub struct Credentials {
    /// Keep to the rooms of this game and version, such as tanks/1.2 [default: the token's, or none]
    #[arg(long, value_name = "ID")]
    pub game: Option<String>,
    /// The server's password, if it has one; the variable keeps it out of `ps`
    #[arg(
        long,
        value_name = "TEXT",
        env = "PINHOLE_PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    pub password: Option<String>,
    /// The JWT from the game's backend, for a server that demands one; server keys in it are pinned
    #[arg(long, value_name = "JWT", env = "PINHOLE_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Refuse any server but the one with this key, as `pinhole key` prints it; may be repeated
    #[arg(long, value_name = "KEY")]
    pub server_key: Vec<ServerKey>,
}

impl Credentials {
    /// An empty one, as of a variable that a template has left behind, is none.
    pub fn has_password(&self) -> bool {
        self.password.as_ref().is_some_and(|text| !text.trim().is_empty())
    }

    pub fn options(&self, mut options: Options) -> Options {
        options = self.game.iter().fold(options, Options::game);
        options = self.password.iter().fold(options, Options::password);
        options = self.token.iter().fold(options, Options::token);
        self.server_key.iter().copied().fold(options, Options::server_key)
    }
}
