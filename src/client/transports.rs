//! The I/O of a client's transports, which are its UDP sockets and its WebSockets, and waiting on them.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use mio::{Events, Poll, Token, Waker};

use super::delay_line::DelayLine;
use super::interfaces::own_addresses;
use super::os::udp::MAX_UDP;
use super::resolve::resolve;
use super::socket::{ExtraSockets, Socket};
use super::websocket::{WebSocketTarget, WebSockets};
use crate::crypto::Random;
use crate::member::{Error, ExtraSocket, Simulation, SocketRequest, Transmit, TransportAddr};

/// The result of looking up the server's name: where to reach it by each transport.
pub(super) struct ResolvedServer {
    pub addresses: Vec<SocketAddr>,
    /// It was given as a URL, which says nothing of a UDP port, or only a proxy knows its address.
    pub websocket_only: bool,
    target: WebSocketTarget,
}

impl ResolvedServer {
    /// `server` is `host`, `host:port` or a WebSocket's URL; `websocket` is such a URL too.
    pub fn find(server: &str, websocket: Option<&str>) -> Result<ResolvedServer, Error> {
        // A browser's invitation may name the server so. The address in it is that of the UDP port.
        let webrtc = server.trim().strip_prefix("webrtc://").and_then(|rest| rest.split_once('/'));
        let server = webrtc.map_or(server, |(address, _)| address);
        if server.contains("://") {
            return ResolvedServer::only(WebSocketTarget::at(server)?);
        }
        let addresses = match resolve(server) {
            Ok(addresses) => addresses,
            // Behind a proxy it is common that only the proxy can look up names.
            Err(error) => {
                return ResolvedServer::only(
                    WebSocketTarget::by_proxy_beside(server, websocket).ok_or(error)?,
                );
            }
        };
        let beside = || Ok(WebSocketTarget::beside(server, addresses.clone()));
        let target = websocket.map_or_else(beside, WebSocketTarget::at)?;
        Ok(ResolvedServer { addresses, websocket_only: false, target })
    }

    fn only(target: WebSocketTarget) -> Result<ResolvedServer, Error> {
        if let Some(Err(error)) = target.proxy {
            return Err(error);
        }
        Ok(ResolvedServer { addresses: target.addresses.in_turn(), websocket_only: true, target })
    }
}

/// How a datagram has come.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Transport(TransportAddr),
    Extra(SocketAddr, ExtraSocket),
}

pub(super) struct Transports {
    pub socket: Socket,
    extra: ExtraSockets,
    websocket: WebSockets,
    websocket_only: bool,
    pub waker: Arc<Waker>,
    /// The latest datagram by each transport.
    by_udp: Vec<u8>,
    by_websocket: Vec<u8>,
    simulated: Option<Box<Simulated>>,
}

struct Simulated {
    outgoing: DelayLine<(Option<ExtraSocket>, Transmit)>,
    incoming: DelayLine<(Source, Vec<u8>)>,
    arrived: Vec<u8>,
    losses: u64,
}

/// The part that the network thread keeps to itself, so that it can sleep without the lock.
pub(super) struct Poller {
    poll: Poll,
    events: Events,
    local: SocketAddr,
}

impl Transports {
    pub fn open(
        bind: Option<SocketAddr>,
        resolved: ResolvedServer,
    ) -> Result<(Transports, Poller), Error> {
        let websocket_only = resolved.websocket_only;
        let register = || {
            let poll = Poll::new()?;
            let (waker, registry) =
                (Arc::new(Waker::new(poll.registry(), Token(2))?), poll.registry().try_clone()?);
            Ok((waker.clone(), WebSockets::new(resolved.target, registry, Token(1), waker), poll))
        };
        let cannot = |error: io::Error| {
            Error::Socket(format!(
                "cannot watch the socket ({error}); raise the limit on open files"
            ))
        };
        let (waker, websocket, poll) = { register }().map_err(cannot)?;
        let socket = Socket::bind(bind, poll.registry().try_clone().map_err(cannot)?, Token(0))?;
        let extra = ExtraSockets::new(poll.registry().try_clone().map_err(cannot)?);
        let poller = Poller { poll, events: Events::with_capacity(8), local: socket.local };
        let (by_udp, by_websocket) = (vec![0; MAX_UDP], Vec::new());
        Ok((
            Transports {
                socket,
                extra,
                websocket,
                websocket_only,
                waker,
                by_udp,
                by_websocket,
                simulated: None,
            },
            poller,
        ))
    }

    /// Puts a bad network in front of both transports.
    pub fn simulate(&mut self, simulation: Simulation) {
        let mut random = Random::from_seed(simulation.seed);
        let (outgoing, incoming) =
            (DelayLine::new(simulation, random.fork()), DelayLine::new(simulation, random));
        self.simulated =
            Some(Box::new(Simulated { outgoing, incoming, arrived: Vec::new(), losses: 0 }));
    }

    /// When the simulated network next delivers anything.
    pub fn deadline(&self) -> Option<Instant> {
        let simulated = self.simulated.as_ref()?;
        simulated.outgoing.deadline().into_iter().chain(simulated.incoming.deadline()).min()
    }

