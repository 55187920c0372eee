//! The addresses of `--to` and `--listen`.

use std::net::{Ipv4Addr, SocketAddr};

use pinhole::Error;

/// A name is looked up only when the tunnel starts, which may have to wait for the network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Literal(SocketAddr),
    Named(String, u16),
}

impl Address {
    pub fn parse(text: &str) -> Result<Address, String> {
        let text = text.trim();
        let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
        match (text.parse(), port.parse()) {
            (Ok(address), _) => Ok(Address::Literal(address)),
            // The tunnel takes this for ::1 too, whatever the hosts file says.
            (_, Ok(port)) if host.is_empty() || host.eq_ignore_ascii_case("localhost") => {
                Ok(Address::Literal((Ipv4Addr::LOCALHOST, port).into()))
            }
            (_, Ok(port)) if !host.contains([':', '/']) => Ok(Address::Named(host.into(), port)),
            _ => Err(
                "write it as PORT, HOST:PORT or [IPV6]:PORT, after tcp: or both: if need be; SERVER and ROOM go before this flag"
                    .into(),
            ),
        }
    }

    /// All that it stands for, IPv4 first.
    pub fn resolve(&self) -> Result<Vec<SocketAddr>, Error> {
        match self {
            Address::Literal(address) => Ok(vec![*address]),
            Address::Named(host, port) => Ok(arrange(pinhole::resolve(host)?, *port)),
        }
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Address::Literal(address) => address.fmt(formatter),
            Address::Named(host, port) => write!(formatter, "{host}:{port}"),
        }
    }
}

fn arrange(mut found: Vec<SocketAddr>, port: u16) -> Vec<SocketAddr> {
    found.sort_by_key(SocketAddr::is_ipv6);
    // Debian gives the machine's own name 127.0.1.1, where a game on localhost does not listen.
    if found.iter().any(|address| address.ip().is_loopback()) {
        found.push((Ipv4Addr::LOCALHOST, port).into());
    }
    found.iter_mut().for_each(|address| address.set_port(port));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_games_address_needs_a_port_and_is_on_loopback_unless_told() {
        for (typed, meant) in [
            ("27960", Some("127.0.0.1:27960")),
            (":0", Some("127.0.0.1:0")),
            ("LocalHost:9", Some("127.0.0.1:9")),
            ("0.0.0.0:9", Some("0.0.0.0:9")),
            ("[::1]:9", Some("[::1]:9")),
            ("console.test:9", Some("console.test:9")),
            ("127.0.0.1", None),
            ("::1", None),
            ("70000", None),
        ] {
            assert_eq!(Address::parse(typed).ok().map(|it| it.to_string()).as_deref(), meant);
        }
    }

    #[test]
    fn the_machines_own_name_also_stands_for_localhost() {
        let arranged = |found: &str| format!("{:?}", arrange(vec![found.parse().unwrap()], 9));
        assert_eq!(arranged("127.0.1.1:7840"), "[127.0.1.1:9, 127.0.0.1:9]");
        assert_eq!(arranged("192.0.2.1:7840"), "[192.0.2.1:9]");
    }
}
