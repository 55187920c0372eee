//! What an invitation adds to the options.

use super::Options;
use crate::member::error::Error;
use crate::member::invitation::Invitation;

impl Options {
    /// Joins the room of this invitation, and pins its key. It also gives the game and the WebSocket, unless
    /// the options name their own.
    pub fn invited(invitation: &Invitation) -> Options {
        Options { invitation: Some(Ok(invitation.clone())), ..Options::room(invitation.room()) }
    }

    /// For a caller that has been told of no room: that of `server` if it is an invitation, and else a new one.
    pub fn invited_or_create(server: &str) -> Options {
        match Invitation::detect(server) {
            Ok(None) => Options::create(),
            _ => Options::code(server),
        }
    }

    /// Gives the address of the server to use, and these options with all that invitations add to them. A
    /// [`Client`](crate::Client) does this itself, so only the driver of a [`Member`](crate::Member) calls it.
    ///
    /// `server` may be an invitation. One that was given as the [code](Self::code) names the server only if
    /// `server` is empty, so that no player can send a game's token to a stranger by pasting a code.
    pub fn for_server(mut self, server: &str) -> Result<(String, Options), Error> {
        let own = self.invitation.clone().transpose()?;
        let leading = Invitation::detect(server)?.or(own.filter(|_| server.trim().is_empty()));
        let Some(invitation) = leading else { return Ok((server.into(), self)) };
        self.websocket = self.websocket.or(invitation.websocket().map(Into::into));
        Ok((invitation.server().into(), self.accept(&invitation)?))
    }

    /// These options with the key and the game of their own invitation, if they have one.
    pub(in crate::member) fn with_invitation_accepted(&self) -> Result<Options, Error> {
        self.invitation.clone().transpose()?.iter().try_fold(self.clone(), Options::accept)
    }

    /// Like a token, an invitation narrows the game's pins and never adds to them.
    fn accept(mut self, invitation: &Invitation) -> Result<Options, Error> {
        if let Some(key) = invitation.key() {
            if !self.server_keys.is_empty() && !self.server_keys.contains(&key) {
                return Err(Error::Invitation(
                    "is for a server whose key is not pinned here; ask for one to your own server",
                ));
            }
            self.server_keys = vec![key];
        }
        self.lobby.game = self.lobby.game.or(invitation.game().map(Into::into));
        Ok(self)
    }
}
