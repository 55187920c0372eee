//! Where a WebSocket goes, and what wraps its connection.

use std::io::{Read, Write};
use std::net::SocketAddr;

use tungstenite::http::Uri;

use super::Connection;
use crate::Error;
use crate::client::resolve::look_up;

/// A TCP connection, perhaps under TLS.
pub trait Pipe: Read + Write + Send {}
impl<T: Read + Write + Send> Pipe for T {}

pub struct Place {
    pub uri: Uri,
    pub addresses: Vec<SocketAddr>,
    /// The user has named it, and should hear why it fails.
    pub named: bool,
    tls: Option<tls::Tls>,
}

impl Place {
    /// The server's own TCP port, which has the number of its UDP port.
    pub fn beside(addresses: Vec<SocketAddr>) -> Place {
        let bare = SocketAddr::new(addresses[0].ip(), addresses[0].port());
        let uri = format!("ws://{bare}/").parse().expect("an address makes a valid URL");
        Place { uri, addresses, named: false, tls: None }
    }

    /// Reads a `ws://` or `wss://` URL and looks its host up.
    pub fn at(url: &str) -> Result<Place, Error> {
        let invalid = || {
            Error::Address(format!(
                "{url:?} is not a WebSocket's address; write it as wss://host/path or ws://host:port"
            ))
        };
        let uri: Uri = url.trim().parse().map_err(|_| invalid())?;
        let host = uri.host().ok_or_else(invalid)?.trim_matches(['[', ']']);
        let (default_port, tls) = match uri.scheme_str() {
            Some("ws") => (80, None),
            Some("wss") => (443, Some(tls::Tls::new(host)?)),
            _ => return Err(invalid()),
        };
        // A port that is out of range is read as no port at all.
        let after_host =
            uri.authority().and_then(|authority| authority.as_str().rsplit(']').next());
        if uri.port().is_none() && after_host.is_some_and(|rest| rest.contains(':')) {
            return Err(invalid());
        }
        Ok(Place {
            addresses: look_up(host, uri.port_u16().unwrap_or(default_port))?,
            named: true,
            tls,
            uri,
        })
    }

    pub fn wrap(&self, connection: Connection) -> Result<Box<dyn Pipe>, String> {
        match &self.tls {
            Some(tls) => tls.wrap(connection),
            None => Ok(Box::new(connection)),
        }
    }
}

#[cfg(feature = "tls")]
mod tls {
    use std::sync::Arc;

    use rustls::pki_types::ServerName;
    use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

    use super::{Connection, Error, Pipe};

    pub struct Tls(Arc<ClientConfig>, ServerName<'static>);

    impl Tls {
        pub fn new(host: &str) -> Result<Tls, Error> {
            let name = ServerName::try_from(host.to_owned());
            let name = name.map_err(|_| {
                Error::Address(format!("{host:?} is not a name that TLS can check"))
            })?;
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            #[allow(
                deprecated,
                reason = "ring has no post-quantum exchange, but this TLS only carries sealed datagrams"
            )]
            let config = ClientConfig::builder_with_provider(
                rustls::crypto::ring::default_provider().into(),
            )
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
            Ok(Tls(config.into(), name))
        }

        pub fn wrap(&self, connection: Connection) -> Result<Box<dyn Pipe>, String> {
            let session = ClientConnection::new(self.0.clone(), self.1.clone())
                .map_err(|error| error.to_string())?;
            Ok(Box::new(StreamOwned::new(session, connection)))
        }
    }
}

#[cfg(not(feature = "tls"))]
mod tls {
    use super::{Connection, Error, Pipe};

    pub enum Tls {}

    impl Tls {
        pub fn new(_host: &str) -> Result<Tls, Error> {
            Err(Error::Address(
                "this build has no TLS; use ws://, or turn on pinhole's feature `tls`".into(),
            ))
        }

        pub fn wrap(&self, _connection: Connection) -> Result<Box<dyn Pipe>, String> {
            match *self {}
        }
    }
}
