//! `GET /rooms`. The control thread only hands the rooms over; sorting and paging happen here.

use std::cmp::Ordering;
use std::str::FromStr;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;

use super::cluster;
use super::failure::{Failure, answered};
use super::query::Query;
use super::state::AdminState;
use crate::server::rendezvous::cluster::ClusterView;
use crate::server::rendezvous::{Rendezvous, RoomFilter, RoomSummary};

#[derive(Serialize)]
pub(super) struct RoomList {
    rooms: Vec<RoomSummary>,
    /// On all pages together. Only a list with a `limit` says it.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<ClusterView>,
}

#[derive(Clone, Copy)]
enum Sort {
    Name,
    /// The fullest first.
    Members,
    /// The most relayed paths first.
    Relayed,
}

impl FromStr for Sort {
    type Err = ();

    fn from_str(text: &str) -> Result<Sort, ()> {
        match text {
            "name" => Ok(Sort::Name),
            "members" => Ok(Sort::Members),
            "relayed" => Ok(Sort::Relayed),
            _ => Err(()),
        }
    }
}

impl Sort {
    /// No two rooms are equal, so pages neither overlap nor leave a room out.
    fn compare(self, a: &RoomSummary, b: &RoomSummary) -> Ordering {
        let weight = |room: &RoomSummary| match self {
            Sort::Name => 0,
            Sort::Members => room.members,
            Sort::Relayed => room.paths.saturating_sub(room.direct_paths),
        };
        weight(b).cmp(&weight(a)).then_with(|| (&a.game, &a.name).cmp(&(&b.game, &b.name)))
    }

    /// Only the page itself is sorted, so the last page costs no more than the first.
    fn page(self, mut rooms: Vec<RoomSummary>, offset: usize, limit: usize) -> Vec<RoomSummary> {
        let compare = |a: &RoomSummary, b: &RoomSummary| self.compare(a, b);
        if (1..rooms.len()).contains(&offset) {
            rooms.select_nth_unstable_by(offset, compare);
        }
        rooms.drain(..offset.min(rooms.len()));
        if limit < rooms.len() {
            rooms.select_nth_unstable_by(limit, compare);
            rooms.truncate(limit);
        }
        rooms.sort_unstable_by(compare);
        rooms
    }
}

pub(super) async fn list(
    State(state): State<Arc<AdminState>>,
    mut query: Query,
) -> Result<Json<RoomList>, Failure> {
    let filter = RoomFilter::new(query.game()?, &query.text("search")?.unwrap_or_default());
    let sort = query.parsed("sort", "name, members or relayed")?.unwrap_or(Sort::Name);
    let offset = query.parsed("offset", "a whole number")?.unwrap_or(0);
    let limit = query.parsed("limit", "a whole number")?;

    let step = |it: &Rendezvous, from, (filter, found): &mut (RoomFilter, Vec<RoomSummary>)| {
        it.find_rooms(from, filter, found)
    };
    let (_, found) = answered(state.queues.scan((filter, Vec::new()), step).await)?;
    let total = limit.map(|_| found.len());
    let rooms = sort.page(found, offset, limit.unwrap_or(usize::MAX));
    Ok(Json(RoomList { rooms, total, cluster: cluster::view(&state).await? }))
}
