//! Building a server's parts, and starting their threads.

use std::io;
use std::net::TcpListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use crossbeam_channel::{Receiver, Sender};
use tokio::sync::mpsc::UnboundedSender;

use super::admin::AdminState;
use super::cluster::DirectoryClient;
use super::config::{Config, Io, ReloadHandler};
use super::demo::Demo;
use super::error::ServerError;
use super::limits::meter::Meter;
use super::listeners::Listeners;
use super::net::xdp::bpf::ProgramMode;
use super::net::xdp::{CardStatus, Directions, Xdp, XdpShare};
use super::net::{MmsgDriver, Offload};
use super::own_addresses::own_addresses;
use super::queues::{Mailbox, Outbound, Queues, ShardMail, Streams, WebRtcHandle};
use super::relay::Shard;
use super::rendezvous::Rendezvous;
use super::status::Status;
use super::store::state_dir::{self, StateDirLock};
use super::store::{Store, key_file};
use super::threads::{ControlThread, DriverSpec, ShardThread, SideThread, WebRtcThread};
use super::tls::TlsAcceptor;
use super::webrtc::{Certificate, Gateway, Shared};
use super::webrtc_addresses::WebRtcAddresses;
use super::websocket::{Assignment, WebSocketState, WebSocketWorker};
use super::{Role, Server};
use crate::ServerKey;
use crate::crypto::Random;

