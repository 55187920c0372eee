//! Hops, routes and IPv6.

use natlab::{Lab, Nat, Stack};

use crate::socket::{PORT, Socket};

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn a_packet_crosses_three_routers_and_each_nat() {
    let lab = Lab::new();
    let server_host = lab.server("server");
    let server = Socket::on(&server_host);
    for (nat, hops) in [(Nat::None, 3), (Nat::PortRestricted, 4), (Nat::CarrierGrade, 5)] {
        let host = lab.site(nat).host("sender");
        let mut sender = Socket::on(&host);
        sender.send_with_ttl(server.address, hops);
        server.assert_silence();
        sender.send_with_ttl(server.address, hops + 1);
        server.receive();
    }
}

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn ttl_3_opens_the_own_nat_and_leaves_the_other_untouched() {
    for nat in [Nat::LinuxDefault, Nat::CarrierGrade] {
        let lab = Lab::new();
        let (near, far) = (lab.site(nat), lab.site(Nat::LinuxDefault));
        let (a_host, b_host) = (near.host("a"), far.host("b"));
        let (mut a, mut b) = (Socket::on(&a_host), Socket::on(&b_host));
        let b_outside = (far.public_ipv4(), PORT).into();

        a.send_with_ttl(b_outside, 3);
        a.flush();

        // Had the packet touched b's NAT, this one would leave from another port and be refused.
        b.send((near.public_ipv4(), PORT).into());
        assert_eq!(a.receive().0, b_outside, "{nat:?}");
    }
}

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn a_private_address_is_unreachable_from_other_sites() {
    let lab = Lab::new();
    let (inside_host, outside_host) = (lab.site(Nat::FullCone).host("in"), lab.public_host("out"));
    let (mut inside, mut outside) = (Socket::on(&inside_host), Socket::on(&outside_host));
    inside.assert_reaches(&outside, outside.address);
    outside.assert_misses(&inside, inside.address);
}

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn ipv6_is_untranslated_behind_a_stateful_firewall() {
    let lab = Lab::new();
    let server_host = lab.server("server");
    let mut server = Socket::on_ipv6(&server_host);
    for nat in [Nat::FullCone, Nat::SymmetricRandom, Nat::CarrierGrade, Nat::ServerOnly] {
        let host = lab.site(nat).host_with("inside", Stack::Ipv6);
        let mut inside = Socket::on_ipv6(&host);
        server.assert_misses(&inside, inside.address);
        assert_eq!(inside.seen_by(&server), inside.address, "{nat:?}");
        server.assert_reaches(&inside, inside.address);
    }
}

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn ipv6_is_open_at_a_one_to_one_site_and_shut_at_a_server_only_one() {
    let lab = Lab::new();
    let cloud_host = lab.site(Nat::OneToOne).host_with("cloud", Stack::Dual);
    let walled_host = lab.site(Nat::ServerOnly).host_with("walled", Stack::Dual);
    let (mut cloud, mut walled) = (Socket::on_ipv6(&cloud_host), Socket::on_ipv6(&walled_host));
    walled.assert_reaches(&cloud, cloud.address);
    cloud.assert_misses(&walled, walled.address);
}

#[test]
#[ignore = "needs network namespaces and nftables; run tools/test"]
fn a_second_address_receives_but_is_not_the_default_source() {
    let lab = Lab::new();
    let (server_host, client_host) = (lab.server("server"), lab.public_host("client"));
    let second = server_host.add_second_ipv4();
    let mut server = Socket::bind(&server_host, ([0; 4], PORT).into());
    let mut client = Socket::on(&client_host);

    client.assert_reaches(&server, (second, PORT).into());
    assert_ne!(second, server_host.ipv4());
    assert_eq!(server.seen_by(&client).ip(), server_host.ipv4());
}
