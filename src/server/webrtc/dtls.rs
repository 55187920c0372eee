//! DTLS 1.2 by `dimpl`, taken up after a cookie exchange that kept no state.
//!
//! The library's own exchange needs a session before the address is proven, and its cookie does not name
//! the address. So the gateway does that exchange. A new session is then shown a first hello, which brings
//! its message numbers to where the client's are, and is made to compute the cookie that the client has.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use dimpl::crypto::{CryptoProvider, HmacProvider, rust_crypto};
use dimpl::{Config, CryptoError, Dtls, HashAlgorithm, Output};

use super::certificate::Certificate;
use super::hello::{DtlsCookie, first_hello};
use crate::wire::MAX_DATAGRAM;

/// What a record adds to its contents at most: its header, and AES-GCM's nonce and tag.
pub(super) const RECORD_OVERHEAD: usize = 13 + 8 + 16;

/// Browsers repeat their own flights sooner, which has ours repeated too.
const FIRST_RESEND: Duration = Duration::from_millis(250);

/// Datagrams that may wait for an earlier one. A browser's longest flight has two.
const MAX_WAITING: usize = 8;

thread_local! {
    /// Is set only during [`Session::guarded`].
    static PROVEN_COOKIE: Cell<Option<DtlsCookie>> = const { Cell::new(None) };
}

/// The library calls `hmac_sha256` for its cookies alone, and `hmac` for its keys.
#[derive(Debug)]
struct WithProvenCookie;

impl HmacProvider for WithProvenCookie {
    fn hmac_sha256(&self, key: &[u8], data: &[u8]) -> Result<DtlsCookie, CryptoError> {
        let compute = || rust_crypto::default_provider().hmac_provider.hmac_sha256(key, data);
        PROVEN_COOKIE.get().map_or_else(compute, Ok)
    }

    fn hmac(
        &self,
        hash: HashAlgorithm,
        key: &[u8],
        data: &[u8],
        out: &mut [u8],
    ) -> Result<usize, CryptoError> {
        rust_crypto::default_provider().hmac_provider.hmac(hash, key, data, out)
    }
}

/// Building it tests every cipher, which takes milliseconds.
static CONFIG: LazyLock<Arc<Config>> = LazyLock::new(|| {
    let provider =
        CryptoProvider { hmac_provider: &WithProvenCookie, ..rust_crypto::default_provider() };
    let config = Config::builder()
        .with_crypto_provider(provider)
        // Nobody has told us its fingerprint. The handshake inside the channel proves the member.
        .require_client_certificate(false)
        .mtu(MAX_DATAGRAM)
        .max_queue_rx(MAX_WAITING)
        .flight_start_rto(FIRST_RESEND);
    config.build().expect("the settings are valid").into()
});

/// Why a datagram was not taken.
#[derive(Debug)]
pub(super) enum Fault {
    Refused,
    /// The library has panicked, and the session must not be used again.
    Broken,
}

pub(super) struct Session {
    pub dtls: Dtls,
    pub cookie: DtlsCookie,
}

impl Session {
    /// A session that awaits the hello with this cookie, which the caller has checked.
    pub fn accept(now: Instant, certificate: &Certificate, cookie: DtlsCookie) -> Session {
        let mut dtls = Dtls::new_12(CONFIG.clone(), certificate.0.clone(), now);
        dtls.handle_timeout(now).expect("no timer runs yet");
        let mut session = Session { dtls, cookie };
        session.handle(&first_hello()).expect("the hello is well formed");
        while let Output::Packet(_) = session.dtls.poll_output(&mut [0; MAX_DATAGRAM]) {}
        session
    }

    pub fn handle(&mut self, datagram: &[u8]) -> Result<(), Fault> {
        self.guarded(|dtls| dtls.handle_packet(datagram))
    }

    pub fn handle_timeout(&mut self, now: Instant) -> Result<(), Fault> {
        self.guarded(|dtls| dtls.handle_timeout(now))
    }

    /// Both calls parse what strangers have sent, and a fault in the library must not end everybody's
    /// rooms. Tests and the fuzzer, which have debug assertions, still see it.
    fn guarded<E>(&mut self, call: impl FnOnce(&mut Dtls) -> Result<(), E>) -> Result<(), Fault> {
        PROVEN_COOKIE.set(Some(self.cookie));
        let outcome = catch_unwind(AssertUnwindSafe(|| call(&mut self.dtls)));
        PROVEN_COOKIE.set(None);
        debug_assert!(outcome.is_ok(), "dimpl has panicked");
        outcome.map_err(|_| Fault::Broken)?.map_err(|_| Fault::Refused)
    }
}