impl Server {
    pub(super) fn start_threads(
        config: &Config,
        on_reload: Option<ReloadHandler>,
        enrolment: Sender<Result<(), ServerError>>,
    ) -> Result<Server, ServerError> {
        config.check()?;
        let certificate = config.load_certificate()?;
        let mut listeners = Listeners::bind(config)?;
        let bind_admin = |address| {
            TcpListener::bind(address).map_err(|error| ServerError::Admin(address, error))
        };
        let admin = config.admin.map(bind_admin).transpose()?;
        let key = key_file::load_or_create(&config.state_dir)?;
        let lock = StateDirLock::acquire(&config.state_dir)?;
        state_dir::remove_temporary_files(&config.state_dir);
        let (clocks, meter) = ((Instant::now(), SystemTime::now()), Arc::new(Meter::default()));
        let (store, blocks) = Store::open(config, meter.clone())?;

        let (control, mail) = Mailbox::new()?;
        let shards = (0..config.shards).map(|_| Mailbox::new()).collect::<io::Result<Vec<_>>>()?;
        let (shards, shard_mail): (Vec<_>, Vec<_>) = shards.into_iter().unzip();
        let ((streams, outbound, webrtc_outbound), (stop, stopped)) = (
            Streams::new(if config.websocket { config.shards } else { 0 }, config.gateways()),
            tokio::sync::oneshot::channel(),
        );
        let webrtc = (0..config.gateways()).map(|_| WebRtcHandle::new().map(Arc::new));
        let (webrtc, (shared, webrtc_updates)) =
            (webrtc.collect::<io::Result<_>>()?, Shared::new(config.limits));
        let queues = Queues { control, shards: shards.into(), streams, webrtc, webrtc_updates };
        let websockets = std::mem::take(&mut listeners.websockets);
        let (store, listeners) = (Arc::new(store), Arc::new(listeners));
        let status = Arc::new(Status {
            config: config.clone().into(),
            is_ready: config.redis.is_none().into(),
            public_key: ServerKey(*key.public()),
            certificate: Arc::default(),
            addresses: listeners.addresses(),
            webrtc: config.webrtc.then(|| WebRtcAddresses {
                certificate: Certificate::of(&key),
                advertised: config.advertised(listeners.addresses()[0].port()),
            }),
        });
        status.certificate.set(certificate);
        let mut server = Server {
            admin: admin.as_ref().map(TcpListener::local_addr).transpose()?,
            queues: queues.clone(),
            status: status.clone(),
            listeners: listeners.clone(),
            store: store.clone(),
            xdp: None,
            running: Vec::new(),
            side_thread: Some(stop),
            ending: crossbeam_channel::bounded(1),
            _state_dir_lock: lock,
        };
        server.start_shards(config, clocks.0, &meter, shard_mail)?;
        let demo = config.demo.then(|| Demo::new(meter.clone()));
        let mut rendezvous = Rendezvous::new(
            clocks,
            key,
            config.shards,
            config.rules(),
            meter.clone(),
            Random::from_os(),
        );
        let node = config.node(server.addresses()[0].port());
        node.into_iter().for_each(|node| rendezvous.join_cluster(Instant::now(), node));
        let ending = server.ending.0.clone();
        let (directory, requests) = config
            .redis
            .clone()
            .map(|url| DirectoryClient::new(url, queues.clone(), status.clone(), enrolment, ending))
            .unzip();
        rendezvous.restore_blocks(Instant::now(), blocks);
        rendezvous.restore_journal(Instant::now(), &store.read_journal()?);
        let (sockets, waker) = (listeners.sockets(0)?, queues.control.waker.clone());
        let thread = ControlThread::new(
            rendezvous,
            mail,
            queues.clone(),
            store.clone(),
            requests,
            server.ending.0.clone(),
        );
        server.spawn(Role::Control, "control".into(), move || {
            thread.run(MmsgDriver::new(sockets, &waker, Offload::None)?)
        })?;
        server.start_webrtc(config, shared, &meter, webrtc_outbound)?;
        let admin_state = AdminState {
            queues: queues.clone(),
            status: status.clone(),
            listeners,
            cards: server.xdp.iter().flat_map(Xdp::status).collect(),
            store: store.clone(),
            websockets: Arc::default(),
            on_reload: on_reload.map(|handler| Arc::new(handler.into())),
            started: clocks.0,
        };
        let limiter = admin_state.websockets.clone();
        let (tls, handshakes) = TlsAcceptor::new(status.certificate.clone())?;
        server.spawn(Role::Tls, "tls".into(), handshakes)?;
        let websocket_state = Arc::new(WebSocketState { queues, status, limiter, tls, demo });
        let workers = server.start_websocket_workers(&websocket_state, outbound)?;
        let thread =
            SideThread { admin, admin_state, websockets, websocket_state, workers, directory };
        server.spawn(Role::Side, "side".into(), move || thread.run(stopped))?;
        server.spawn(Role::Store, "store".into(), move || {
            store.run();
            Ok(())
        })?;

        server.admin.inspect(|address| tracing::info!("admin routes on http://{address}"));
        for address in server.addresses() {
            tracing::info!(
                "listening on UDP{} {address}",
                if config.websocket { " and TCP" } else { "" }
            );
        }
        let webrtc = server.webrtc_addresses();
        webrtc.iter().for_each(|address| tracing::info!("browsers can join at {address}"));
        if !webrtc.is_empty() && config.advertise.is_empty() {
            tracing::info!(
                "behind a NAT, as in most clouds, give browsers the public address instead, and pass it \
                 as --advertise"
            );
        }
        if config.demo {
            let mut addresses = config.advertised(server.addresses()[0].port());
            if addresses.is_empty() {
                addresses.extend(own_addresses(&server.addresses()));
            }
            addresses.iter().for_each(|address| tracing::info!("the demo is at http://{address}/"));
        }
        if config.redis.is_none() {
            server.status.announce_ready();
        }
        Ok(server)
    }

