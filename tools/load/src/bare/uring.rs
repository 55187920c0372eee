//! The baseline: a relay as one would write it on `tokio-uring`, a receive and its sends per task.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use anyhow::Context;
use tokio_uring::Runtime;
use tokio_uring::net::UdpSocket;

use super::{BUFFER_LEN, Routes};

/// The crate has no multishot receive, so only concurrent tasks let one system call carry a batch.
const TASKS: usize = 32;

pub(super) fn relay(
    open: impl FnOnce() -> io::Result<std::net::UdpSocket>,
    routes: Routes,
) -> anyhow::Result<()> {
    let runtime = Runtime::new(&tokio_uring::builder()).context("io_uring is not available")?;
    runtime.block_on(async {
        let (socket, routes) =
            (Rc::new(UdpSocket::from_std(open()?)), Rc::new(RefCell::new(routes)));
        let tasks =
            [(); TASKS].map(|()| tokio_uring::spawn(forward(socket.clone(), routes.clone())));
        for task in tasks {
            task.await??;
        }
        Ok(())
    })
}

async fn forward(socket: Rc<UdpSocket>, routes: Rc<RefCell<Routes>>) -> io::Result<()> {
    let (mut buffer, mut recipients) = (Vec::with_capacity(BUFFER_LEN), Vec::new());
    loop {
        let received;
        buffer.clear();
        (received, buffer) = socket.recv_from(buffer).await;
        routes.borrow_mut().route(received?.1, &buffer, |to| recipients.push(to));
        for to in recipients.drain(..) {
            let sent;
            (sent, buffer) = socket.send_to(buffer, to).await;
            sent?;
        }
    }
}
