//! What `pinhole tunnel` prints: the events of `join`, and its own.

use std::io;

use pinhole::tunnel::{MAX_DATAGRAM, Port, Tunnel};
use pinhole::{Error, Event};
use serde_json::{Map, Value, json};

use super::console::Console;
use super::invitation::{ForGuests, Hosting};
use super::ports::list;
use crate::cli::escape;
use crate::cli::print::Printer;

pub const HELP: &str = "you can type /who, /kick NAME, /lock and /unlock";

pub struct Report {
    json: bool,
    printer: Printer,
    /// A host has one.
    hosting: Option<Hosting>,
    is_lan: bool,
    stdout: Console,
    stderr: Console,
    /// The reasons for dropping that have been explained.
    explained: Vec<&'static str>,
    /// As a guest was last told them, and as they were last compared with the host's.
    listening: Vec<Port>,
    compared: Vec<Port>,
    closed_ports: Vec<usize>,
    /// Why it was last said to wait.
    waits_for: Option<String>,
}

impl Report {
    pub fn new(json: bool, hosting: Option<Hosting>, is_lan: bool) -> Report {
        Report {
            json,
            printer: Printer::new(json),
            hosting,
            is_lan,
            stdout: Console::new(io::stdout()),
            stderr: Console::new(io::stderr()),
            explained: Vec::new(),
            listening: Vec::new(),
            compared: Vec::new(),
            closed_ports: Vec::new(),
            waits_for: None,
        }
    }

