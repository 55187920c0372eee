//! The server's real logic, with its threads and kernel steering played by function calls.

use std::net::SocketAddr;
use std::time::Instant;

use pinhole::crypto::{KeyPair, Random};
use pinhole::drops::Drops;
use pinhole::relay::{RoomRate, Shard, ShardStats};
use pinhole::rendezvous::{Limits, Output, Rendezvous};
use pinhole::wire::{Kind, SHARD_OFFSET};

pub struct Server {
    pub rendezvous: Rendezvous,
    shards: Vec<Shard>,
    started: Instant,
    sent: Vec<(SocketAddr, Vec<u8>)>,
}

impl Server {
    pub fn new(now: Instant, shards: usize, limits: Limits, random: Random) -> Server {
        Server {
            rendezvous: Rendezvous::new(now, KeyPair::new([9; 32]), shards, limits, random),
            shards: (0..shards).map(|index| Shard::new(index, RoomRate::default())).collect(),
            started: now,
            sent: Vec::new(),
        }
    }

    pub fn receive(&mut self, now: Instant, from: SocketAddr, datagram: &mut [u8]) {
        let is_link = datagram.first() == Some(&Kind::Link.first_byte());
        let socket =
            datagram.get(SHARD_OFFSET).filter(|_| is_link).map_or(0, |&byte| usize::from(byte));
        match socket.checked_sub(1).and_then(|index| self.shards.get_mut(index)) {
            Some(shard) => {
                shard.set_uptime(now - self.started);
                shard.handle_datagram(&from.into(), datagram);
                shard
                    .take_notices()
                    .for_each(|(link, notice)| self.rendezvous.handle_notice(link, notice));
            }
            None => self.rendezvous.handle_datagram(now, &from.into(), datagram),
        }
    }

    /// Runs until nothing is left to do, and gives the datagrams sent.
    pub fn settle(&mut self, now: Instant) -> Vec<(SocketAddr, Vec<u8>)> {
        self.rendezvous.advance(now);
        while let Some(output) = self.rendezvous.poll_output() {
            match output {
                Output::Transmit(to, bytes) => self.sent.push((to.remote, bytes)),
                Output::Command(index, command) => {
                    if self.shards[index].is_full() {
                        self.flush(index);
                    }
                    let shard = &mut self.shards[index];
                    shard.handle_command(command);
                    if shard
                        .take_notices()
                        .map(|(link, notice)| self.rendezvous.handle_notice(link, notice))
                        .count()
                        > 0
                    {
                        self.rendezvous.advance(now);
                    }
                }
                Output::Event(_) => {}
            }
        }
        (0..self.shards.len()).for_each(|index| self.flush(index));
        std::mem::take(&mut self.sent)
    }

    fn flush(&mut self, index: usize) {
        self.shards[index].flush(|batch| {
            self.sent.extend(batch.iter().map(|out| (out.to.remote, out.bytes.to_vec())));
        });
    }

    /// One counter, added up over the shards.
    pub fn total(&self, counter: impl Fn(ShardStats) -> u64) -> u64 {
        self.shards.iter().map(Shard::stats).map(counter).sum()
    }

    pub fn drops(&self) -> Drops {
        self.shards.iter().map(|shard| shard.stats().drops).chain([self.rendezvous.drops()]).sum()
    }
}
