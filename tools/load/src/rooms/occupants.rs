//! One idle member in each of very many rooms. They share a few sockets, since a machine has neither
//! the ports nor the descriptors for one each.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::bail;
use pinhole::internal::wire::LinkId;
use pinhole::{Event, MAX_DATAGRAM, Member, Options};

use crate::interrupt;

/// One member at a time joins through each, so all that is for no known link is that member's.
const SOCKETS: usize = 64;

/// Every member's timers are served within this time.
const SWEEP: Duration = Duration::from_millis(500);

/// Joining is not what is measured, so a busy machine may take its time.
const JOIN_TIMEOUT: Duration = Duration::from_secs(60);

/// The longest that a room may have, so that none closes if the machine falls behind for a while.
const ROOM_TIMEOUT: Duration = Duration::from_secs(600);

/// Datagrams read from one socket in a turn, so that a backlog does not starve the timers.
const BATCH: usize = 32;

/// Short enough for the sockets' buffers.
const PAUSE: Duration = Duration::from_millis(1);

pub fn room_name(room: usize) -> String {
    format!("room-{room:05}")
}

pub fn member_name(room: usize) -> String {
    format!("player-{room:05}")
}

pub struct Occupants {
    server: SocketAddr,
    sockets: Vec<UdpSocket>,
    /// For each socket, the member who is joining through it.
    joining: [Option<usize>; SOCKETS],
    /// Each with its socket.
    members: Vec<(Member, usize)>,
    by_link: HashMap<LinkId, usize>,
    started: Instant,
    swept: f64,
    next_to_sweep: usize,
}

impl Occupants {
    pub fn join(server: SocketAddr, rooms: usize) -> anyhow::Result<Occupants> {
        let open = |_| {
            let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
            socket.connect(server)?;
            socket.set_nonblocking(true).map(|()| socket)
        };
        let mut all = Occupants {
            server,
            sockets: (0..SOCKETS).map(open).collect::<Result<_, _>>()?,
            joining: [None; SOCKETS],
            members: Vec::with_capacity(rooms),
            by_link: HashMap::new(),
            started: Instant::now(),
            swept: 0.0,
            next_to_sweep: 0,
        };
        while all.members.len() < rooms || all.joining.iter().any(Option::is_some) {
            for socket in 0..SOCKETS {
                let room = all.members.len();
                if all.joining[socket].is_none() && room < rooms {
                    let options = Options::room(room_name(room))
                        .name(member_name(room))
                        .relay_only(true)
                        .join_timeout(JOIN_TIMEOUT)
                        .timeout(ROOM_TIMEOUT);
                    let member = Member::new(Instant::now(), &[server], &[], &options)?;
                    all.members.push((member, socket));
                    all.joining[socket] = Some(room);
                }
                all.joining[socket].map_or(Ok(()), |joining| all.tend(joining))?;
            }
            all.turn()?;
        }
        Ok(all)
    }

    pub fn idle(&mut self, stop: &AtomicBool) -> anyhow::Result<()> {
        while !stop.load(Ordering::Relaxed) {
            self.turn()?;
        }
        Ok(())
    }

    fn turn(&mut self) -> anyhow::Result<()> {
        let mut buffer = [0; MAX_DATAGRAM];
        for socket in 0..SOCKETS {
            for _ in 0..BATCH {
                let Ok(len) = self.sockets[socket].recv(&mut buffer) else { break };
                self.receive(socket, &mut buffer[..len])?;
            }
        }
        // After a stall it goes on at its pace, since a burst would overflow the sockets.
        let sweeps = self.started.elapsed().div_duration_f64(SWEEP);
        let share = (sweeps - std::mem::replace(&mut self.swept, sweeps)).min(0.02);
        for _ in 0..(share * self.members.len() as f64).ceil() as usize {
            self.next_to_sweep = (self.next_to_sweep + 1) % self.members.len();
            self.tend(self.next_to_sweep)?;
        }
        std::thread::sleep(PAUSE);
        interrupt::check()
    }

    fn receive(&mut self, socket: usize, datagram: &mut [u8]) -> anyhow::Result<()> {
        let link = LinkId::named_by(datagram);
        let known = link.and_then(|link| self.by_link.get(&link).copied());
        let Some(index) = known.or(self.joining[socket]) else { return Ok(()) };
        let member = &mut self.members[index].0;
        member.handle_datagram(Instant::now(), self.server, datagram);
        if let Some(link) = link.filter(|_| known.is_none() && member.id().is_some()) {
            self.by_link.insert(link, index);
            self.joining[socket] = None;
        }
        self.tend(index)
    }

    fn tend(&mut self, index: usize) -> anyhow::Result<()> {
        let ((member, socket), now) = (&mut self.members[index], Instant::now());
        if member.deadline().is_some_and(|deadline| deadline <= now) {
            member.advance(now);
        }
        while let Some(transmit) = member.poll_transmit() {
            if !transmit.websocket {
                // The member repeats what is lost.
                let _ = self.sockets[*socket].send(&transmit.bytes);
            }
        }
        while let Some(event) = member.poll_event() {
            if let Event::Closed { error: Some(error), .. } = event {
                bail!("cannot keep {} open: {error}", room_name(index));
            }
        }
        Ok(())
    }
}
