//! The recipes of the README and the docs, taken from their text. `bindings/c/tests` has those of
//! `make-a-game.md`.
//!
//! Most are ignored by default, because they need programs that `tools/test` installs.

mod admin;
mod compose;
mod deb;
#[cfg(feature = "ggrs")]
mod ggrs;
mod operating;
mod playing;

use pinhole::server::{Config, Server};
use pinhole::{Client, Options};

/// Nothing takes this long unless it is broken.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

fn start_server(address: &str) -> Server {
    let state_dir = tempfile::tempdir().unwrap();
    let mut config = Config::new(state_dir.path());
    (config.listen, config.shards) = (vec![address.parse().unwrap()], 1);
    Server::start(&config).unwrap()
}

/// Members of the room `lobby` who all know each other, on loopback.
fn lobby<const N: usize>(server: &Server) -> [Client; N] {
    let options = Options::room("lobby").bind("127.0.0.1:0".parse().unwrap());
    let clients = std::array::from_fn(|index| {
        let options = options.clone().name(format!("p{index}")).join_timeout(PATIENCE);
        Client::join(&server.addresses()[0].to_string(), options).unwrap()
    });
    for client in &clients {
        while client.members().len() < N - 1 {
            client.wait(PATIENCE).expect("the others join");
        }
    }
    clients
}