    fn start_shards(
        &mut self,
        config: &Config,
        origin: Instant,
        meter: &Arc<Meter>,
        mail: Vec<Receiver<ShardMail>>,
    ) -> Result<(), ServerError> {
        let (mut shares, mut last_choice) = (self.open_cards(config)?.into_iter(), None);
        for (index, mail) in mail.into_iter().enumerate() {
            let queues = self.queues.clone();
            let waker = queues.shards[index].waker.clone();
            let shard = Shard::new(index, &config.limits, meter.clone(), Random::from_os());
            let thread =
                ShardThread { shard, origin, max_pause: config.max_pause, mail, waker, queues };
            let spec = DriverSpec {
                io: config.io,
                sockets: self.listeners.sockets(index + 1)?,
                offload: if config.gso { Offload::Segmentation } else { Offload::None },
                xdp: shares.next(),
            };
            let (started, outcome) = crossbeam_channel::bounded(1);
            self.spawn(Role::Shard, format!("shard-{index}"), move || thread.run(spec, &started))?;

            let Ok(choice) = outcome.recv() else { return self.wait() };
            let choice = choice?;
            if last_choice.as_ref() != Some(&choice) {
                let whose =
                    if index == 0 { String::new() } else { format!(" from shard {index} on") };
                tracing::info!("using the {} driver{whose}, because {}", choice.io, choice.why);
            }
            last_choice = Some(choice);
        }
        Ok(())
    }

    /// Gives each shard's share, if the driver needs any.
    fn open_cards(&mut self, config: &Config) -> Result<Vec<XdpShare>, ServerError> {
        let directions = match config.io {
            Io::XdpSend => Directions::Send,
            Io::Xdp => Directions::Both,
            Io::Auto | Io::Uring | Io::Mmsg => return Ok(Vec::new()),
        };
        let opened = Xdp::open(directions, &config.xdp_interfaces, self.addresses(), config.shards);
        let (xdp, shares, resolver) =
            opened.map_err(|error| ServerError::Xdp(error.to_string()))?;
        for CardStatus { interface, queues, program, zero_copy } in xdp.status() {
            let copies = if zero_copy { "zero copy" } else { "copy mode" };
            let does = match program {
                None => "sending",
                Some(ProgramMode::Driver) => "sending and, in driver mode, receiving",
                Some(ProgramMode::Generic) => "sending and, in generic mode, receiving",
            };
            tracing::info!(
                interface,
                queues,
                "{does} through AF_XDP with {copies}, past this host's firewall"
            );
        }
        self.xdp = Some(xdp);
        self.spawn(Role::Resolver, "routes".into(), move || resolver.run())?;
        Ok(shares)
    }

    fn start_webrtc(
        &mut self,
        config: &Config,
        shared: Shared,
        meter: &Arc<Meter>,
        outbound: Vec<Outbound>,
    ) -> io::Result<()> {
        let Some(certificate) = self.status.webrtc.as_ref().map(|it| it.certificate.clone()) else {
            return Ok(());
        };
        let (now, shared) = (Instant::now(), Arc::new(shared));
        for (index, outbound) in outbound.into_iter().enumerate() {
            let (certificate, shared) = (certificate.clone(), shared.clone());
            let thread = WebRtcThread {
                gateway: Gateway::new(now, index as u8, certificate, shared, Random::from_os()),
                handle: self.queues.webrtc[index].clone(),
                outbound,
                queues: self.queues.clone(),
                meter: meter.clone(),
            };
            let sockets = self.listeners.sockets(1 + config.shards + index)?;
            self.spawn(Role::WebRtc, format!("webrtc-{index}"), move || thread.run(sockets))?;
        }
        Ok(())
    }

    fn start_websocket_workers(
        &mut self,
        state: &Arc<WebSocketState>,
        queues: Vec<Outbound>,
    ) -> io::Result<Vec<UnboundedSender<Assignment>>> {
        let start = |(index, outbound)| {
            let (worker, assignments) = WebSocketWorker::new(state.clone(), outbound);
            self.spawn(Role::WebSocket, format!("websocket-{index}"), move || worker.run())?;
            Ok(assignments)
        };
        queues.into_iter().enumerate().map(start).collect()
    }

    fn spawn(
        &mut self,
        role: Role,
        name: String,
        run: impl FnOnce() -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let ending = self.ending.0.clone();
        let thread = std::thread::Builder::new().name(name.clone()).spawn(move || {
            let cause = match catch_unwind(AssertUnwindSafe(run)) {
                Ok(Ok(())) => return,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it panicked".into(),
            };
            let _ = ending.try_send(Err(ServerError::Died(name, cause)));
        })?;
        self.running.push((role, thread));
        Ok(())
    }
}
