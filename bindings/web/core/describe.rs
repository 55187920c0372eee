//! The member's events and state as JSON, in the shapes of `src/types.ts`.

use std::collections::BTreeMap;
use std::time::Duration;

use pinhole::{Error, Event, ListedRoom, MemberId, MemberInfo, RoomInfo, Transport, Via};
use serde_json::{Value, json};

pub fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

fn id(member: Option<MemberId>) -> Value {
    member.map(|id| id.to_string()).into()
}

fn via(via: Via) -> &'static str {
    if via == Via::Direct { "direct" } else { "relay" }
}

/// Its code is the name of its variant in Rust, which is as stable as that API: `no_such_room`, `property_conflict`.
pub fn error(error: &Error) -> Value {
    let name = match error {
        Error::Property(cause) => format!("Property{cause:?}"),
        _ => format!("{error:?}"),
    };
    let mut code = String::new();
    for letter in name.chars().take_while(char::is_ascii_alphabetic) {
        code.extend((letter.is_ascii_uppercase() && !code.is_empty()).then_some('_'));
        code.push(letter.to_ascii_lowercase());
    }
    json!({ "code": code, "message": error.to_string(), "temporary": error.is_temporary() })
}

pub fn member(member: &MemberInfo) -> Value {
    json!({
        "id": id(Some(member.id)),
        "name": member.name,
        "path": via(member.path.via),
        "reason": member.path.reason.map(|reason| reason.as_str()),
        "incoming": via(member.incoming),
        "browser": member.is_browser,
        "rtt": millis(member.path.rtt),
        "jitter": millis(member.stats.jitter),
        "lossPercent": member.stats.loss_percent,
        "silent": member.is_silent,
        "mayHost": member.may_host,
        "unacknowledged": member.unacknowledged,
    })
}

pub fn room(room: &RoomInfo) -> Value {
    json!({
        "name": room.name,
        "owner": id(room.owner),
        "star": room.is_star,
        "host": id(room.host),
        "limit": room.limit,
        "locked": room.locked,
        "public": room.is_public,
    })
}

/// As pairs, since a key such as `__proto__` is no ordinary key of an object.
pub fn properties(properties: &BTreeMap<String, Vec<u8>>) -> Value {
    properties.iter().map(|pair| json!(pair)).collect()
}

fn listed(room: &ListedRoom) -> Value {
    json!({
        "code": room.code,
        "members": room.members,
        "limit": room.limit,
        "locked": room.locked,
        "star": room.is_star,
        "needsSecret": room.needs_secret,
        "properties": properties(&room.properties),
    })
}

/// With the bytes that go beside it.
pub fn event(event: &Event) -> Option<(Value, &[u8])> {
    let mut data = &[][..];
    let (kind, fields) = match event {
        Event::Message { from, via: how, channel, data: bytes, .. } => {
            data = bytes;
            ("message", json!({ "from": id(Some(*from)), "via": via(*how), "channel": channel }))
        }
        Event::Joined { id: own, name, code, .. } => {
            ("joined", json!({ "id": id(Some(*own)), "name": name, "code": code }))
        }
        Event::MemberJoined { id: who, name, .. } => {
            ("join", json!({ "id": id(Some(*who)), "name": name }))
        }
        Event::MemberSilent { id: who, name, .. } => {
            ("silent", json!({ "id": id(Some(*who)), "name": name }))
        }
        Event::MemberBack { id: who, name, .. } => {
            ("back", json!({ "id": id(Some(*who)), "name": name }))
        }
        Event::MemberLeft { id: who, name, reason, unacknowledged, .. } => (
            "leave",
            json!({ "id": id(Some(*who)), "name": name, "reason": reason.as_str(), "unacknowledged": unacknowledged }),
        ),
        Event::ChannelsReset { with, unacknowledged, .. } => {
            ("reset", json!({ "id": id(Some(*with)), "unacknowledged": unacknowledged }))
        }
        Event::Path { to, path, .. } => {
            ("path", json!({ "id": id(Some(*to)), "direct": path.via == Via::Direct }))
        }
        Event::ServerLost => ("server", json!({ "transport": null })),
        Event::ServerReached { transport, .. } => (
            "server",
            json!({ "transport": if *transport == Transport::WebSocket { "websocket" } else { "webrtc" } }),
        ),
        Event::Limited { limit, .. } => {
            ("limited", json!({ "limit": limit.as_str(), "message": limit.to_string() }))
        }
        Event::Room { room: info, .. } => ("room", room(info)),
        Event::Ticket { ticket, .. } => ("ticket", json!({ "ticket": ticket.to_string() })),
        Event::Property { member, key, value, .. } => {
            ("property", json!({ "member": id(*member), "key": key, "value": value }))
        }
        Event::ChangeDone { change, error: cause, .. } => {
            ("changed", json!({ "change": change.0, "error": cause.as_ref().map(error) }))
        }
        Event::Rooms { page, .. } => (
            "rooms",
            json!({ "rooms": Value::from_iter(page.rooms.iter().map(listed)), "total": page.total }),
        ),
        Event::Closed { error: cause, .. } => {
            ("close", json!({ "error": cause.as_ref().map(error) }))
        }
        _ => return None,
    };
    Some((json!({ "kind": kind, "fields": fields }), data))
}
