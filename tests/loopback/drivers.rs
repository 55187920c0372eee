//! Each driver, and the threads around it, under awkward traffic.

use std::net::{SocketAddr, UdpSocket};
use std::ops::ControlFlow;
use std::time::Duration;

use pinhole::Client;
use pinhole::internal::crypto::Random;
use pinhole::internal::handoff::{Endpoint, Outgoing};
use pinhole::internal::net::{Driver, Group, MmsgDriver, Offload, UringDriver, Waker};
use pinhole::internal::wire::{Handshake, Kind};
use pinhole::server::{Io, Server};

use crate::support::*;

fn dropped(server: &Server, reason: &str) -> u64 {
    get_json(server, "/stats")["drops"][reason].as_u64().unwrap()
}

on_each_driver!(bad_datagrams_are_counted_and_forwarding_goes_on);
fn bad_datagrams_are_counted_and_forwarding_goes_on(io: Io) {
    let server = start_server(|config| config.io = io);
    let [a, b] = room_of(&server, "r", true);
    let stranger = UdpSocket::bind("127.0.0.1:0").unwrap();
    stranger.connect(server.addresses()[0]).unwrap();
    let to_shard = |len: usize| [&[Kind::Link.first_byte(), 1][..], &vec![0; len - 2]].concat();
    let mut other_version =
        Handshake::Hello { cookie: [0; 16], ephemeral: [1; 32], nonce: 0 }.encode(7);
    other_version[0] = 0x21;

    for (datagram, reason) in [
        (vec![], "empty"),
        (to_shard(5), "malformed"),
        (to_shard(1233), "oversized"),
        (to_shard(60_000), "oversized"),
        (to_shard(100), "unknown_id"),
        (other_version, "wrong_version"),
    ] {
        let before = dropped(&server, reason);
        stranger.send(&datagram).unwrap();
        wait_until(reason, || dropped(&server, reason) == before + 1);
    }
    let mut refusal = [0; 200];
    let len = stranger.recv(&mut refusal).unwrap();
    assert_eq!(refusal[..len], pinhole::internal::wire::LinkId(1 << 24).reset());
    let len = stranger.recv(&mut refusal).unwrap();
    assert_eq!(
        Handshake::decode(&refusal[..len]),
        Ok((7, Handshake::Versions { lowest: 1, highest: 1 }))
    );

    let mut random = Random::from_seed(0);
    for round in 0..50_u8 {
        for _ in 0..40 {
            let mut junk = random.bytes::<300>();
            junk[..2].copy_from_slice(&[random.u32() as u8 % 32, round % 3]);
            stranger.send(&junk[..random.u32() as usize % 300]).unwrap();
        }
        a.broadcast(&[round]).unwrap();
        assert_eq!(next_message(&b), [round]);
    }
    assert_eq!(dropped(&server, "misdirected"), 0);
}

on_each_driver!(a_replayed_upload_is_relayed_once);
fn a_replayed_upload_is_relayed_once(io: Io) {
    let server = start_server(|config| config.io = io);
    let [listener] = room_of(&server, "r", true);
    let (socket, mut member) = raw_member(&server, "r", "raw");
    for message in [b"first", b"after"] {
        member.broadcast(std::time::Instant::now(), message).unwrap();
        let upload = member.poll_transmit().unwrap();
        (0..3).for_each(|_| _ = socket.send_to(&upload.bytes, upload.to).unwrap());
        assert_eq!(next_message(&listener), message);
    }
    wait_until("the replays are counted", || dropped(&server, "replayed") >= 4);
    assert_eq!(get_json(&server, "/stats")["shards"][0]["uploads"], 2);
}

on_each_driver!(members_on_different_listeners_share_a_room);
fn members_on_different_listeners_share_a_room(io: Io) {
    let listen = ["127.0.0.1:0", "127.0.0.2:0"].map(|address| address.parse().unwrap());
    let server = start_server(|config| (config.io, config.listen) = (io, listen.into()));
    let join = |index: usize| {
        let options = options("r", &format!("p{index}")).relay_only(true);
        Client::join(&server.addresses()[index].to_string(), options).unwrap()
    };
    let (a, b) = (join(0), join(1));
    b.broadcast(b"ping").unwrap();
    assert_eq!(next_message(&a), b"ping");
    a.broadcast(b"pong").unwrap();
    assert_eq!(next_message(&b), b"pong");
}