    /// Sends what the simulated network has delayed until now, and gives how many datagrams that has
    /// lost since the last call.
    pub fn advance_simulation(&mut self, now: Instant) -> u64 {
        let Some(mut simulated) = self.simulated.take() else { return 0 };
        while let Some((socket, transmit)) = simulated.outgoing.pop(now) {
            simulated.losses += u64::from(self.send_from(now, socket, transmit).is_err());
        }
        std::mem::take(&mut self.simulated.insert(simulated).losses)
    }

    pub fn carry_out(&mut self, now: Instant, request: SocketRequest) -> io::Result<()> {
        match request {
            SocketRequest::Open(socket) => return self.extra.open(socket, self.socket.local),
            SocketRequest::Send(socket, transmit) => {
                return self.send_from(now, Some(socket), transmit);
            }
            SocketRequest::Close(socket) => self.extra.close(socket),
            SocketRequest::Reconnect(url) => self.websocket.reconnect(url),
        }
        Ok(())
    }

    pub fn send(&mut self, now: Instant, transmit: Transmit) -> io::Result<()> {
        self.send_from(now, None, transmit)
    }

    fn send_from(
        &mut self,
        now: Instant,
        socket: Option<ExtraSocket>,
        transmit: Transmit,
    ) -> io::Result<()> {
        if let Some(simulated) = &mut self.simulated {
            simulated.losses += u64::from(!simulated.outgoing.push(now, (socket, transmit)));
            return Ok(());
        }
        if let Some(socket) = socket {
            return self.extra.send(socket, &transmit);
        }
        if !transmit.websocket {
            return self.socket.send(now, &transmit);
        }
        self.websocket.send(now, transmit.url, transmit.bytes)
    }

    /// The next datagram that has arrived by either transport.
    pub fn receive(&mut self, now: Instant) -> Option<(Source, &mut [u8])> {
        let Some(mut simulated) = self.simulated.take() else { return self.receive_at_once(now) };
        while simulated.incoming.deadline().is_none_or(|due| now < due)
            && let Some((from, datagram)) = self.receive_at_once(now)
        {
            simulated.losses += u64::from(!simulated.incoming.push(now, (from, datagram.to_vec())));
        }
        let simulated = self.simulated.insert(simulated);
        let from;
        (from, simulated.arrived) = simulated.incoming.pop(now)?;
        Some((from, &mut simulated.arrived))
    }

    fn receive_at_once(&mut self, now: Instant) -> Option<(Source, &mut [u8])> {
        if let Some((len, from)) = self.socket.receive(now, &mut self.by_udp) {
            return Some((Source::Transport(TransportAddr::Udp(from)), &mut self.by_udp[..len]));
        }
        if let Some((len, from, socket)) = self.extra.receive(&mut self.by_udp) {
            return Some((Source::Extra(from, socket), &mut self.by_udp[..len]));
        }
        // What has been waiting to be read must count before the connection is judged silent.
        self.by_websocket = self.websocket.receive().or_else(|| {
            self.websocket.advance(now);
            self.websocket.receive()
        })?;
        Some((Source::Transport(TransportAddr::WebSocket), &mut self.by_websocket))
    }

    /// Extra sockets are read only once a wait has shown them ready, since there may be hundreds.
    pub fn note_ready(&mut self, poller: &Poller) {
        self.extra.ready.extend(poller.ready_extra_sockets());
    }

    /// The server's name has been looked up again.
    pub fn set_server(&mut self, resolved: ResolvedServer) {
        self.websocket.set_home(resolved.target);
    }

    pub fn check_own_address(&mut self) {
        self.websocket.check_own_address();
    }

    pub fn websocket_failure(&self) -> Option<String> {
        self.websocket.failure()
    }

    /// Why the join cannot succeed, if the WebSocket is its only transport and has been refused. Silence
    /// by UDP is never that certain.
    pub fn refusal(&self) -> Option<Error> {
        self.websocket_only.then(|| self.websocket.refusal()).flatten().map(Error::WebSocket)
    }

    /// A WebSocket's failure, if that is the cause of this error.
    pub fn cause_of(&self, error: &Error) -> Option<String> {
        match error {
            Error::NoAnswer(_) => self.websocket.failure(),
            Error::NodeUnreachable(_) => self.websocket.node_failure(),
            _ => None,
        }
    }

    pub fn take_backlog_drops(&mut self) -> u64 {
        self.websocket.take_drops()
    }

    pub fn wake(&self) {
        // At worst the thread wakes at its old deadline.
        let _ = self.waker.wake();
    }
}

impl Poller {
    /// Sleeps until something may have arrived, or until the deadline.
    pub fn wait(&mut self, deadline: Instant) -> io::Result<()> {
        match self
            .poll
            .poll(&mut self.events, Some(deadline.saturating_duration_since(Instant::now())))
        {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            waited => waited,
        }
    }

    pub fn ready_extra_sockets(&self) -> impl Iterator<Item = ExtraSocket> {
        self.events.iter().filter_map(|event| ExtraSockets::with_token(event.token()))
    }

    pub fn own_addresses(&self) -> Vec<SocketAddr> {
        own_addresses(self.local, &[])
    }
}
