//! The sockets that share one UDP port.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use libc::c_int;
use socket2::{Domain, Protocol, Socket, Type};

use super::options::{get_option, set_option};
use super::steering;

/// The most shards that a server can have.
///
/// The header has one byte for the shard, and 0 there means the control thread.
pub const MAX_SHARDS: usize = 255;

/// Asked for in each direction: some 10,000 small datagrams, to ride out a thread's preemption.
pub const SOCKET_BUFFER: usize = 4 << 20;

/// An `SO_REUSEPORT` group. Closing any socket renumbers the others, so all must live equally long.
#[derive(Debug)]
pub struct Group {
    /// Socket 0 is the control thread's; socket `n + 1` is shard `n`'s. Those of the WebRTC threads follow.
    pub sockets: Vec<Socket>,
    /// The bound address, with the real port if 0 was asked for.
    pub address: SocketAddr,
    /// The kernel's count of each socket's drops when it was last read, widened from 32 bits.
    drops: Vec<AtomicU64>,
}

impl Group {
    /// Binds the group. `dual_stack` lets an IPv6 wildcard take IPv4 too.
    pub fn bind(
        address: SocketAddr,
        dual_stack: bool,
        shards: usize,
        gateways: usize,
    ) -> io::Result<Group> {
        // The first socket binds without SO_REUSEPORT, and so fails if anyone has the port. With the
        // option it would quietly join another server's group and take a share of its traffic.
        let first = open(address, dual_stack)?;
        first.bind(&address.into())?;
        first.set_reuse_port(true)?;
        let address = first.local_addr()?.as_socket().expect("it is an IP socket");

        let mut sockets = vec![first];
        for _ in 0..shards + gateways {
            let socket = open(address, dual_stack)?;
            socket.set_reuse_port(true)?;
            socket.bind(&address.into())?;
            sockets.push(socket);
        }
        let mut program = steering::program(shards, gateways);
        let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
        set_option(&sockets[0], libc::SOL_SOCKET, libc::SO_ATTACH_REUSEPORT_CBPF, &program)?;
        let drops = sockets.iter().map(|_| AtomicU64::new(0)).collect();
        Ok(Group { sockets, address, drops })
    }

    /// For each socket, the datagrams that the kernel has dropped, nearly always for a full buffer.
    /// For one thread to call.
    pub fn kernel_drops(&self) -> impl Iterator<Item = u64> {
        self.sockets.iter().zip(&self.drops).map(|(socket, total)| {
            let before = total.load(Relaxed);
            let new = drop_count(socket).map_or(0, |count| count.wrapping_sub(before as u32));
            total.store(before + u64::from(new), Relaxed);
            before + u64::from(new)
        })
    }

    /// The smaller of the two buffers that the kernel granted, which it clamps without an error.
    pub fn granted_buffer(&self) -> io::Result<usize> {
        // The kernel reports twice what it was asked for.
        Ok(self.sockets[0].recv_buffer_size()?.min(self.sockets[0].send_buffer_size()?) / 2)
    }
}

fn open(address: SocketAddr, dual_stack: bool) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, Some(Protocol::UDP))?;
    socket.set_nonblocking(true)?;
    socket.set_recv_buffer_size(SOCKET_BUFFER)?;
    socket.set_send_buffer_size(SOCKET_BUFFER)?;
    if address.is_ipv6() {
        socket.set_only_v6(!dual_stack)?;
    }
    // A wildcard socket must learn which address each client dialled, to answer from it.
    let on: c_int = 1;
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => set_option(&socket, libc::IPPROTO_IP, libc::IP_PKTINFO, &on)?,
        SocketAddr::V6(_) => set_option(&socket, libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, &on)?,
    }
    Ok(socket)
}

