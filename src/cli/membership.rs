//! What all commands that join a room share: who joins, and how.

use std::time::Duration;

use pinhole::{Options, Simulation};
use serde_json::{Value, json};

use super::credentials::Credentials;
use super::network::Network;

#[derive(clap::Args)]
pub struct Membership {
    #[command(flatten)]
    pub network: Network,
    /// Your name in the room [default: the token's, or a random one]
    #[arg(long, overrides_with = "name")]
    pub name: Option<String>,
    #[command(flatten)]
    credentials: Credentials,
    /// Encrypt messages from end to end with a secret that all members share; the variable keeps it out of `ps`
    #[arg(
        long,
        value_name = "TEXT",
        env = "PINHOLE_SECRET",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    secret: Option<String>,
    /// Use only the relay, and reveal your address to no other member
    #[arg(long)]
    relay_only: bool,
    /// Never ask your router to forward a port, by PCP, NAT-PMP or UPnP
    #[arg(long)]
    no_port_mapping: bool,
    /// Never try hundreds of ports to get through a NAT that draws its ports at random
    #[arg(long)]
    no_birthday_probing: bool,
    /// How long members may be silent in a room that you open or create, from 10 to 600 [default: 40]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(10..=600))]
    timeout: Option<u64>,
    /// Play on a bad network, such as latency=80ms,jitter=20ms,loss=5%, in each direction; add seed=N for another run
    #[arg(long, value_name = "NETWORK")]
    simulate: Option<Simulation>,
}

impl Membership {
    /// Adds these to the options that say which room.
    pub fn options(&self, room: Options) -> Options {
        let mut options = room.relay_only(self.relay_only);
        options = options.port_mapping(!self.no_port_mapping);
        options = options.birthday_probing(!self.no_birthday_probing);
        options = self.name.iter().fold(options, Options::name);
        options = self.credentials.options(options);
        options = self.secret.iter().fold(options, Options::secret);
        options = self.simulate.into_iter().fold(options, Options::simulate);
        options = self.timeout.map(Duration::from_secs).into_iter().fold(options, Options::timeout);
        self.network.options(options)
    }

    /// What makes two commands for one room those of the same member.
    pub fn identity(&self) -> Value {
        let Credentials { game, token, .. } = &self.credentials;
        json!([self.network.server.trim(), self.name, token, self.secret, game])
    }

    pub fn has_token(&self) -> bool {
        self.credentials.token.is_some()
    }

    /// The credentials that another member needs too, with placeholders for what must not be printed.
    pub fn for_others(&self) -> Vec<String> {
        let game = self.credentials.game.iter().map(|game| ("--game", game.clone()));
        let keys = self.credentials.server_key.iter().map(|key| ("--server-key", key.to_string()));
        let public = game.chain(keys).flat_map(|(flag, value)| [flag.into(), value]);
        public.chain(self.secrets_for_others()).collect()
    }

    /// Those of them that no invitation holds.
    pub fn secrets_for_others(&self) -> Vec<String> {
        let all = [
            (self.credentials.has_password(), ["--password", "THE_PASSWORD"]),
            (self.secret.is_some(), ["--secret", "THE_SECRET"]),
            (self.has_token(), ["--token", "YOUR_TOKEN"]),
        ];
        all.into_iter()
            .filter(|&(is_given, _)| is_given)
            .flat_map(|(_, words)| words)
            .map(Into::into)
            .collect()
    }
}
