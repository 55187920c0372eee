//! A tunnel's membership of its room: passing on its events, and joining a named room again.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use super::shared::Shared;
use crate::client::Client;
use crate::member::{Error, Event, LeaveReason, Options};
use crate::wire::MemberId;

/// How long a tunnel waits between failed attempts to join its room again.
///
/// At this pace a dozen tunnels at one address stay within the server's limit on joins. Use it too
/// when you start a tunnel again after an error that [is temporary](Error::is_temporary).
pub const REJOIN_INTERVAL: Duration = Duration::from_secs(6);

pub(super) struct Session {
    shared: Arc<Shared>,
    server: String,
    options: Options,
    /// Emptied at every turn of the tunnel's thread, which waits for nothing else while there is a client.
    incoming: Receiver<Event>,
    incoming_sender: Sender<Event>,
    /// It has been in a named room.
    may_rejoin: bool,
    is_joined: bool,
    has_left: bool,
    /// Set while there is no client.
    rejoin_at: Option<Instant>,
    /// The others, as far as the events have told.
    members: Vec<(MemberId, String)>,
}

impl Session {
    pub fn start(shared: Arc<Shared>, server: &str, options: Options) -> Result<Session, Error> {
        let (incoming_sender, incoming) = mpsc::channel();
        let session = Session {
            shared,
            server: server.into(),
            options,
            incoming,
            incoming_sender,
            may_rejoin: false,
            is_joined: false,
            has_left: false,
            rejoin_at: None,
            members: Vec::new(),
        };
        session.join().map(|()| session)
    }

    fn join(&self) -> Result<(), Error> {
        let tap = self.shared.tap(self.incoming_sender.clone());
        let client = Client::start_tapped(&self.server, self.options.clone(), Some(tap))?;
        *self.shared.client.write() = Some(client);
        Ok(())
    }

    /// Breaks when the tunnel is to close, with the error if there is one.
    pub fn advance(&mut self) -> ControlFlow<Option<Error>> {
        while let Ok(event) = self.incoming.try_recv() {
            self.pass_on(event)?;
        }
        if self.shared.is_leaving() {
            if !std::mem::replace(&mut self.has_left, true) {
                self.shared.with_client(Client::leave);
            }
            if self.rejoin_at.is_some() {
                return ControlFlow::Break(None);
            }
        } else if self.rejoin_at.take_if(|at| *at <= Instant::now()).is_some()
            && let Err(error) = self.join()
        {
            return self.closed(Some(error));
        }
        ControlFlow::Continue(())
    }

    fn pass_on(&mut self, event: Event) -> ControlFlow<Option<Error>> {
        match &event {
            Event::Closed { error } => return self.closed(error.clone()),
            Event::Ticket { .. } | Event::ChannelsReset { .. } | Event::Property { .. } => {
                return ControlFlow::Continue(());
            }
            Event::Joined { code, name, .. } => {
                (self.is_joined, self.may_rejoin) = (true, code.is_none());
                // The host's game knows a guest by its name, even a random one.
                (self.options.name, self.options.ticket) = (Some(name.clone()), None);
            }
            Event::MemberJoined { id, name } => self.members.push((*id, name.clone())),
            Event::MemberLeft { id, .. } => self.members.retain(|(member, _)| member != id),
            _ => {}
        }
        self.shared.events.push(event);
        ControlFlow::Continue(())
    }

    fn closed(&mut self, error: Option<Error>) -> ControlFlow<Option<Error>> {
        if !self.may_rejoin || !error.as_ref().is_some_and(Error::is_temporary) {
            return ControlFlow::Break(error);
        }
        self.shared.dismiss_client();
        for (id, name) in self.members.drain(..) {
            let reason = LeaveReason::TimedOut;
            self.shared.events.push(Event::MemberLeft { id, name, reason, unacknowledged: 0 });
        }
        let was_joined = std::mem::take(&mut self.is_joined);
        if was_joined {
            self.shared.events.push(Event::ServerLost);
        }
        self.rejoin_at =
            Some(Instant::now() + if was_joined { Duration::ZERO } else { REJOIN_INTERVAL });
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::Forwarding;
    use super::super::end::End;
    use super::*;

    #[test]
    fn a_named_tunnel_outlives_the_faults_of_a_cluster_and_no_removal() {
        let (poll, silent) = (mio::Poll::new().unwrap(), std::net::UdpSocket::bind("127.0.0.1:0"));
        let server = silent.as_ref().unwrap().local_addr().unwrap();
        let end = End::guest(&Forwarding::new(), poll.registry()).unwrap();
        let shared = Arc::new(Shared::new(end, &poll).unwrap());
        let options = Options::room("r").bind((server.ip(), 0).into());
        let mut session = Session::start(shared, &server.to_string(), options).unwrap();
        session.may_rejoin = true;
        for error in [Error::DirectoryUnavailable, Error::NodeUnreachable(server)] {
            assert!(
                session.closed(Some(error)).is_continue() && session.rejoin_at.take().is_some()
            );
        }
        assert!(session.closed(Some(Error::Removed)).is_break());
    }
}
