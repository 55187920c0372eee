//! The namespace that holds every site's switch, where packets are counted and dropped.
//!
//! That has to happen outside the hosts: a drop in the sender's own namespace would fail its `send`,
//! which no real network does.

use std::sync::Mutex;

use crate::cable::Plug;
use crate::namespace::Namespace;
use crate::station::HostId;
use crate::taps::{self, Taps};

/// Where `br_netfilter` is loaded, it would show switched packets to the IP hooks as well.
const BYPASS_IP_HOOKS: &str = r#"
    for setting in /proc/sys/net/bridge/bridge-nf-call-*; do
        if [ -e "$setting" ]; then echo 0 > "$setting"; fi
    done"#;

pub(crate) struct Switches {
    pub namespace: Namespace,
    /// What is loaded in the kernel.
    taps: Mutex<Taps>,
}

impl Switches {
    pub fn new(namespace: Namespace) -> Self {
        namespace.set(&[("ipv6/conf/default/disable_ipv6", 1)]);
        namespace.run("sh", &["-e"], BYPASS_IP_HOOKS);
        namespace.nft(taps::TABLE);
        Self { namespace, taps: Mutex::default() }
    }

    /// Makes a site's switch, and returns the port for its gateway.
    pub fn add_switch(&self, site: u8) -> Plug<'_> {
        // Snooping could withhold neighbour solicitations from a host that has just moved here.
        self.namespace.ip(&format!("link add switch{site} up type bridge mcast_snooping 0"));
        self.plug(format!("gateway{site}"), site)
    }

    /// The port for a new host.
    pub fn port(&self, host: HostId, site: u8) -> Plug<'_> {
        self.plug(host.port(), site)
    }

    pub fn move_port(&self, host: HostId, site: u8) {
        self.namespace.ip(&self.port(host, site).setup);
    }

    /// Changes the taps, and brings the kernel's rules in line if that makes a difference.
    pub fn change_taps(&self, change: impl FnOnce(&mut Taps)) {
        let mut taps = self.taps.lock().expect("an earlier change of counters or faults failed");
        let loaded = taps.script();
        change(&mut taps);
        let wanted = taps.script();
        if wanted != loaded {
            self.namespace.nft(&wanted);
        }
    }

    fn plug(&self, interface: String, site: u8) -> Plug<'_> {
        let setup = format!("link set {interface} master switch{site}\n");
        Plug { namespace: &self.namespace, interface, setup }
    }
}
