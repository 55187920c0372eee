//! The ports of `--to`, `--listen` and `--lan`, as they are typed and as an invitation names them.

use std::net::{Ipv4Addr, SocketAddrV4};

use pinhole::tunnel::{Forwarding, MAX_PORTS, Port, Protocol};
use pinhole::{Error, Invitation};

use super::address::Address;

/// In an invitation, what precedes an address of `--lan`.
const DISCOVERY: &str = "lan:";

/// One argument of `--to` or `--listen`: a port, or a range of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    protocol: Protocol,
    addresses: Vec<Address>,
}

impl Range {
    pub fn parse(text: &str) -> Result<Range, String> {
        let (protocol, text) = Protocol::split(text.trim());
        let (host, ports) = text.split_at(text.rfind(':').map_or(0, |colon| colon + 1));
        let range = ports.split_once('-').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        let addresses = match range {
            None => vec![Address::parse(text)?],
            Some((first @ 1_u16.., last)) if (1..=MAX_PORTS).contains(&(first..=last).len()) => {
                let each = (first..=last).map(|port| Address::parse(&format!("{host}{port}")));
                each.collect::<Result<_, _>>()?
            }
            Some(_) => {
                return Err(format!(
                    "a range goes upwards from 1 or more, and has at most {MAX_PORTS} ports"
                ));
            }
        };
        Ok(Range { protocol, addresses })
    }
}

/// An argument of `--lan`.
pub fn parse_discovery(text: &str) -> Result<SocketAddrV4, String> {
    let port = text.trim().parse().map(|port| SocketAddrV4::new(Ipv4Addr::BROADCAST, port));
    port.or_else(|_| text.trim().parse()).map_err(|_| {
        "write it as PORT for a broadcast, or as GROUP:PORT for an IPv4 multicast; SERVER and ROOM go before this flag".into()
    })
}

fn discovery_text(address: &SocketAddrV4) -> String {
    if address.ip().is_broadcast() { address.port().to_string() } else { address.to_string() }
}

/// All that one end is asked to carry.
#[derive(Clone, Default)]
pub struct Ports {
    pub ranges: Vec<Range>,
    pub lan: Option<Vec<SocketAddrV4>>,
    pub or_any_port: bool,
}

impl Ports {
    /// What an invitation names. It can name nothing but ports of loopback.
    pub fn of(invitation: &Invitation) -> Result<Ports, Error> {
        let unreadable = Error::Invitation(
            "names a port that this release cannot read; upgrade, or join by its code",
        );
        let mut ports =
            Ports { ranges: Vec::new(), lan: invitation.lan().then(Vec::new), or_any_port: true };
        for item in invitation.ports() {
            let read = match item.strip_prefix(DISCOVERY) {
                Some(address) => {
                    parse_discovery(address).map(|it| ports.lan.get_or_insert_default().push(it))
                }
                None if Protocol::split(item).1.contains(':') => return Err(unreadable),
                None => Range::parse(item).map(|range| ports.ranges.push(range)),
            };
            read.map_err(|_| unreadable.clone())?;
        }
        Ok(ports)
    }

    /// Has guests listen on the game's own ports, since many games assume them.
    pub fn add_to(&self, invitation: Invitation, to: &[Port]) -> Result<Invitation, Error> {
        let ranges = runs(to)
            .map(|run| format!("{}:{}{}", run[0].protocol, run[0].address.port(), end_of(run)));
        let discovery = self.discovery().map(|address| format!("{DISCOVERY}{address}"));
        invitation.with_lan(self.lan.is_some()).with_ports(ranges.chain(discovery))
    }

    /// The same as flags of a guest's command.
    pub fn flags(&self, to: &[Port]) -> Vec<String> {
        let mut to = to.to_vec();
        to.iter_mut().for_each(|port| port.address.set_ip(Ipv4Addr::LOCALHOST.into()));
        let mut flags = vec!["--listen".to_owned()];
        flags.extend(to.iter().map(Port::to_string));
        flags.extend(self.lan.iter().map(|_| "--lan".into()).chain(self.discovery()));
        flags.push("--or-any-port".into());
        flags
    }

    fn discovery(&self) -> impl Iterator<Item = String> {
        self.lan.iter().flatten().map(discovery_text)
    }

    pub fn addresses(&self) -> impl Iterator<Item = (Protocol, &Address)> {
        self.ranges.iter().flat_map(|range| range.addresses.iter().map(|it| (range.protocol, it)))
    }

    /// Part of what makes two commands the same.
    pub fn identity(&self) -> Vec<String> {
        let text = |(protocol, address): (Protocol, &Address)| match protocol {
            Protocol::Udp => address.to_string(),
            _ => format!("{protocol}:{address}"),
        };
        self.addresses().map(text).collect()
    }

    pub fn resolve(&self) -> Result<Forwarding, Error> {
        let all = self.lan.iter().cloned().fold(Forwarding::new(), Forwarding::lan);
        self.addresses().try_fold(all.or_any_port(self.or_any_port), |all, (protocol, address)| {
            Ok(all.port(protocol, address.resolve()?))
        })
    }
}

/// The ports for a person to read, with consecutive ones as ranges.
pub fn list(ports: &[Port]) -> String {
    Vec::from_iter(runs(ports).map(|run| format!("{}{}", run[0], end_of(run)))).join(", ")
}

fn runs(ports: &[Port]) -> impl Iterator<Item = &[Port]> {
    ports.chunk_by(|one, next| {
        (one.protocol, one.address.ip(), one.address.port().checked_add(1))
            == (next.protocol, next.address.ip(), Some(next.address.port()))
    })
}

fn end_of(run: &[Port]) -> String {
    run[1..].last().map(|last| format!("-{}", last.address.port())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_may_have_a_protocol_a_host_and_a_range() {
        for (typed, meant) in [
            ("7", Some("127.0.0.1:7")),
            ("udp:7", Some("127.0.0.1:7")),
            (" TCP:7 ", Some("tcp:127.0.0.1:7")),
            ("both:[::1]:7-8", Some("both:[::1]:7 both:[::1]:8")),
            ("my-pc:65534-65535", Some("my-pc:65534 my-pc:65535")),
            ("tcp:my-pc:7-7", Some("tcp:my-pc:7")),
            ("8-7", None),
            ("0-1", None),
            ("1-65", None),
            ("7-", None),
            ("tcp:", None),
            ("tcp://7", None),
        ] {
            let ports =
                Range::parse(typed).map(|it| Ports { ranges: vec![it], ..Ports::default() });
            assert_eq!(ports.ok().map(|it| it.identity().join(" ")).as_deref(), meant, "{typed}");
        }
    }

    #[test]
    fn an_invitation_cannot_make_a_guest_listen_beyond_loopback() {
        let read =
            |item| Ports::of(&Invitation::new("a", "r").unwrap().with_ports([item]).unwrap());
        assert_eq!(read("tcp:80").unwrap().identity(), ["tcp:127.0.0.1:80"]);
        assert!(
            ["tcp:0.0.0.0:80", "0.0.0.0:80", "pc:80", "sctp:80"].iter().all(|it| read(it).is_err())
        );
    }
}
