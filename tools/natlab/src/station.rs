//! How a switch recognises a host's packets.

use std::net::Ipv4Addr;

use crate::subnet::Subnet;

/// Node numbers up to here belong to routers.
const RESERVED_NODES: u8 = 10;
/// Each host owns two node numbers, and all must fit in one /24.
const MAX_HOSTS: u8 = 120;

/// A host's number in its lab, from 1 to `MAX_HOSTS`, from which its names and addresses follow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HostId(u8);

impl HostId {
    pub fn new(number: u8) -> Self {
        assert!(number <= MAX_HOSTS, "natlab: a lab holds at most {MAX_HOSTS} hosts");
        Self(number)
    }

    /// The host's number in whichever subnet it is in.
    pub fn node(self) -> u8 {
        RESERVED_NODES + self.0
    }

    pub fn second_node(self) -> u8 {
        self.node() + MAX_HOSTS
    }

    pub fn mac(self) -> String {
        format!("02:00:00:00:00:{:02x}", self.0)
    }

    /// The switch's end of the host's cable.
    pub fn port(self) -> String {
        format!("host{}", self.0)
    }

    /// Matches packets as they leave this host.
    pub fn departing(self) -> String {
        format!("iifname {}", self.port())
    }

    /// Matches packets about to reach this host, but not others that the switch floods its way.
    pub fn arriving(self) -> String {
        format!("oifname {} ether daddr {}", self.port(), self.mac())
    }
}

/// A host at its present site.
pub(crate) struct Station {
    pub id: HostId,
    pub name: String,
    pub subnet: Subnet,
    /// The public address of the site's NAT, if it has one.
    pub nat: Option<Ipv4Addr>,
}

impl Station {
    /// Matches this host's packets to `receiver`: one match for each IP version.
    ///
    /// A switch port identifies one end, so an address has to identify the other. The receiver's
    /// port is preferred, because it sees only what got through.
    pub fn packets_to(&self, receiver: &Self, everyone: &[&Self]) -> [String; 2] {
        let arriving = receiver.id.arriving();
        let ipv4 = if self.subnet == receiver.subnet {
            format!("{arriving} ip saddr {}", self.own_ipv4())
        } else if let Some(source) = self.exclusive_public_ipv4(everyone) {
            format!("{arriving} ip saddr {source}")
        } else if let Some(destination) = receiver.exclusive_public_ipv4(everyone) {
            format!("{} ip daddr {destination}", self.id.departing())
        } else {
            panic!(
                "natlab: {} and {} both share their public addresses, so no switch can pick out \
                 the packets between them; give one a site of its own",
                self.name, receiver.name,
            );
        };
        [ipv4, format!("{arriving} ip6 saddr {}", self.subnet.ipv6(self.id.node()))]
    }

    /// What other sites see of this host, unless they see the same of a housemate.
    fn exclusive_public_ipv4(&self, everyone: &[&Self]) -> Option<String> {
        let Some(nat) = self.nat else { return Some(self.own_ipv4()) };
        let shared = everyone.iter().any(|other| other.id != self.id && other.nat == self.nat);
        (!shared).then(|| nat.to_string())
    }

    fn own_ipv4(&self) -> String {
        let [first, second] = [self.id.node(), self.id.second_node()].map(|n| self.subnet.ipv4(n));
        format!("{{ {first}, {second} }}")
    }
}
