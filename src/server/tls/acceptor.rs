//! TLS handshakes. They have a thread of their own, since each takes a signature and anyone can ask
//! for one: a flood of them holds up no member whose connection is open.

use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_rustls::server::TlsStream;

use super::renewal::CurrentCertificate;
use crate::server::accept::unless_panicked;
use crate::wire::MAX_DATAGRAM;

/// The type of TLS's first record. No HTTP request begins with this byte.
const HANDSHAKE_RECORD: u8 = 22;

/// Bytes that TLS may hold for a slow reader. They cannot be dropped any more, so they are few.
const SEND_BUFFER: usize = 4 * MAX_DATAGRAM;

/// Waits for the first byte, and leaves it unread.
pub(in crate::server) async fn starts_tls(socket: &TcpStream) -> bool {
    let mut first = [0];
    socket.peek(&mut first).await.is_ok() && first == [HANDSHAKE_RECORD]
}

pub(in crate::server) struct TlsAcceptor {
    certificate: Arc<CurrentCertificate>,
    thread: Handle,
    _stop: oneshot::Sender<()>,
}

impl TlsAcceptor {
    /// Also gives the work of its thread, which watches the certificate's files too. That returns once
    /// the acceptor has been dropped.
    pub fn new(
        certificate: Arc<CurrentCertificate>,
    ) -> io::Result<(TlsAcceptor, impl FnOnce() -> io::Result<()>)> {
        let runtime = Builder::new_current_thread().enable_time().build()?;
        let (stop, stopped) = oneshot::channel();
        let thread = runtime.handle().clone();
        let acceptor = TlsAcceptor { certificate: certificate.clone(), thread, _stop: stop };
        let run = move || {
            runtime.block_on(async {
                tokio::select! {
                    never = certificate.watch() => match never {},
                    _ = stopped => {}
                }
            });
            // Dropping it would wait for a disk that hangs.
            runtime.shutdown_background();
            Ok(())
        };
        Ok((acceptor, run))
    }

    /// `None` if the handshake fails, or if there is no certificate. Dropping the future ends the
    /// handshake, so the limits on greetings bound how many there are.
    pub async fn accept(&self, socket: TcpStream) -> Option<TlsStream<TcpStream>> {
        let acceptor = tokio_rustls::TlsAcceptor::from(self.certificate.get()?.config.clone());
        let mut handshake = JoinSet::new();
        handshake.spawn_on(acceptor.accept(socket), &self.thread);
        let mut stream = unless_panicked(handshake.join_next().await?)?.ok()?;
        stream.get_mut().1.set_buffer_limit(Some(SEND_BUFFER));
        Some(stream)
    }
}
