//! `/events`

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use axum::Json;
use axum::extract::State;
use serde::Serialize;

use super::failure::{Failure, answered};
use super::state::AdminState;
use crate::server::limits::budget::date;
use crate::server::queues::recent::Entry;
use crate::server::rendezvous::RoomEvent;
use crate::wire::CloseCode;

#[derive(Serialize)]
pub(super) struct Events {
    events: Vec<EventView>,
}

/// With the words of the log.
#[derive(Serialize)]
struct EventView {
    number: u64,
    time: String,
    event: &'static str,
    room: Option<String>,
    game: Option<String>,
    member: Option<String>,
    address: SocketAddr,
    reason: Option<&'static str>,
    detail: Option<String>,
}

pub(super) async fn list(State(state): State<Arc<AdminState>>) -> Result<Json<Events>, Failure> {
    let entries = answered(state.queues.recent_events().await)?.newest_first();
    Ok(Json(Events { events: entries.into_iter().filter_map(view).collect() }))
}

fn view(Entry { number, time, event }: Entry) -> Option<EventView> {
    let (event, room, member, address, code, detail) = match event {
        RoomEvent::Joined { room, member, address } => {
            ("joined", Some(room), Some(member), address, None, None)
        }
        RoomEvent::Replaced { room, member, address } => {
            ("replaced", Some(room), Some(member), address, None, None)
        }
        RoomEvent::Left { room, member, address, code } => {
            ("left", Some(room), Some(member), address, Some(code), None)
        }
        RoomEvent::Refused { room, member, address, code, text } => {
            ("refused", room, member, address, Some(code), Some(text))
        }
        RoomEvent::Moving { .. } => return None,
    };
    Some(EventView {
        number,
        time: date(time.duration_since(UNIX_EPOCH).unwrap_or_default()),
        event,
        room: room.as_ref().map(|room| room.without_game().as_str().into()),
        game: room.as_ref().and_then(|room| room.game()).map(String::from),
        member: member.map(|member| member.as_str().into()),
        address: address.to_wire(),
        reason: code.map(CloseCode::as_str),
        detail: detail.filter(|text| !text.is_empty()),
    })
}
