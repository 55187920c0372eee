//! A member's events on standard output, for a person or as JSON.

use std::collections::HashMap;
use std::io::{self, Write};

use pinhole::{Error, Event, Invitation, LeaveReason, MemberId, Path, RoomInfo, Transport, Via};
use serde_json::{Value, json};

use super::changes::Refusal;
use super::output::complain;
use super::{escape, reach};

pub struct Printer {
    json: bool,
    /// Printed with the event of joining.
    pub invitation: Option<Invitation>,
    names: HashMap<MemberId, String>,
    vias: HashMap<MemberId, Via>,
}

impl Printer {
    pub fn new(json: bool) -> Printer {
        Printer { json, invitation: None, names: HashMap::new(), vias: HashMap::new() }
    }

    /// The name of a member who is in the room, as far as the events printed have told.
    pub fn name(&self, id: MemberId) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    /// Prints what there is to say of it, and flushes that.
    pub fn print(&mut self, event: &Event) -> io::Result<()> {
        self.line(event).map_or(Ok(()), print_line)?;
        let invitation =
            self.invitation.take_if(|_| matches!(event, Event::Joined { .. }) && !self.json);
        invitation.map_or(Ok(()), invite)
    }

    /// A person gets it as a warning.
    pub fn print_refusal(&self, Refusal { key, error }: &Refusal) -> io::Result<()> {
        if !self.json {
            complain("warning", &format!("{key:?} is not changed: {error}"));
            return Ok(());
        }
        let refusal = json!({
            "event": "property_refused",
            "key": key,
            "reason": if let Error::Property(error) = error { error.as_str() } else { "other" },
            "error": error.to_string(),
        });
        print_line(escape::json(&refusal.to_string()))
    }

    /// What [`print`](Self::print) would print.
    pub fn line(&mut self, event: &Event) -> Option<String> {
        match event {
            Event::Joined { id, name, .. } | Event::MemberJoined { id, name, .. } => {
                drop(self.names.insert(*id, name.clone()))
            }
            Event::MemberLeft { id, .. } => drop((self.names.remove(id), self.vias.remove(id))),
            _ => {}
        }
        match self.json {
            true => self.object(event).map(|object| escape::json(&object.to_string())),
            false => self.sentence(event).map(|sentence| escape::text_with_tabs(&sentence)),
        }
    }

    fn object(&mut self, event: &Event) -> Option<Value> {
        Some(match event {
            Event::Joined { id, room, name, code, .. } => {
                let mut joined =
                    json!({"event": "joined", "room": room, "name": name, "id": id.to_string()});
                if let Some(code) = code {
                    joined["code"] = code.as_str().into();
                }
                if let Some(invitation) = &self.invitation {
                    joined["invitation"] = invitation.to_string().into();
                }
                joined
            }
            Event::Room { room, .. } => {
                let mut object = json!({
                    "event": "room",
                    "layout": if room.is_star { "star" } else { "mesh" },
                    "owner": room.owner.and_then(|id| self.name(id)),
                    "host": room.host.and_then(|id| self.name(id)),
                    "limit": room.limit,
                    "locked": room.locked,
                });
                for (field, is_set) in
                    [("public", room.is_public), ("host_migration", room.host_migration)]
                {
                    if is_set {
                        object[field] = true.into();
                    }
                }
                object
            }
            Event::Property { member, key, value, .. } => {
                let mut property = json!({
                    "event": "property",
                    "member": member.map(|id| &self.names[&id]),
                    "key": key,
                    "value": value.as_deref().map(String::from_utf8_lossy),
                });
                if let Some(bytes) = value.as_ref().filter(|bytes| str::from_utf8(bytes).is_err()) {
                    property["hex"] = hex::encode(bytes).into();
                }
                property
            }
            Event::MemberJoined { id, name, .. } => {
                json!({"event": "member_joined", "name": name, "id": id.to_string()})
            }
            Event::MemberSilent { id, name, .. } => {
                json!({"event": "member_silent", "name": name, "id": id.to_string()})
            }
            Event::MemberBack { id, name, .. } => {
                json!({"event": "member_back", "name": name, "id": id.to_string()})
            }
            Event::MemberLeft { id, name, reason, .. } => json!({
                "event": "member_left", "name": name, "id": id.to_string(), "reason": reason.as_str(),
            }),
            Event::Path { to, path, .. } => json!({
                "event": if self.vias.insert(*to, path.via) == Some(path.via) { "path_detail" } else { "path" },
                "to": self.names[to],
                "via": path.via.to_string(),
                "rtt_ms": path.rtt.as_micros() as f64 / 1000.0,
                "address": path.address,
                "reason": path.reason.map(|reason| reason.as_str()),
            }),
            Event::ChannelsReset { with, .. } => {
                json!({"event": "channels_reset", "with": self.names[with]})
            }
            Event::Message { from, via, channel, data, .. } => {
                let mut message = json!({
                    "event": "message",
                    "from": self.names[from],
                    "via": via.to_string(),
                    "text": String::from_utf8_lossy(data),
                });
                if let Some(channel) = channel {
                    message["channel"] = (*channel).into();
                }
                if str::from_utf8(data).is_err() {
                    message["hex"] = hex::encode(data).into();
                }
                message
            }
            Event::Limited { limit, .. } => json!({"event": "limited", "limit": limit.as_str()}),
            Event::ServerLost => json!({"event": "server_lost"}),
            Event::ServerReached { transport, .. } => {
                json!({"event": "server_reached", "transport": transport.as_str()})
            }
            _ => return None,
        })
    }

