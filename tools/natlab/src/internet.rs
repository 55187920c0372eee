//! The three routers between any two sites.

use crate::cable::{self, Plug};
use crate::namespace::Namespace;
use crate::subnet::{GATEWAY, Subnet};

/// The core's node number on the backbone, where the edge is the gateway.
const CORE: u8 = 2;
/// The edge's routing table for packets that have yet to visit the core.
const TO_CORE_TABLE: u8 = 100;

/// Every site is cabled to the edge, which sends each packet through the core and back before it
/// delivers it. That makes three real hops out of two namespaces, however many sites there are.
pub(crate) struct Internet {
    edge: Namespace,
    _core: Namespace,
}

impl Internet {
    pub fn new(lab: &Namespace) -> Self {
        let (edge, core) = (lab.sibling(), lab.sibling());
        edge.enable_forwarding();
        core.enable_forwarding();

        let backbone = Subnet::BACKBONE;
        let edge_routes = format!(
            "route add 0.0.0.0/0 via {} table {TO_CORE_TABLE}
             route add ::/0 via {} table {TO_CORE_TABLE}
             route add unreachable 0.0.0.0/0
             route add unreachable ::/0\n",
            backbone.ipv4(CORE),
            backbone.ipv6(CORE),
        );
        let core_routes = backbone.default_route_ipv4() + &backbone.default_route_ipv6();
        cable::connect(
            &Plug {
                namespace: &edge,
                interface: "to-core".into(),
                setup: backbone.assign("to-core", GATEWAY) + &edge_routes,
            },
            &Plug {
                namespace: &core,
                interface: "to-edge".into(),
                setup: backbone.assign("to-edge", CORE) + &core_routes,
            },
        );

        // `iif lo` stands for the edge's own packets, such as ICMP errors.
        let rules = format!(
            "rule add priority 1 iif to-core lookup main
             rule add priority 2 iif lo lookup main
             rule add priority 3 lookup {TO_CORE_TABLE}\n"
        );
        for family in ["-4", "-6"] {
            edge.run("ip", &[family, "-batch", "-"], &rules);
        }
        Self { edge, _core: core }
    }

    /// The internet's end of a site's uplink.
    pub fn uplink(&self, site: u8) -> Plug<'_> {
        let interface = format!("site{site}");
        let setup = Subnet::uplink(site).assign(&interface, GATEWAY);
        Plug { namespace: &self.edge, interface, setup }
    }
}
