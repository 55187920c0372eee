//! The list of nodes and rooms, and one room, for a person.

use super::matrix::Matrix;
use super::view::{Cluster, List, RoomDetails, Summary};
use crate::cli::escape;
use crate::cli::server::grid::{self, known};

/// In a larger room, the figures of all paths would fill many screens.
const MAX_DETAILED: usize = 16;

pub fn list(list: &List) -> String {
    match (&list.cluster, &list.rooms[..]) {
        (None, []) => "There are no rooms.\n".into(),
        (None, listed) => rooms(listed),
        (Some(cluster), []) => nodes(cluster) + "\nThis node has no rooms.\n",
        (Some(cluster), listed) => nodes(cluster) + "\n" + &rooms(listed),
    }
}

fn nodes(Cluster { node: own, directory, nodes }: &Cluster) -> String {
    let health = match &directory.error {
        Some(error) => format!("The directory is down, so the nodes are as last heard: {error}"),
        None => {
            let millis = f64::from(directory.round_trip_us) / 1000.0;
            format!("The directory is {}, and answers in {millis:.1}ms.", directory.state)
        }
    };
    let heading = ["STATE", "ROOMS", "MEMBERS", "NODE"].map(String::from);
    let rows = nodes.iter().map(|node| {
        let mark = if node.addresses.contains(own) { " (this one)" } else { "" };
        let name = node.addresses.join(", ") + mark;
        [node.state.clone(), node.rooms.to_string(), node.members.to_string(), name]
    });
    escape::text(&health) + "\n" + &grid::lines([heading].into_iter().chain(rows))
}

fn rooms(rooms: &[Summary]) -> String {
    let heading = ["MEMBERS", "DIRECT PATHS", "SHARD", "ROOM"].map(String::from);
    let rows = rooms.iter().map(|room| {
        let direct = format!("{} of {}", room.direct_paths, room.paths);
        let name =
            room.game.iter().fold(room.name.clone(), |name, game| format!("{name} (game {game})"));
        [room.members.to_string(), direct, room.shard.to_string(), name]
    });
    grid::lines([heading].into_iter().chain(rows))
}

pub fn room(room: &RoomDetails, full: bool) -> String {
    let mut parts = vec![title(room), members(room)];
    let matrix = Matrix::new(room);
    match room.members.len() {
        0 | 1 => {}
        count if full || count <= MAX_DETAILED => parts.extend([matrix.figures(), matrix.legend()]),
        _ => parts.extend([matrix.marks(), matrix.legend(), matrix.worst()]),
    }
    parts.join("\n")
}

fn title(room: &RoomDetails) -> String {
    let parts = [
        Some(format!("Room {}, on shard {}", room.name, room.shard)),
        (room.layout == "star")
            .then(|| format!("a star around {}", room.host.as_deref().unwrap_or("nobody"))),
        room.owner.as_ref().map(|owner| format!("owned by {owner}")),
        (room.limit < u8::MAX).then(|| format!("for up to {}", room.limit)),
        room.locked.then(|| "locked".into()),
    ];
    escape::text(&parts.into_iter().flatten().collect::<Vec<_>>().join(", ")) + "\n"
}

fn members(room: &RoomDetails) -> String {
    let heading = ["#", "BY", "RTT", "LOSS UP", "DOWN", "LIMIT DROPS", "ADDRESS", "NAME"];
    let rows = room.members.iter().zip(1_usize..).map(|(member, number)| {
        [
            format!("{number}{}", if member.paths.is_some() { "" } else { "*" }),
            member.transport.clone(),
            format!("{}ms", member.rtt_ms),
            known(member.uplink_loss_percent, "%"),
            known(member.downlink_loss_percent, "%"),
            known(member.limit_drops, ""),
            match member.transport.as_str() {
                "websocket" | "webrtc" => member.address.ip().to_string(),
                _ => member.address.to_string(),
            },
            member.name.clone(),
        ]
    });
    let mut table = grid::lines([heading.map(String::from)].into_iter().chain(rows));
    if room.members.iter().any(|member| member.paths.is_none()) {
        table += "* did not answer, so only what the server knows is shown\n";
    }
    table
}