    pub fn event(&mut self, tunnel: &Tunnel, event: &Event) {
        if let Some(line) = self.printer.line(event) {
            self.stdout.print(line);
        }
        match (event, &self.hosting) {
            (Event::Joined { .. }, Some(hosting)) => {
                let ports = tunnel.ports();
                match tunnel.invitation().map(|own| hosting.for_guests(&own, &ports)) {
                    Some(Ok(for_guests)) => self.invite(&for_guests, &ports),
                    Some(Err(error)) => self.warning(&error.to_string()),
                    // It is out of the room again.
                    None => {}
                }
            }
            (Event::Joined { .. }, None) => self.listening.clear(),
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

    fn invite(
        &self,
        ForGuests { invitation, command, long_command, reach }: &ForGuests,
        ports: &[Port],
    ) {
        let mut hosting = json!({
            "event": "hosting", "to": addresses(ports), "protocols": protocols(ports),
            "command": long_command, "invitation": invitation.to_string(),
        });
        let mut sentence =
            format!("* forwarding to {}; guests run:\n\n    {command}\n", list(ports));
        if let Some((name, caveat)) = reach.caveat() {
            hosting["reach"] = name.into();
            sentence += &format!("\n* {caveat}");
        }
        self.print(hosting, format!("{sentence}\n* {HELP}"));
    }

    /// A guest who has named no ports has them only once the host has answered.
    fn tell_of_listening(&mut self, ports: &[Port]) {
        // Without a host, such a guest knows no protocols.
        let is_news = ports.len() != self.listening.len()
            || ports.iter().zip(&self.listening).any(|(now, before)| {
                now.host_protocol.is_some() && now.protocol != before.protocol
            });
        if !is_news {
            return;
        }
        let host_ports = Vec::from_iter(ports.iter().map(|port| port.host_port));
        let mut sentence = format!("* point the game at {}", list(ports));
        for port in ports.iter().filter(|_| ports.len() > 1) {
            if let Some(host_port) = port.host_port.filter(|&it| it != port.address.port()) {
                sentence += &format!("\n*   {port} is the host's port {host_port}");
            }
        }
        let object = json!({
            "event": "listening", "addresses": addresses(ports), "protocols": protocols(ports),
            "host_ports": host_ports,
        });
        self.print(object, sentence);
        self.listening = ports.into();
    }

    fn compare_with_host(&mut self, ports: &[Port], count: usize) {
        if std::mem::replace(&mut self.compared, ports.into()) == ports {
            return;
        }
        for port @ Port { protocol, address, .. } in ports {
            match (port.host_protocol, port.host_port) {
                (None, _) => self.warning(&format!(
                    "{port} leads nowhere, since the host forwards only {count} of these ports; leave it out, or have the host add a --to"
                )),
                (Some(theirs), _)
                    if theirs.has_tcp() && !protocol.has_tcp() || theirs.has_udp() && !protocol.has_udp() =>
                {
                    self.warning(&format!(
                        "the host's game uses {theirs} where this tunnel has {protocol}; write --listen {theirs}:{address}"
                    ))
                }
                (_, Some(theirs)) if self.is_lan && theirs != address.port() => self.warning(&format!(
                    "the game will look for port {theirs}, and may not find {port} on the LAN; stop whatever has that port, and start again"
                )),
                _ => {}
            }
        }
    }

    /// Tells why the tunnel has not got in yet, whenever that changes.
    pub fn waiting(&mut self, error: &Error) {
        let reason = error.to_string();
        if self.waits_for.as_ref() != Some(&reason) {
            self.warning(&format!("waiting to join, and trying again: {reason}"));
            self.print_object(json!({"event": "waiting", "reason": reason}));
            self.waits_for = Some(reason);
        }
    }

    fn tell_of_closed_ports(&mut self, tunnel: &Tunnel, ports: &[Port]) {
        // Without a host nothing is known of its game.
        let Some(closed) = tunnel.closed_ports() else { return };
        let before = std::mem::replace(&mut self.closed_ports, closed);
        for (listening, then, now) in
            [(true, &before, &self.closed_ports), (false, &self.closed_ports, &before)]
        {
            let changed = then.iter().filter(|position| !now.contains(position));
            let changed =
                Vec::from_iter(changed.filter_map(|&position| ports.get(position).copied()));
            if changed.is_empty() {
                continue;
            }
            let (place, cure) = match self.hosting {
                Some(_) => (format!("at {}", list(&changed)), "start the game, or correct --to"),
                None => (
                    format!("on the host's side of {}", list(&changed)),
                    "the host must start the game, or correct its --to",
                ),
            };
            match listening {
                true if self.json => {}
                true => self.stdout.print(format!("* the game now listens {place}")),
                false => self.warning(&format!("nothing listens {place}; {cure}")),
            }
            for Port { address, .. } in changed {
                self.print_object(
                    json!({"event": "game", "address": address, "listening": listening}),
                );
            }
        }
    }

    /// Tells of the ports, and once of each thing that the user can put right.
    pub fn update(&mut self, tunnel: &Tunnel) {
        let (count, ports) = (tunnel.host_ports(), tunnel.ports());
        if self.hosting.is_none() {
            self.tell_of_listening(&ports);
            count.into_iter().for_each(|count| self.compare_with_host(&ports, count));
        }
        self.tell_of_closed_ports(tunnel, &ports);
        for (reason, _) in tunnel.drops() {
            if let Some(advice) = advice(reason).filter(|_| !self.explained.contains(&reason)) {
                self.explained.push(reason);
                self.warning(&advice);
            }
        }
    }

    pub fn drops(&self, tunnel: &Tunnel) {
        let drops = tunnel.drops();
        if !drops.is_empty() {
            let counts = drops.iter().map(|&(reason, count)| (reason.to_owned(), count.into()));
            let list = drops.iter().map(|(reason, count)| format!("{count} {reason}"));
            self.print(
                json!({"event": "dropped", "counts": Map::from_iter(counts)}),
                format!("* dropped: {}", Vec::from_iter(list).join(", ")),
            );
        }
    }

    pub fn finish(self) {
        self.stdout.finish();
        self.stderr.finish();
    }

    pub fn warning(&self, text: &str) {
        self.stderr.print(format!("warning: {}", escape::text(text)));
    }

    /// For what a person is told in a warning.
    fn print_object(&self, object: Value) {
        if self.json {
            self.print(object, String::new());
        }
    }

    pub fn print(&self, object: Value, sentence: String) {
        self.stdout.print(if self.json { escape::json(&object.to_string()) } else { sentence });
    }
}

fn addresses(ports: &[Port]) -> Vec<String> {
    ports.iter().map(|port| port.address.to_string()).collect()
}

fn protocols(ports: &[Port]) -> Vec<String> {
    ports.iter().map(|port| port.protocol.to_string()).collect()
}

fn advice(reason: &str) -> Option<String> {
    Some(match reason {
        "too_long" => format!(
            "the game's datagrams of more than {MAX_DATAGRAM} bytes are dropped; lower its packet size"
        ),
        "looped" => "the host forwards to this very tunnel; start the game first, or listen on another port".into(),
        "no_socket" => "cannot open a socket to the game; check --to, and the limit on open files".into(),
        "too_many_connections" => "a TCP connection was reset, because the tunnel holds as many as it can".into(),
        "not_tunnel" => "a member's messages are not a tunnel's and are dropped; both sides must run `pinhole tunnel`".into(),
        _ => return None,
    })
}