/// Gives a driver more than its buffers hold, empty datagrams, and a recipient that cannot be sent to.
fn survives_awkward_batches<D: Driver>(
    burst_len: usize,
    open: impl Fn(Vec<socket2::Socket>, &Waker) -> D,
) {
    let group = Group::bind("127.0.0.1:0".parse().unwrap(), false, 1, 0).unwrap();
    let waker = Waker::new().unwrap();
    let mut driver = open(vec![group.sockets[0].try_clone().unwrap()], &waker);
    let peer = UdpSocket::bind("127.0.0.1:0").unwrap();
    peer.set_read_timeout(Some(PATIENCE)).unwrap();

    let mut received = Vec::new();
    let sent: Vec<Vec<u8>> =
        (0..3000_u16).map(|n| if n % 97 == 0 { vec![] } else { n.to_be_bytes().into() }).collect();
    for burst in sent.chunks(burst_len) {
        for part in burst.chunks(200) {
            part.iter().for_each(|datagram| _ = peer.send_to(datagram, group.address).unwrap());
            // Entering without receiving uses up the ring's buffers.
            (0..20).for_each(|_| driver.wait(Some(Duration::ZERO)).unwrap());
        }
        wait_until("the burst has been read", || {
            driver.wait(Some(Duration::from_millis(5))).unwrap();
            let keep = |from: &Endpoint, datagram: &mut [u8]| {
                assert_eq!(from.remote, peer.local_addr().unwrap());
                received.push(datagram.to_vec());
                if received.len() % 150 == 0 {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            driver.receive(keep).unwrap();
            received.last() == burst.last()
        });
    }
    assert!(received == sent);

    // A wake-up that comes in the middle of a burst must end the next wait.
    sent[1..90].iter().for_each(|datagram| _ = peer.send_to(datagram, group.address).unwrap());
    driver.wait(Some(PATIENCE)).unwrap();
    waker.wake();
    driver.receive(|_, _| ControlFlow::Continue(())).unwrap();
    let asleep_at = std::time::Instant::now();
    driver.wait(Some(PATIENCE)).unwrap();
    assert!(asleep_at.elapsed() < PATIENCE, "the wake-up was lost");

    let [good, bad] =
        [peer.local_addr().unwrap(), SocketAddr::from(([127, 0, 0, 1], 0))].map(Endpoint::from);
    let batch = sent[1..200].iter().zip([&bad, &good].into_iter().cycle());
    assert_eq!(
        driver.send(batch.map(|(bytes, to)| Outgoing { to, bytes, is_on_link: true })).failures,
        100
    );
    for expected in sent[2..200].iter().step_by(2) {
        let mut buffer = [0; 8];
        let len = peer.recv(&mut buffer).unwrap();
        assert_eq!(&buffer[..len], expected);
    }
}

#[test]
fn mmsg_survives_awkward_batches() {
    survives_awkward_batches(300, |sockets, waker| {
        MmsgDriver::new(sockets, waker, Offload::Segmentation).unwrap()
    });
}

#[test]
#[ignore = "needs io_uring, which containers forbid; tools/test runs it"]
fn uring_survives_awkward_batches() {
    survives_awkward_batches(600, |sockets, waker| {
        UringDriver::new(&sockets, waker, Offload::Segmentation).unwrap()
    });
}

/// The kernel counts the threads in iowait only for the whole machine, so this puts more to sleep
/// than all else will ever add up to.
fn sleeps_without_iowait(open: fn(&[socket2::Socket], &Waker) -> UringDriver) {
    const SLEEPERS: usize = 32;
    let start = |_| {
        let (waker, (started, task)) = (Waker::new().unwrap(), std::sync::mpsc::channel());
        let watched = waker.clone();
        let thread = std::thread::spawn(move || {
            let group = Group::bind("127.0.0.1:0".parse().unwrap(), false, 1, 0).unwrap();
            let mut driver = open(&group.sockets[..1], &watched);
            started.send(std::fs::canonicalize("/proc/thread-self").unwrap()).unwrap();
            driver.wait(None).unwrap();
        });
        let stat = task.recv().unwrap().join("stat");
        wait_until("it sleeps", || std::fs::read_to_string(&stat).unwrap().contains(") S "));
        (waker, thread)
    };
    let sleepers: Vec<_> = (0..SLEEPERS).map(start).collect();
    wait_until("the sleepers are not counted as waiting for I/O", || {
        let stat = std::fs::read_to_string("/proc/stat").unwrap();
        let in_iowait = stat.lines().find_map(|line| line.strip_prefix("procs_blocked "));
        in_iowait.unwrap().parse::<usize>().unwrap() < SLEEPERS
    });
    for (waker, thread) in sleepers {
        assert!(!thread.is_finished());
        waker.wake();
        thread.join().unwrap();
    }
}

#[test]
#[ignore = "needs io_uring, which containers forbid; tools/test runs it"]
fn an_idle_ring_is_not_counted_as_iowait() {
    sleeps_without_iowait(|sockets, waker| {
        UringDriver::new(sockets, waker, Offload::Segmentation).unwrap()
    });
}

#[test]
#[ignore = "needs io_uring, which containers forbid; tools/test runs it"]
fn an_idle_ring_is_not_counted_as_iowait_on_older_kernels() {
    sleeps_without_iowait(|sockets, waker| {
        UringDriver::with_poller(sockets, waker, Offload::Segmentation).unwrap()
    });
}

#[test]
#[ignore = "needs io_uring, which containers forbid; tools/test runs it"]
fn uring_survives_awkward_batches_on_older_kernels() {
    survives_awkward_batches(600, |sockets, waker| {
        UringDriver::with_poller(&sockets, waker, Offload::Segmentation).unwrap()
    });
}

#[test]
#[ignore = "needs io_uring, which containers forbid; tools/test runs it"]
fn on_older_kernels_a_datagram_ends_a_sleep_and_an_earlier_wake_up_does_not() {
    let group = Group::bind("127.0.0.1:0".parse().unwrap(), false, 1, 0).unwrap();
    let (waker, nap) = (Waker::new().unwrap(), Duration::from_millis(20));
    let mut driver =
        UringDriver::with_poller(&group.sockets[..1], &waker, Offload::Segmentation).unwrap();
    let mut turn = |timeout| {
        let (asleep_at, mut received) = (std::time::Instant::now(), 0);
        driver.wait(Some(timeout)).unwrap();
        let count = |_: &Endpoint, _: &mut [u8]| {
            received += 1;
            ControlFlow::Continue(())
        };
        driver.receive(count).unwrap();
        (asleep_at.elapsed() >= timeout, received)
    };
    waker.wake();
    assert_eq!(turn(PATIENCE), (false, 0));
    assert!((0..3).any(|_| turn(nap) == (true, 0)), "it never sleeps again");

    std::thread::spawn(move || {
        std::thread::sleep(nap);
        UdpSocket::bind("127.0.0.1:0").unwrap().send_to(b"up", group.address).unwrap();
    });
    assert_eq!(turn(PATIENCE), (false, 1));
}

/// Has the kernel hand over in one piece what was sent in one piece.
#[allow(unsafe_code)]
fn keep_segments_together(socket: &UdpSocket) {
    let (fd, on) = (std::os::fd::AsRawFd::as_raw_fd(socket), 1_i32);
    // SAFETY: the pointer and length describe `on`, which the kernel only reads.
    let status =
        unsafe { libc::setsockopt(fd, libc::SOL_UDP, libc::UDP_GRO, (&raw const on).cast(), 4) };
    assert_eq!(status, 0);
}

fn segments_runs<D: Driver>(open: impl Fn(Vec<socket2::Socket>, &Waker, Offload) -> D) {
    for offload in [Offload::Segmentation, Offload::None] {
        let group = Group::bind("127.0.0.1:0".parse().unwrap(), false, 1, 0).unwrap();
        let waker = Waker::new().unwrap();
        let mut driver = open(vec![group.sockets[0].try_clone().unwrap()], &waker, offload);
        let peers = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let endpoints = peers.each_ref().map(|peer| Endpoint::from(peer.local_addr().unwrap()));
        let receive = |peer: usize| {
            let mut buffer = vec![0; 1 << 16];
            peers[peer].set_read_timeout(Some(PATIENCE)).unwrap();
            let len = peers[peer].recv(&mut buffer).unwrap();
            buffer[..len].to_vec()
        };
        // Each run is a recipient, a length and a count.
        let mut send = |runs: &[(usize, usize, usize)]| {
            let each = runs.iter().flat_map(|&(peer, len, count)| vec![(peer, len); count]);
            let batch: Vec<_> =
                each.enumerate().map(|(n, (peer, len))| (peer, vec![n as u8; len])).collect();
            let outgoing = batch.iter().map(|(peer, bytes)| Outgoing {
                to: &endpoints[*peer],
                bytes,
                is_on_link: true,
            });
            assert_eq!(driver.send(outgoing).failures, 0);
            batch
        };
        for runs in [
            &[(0, 1000, 5), (0, 300, 1)][..],
            &[(0, 500, 2), (0, 100, 2), (0, 900, 2), (0, 0, 2), (0, 1, 3)],
            &[(0, 700, 3), (1, 700, 3), (0, 700, 1), (1, 700, 1), (0, 20, 1)],
            &[(0, 100, 130), (1, 100, 3)],
            &[(1, 1232, 66)],
        ] {
            for (peer, bytes) in send(runs) {
                assert!(receive(peer) == bytes, "{offload:?}, {runs:?}");
            }
        }

        keep_segments_together(&peers[2]);
        let datagrams: Vec<_> =
            send(&[(2, 1000, 5), (2, 300, 1)]).into_iter().map(|it| it.1).collect();
        let pieces = if offload == Offload::None { datagrams } else { vec![datagrams.concat()] };
        pieces.into_iter().for_each(|piece| assert!(receive(2) == piece, "{offload:?}"));
    }
}

#[test]
fn mmsg_segments_runs_only_if_asked_and_they_arrive_whole() {
    segments_runs(|sockets, waker, offload| MmsgDriver::new(sockets, waker, offload).unwrap());
}

#[test]
#[ignore = "needs io_uring, which containers forbid; tools/test runs it"]
fn uring_segments_runs_only_if_asked_and_they_arrive_whole() {
    segments_runs(|sockets, waker, offload| UringDriver::new(&sockets, waker, offload).unwrap());
}
