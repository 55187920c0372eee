//! The floor for the XDP drivers: pinhole's own driver, with nothing above it.

use std::net::SocketAddr;
use std::ops::ControlFlow;

use pinhole::internal::handoff::{Endpoint, Outgoing};
use pinhole::internal::net::xdp::{Directions, Xdp, XdpDriver};
use pinhole::internal::net::{Driver, Group, MmsgDriver, Offload, Waker};

use super::Routes;

/// Copies in a batch, as in a shard's.
const BATCH: usize = 4096;

pub(super) fn relay(
    listen: SocketAddr,
    directions: Directions,
    mut routes: Routes,
) -> anyhow::Result<()> {
    let group = Group::bind(listen, false, 1, 0)?;
    let (_cards, mut shares, resolver) = Xdp::open(directions, &[], vec![listen], 1)?;
    std::thread::spawn(|| resolver.run());
    let sockets =
        MmsgDriver::new(vec![group.sockets[1].try_clone()?], &Waker::new()?, Offload::None)?;
    let mut driver = XdpDriver::new(sockets, shares.remove(0))?;
    let (mut bytes, mut copies) = (Vec::new(), Vec::new());
    loop {
        driver.receive(|from, datagram| {
            let place = bytes.len()..bytes.len() + datagram.len();
            bytes.extend_from_slice(datagram);
            routes.route(from.remote, datagram, |to| {
                copies.push((Endpoint::from(to), place.clone()))
            });
            if copies.len() < BATCH { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        driver.send(copies.iter().map(|(to, place)| Outgoing {
            to,
            bytes: &bytes[place.clone()],
            is_on_link: true,
        }));
        bytes.clear();
        copies.clear();
        driver.wait(None)?;
    }
}
