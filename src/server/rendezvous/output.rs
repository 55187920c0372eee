//! What the rendezvous asks of the thread that runs it.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::cluster::Request;
use super::journal::JournalEntry;
use crate::server::handoff::{Command, Endpoint};
use crate::wire::{CloseCode, Frame, LinkId, Name, Observed};

/// Something that the control thread must do.
pub enum Output {
    /// Send this datagram from socket 0.
    Transmit(Endpoint, Vec<u8>),
    /// Queue this for the shard with that index.
    Command(usize, Command),
    /// Log this.
    Event(RoomEvent),
    /// Store [`Rendezvous::blocks`](super::Rendezvous::blocks) anew.
    BlocksChanged,
    /// Store this at once, and give it to [`Rendezvous::restore_journal`](super::Rendezvous::restore_journal) at the next start.
    Journal(JournalEntry),
    /// Put this to the cluster's directory, and give the outcome to
    /// [`Rendezvous::conclude_exchange`](super::Rendezvous::conclude_exchange).
    Exchange(Box<Request>),
    /// The drain is over, and the server should stop.
    Drained {
        /// Those who have not been moved.
        members_left: usize,
    },
}

/// A member has come or gone, from or at this address, or a room is going.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each field is described with its variant")]
pub enum RoomEvent {
    /// It has a seat.
    Joined { room: Name, member: Name, address: Observed },
    /// A new process has taken its seat over.
    Replaced { room: Name, member: Name, address: Observed },
    /// It has gone, for this reason.
    Left { room: Name, member: Name, address: Observed, code: CloseCode },
    /// A join has been refused. Of a flood of these, only some are told. The names are those
    /// that the request has asked for, if any, and nothing has proven them.
    Refused {
        room: Option<Name>,
        member: Option<Name>,
        address: Observed,
        code: CloseCode,
        text: String,
    },
    /// The room is being sent to another node, by a drain unless that node has a later claim.
    Moving { room: Name, to: SocketAddr, is_lost: bool },
}

/// Outputs that wait to be taken, in order.
#[derive(Default)]
pub(super) struct Outputs(VecDeque<Output>);

impl Outputs {
    pub fn push(&mut self, output: Output) {
        self.0.push_back(output);
    }

    pub fn pop(&mut self) -> Option<Output> {
        self.0.pop_front()
    }

    pub fn event(&mut self, event: RoomEvent) {
        self.push(Output::Event(event));
    }

    /// Has the link's shard send its member this frame.
    pub fn send(&mut self, link: LinkId, frame: Frame<'_>) {
        self.command(link, Command::Send { link, frames: frame.encode() });
    }

    /// For the shard that has this link.
    pub fn command(&mut self, link: LinkId, command: Command) {
        self.push(Output::Command(link.shard(), command));
    }
}
