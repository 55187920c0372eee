//! `pinhole doctor`

mod admission;
mod router;

use std::io::Write;
use std::net::SocketAddr;

use anyhow::bail;
use pinhole::survey::{Reachability, Survey, survey};
use pinhole::{Invitation, MAX_DATAGRAM};
use serde_json::{Value, json};

use self::admission::AdmissionCheck;
use self::router::RouterCheck;
use super::escape;
use super::network::Network;

/// Players start to notice from here.
const NOTABLE_LOSS_PERCENT: usize = 5;
const NOTABLE_RTT_MS: f64 = 150.0;

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    network: Network,
    /// Check this password, for a server that has one
    #[arg(
        long,
        value_name = "TEXT",
        env = "PINHOLE_PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true
    )]
    password: Option<String>,
    /// Check this JWT from the game's backend, for a server that demands one
    #[arg(long, value_name = "JWT", env = "PINHOLE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Do not test whether your router forwards a port on request
    #[arg(long)]
    no_port_mapping: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self) -> anyhow::Result<()> {
        let Network { server, websocket, bind } = &self.network;
        let survey = survey(server, websocket.as_deref(), *bind)?;
        let server = Invitation::detect(server)?.map_or(server.clone(), |it| it.server().into());
        let is_reached = best_udp(&survey).is_some() || works(&survey.websocket);
        let admission = is_reached.then(|| {
            AdmissionCheck::ask(&self.network, self.password.as_deref(), self.token.as_deref())
        });
        let router = RouterCheck::run(&survey, !self.no_port_mapping);
        let report = match self.json {
            true => escape::json(&object(&survey, &router, admission.as_ref()).to_string()),
            false => text(&survey, &router, admission.as_ref(), *bind),
        };
        writeln!(std::io::stdout(), "{report}")?;
        match admission {
            Some(AdmissionCheck::Refused(error)) => Err(error.into()),
            Some(_) => Ok(()),
            None => bail!(survey.websocket_failure.unwrap_or_else(|| format!(
                "no answer from {server:?}; check the address and that `pinhole serve` runs there, or try another network"
            ))),
        }
    }
}

fn works(reach: &Reachability) -> bool {
    reach.observed.is_some()
}

fn rtt_ms(reach: &Reachability) -> Option<f64> {
    reach.rtts.get(reach.rtts.len() / 2).map(|median| median.as_micros() as f64 / 1000.0)
}

fn loss_percent(reach: &Reachability) -> usize {
    (100 * (reach.sent - reach.rtts.len())).checked_div(reach.sent).unwrap_or(100)
}

fn best_udp(survey: &Survey) -> Option<&Reachability> {
    let working = survey.udp.iter().map(|(_, reach)| reach).filter(|reach| works(reach));
    working.max_by_key(|reach| (reach.largest, reach.rtts.len()))
}

/// A global address of this host's, which other IPv6 players could reach.
fn own_ipv6(survey: &Survey) -> Option<SocketAddr> {
    let is_global =
        |own: &SocketAddr| matches!(own, SocketAddr::V6(own) if own.ip().segments()[0] >> 13 == 1);
    survey.own.iter().copied().find(is_global)
}

fn object(survey: &Survey, router: &RouterCheck, admission: Option<&AdmissionCheck>) -> Value {
    let reach = |reach: &Reachability| {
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
        "admission": admission.map_or("unknown", AdmissionCheck::as_str),
        "nat": router.nat_object(),
        "port_mapping": router.mapping_object(),
        "expect": expectations(survey, router, admission),
    })
}