/// `None` before Linux 4.12.
fn drop_count(socket: &Socket) -> Option<u32> {
    const DROPS: usize = libc::SK_MEMINFO_DROPS as usize;
    // SAFETY: they are integers.
    let info =
        unsafe { get_option::<[u32; DROPS + 1]>(socket, libc::SOL_SOCKET, libc::SO_MEMINFO) };
    info.ok().map(|info| info[DROPS])
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;
    use std::time::Duration;

    use super::*;
    use crate::server::handoff::looks_like_dtls;
    use crate::wire::{Header, Kind, LinkId};

    fn bind(address: SocketAddr) -> io::Result<Group> {
        Group::bind(address, false, 3, 2)
    }

    fn receive(socket: &Socket) -> Vec<u8> {
        let socket = UdpSocket::from(socket.try_clone().unwrap());
        socket.set_nonblocking(false).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        let mut buffer = [0; 16];
        let len = socket.recv(&mut buffer).unwrap();
        buffer[..len].to_vec()
    }

    #[test]
    fn the_kernel_steers_link_datagrams_to_their_shard_and_all_else_to_socket_0() {
        let group = bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (link, hello) = (Kind::Link.first_byte(), Kind::Hello.first_byte());
        let cases: [(&[u8], usize); 12] = [
            (&[link, 2, 0xfd, 0, 0x21, 0x12, 0xa4, 0x42], 2),
            (&[link, 0xfe, 0xfd, 1, 0, 0, 0, 0], 0),
            (&[0x21, 0, 0xfd, 0, 0, 0, 0, 0], 0),
            (&[0, 1, 0, 0, 0x21, 0x12, 0xa4, 0x43], 0),
            (&[link, 1], 1),
            (&[link, 2], 2),
            (&[link, 3], 3),
            (&[link, 4], 0),
            (&[link, 0], 0),
            (&[hello, 2], 0),
            (&[link], 0),
            (&[], 0),
        ];
        // Each sender has another port, so steering by hash could not pass.
        for (datagram, index) in cases.repeat(4) {
            UdpSocket::bind("127.0.0.1:0").unwrap().send_to(datagram, group.address).unwrap();
            assert_eq!(receive(&group.sockets[index]), datagram);
        }
    }

    #[test]
    fn stun_and_dtls_go_to_one_webrtc_socket_for_each_address() {
        let group = bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let sockets =
            [4, 5].map(|index| UdpSocket::from(group.sockets[index].try_clone().unwrap()));
        let records =
            (20..=23).flat_map(|kind| [0xfd, 0xff].map(|it| [kind, 0xfe, it, 0, 1, 0, 0, 0]));
        let datagrams = Vec::from_iter(records.chain([[0, 1, 0, 0, 0x21, 0x12, 0xa4, 0x42]]));
        let arrives_at = |host: u8, datagram: &[u8]| {
            let sender = UdpSocket::bind(SocketAddr::from(([127, 0, 0, host], 0))).unwrap();
            sender.send_to(datagram, group.address).unwrap();
            let tries = (0..10_000).inspect(|_| std::thread::sleep(Duration::from_micros(500)));
            tries.map(|count| count % 2).find(|&it| sockets[it].recv(&mut [0; 8]).is_ok()).unwrap()
        };
        let mut used = [false; 2];
        for host in 1..=8 {
            let first = arrives_at(host, &datagrams[0]);
            assert!(datagrams.iter().all(|datagram| arrives_at(host, datagram) == first));
            used[first] = true;
        }
        assert_eq!(used, [true; 2]);
    }

    #[test]
    fn the_last_shards_keep_every_link_that_does_not_look_like_dtls() {
        let group = Group::bind("127.0.0.1:0".parse().unwrap(), false, MAX_SHARDS, 1).unwrap();
        let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
        for id in [0xfefd_0007, 0xfeff_0000, 0xfefd_0100, 0xfefe_0000, 0xfffd_0000] {
            let datagram = Header { kind: Kind::Link, id, counter: 0 }.encode();
            sender.send_to(&datagram, group.address).unwrap();
            let index = if looks_like_dtls(LinkId(id)) { MAX_SHARDS } else { LinkId(id).shard() };
            assert_eq!(receive(&group.sockets[1 + index]), datagram);
        }
    }

    #[test]
    fn a_second_group_cannot_join_the_first() {
        let first = bind("127.0.0.1:0".parse().unwrap()).unwrap();
        assert_eq!(bind(first.address).unwrap_err().kind(), io::ErrorKind::AddrInUse);
    }
}