    fn sentence(&self, event: &Event) -> Option<String> {
        Some(match event {
            Event::Joined { code: Some(code), name, .. } => {
                format!("* joined as {name}; the room's code is {code}")
            }
            Event::Room { room, .. } => format!("* the room is {}", self.describe_room(room)),
            Event::Joined { room, name, .. } => format!("* joined {room} as {name}"),
            Event::MemberJoined { name, .. } => format!("* {name} is here"),
            Event::MemberSilent { name, .. } => format!("* {name} does not answer"),
            Event::MemberBack { name, .. } => format!("* {name} is back"),
            Event::MemberLeft { name, reason, .. } => match reason {
                LeaveReason::Left => format!("* {name} left"),
                LeaveReason::TimedOut => format!("* {name} timed out"),
                _ => format!("* {name} was removed"),
            },
            Event::Path { to, path, .. } => format!("* to {}: {}", self.names[to], describe(path)),
            Event::Message { from, via, data, .. } => {
                format!("<{}> [{via}] {}", self.names[from], String::from_utf8_lossy(data))
            }
            Event::Property { member, key, value, .. } => {
                let whose = member.map_or("the room", |id| &self.names[&id]);
                match value {
                    Some(value) => {
                        format!("* {whose} has {key} = {}", String::from_utf8_lossy(value))
                    }
                    None => format!("* {whose} has no {key}"),
                }
            }
            Event::Limited { limit, .. } => format!("* the server drops messages: {limit}"),
            Event::ChannelsReset { with, .. } => {
                format!("* reliable lines to and from {} start afresh", self.names[with])
            }
            Event::ServerLost => "* the server does not answer; only direct paths deliver".into(),
            Event::ServerReached { transport: Transport::Udp, .. } => {
                "* the server answers by UDP".into()
            }
            Event::ServerReached { .. } => "* the server answers by WebSocket".into(),
            _ => return None,
        })
    }

    fn describe_room(&self, room: &RoomInfo) -> String {
        let name = |id| self.name(id).unwrap_or("someone who is away");
        let parts = [
            Some(if room.locked { "locked".into() } else { "open".into() }),
            room.is_public.then(|| "public".into()),
            (room.limit < u8::MAX).then(|| format!("for up to {}", room.limit)),
            room.owner.map(|owner| format!("owned by {}", name(owner))),
            room.is_star.then(|| format!("a star around {}", room.host.map_or("nobody yet", name))),
        ];
        parts.into_iter().flatten().collect::<Vec<String>>().join(", ")
    }
}

/// Others cannot use an address that means this machine.
fn invite(own: Invitation) -> io::Result<()> {
    let (server, reach) = reach::for_guests(own.server());
    print_line(format!(
        "* invite others with {}",
        own.clone().with_server(&server).unwrap_or(own)
    ))?;
    reach.caveat().map_or(Ok(()), |(_, caveat)| print_line(format!("* {caveat}")))
}

fn print_line(line: String) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{line}").and_then(|()| stdout.flush())
}

fn describe(path: &Path) -> String {
    let detail = match (path.address, path.reason) {
        (Some(address), _) => address.to_string(),
        (_, reason) => reason.map(|reason| reason.to_string()).unwrap_or_default(),
    };
    format!("{} ({detail}), round trip {:.1} ms", path.via, path.rtt.as_secs_f64() * 1000.0)
}
