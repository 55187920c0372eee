//! What the control thread and the shards can be sent.

use tokio::sync::oneshot;

use super::recent::RecentEvents;
use super::stats::{ControlStats, ShardLoad};
use crate::server::handoff::{Command, Endpoint, Notice, StreamId};
use crate::server::rendezvous::Rendezvous;
use crate::server::store::Receipt;
use crate::wire::LinkId;

pub type Query = Box<dyn FnOnce(&mut Rendezvous) + Send>;

pub enum ControlMail {
    Notice(LinkId, Notice),
    /// From a WebSocket or by WebRTC.
    Datagram(Box<(Endpoint, Vec<u8>)>),
    /// Looks at or changes the rooms on behalf of another thread.
    Query(Query),
    /// Likewise, and if the blocks change, has them stored at once.
    Change(Query, Receipt),
    Stats(oneshot::Sender<ControlStats>),
    RecentEvents(oneshot::Sender<RecentEvents>),
    /// Tell the members to resume, and end.
    Stop,
}

pub enum ShardMail {
    Command(Command),
    /// From a WebSocket or by WebRTC.
    Datagram(Box<(Endpoint, Vec<u8>)>),
    Stats(oneshot::Sender<ShardLoad>),
    /// Asks on which WebSockets its links are.
    Streams(oneshot::Sender<Vec<StreamId>>),
    /// A browser has closed this WebSocket or data channel, which may be this link's, as it does when its page goes.
    GoingAway(LinkId, StreamId),
    /// Send what earlier mail has made ready, and end.
    Stop,
}
