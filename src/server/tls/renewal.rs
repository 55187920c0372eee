//! The certificate in use, and replacing it when its files change.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::certificate::Certificate;
use crate::server::accept::unless_panicked;

/// How often the files are read. Their contents are compared, since a time of change tells nothing of
/// a symbolic link further up the path, or of a permission that has been mended.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// Connections that are open keep the certificate with which they began.
#[derive(Default)]
pub(in crate::server) struct CurrentCertificate(Mutex<Option<Arc<Certificate>>>);

impl CurrentCertificate {
    pub fn get(&self) -> Option<Arc<Certificate>> {
        self.0.lock().clone()
    }

    pub fn set(&self, new: Option<Certificate>) {
        replace(&mut self.0.lock(), new);
    }

    pub(super) async fn watch(&self) -> Infallible {
        // The fault of the last check, and whether it has been logged.
        let mut last: Option<(String, bool)> = None;
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            last = match (self.renew().await, last) {
                (Ok(()), _) => None,
                // The two files are replaced one after the other, so a fault counts only if it stays.
                (Err(fault), Some((before, is_logged))) if fault == before => {
                    if !is_logged {
                        tracing::warn!("the old TLS certificate stays: {fault}");
                    }
                    Some((fault, true))
                }
                (Err(fault), _) => Some((fault, false)),
            };
        }
    }

    async fn renew(&self) -> Result<(), String> {
        let Some(old) = self.get() else { return Ok(()) };
        let files = old.files.clone();
        let loaded = unless_panicked(tokio::task::spawn_blocking(move || files.load()).await);
        let mut current = self.0.lock();
        // A reload may have come meanwhile, with other files.
        if let Some(loaded) = loaded
            && current.as_ref().is_some_and(|current| Arc::ptr_eq(current, &old))
        {
            replace(&mut current, Some(loaded.map_err(|error| error.to_string())?));
        }
        Ok(())
    }
}

fn replace(current: &mut Option<Arc<Certificate>>, new: Option<Certificate>) {
    match (&current, &new) {
        (None, None) => {}
        // Keeping it keeps the sessions that clients can resume.
        (Some(old), Some(new)) if old.files == new.files && old.chain == new.chain => return,
        (Some(_), None) => tracing::warn!("the TCP port no longer takes TLS"),
        (_, Some(Certificate { files, expires: time, .. })) => {
            let (file, expires) = (&files.chain, humantime::format_rfc3339_seconds(*time));
            match *time < SystemTime::now() {
                true => {
                    tracing::warn!(?file, %expires, "the TLS certificate has expired; renew it")
                }
                false => tracing::info!(?file, %expires, "loaded the TLS certificate"),
            }
        }
    }
    *current = new.map(Arc::new);
}