fn text(
    survey: &Survey,
    router: &RouterCheck,
    admission: Option<&AdmissionCheck>,
    bind: Option<SocketAddr>,
) -> String {
    let describe = |reach: &Reachability| match rtt_ms(reach) {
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
            None if bind.is_some() => "not tested, because of --bind",
            None => "not available; you can play without it",
        };
        rows.push(("IPv6", finding.into()));
    }
    let failure = survey.websocket_failure.as_deref().filter(|_| !works(&survey.websocket));
    rows.push(("WebSocket", failure.map_or_else(|| describe(&survey.websocket), escape::text)));
    for observed in survey.udp.iter().filter_map(|(_, reach)| reach.observed) {
        rows.push(("Outside address", format!("{observed} ({})", nat(survey, observed))));
    }
    rows.extend(router.rows());
    match (best_udp(survey), survey.websocket.observed) {
        (Some(Reachability { largest: MAX_DATAGRAM, .. }), _) => {
            rows.push((
                "Size limit",
                format!("fine: the largest packets, of {MAX_DATAGRAM} bytes, get through"),
            ));
        }
        (Some(Reachability { largest, .. }), _) => {
            rows.push((
                "Size limit",
                format!("{largest} bytes get through, but pinhole sends up to {MAX_DATAGRAM}"),
            ));
        }
        (None, Some(observed)) => {
            rows.push(("Outside address", format!("{} (as the server sees it)", observed.ip())));
        }
        (None, None) => {}
    }
    let rows = rows.into_iter().map(|(label, finding)| format!("{label:16} {finding}\n"));
    let expectations = expectations(survey, router, admission)
        .into_iter()
        .map(|sentence| format!("\n- {}", escape::text(&sentence)));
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

/// Whether the server is on this side of any router, and so has seen nothing of it.
fn is_nearby(survey: &Survey, observed: SocketAddr) -> bool {
    let is_private = matches!(observed, SocketAddr::V4(observed) if observed.ip().is_private());
    observed.ip().is_loopback() || is_private && survey.own.contains(&observed)
}

fn expectations(
    survey: &Survey,
    router: &RouterCheck,
    admission: Option<&AdmissionCheck>,
) -> Vec<String> {
    let Some(admission) = admission else {
        return vec!["You cannot play on this server from this network.".into()];
    };
    let mut sentences = Vec::from_iter(admission.obstacle());
    let you = if sentences.is_empty() { "You can play" } else { "Once let in, you would play" };
    let mut say = |sentence: &str| sentences.push(sentence.into());
    let (websocket, udp) = (&survey.websocket, best_udp(survey));
    let used = match udp {
        Some(udp @ &Reachability { largest: MAX_DATAGRAM, observed: Some(observed), .. }) => {
            say(&match keeps_port(survey, observed) {
                true => format!(
                    "{you} by UDP, and should reach most players directly where the room allows it."
                ),
                false => format!(
                    "{you} by UDP. Your router changes ports, so some players may be relayed."
                ),
            });
            if is_nearby(survey, observed) {
                say(
                    "The server is on your own network, so this says nothing of players outside it.",
                );
            }
            router.expectations().into_iter().for_each(&mut say);
            udp
        }
        _ if websocket.largest == MAX_DATAGRAM => {
            match udp {
                Some(_) => say("This network drops large UDP datagrams, as some VPNs do."),
                None if survey.udp.is_empty() => {}
                None => say("UDP is blocked, on this network or at the server."),
            }
            say(&format!(
                "{you} by WebSocket, through the relay. Expect stutter whenever a packet is lost."
            ));
            websocket
        }
        Some(udp) => {
            say(
                "This network drops large UDP datagrams and WebSocket fails, so large messages will be lost. Try another network.",
            );
            udp
        }
        None => {
            say(
                "Only a WebSocket gets through, and it stalls on large messages. Try another network.",
            );
            websocket
        }
    };
    if loss_percent(used) >= NOTABLE_LOSS_PERCENT {
        say(
            "Enough packets are lost for you to notice. A cable, or a place nearer the router, may help.",
        );
    }
    if rtt_ms(used).is_some_and(|rtt| rtt >= NOTABLE_RTT_MS) {
        say("The server is far away or the line is slow, so relayed players will lag.");
    }
    sentences
}
