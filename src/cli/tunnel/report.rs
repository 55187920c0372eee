//! What `pinhole tunnel` prints: the events of `join`, and its own.

use std::io;

use pinhole::Event;
use pinhole::tunnel::{MAX_DATAGRAM, Tunnel};
use serde_json::{Map, Value, json};

use super::console::Console;
use super::invitation::Invitation;
use crate::cli::escape;
use crate::cli::print::Printer;

pub struct Report {
    json: bool,
    printer: Printer,
    /// A host has one.
    invitation: Option<Invitation>,
    stdout: Console,
    stderr: Console,
    /// The reasons for dropping that have been explained.
    explained: Vec<&'static str>,
    host_ports: Option<usize>,
}

impl Report {
    pub fn new(json: bool, invitation: Option<Invitation>) -> Report {
        Report {
            json,
            printer: Printer::new(json),
            invitation,
            stdout: Console::new(io::stdout()),
            stderr: Console::new(io::stderr()),
            explained: Vec::new(),
            host_ports: None,
        }
    }

    pub fn event(&mut self, tunnel: &Tunnel, event: &Event) {
        if let Some(line) = self.printer.line(event) {
            self.stdout.print(line);
        }
        let addresses = tunnel.addresses();
        let list = || Vec::from_iter(addresses.iter().map(ToString::to_string)).join(", ");
        match (event, &self.invitation) {
            (Event::Joined { room, code, .. }, Some(invitation)) => {
                let command = invitation.command(room, code.as_deref());
                self.print(
                    json!({"event": "hosting", "to": addresses, "command": command}),
                    format!("* forwarding to {}; guests run:\n\n    {command}\n", list()),
                );
            }
            (Event::Joined { .. }, None) => self.print(
                json!({"event": "listening", "addresses": addresses}),
                format!("* point the game at {}", list()),
            ),
            (Event::MemberJoined { id, name, .. }, _) => {
                if let Some(ip) = tunnel.guest_ip(*id) {
                    self.print(
                        json!({"event": "guest_ip", "name": name, "ip": ip}),
                        escape::text(&format!("* the game sees {name} as {ip}")),
                    );
                }
            }
            _ => {}
        }
    }

    /// Tells once of each thing that the user can put right.
    pub fn warn(&mut self, tunnel: &Tunnel) {
        let ports = tunnel.host_ports();
        if std::mem::replace(&mut self.host_ports, ports) != ports
            && let Some(ports) = ports
        {
            for address in tunnel.addresses().iter().skip(ports) {
                self.stderr.print(format!(
                    "warning: {address} leads nowhere, since the host forwards only {ports} of these ports; leave it out, or have the host add a --to"
                ));
            }
        }
        for (reason, _) in tunnel.drops() {
            if let Some(advice) = advice(reason).filter(|_| !self.explained.contains(&reason)) {
                self.explained.push(reason);
                self.stderr.print(format!("warning: {advice}"));
            }
        }
    }

    pub fn finish(self, tunnel: &Tunnel) {
        let drops = tunnel.drops();
        if !drops.is_empty() {
            let counts = drops.iter().map(|&(reason, count)| (reason.to_owned(), count.into()));
            let list = drops.iter().map(|(reason, count)| format!("{count} {reason}"));
            self.print(
                json!({"event": "dropped", "counts": Map::from_iter(counts)}),
                format!("* dropped: {}", Vec::from_iter(list).join(", ")),
            );
        }
        self.stdout.finish();
        self.stderr.finish();
    }

    fn print(&self, object: Value, sentence: String) {
        self.stdout.print(if self.json { escape::json(&object.to_string()) } else { sentence });
    }
}

fn advice(reason: &str) -> Option<String> {
    Some(match reason {
        "too_long" => format!(
            "the game's datagrams of more than {MAX_DATAGRAM} bytes are dropped; lower its packet size"
        ),
        "looped" => "the host forwards to this very tunnel; start the game first, or listen on another port".into(),
        "no_socket" => "cannot open a socket to the game; check --to, and the limit on open files".into(),
        "not_tunnel" => "a member's messages are not a tunnel's and are dropped; both sides must run `pinhole tunnel`".into(),
        _ => return None,
    })
}
