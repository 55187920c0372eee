//! Reading a certificate and its key from PEM files. No message tells anything of a key's contents.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::der::Decode;

use crate::server::error::ServerError;

/// In bytes, far more than any chain.
const MAX_FILE: u64 = 1 << 20;

const DAMAGED: &str = "is damaged or cut short; copy it again";

#[derive(Clone, PartialEq, Eq)]
pub(in crate::server) struct CertificateFiles {
    pub chain: PathBuf,
    /// It may be the same file.
    pub key: PathBuf,
}

pub(in crate::server) struct Certificate {
    pub(super) files: CertificateFiles,
    pub(super) chain: Vec<CertificateDer<'static>>,
    pub(super) config: Arc<ServerConfig>,
    pub expires: SystemTime,
}

impl CertificateFiles {
    pub fn load(&self) -> Result<Certificate, ServerError> {
        let in_chain = |fault: String| ServerError::Tls(self.chain.clone(), fault);
        let in_key = |fault: String| ServerError::Tls(self.key.clone(), fault);
        let chain = read(&self.chain).and_then(|text| chain(&text)).map_err(in_chain)?;
        let expires = expiry(&chain[0]).ok_or_else(|| in_chain(DAMAGED.into()))?;
        let key = read(&self.key).and_then(|text| key(&text)).map_err(in_key)?;

        #[allow(
            deprecated,
            reason = "ring has no post-quantum exchange, but this TLS carries no secret in the clear"
        )]
        let builder =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()
                .expect("ring supports the default versions")
                .with_no_client_auth();
        let config = builder.with_single_cert(chain.clone(), key).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => in_key(format!(
                "does not hold the key of the first certificate in {:?}; give the two files of one \
                 certificate, with the server's own first in the chain",
                self.chain
            )),
            rustls::Error::InvalidCertificate(why) => in_chain(format!(
                "holds a certificate that cannot be used ({why}); give one of X.509 version 3"
            )),
            _ => in_key(
                "holds a key that is damaged or of a kind that cannot be used; use ECDSA with P-256 \
                 or P-384, or RSA of 2,048 to 4,096 bits"
                    .into(),
            ),
        })?;
        Ok(Certificate { files: self.clone(), chain, config: config.into(), expires })
    }
}

fn read(path: &Path) -> Result<String, String> {
    let unreadable = |error: std::io::Error| match error.kind() {
        ErrorKind::PermissionDenied => {
            "cannot be read; let the server's user read it, and enter the folders above it".into()
        }
        _ => format!("cannot be read: {error}; check the path"),
    };
    // A pipe would block, and could not be read a second time.
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE {
        return Err("is not a regular file of up to 1 MiB; check the path".into());
    }
    let bytes = fs::read(path).map_err(unreadable)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    // Files that were joined with `cat` may lack a line break between them, or keep a byte order mark
    // there, and YAML indents them. Any of these would make the parser pass over a section in silence.
    let text = text.replace("-----BEGIN", "\n-----BEGIN");
    Ok(text.lines().flat_map(|line| [line.trim().trim_end_matches('\u{feff}'), "\n"]).collect())
}

fn chain(text: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    let fault = match chain {
        Ok(chain) if chain.len() != text.matches("BEGIN CERTIFICATE-").count() => DAMAGED,
        Ok(chain) if !chain.is_empty() => return Ok(chain),
        Err(_) => DAMAGED,
        Ok(_) if text.contains("PRIVATE KEY-----") => {
            "holds a key and no certificate; the key belongs in tls_key_file"
        }
        Ok(_) => {
            "holds no `-----BEGIN CERTIFICATE-----`; give the chain as PEM, such as certbot's fullchain.pem"
        }
    };
    Err(fault.into())
}

fn key(text: &str) -> Result<PrivateKeyDer<'static>, String> {
    let fault = match PrivateKeyDer::from_pem_slice(text.as_bytes()) {
        Ok(key) => return Ok(key),
        Err(_) if text.contains("ENCRYPTED") => {
            "holds a key with a passphrase; write a copy without it, with `openssl pkey`"
        }
        Err(pem::Error::NoItemsFound) => {
            "holds no private key as PEM; name one in tls_key_file, such as certbot's privkey.pem"
        }
        Err(_) => DAMAGED,
    };
    Err(fault.into())
}

/// rustls does not give this out.
fn expiry(certificate: &[u8]) -> Option<SystemTime> {
    let not_after =
        x509_cert::Certificate::from_der(certificate).ok()?.tbs_certificate().validity().not_after;
    Some(SystemTime::UNIX_EPOCH + not_after.to_unix_duration())
}
