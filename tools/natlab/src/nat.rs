//! The kinds of NAT.

/// What stands between a site's hosts and the internet.
///
/// The kinds describe IPv4 UDP. TCP is masqueraded, and no kind hairpins. IPv6 is never translated:
/// it passes a stateful firewall, except with [`None`](Self::None) and
/// [`OneToOne`](Self::OneToOne), which leave it open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nat {
    /// No router at all: the hosts have public addresses.
    None,
    /// Plain masquerading. Like `PortRestricted`, except that a packet that arrives too early
    /// occupies the outside port, so that the host's packets to that sender leave from another.
    LinuxDefault,
    /// One outside port per socket, open to anyone.
    FullCone,
    /// One outside port per socket, open to any port of the addresses that it has sent to.
    AddressRestricted,
    /// One outside port per socket, open to exactly the endpoints that it has sent to.
    PortRestricted,
    /// A random outside port for each destination, open to that destination alone.
    SymmetricRandom,
    /// The next outside port for each destination, open to that destination alone.
    SymmetricSequential,
    /// Like `PortRestricted`, but nothing gets in unless it comes from a
    /// [server](crate::Lab::server).
    ServerOnly,
    /// No UDP in either direction.
    UdpBlocked,
    /// Every port of the public address leads to the site's first host, as in a cloud.
    OneToOne,
    /// Two `PortRestricted` routers in a row.
    CarrierGrade,
}
