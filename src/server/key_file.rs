//! The server's long-term key: 64 hexadecimal digits in a file that only its owner can read.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use hex::FromHex;

use super::ServerError;
use crate::crypto::{KeyPair, Random};

const FILE_NAME: &str = "server.key";

pub(super) fn load_or_create(state_dir: &Path) -> Result<KeyPair, ServerError> {
    let path = state_dir.join(FILE_NAME);
    let contents = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            create(state_dir, &path).and_then(|()| fs::read(&path))
        }
        read => read,
    };
    let contents = contents.map_err(|error| ServerError::KeyFile(path.clone(), error))?;
    let digits = String::from_utf8_lossy(&contents);
    let private = <[u8; 32]>::from_hex(digits.trim_start_matches('\u{feff}').trim());
    private.map(KeyPair::new).map_err(|_| ServerError::BadKey(path))
}

/// The file appears whole or not at all, and a server that starts at the same moment keeps its own.
fn create(state_dir: &Path, path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(state_dir)?;
    // Temporary files are made with mode 0600.
    let mut file = tempfile::NamedTempFile::new_in(state_dir)?;
    writeln!(file, "{}", hex::encode(Random::from_os().bytes::<32>()))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}
