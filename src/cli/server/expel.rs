//! `pinhole kick` and `pinhole close`

use anyhow::bail;
use serde_json::json;
use ureq::http::Method;

use super::admin_client::{AdminClient, encoded};
use super::admin_flags::AdminFlags;

#[derive(clap::Args)]
pub struct Kick {
    #[command(flatten)]
    room: Room,
    /// The member's name
    name: String,
    #[command(flatten)]
    flags: AdminFlags,
}

#[derive(clap::Args)]
pub struct Close {
    #[command(flatten)]
    room: Room,
    #[command(flatten)]
    flags: AdminFlags,
}

#[derive(clap::Args)]
struct Room {
    /// The room's name or code
    room: String,
    /// The room's game; a named room that has a game needs it
    #[arg(long, value_name = "ID")]
    game: Option<String>,
}

impl Kick {
    pub fn run(self) -> anyhow::Result<()> {
        let (Room { room, game }, name) = (&self.room, &self.name);
        let is_done = self.room.expel(&self.flags.client()?, Some(name))?;
        self.flags.report(
            &json!({ "room": room, "game": game, "member": name, "done": is_done }),
            &match is_done {
                true => format!("removed {name:?} from {room:?}"),
                false => format!("asked the node that has {room:?} to remove {name:?}"),
            },
        )
    }
}

impl Close {
    pub fn run(self) -> anyhow::Result<()> {
        let Room { room, game } = &self.room;
        let is_done = self.room.expel(&self.flags.client()?, None)?;
        self.flags.report(
            &json!({ "room": room, "game": game, "done": is_done }),
            &match is_done {
                true => format!("closed {room:?}"),
                false => format!("asked the node that has {room:?} to close it"),
            },
        )
    }
}

impl Room {
    /// Says whether it is done, as against passed on to another node of the cluster.
    fn expel(&self, admin: &AdminClient, member: Option<&str>) -> anyhow::Result<bool> {
        let Room { room, game } = self;
        pinhole::check_name(room).map_err(pinhole::Error::RoomName)?;
        let mut route = format!("/rooms/{}", encoded(room));
        if let Some(member) = member {
            pinhole::check_name(member).map_err(pinhole::Error::MemberName)?;
            route += &format!("/members/{}", encoded(member));
        }
        if let Some(game) = game {
            pinhole::check_name(game).map_err(pinhole::Error::GameId)?;
            route += &format!("?game={}", encoded(game));
        }
        let sent = admin.send(Method::DELETE, &route);
        if let Ok(answer) = &sent
            && answer.status == 404
            && answer.error().is_some_and(|error| error.starts_with("no such room"))
        {
            let member = member.map(|name| format!("member {name:?} in a ")).unwrap_or_default();
            let game = game.as_ref().map(|game| format!(" in the game {game:?}"));
            bail!(
                "there is no {member}room {room:?}{}; look with `pinhole rooms`, and give a room's \
                 game with --game",
                game.unwrap_or_default()
            );
        }
        admin.accept_empty(sent)
    }
}
