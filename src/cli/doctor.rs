//! `pinhole doctor`

use std::io::Write;
use std::net::SocketAddr;

use anyhow::bail;
use pinhole::survey::{Reach, Survey, survey};
use pinhole::wire::MAX_DATAGRAM;
use serde_json::{Value, json};

use super::Network;

/// Players start to notice from here.
const NOTABLE_LOSS_PERCENT: usize = 5;
const NOTABLE_RTT_MS: f64 = 150.0;

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    network: Network,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self) -> anyhow::Result<()> {
        let Network { server, websocket, bind } = &self.network;
        let survey = survey(server, websocket.as_deref(), *bind)?;
        let report = if self.json { object(&survey).to_string() } else { text(&survey) };
        writeln!(std::io::stdout(), "{report}")?;
        if best_udp(&survey).is_none() && !works(&survey.websocket) {
            let unanswered = || {
                format!(
                    "no answer from {server:?}; check the address and that `pinhole serve` runs there, or try another network"
                )
            };
            bail!(survey.websocket_failure.unwrap_or_else(unanswered));
        }
        Ok(())
    }
}

fn works(reach: &Reach) -> bool {
    reach.observed.is_some()
}

fn rtt_ms(reach: &Reach) -> Option<f64> {
    reach.rtts.get(reach.rtts.len() / 2).map(|median| median.as_micros() as f64 / 1000.0)
}

fn loss_percent(reach: &Reach) -> usize {
    100 * (reach.sent - reach.rtts.len()) / reach.sent
}

fn best_udp(survey: &Survey) -> Option<&Reach> {
    let working = survey.udp.iter().map(|(_, reach)| reach).filter(|reach| works(reach));
    working.max_by_key(|reach| (reach.largest, reach.rtts.len()))
}

/// A global address of this host's, which other IPv6 players could reach.
fn own_ipv6(survey: &Survey) -> Option<SocketAddr> {
    let is_global =
        |own: &SocketAddr| matches!(own, SocketAddr::V6(own) if own.ip().segments()[0] >> 13 == 1);
    survey.own.iter().copied().find(is_global)
}

fn object(survey: &Survey) -> Value {
    let reach = |reach: &Reach| {
        json!({
            "works": works(reach),
            "rtt_ms": rtt_ms(reach),
            "loss_percent": loss_percent(reach),
            "largest_datagram": reach.largest,
            "outside_address": reach.observed,
        })
    };
    let udp = survey.udp.iter().map(|(server, found)| {
        let mut object = reach(found);
        object["server"] = json!(server);
        object
    });
    json!({
        "udp": udp.collect::<Vec<_>>(),
        "websocket": reach(&survey.websocket),
        "has_ipv6": own_ipv6(survey).is_some(),
        "expect": expectations(survey),
    })
}

fn text(survey: &Survey) -> String {
    let describe = |reach: &Reach| match rtt_ms(reach) {
        Some(rtt) => format!("works: round trip {rtt:.1} ms, {}% loss", loss_percent(reach)),
        None if works(reach) => "barely answers".into(),
        None => "no answer".into(),
    };
    let mut rows = Vec::new();
    for (server, reach) in &survey.udp {
        let family = if server.is_ipv4() { "UDP, IPv4" } else { "UDP, IPv6" };
        let narrow = works(reach) && reach.largest < MAX_DATAGRAM;
        let caveat = if narrow { ", but for small packets only" } else { "" };
        rows.push((family, format!("{}{caveat} (server at {server})", describe(reach))));
    }
    if survey.udp.is_empty() {
        rows.push(("UDP", "not tested, because the server was given as a URL".into()));
    } else if survey.udp.iter().all(|(server, _)| server.is_ipv4()) {
        let finding = match own_ipv6(survey) {
            Some(_) => "available, which helps to reach other players directly",
            None => "not available; you can play without it",
        };
        rows.push(("IPv6", finding.into()));
    }
    rows.push(("WebSocket", describe(&survey.websocket)));
    for observed in survey.udp.iter().filter_map(|(_, reach)| reach.observed) {
        rows.push(("Outside address", format!("{observed} ({})", nat(survey, observed))));
    }
    match (best_udp(survey), survey.websocket.observed) {
        (Some(Reach { largest: MAX_DATAGRAM, .. }), _) => {
            rows.push((
                "Size limit",
                format!("fine: the largest packets, of {MAX_DATAGRAM} bytes, get through"),
            ));
        }
        (Some(Reach { largest, .. }), _) => {
            rows.push((
                "Size limit",
                format!("{largest} bytes get through, but pinhole sends up to {MAX_DATAGRAM}"),
            ));
        }
        (None, Some(observed)) => rows.push(("Outside address", observed.ip().to_string())),
        (None, None) => {}
    }
    let rows = rows.into_iter().map(|(label, finding)| format!("{label:16} {finding}\n"));
    let expectations = expectations(survey).into_iter().map(|sentence| format!("\n- {sentence}"));
    format!("{}\nWhat to expect:{}", rows.collect::<String>(), expectations.collect::<String>())
}

fn nat(survey: &Survey, observed: SocketAddr) -> &'static str {
    if observed.ip().is_loopback() || survey.own.iter().any(|own| own.ip() == observed.ip()) {
        "this computer's own"
    } else if keeps_port(survey, observed) {
        "your router's, which keeps your port number"
    } else {
        "your router's, which changes your port number"
    }
}

fn keeps_port(survey: &Survey, observed: SocketAddr) -> bool {
    observed.ip().is_loopback() || survey.own.iter().any(|own| own.port() == observed.port())
}

fn expectations(survey: &Survey) -> Vec<&'static str> {
    const BY_WEBSOCKET: &str =
        "You can play by WebSocket, through the relay. Expect stutter whenever a packet is lost.";
    let full_size = best_udp(survey).filter(|udp| udp.largest == MAX_DATAGRAM);
    let (mut sentences, used) = match (full_size, best_udp(survey), works(&survey.websocket)) {
        (Some(udp), ..) if udp.observed.is_some_and(|observed| keeps_port(survey, observed)) => {
            (vec!["You can play by UDP, and should reach most players directly."], udp)
        }
        (Some(udp), ..) => (
            vec!["You can play by UDP. Your router changes ports, so some players may be relayed."],
            udp,
        ),
        (None, Some(_), true) => (
            vec!["This network drops large UDP datagrams, as some VPNs do.", BY_WEBSOCKET],
            &survey.websocket,
        ),
        (None, Some(udp), false) => (
            vec![
                "This network drops large UDP datagrams and WebSocket fails, so large messages will be lost. Try another network.",
            ],
            udp,
        ),
        (None, None, true) if survey.udp.is_empty() => (vec![BY_WEBSOCKET], &survey.websocket),
        (None, None, true) => (
            vec!["UDP is blocked, on this network or at the server.", BY_WEBSOCKET],
            &survey.websocket,
        ),
        (None, None, false) => {
            return vec!["You cannot play on this server from this network."];
        }
    };
    if loss_percent(used) >= NOTABLE_LOSS_PERCENT {
        sentences.push("Enough packets are lost for you to notice. A cable, or a place nearer the router, may help.");
    }
    if rtt_ms(used).is_some_and(|rtt| rtt >= NOTABLE_RTT_MS) {
        sentences.push(
            "The server is far away, so relayed players will lag. A nearer server would help.",
        );
    }
    sentences
}
