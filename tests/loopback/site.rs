//! A server that can be reloaded and restarted, and HTTP written by hand.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;

use pinhole::server::{Config, Server};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// A server's settings and state directory, which outlive it.
pub struct Site {
    pub config: Config,
    _state_dir: TempDir,
}

impl Site {
    /// A test that restarts it gives an address that no other binds, so that its port stays free.
    pub fn at(ip: &str) -> Site {
        let state_dir = TempDir::new().unwrap();
        let mut config = Config::new(state_dir.path());
        config.listen = vec![SocketAddr::new(ip.parse().unwrap(), 0)];
        (config.admin, config.shards) = (Some("127.0.0.1:0".parse().unwrap()), 2);
        Site { config, _state_dir: state_dir }
    }

    pub fn start(&mut self) -> Server {
        let server = Server::start(&self.config).unwrap();
        self.config.listen = server.addresses();
        server
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.config.state_dir.join(name)
    }

    pub fn stored(&self, name: &str) -> Value {
        std::fs::read(self.file(name))
            .map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap())
    }
}

pub fn connect(address: SocketAddr) -> TcpStream {
    let connection = TcpStream::connect(address).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    connection
}

/// Sends a request such as `GET /rooms` with these header lines, exactly as they are.
pub fn send_request(admin: SocketAddr, request: &str, headers: &[&str]) -> TcpStream {
    let mut connection = connect(admin);
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    connection.write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n").as_bytes()).unwrap();
    connection
}

/// The status and the body.
pub fn read_answer(mut connection: TcpStream) -> (u16, String) {
    let mut answer = String::new();
    connection.read_to_string(&mut answer).unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
}

pub fn call(server: &Server, request: &str, headers: &[&str]) -> (u16, String) {
    read_answer(send_request(server.admin_address().unwrap(), request, headers))
}

/// The value of one series of `/metrics`, named with its labels.
pub fn metric(server: &Server, series: &str) -> f64 {
    sample(&call(server, "GET /metrics", &[]).1, series)
}

pub fn sample(metrics: &str, series: &str) -> f64 {
    let value = metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {series} in {metrics}")).parse().unwrap()
}
