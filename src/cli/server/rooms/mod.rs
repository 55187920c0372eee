//! `pinhole rooms`

mod draw;
mod matrix;
mod view;

use anyhow::bail;
use ureq::http::Method;

use super::admin_client::{AdminClient, encoded};
use super::settings::{self, Flags};
use crate::cli::escape;
use crate::cli::output::output;

#[derive(clap::Args)]
#[command(args = settings::flags_for(&["admin", "admin_token_file"]))]
pub struct Rooms {
    /// The room to draw [default: list all rooms]
    name: Option<String>,
    /// Only this game's rooms; a named room that has a game needs it
    #[arg(long, value_name = "ID")]
    game: Option<String>,
    /// Print the server's answer as JSON
    #[arg(long)]
    json: bool,
    /// Give every path's figures, also in a room of more than 16
    #[arg(long, requires = "name", conflicts_with = "json")]
    full: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Rooms {
    pub fn run(self) -> anyhow::Result<()> {
        let admin = AdminClient::new(&self.flags.load(&mut settings::warn)?)?;
        self.game
            .iter()
            .try_for_each(|game| pinhole::check_name(game).map_err(pinhole::Error::GameId))?;
        let game = self.game.as_deref().map(encoded);
        let mut route = match &self.name {
            Some(name) => {
                pinhole::check_name(name).map_err(pinhole::Error::RoomName)?;
                format!("/rooms/{}?paths", encoded(name))
            }
            None => "/rooms".into(),
        };
        if let Some(game) = game {
            route += &format!("{}game={game}", if self.name.is_some() { '&' } else { '?' });
        }
        let sent = admin.send(Method::GET, &route);
        if let (Ok(answer), Some(name)) = (&sent, &self.name)
            && (answer.status, answer.error()) == (404, Some("no such room"))
        {
            let game = self.game.as_ref().map(|game| format!(" in the game {game:?}"));
            let game = game.unwrap_or_default();
            bail!("there is no room {name:?}{game}; `pinhole rooms` lists them")
        }
        let answer = admin.accept(sent)?;
        let drawn = match self.name {
            _ if self.json => Ok(escape::json(&answer.to_string()) + "\n"),
            Some(_) => serde_json::from_value(answer).map(|room| draw::room(&room, self.full)),
            None => serde_json::from_value(answer).map(|list| draw::list(&list)),
        };
        output(drawn.map_err(|_| admin.not_pinhole())?)
    }
}
