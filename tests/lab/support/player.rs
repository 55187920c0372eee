//! A running `pinhole join --json`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use natlab::{Host, Process};
use serde_json::Value;

use super::wait::wait_until;
use super::{PINHOLE, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Direct,
    Relay,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Message {
    pub from: String,
    pub via: Via,
    pub text: String,
}

pub struct Player {
    name: String,
    process: Process,
    /// Everything printed so far, in order.
    events: Vec<Value>,
}

impl Player {
    /// Joins under the host's name, and waits until the server has accepted.
    pub fn join(host: &Host, server: SocketAddr, room: &str) -> Self {
        let name = host.name().to_owned();
        let mut command = host.command(PINHOLE);
        command.args(["join", &server.to_string(), room, "--name", &name, "--json"]);

        let process = Process::spawn(&format!("{name} in {room}"), &mut command);
        let mut player = Self { name, process, events: Vec::new() };
        wait_until(&format!("{} to join {room}", host.name()), || {
            let joined = player.events("joined").next().is_some();
            joined.then_some(()).ok_or_else(|| format!("its events are {:?}", player.events))
        });
        player
    }

    pub fn broadcast(&mut self, line: &str) {
        self.process.send_line(line);
    }

    /// Every event of one kind so far, oldest first. Fails if the player has ended.
    pub fn events(&mut self, kind: &str) -> impl Iterator<Item = &Value> {
        loop {
            match self.process.next_line(Duration::ZERO) {
                Ok(line) => self.events.push(parse_event(&line)),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => panic!("{} ended; see its log", self.name),
            }
        }
        self.events.iter().filter(move |event| event["event"] == kind)
    }

    /// How this player last said that it sends to each of the others.
    pub fn paths(&mut self) -> BTreeMap<String, Via> {
        let mut latest = BTreeMap::new();
        for event in self.events("path") {
            latest.insert(text(event, "to"), via(event));
        }
        latest
    }

    /// Every message received so far, oldest first.
    pub fn messages(&mut self) -> Vec<Message> {
        let message = |event| Message {
            from: text(event, "from"),
            via: via(event),
            text: text(event, "text"),
        };
        self.events("message").map(message).collect()
    }

    /// Ends the player's input, and checks that it exits with success.
    pub fn leave(mut self) {
        self.process.close_input();
        let status = wait_until(&format!("{} to leave", self.name), || {
            self.process.exit_status().ok_or_else(|| "it is still running".to_owned())
        });
        assert!(status.success(), "{} left with {status}", self.name);
    }
}

fn parse_event(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in the event {line:?}"))
}

fn via(event: &Value) -> Via {
    match text(event, "via").as_str() {
        "direct" => Via::Direct,
        "relay" => Via::Relay,
        _ => panic!("unknown via in {event}"),
    }
}
