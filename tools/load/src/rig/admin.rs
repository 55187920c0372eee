//! pinhole's counters, from its admin address.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;

/// Longer than the server waits for its own threads.
const TIMEOUT: Duration = Duration::from_secs(10);

/// HTTP/1.0 has no chunks and ends the body by closing, so it needs no client library.
pub fn stats(admin: SocketAddr) -> anyhow::Result<Value> {
    let mut stream = TcpStream::connect_timeout(&admin, TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(b"GET /stats HTTP/1.0\r\n\r\n")?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    let (_, body) = response.split_once("\r\n\r\n").context("/stats gave no answer")?;
    Ok(serde_json::from_str(body)?)
}
