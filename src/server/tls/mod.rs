//! TLS on the TCP port: the operator's certificate, its renewal, and the handshakes.

mod acceptor;
mod certificate;
mod renewal;

pub(super) use acceptor::{TlsAcceptor, starts_tls};
pub(super) use certificate::{Certificate, CertificateFiles};
pub(super) use renewal::CurrentCertificate;
