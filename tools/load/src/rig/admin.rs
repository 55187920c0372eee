//! pinhole's counters and health, from its admin address.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;

/// Longer than the server waits for its own threads.
const TIMEOUT: Duration = Duration::from_secs(10);

pub fn stats(admin: SocketAddr) -> anyhow::Result<Value> {
    Ok(serde_json::from_str(&body(admin, "/stats")?)?)
}

pub fn body(admin: SocketAddr, path: &str) -> anyhow::Result<String> {
    let response = get(admin, path)?;
    let (_, body) =
        response.split_once("\r\n\r\n").with_context(|| format!("{path} gave no answer"))?;
    Ok(body.into())
}

/// A node is not until it has joined its cluster.
pub fn is_healthy(admin: SocketAddr) -> bool {
    get(admin, "/healthz").is_ok_and(|response| response.split(' ').nth(1) == Some("200"))
}

/// HTTP/1.0 has no chunks and ends the body by closing, so it needs no client library.
fn get(admin: SocketAddr, path: &str) -> anyhow::Result<String> {
    let mut stream = TcpStream::connect_timeout(&admin, TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    Ok(response)
}
