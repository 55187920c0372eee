//! Every parser. What one accepts must be written back as something that it reads as the same.

mod friends;
mod lobby;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use pinhole::internal::address::{forwarded, parse_network};
use pinhole::internal::auth::{Bearer, TICKET_FORMAT, TicketKey, VerifiedToken};
use pinhole::internal::crypto::KeyPair;
use pinhole::internal::drops::screen;
use pinhole::internal::member::trusted_keys;
use pinhole::internal::tunnel::Packet;
use pinhole::internal::wire::{
    Fragment, Frame, Handshake, Header, Join, MAX_DATAGRAM, Name, Parcel, Record, Report, Search,
    Segment, Signal, Status, frames, hello_of_another_version, parse_code, records, shard_of,
};
use pinhole::server::TokenKey;
use pinhole::{ServerKey, Ticket};
use ring::hmac;
use ring::signature::{Ed25519KeyPair, KeyPair as _};

use crate::{Reached, Target};

pub const TARGET: Target = Target {
    name: "parsers",
    run,
    depths: &[
        "header",
        "handshake",
        "frame",
        "record",
        "join",
        "report",
        "status",
        "parcel",
        "name",
        "HS256 token",
        "EdDSA token",
        "PEM key",
        "ticket",
        "ticket text",
        "server key",
        "tunnel packet",
        "network",
        "forwarded address",
        "list request",
        "match request",
        "news",
        "ticket with a game",
        "request",
        "listing",
        "page",
        "condition",
        "simulation",
        "parts",
        "long item",
        "invitation",
        "password challenge",
        "password proof",
    ],
};

const SECRET: &[u8] = b"a secret of thirty-two bytes, or so";

/// In seconds since 1970; small, so that most numbers in a token lie ahead.
const NOW: u64 = 100;

/// The first byte chooses the parser, and the rest is its input.
fn run(input: &[u8]) -> Reached {
    let Some((choice, bytes)) = input.split_first() else { return Reached::new() };
    let parsers = [
        header,
        handshake,
        frame,
        record,
        join,
        report,
        status,
        parcel,
        name,
        raw_token,
        hs256_token,
        eddsa_token,
        pem,
        ticket,
        ticket_text,
        server_key,
        tunnel_packet,
        network,
        forwarded_for,
        lobby::request,
        lobby::listing,
        lobby::page,
        lobby::condition,
        lobby::simulation,
        lobby::parts,
        lobby::generated,
        friends::invitation,
        friends::challenge,
        friends::proof,
    ];
    let parse = parsers.get(usize::from(choice % 32));
    parse.and_then(|parse| parse(&bytes[..bytes.len().min(MAX_DATAGRAM + 1)])).into_iter().collect()
}

/// What was accepted, if anything.
type Parsed = Option<&'static str>;

fn header(bytes: &[u8]) -> Parsed {
    let _ = (screen(bytes), hello_of_another_version(bytes));
    assert!(shard_of(bytes, 3).is_none_or(|shard| shard < 3));
    assert!(bytes.starts_with(&Header::decode(bytes).ok()?.encode()));
    Some("header")
}

fn handshake(bytes: &[u8]) -> Parsed {
    let (attempt, handshake) = Handshake::decode(bytes).ok()?;
    assert_eq!(Handshake::decode(&handshake.encode(attempt)), Ok((attempt, handshake)));
    Some("handshake")
}

fn frame(bytes: &[u8]) -> Parsed {
    let read: Vec<Frame<'_>> = frames(bytes).flatten().collect();
    let written: Vec<u8> = read.iter().flat_map(Frame::encode).collect();
    assert_eq!(frames(&written).collect::<Result<Vec<_>, _>>().as_ref(), Ok(&read));
    read.first().map(|_| "frame")
}

fn record(bytes: &[u8]) -> Parsed {
    let (read, mut written): (Vec<_>, _) = (records(bytes).flatten().collect(), Vec::new());
    read.iter().for_each(|record| record.put(&mut written));
    assert_eq!(records(&written).collect::<Result<Vec<_>, _>>().as_ref(), Ok(&read));
    read.first().map(|it| if matches!(it, Record::Properties(_)) { "news" } else { "record" })
}

fn join(bytes: &[u8]) -> Parsed {
    let join = Join::decode(bytes).ok()?;
    assert_eq!(Join::decode(&join.encode()).as_ref(), Ok(&join));
    Some(match join.lobby.search {
        Some(Search::List(_)) => "list request",
        Some(Search::Match(_)) => "match request",
        None => "join",
    })
}

fn report(bytes: &[u8]) -> Parsed {
    let report = Report::decode(bytes).ok()?;
    assert_eq!(Report::decode(&report.encode()), Ok(report));
    Some("report")
}

fn status(bytes: &[u8]) -> Parsed {
    let status = Status::decode(bytes).ok()?;
    assert_eq!(Status::decode(&status.encode()), Ok(status));
    Some("status")
}

fn parcel(bytes: &[u8]) -> Parsed {
    let parcel = Parcel::decode(bytes).ok()?;
    assert_eq!(Parcel::decode(&parcel.encode()), Ok(parcel));
    if let Ok(Some(signal)) = Signal::decode(parcel.body) {
        assert!(parcel.body.starts_with(&signal.encode()));
    }
    if let Ok(fragment) = Fragment::decode(parcel.body) {
        assert_eq!(fragment.encode(), parcel.body);
    }
    if let Ok(segment) = Segment::decode(parcel.body) {
        assert_eq!(segment.encode(), parcel.body);
    }
    Some("parcel")
}

fn name(bytes: &[u8]) -> Parsed {
    let text = str::from_utf8(bytes).ok()?;
    assert!(parse_code(text).is_none_or(|code| code.is_code()));
    let name = Name::new(text).ok()?;
    assert!(name.as_str().as_bytes() == bytes && !name.as_str().contains(['\0', '\n', '\x1b']));
    let numbered = name.numbered(bytes[0]);
    assert!(Name::new(numbered.as_str()).is_ok() && name.may_become(numbered.as_str()));
    assert_eq!(name.in_game(Some(&numbered)).without_game(), name);
    Some("name")
}

fn raw_token(bytes: &[u8]) -> Parsed {
    let keys = [TokenKey::secret(SECRET), public_key(&[9; 32])];
    assert!(VerifiedToken::check(bytes, &keys, &[], NOW).is_err(), "an unsigned token has passed");
    let _ = VerifiedToken::unchecked_game(bytes);
    token_pins(&String::from_utf8_lossy(bytes));
    None
}

/// Whatever a token says, it neither lifts a game's pin nor adds another.
fn token_pins(token: &str) {
    let pinned = ["1".repeat(64).parse().expect("it is a key")];
    if let Ok(trusted) = trusted_keys(&pinned, Some(token)) {
        assert!(!trusted.is_empty() && trusted.iter().all(|key| pinned.contains(key)));
    }
}

fn hs256_token(bytes: &[u8]) -> Parsed {
    let sign = |text: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET), text);
    signed_token("HS256", bytes, TokenKey::secret(SECRET), sign).then_some("HS256 token")
}

fn eddsa_token(bytes: &[u8]) -> Parsed {
    let pair = Ed25519KeyPair::from_seed_unchecked(&[1; 32]).expect("any seed will do");
    let key = public_key(pair.public_key().as_ref());
    signed_token("EdDSA", bytes, key, |text| pair.sign(text)).then_some("EdDSA token")
}

/// The bytes are the claims, and after a zero byte the header, if that is not to be the usual one.
fn signed_token<Tag: AsRef<[u8]>>(
    algorithm: &str,
    bytes: &[u8],
    key: TokenKey,
    sign: impl Fn(&[u8]) -> Tag,
) -> bool {
    let usual = format!(r#"{{"alg":"{algorithm}"}}"#);
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    let [claims, header] =
        [(); 2].map(|()| URL_SAFE_NO_PAD.encode(parts.next().unwrap_or(usual.as_bytes())));
    let text = format!("{header}.{claims}");
    let token = format!("{text}.{}", URL_SAFE_NO_PAD.encode(sign(text.as_bytes())));
    token_pins(&token);
    let Ok(pass) = VerifiedToken::check(token.as_bytes(), &[key], &[], NOW) else { return false };
    assert!(u64::from(pass.dates.expires.get()) > NOW, "an expired token has passed");
    assert_eq!(VerifiedToken::unchecked_game(token.as_bytes()), pass.game);
    assert!(
        VerifiedToken::check(token.as_bytes(), &[TokenKey::secret(b"another")], &[], NOW).is_err()
    );
    true
}

fn public_key(key: &[u8]) -> TokenKey {
    let der = format!("MCowBQYDK2VwAyEA{}", STANDARD.encode(key));
    let pem = format!("-----BEGIN PUBLIC KEY-----\n{der}\n-----END PUBLIC KEY-----\n");
    TokenKey::ed25519_pem(&pem).expect("it is an Ed25519 key")
}

fn pem(bytes: &[u8]) -> Parsed {
    TokenKey::ed25519_pem(&String::from_utf8_lossy(bytes)).map(|_| "PEM key")
}

/// The bytes are tried as a ticket, and then as what a ticket with a good tag says.
fn ticket(bytes: &[u8]) -> Parsed {
    let (server, name) = (KeyPair::new([9; 32]), Name::new("a").ok()?);
    let bearer = Bearer { identity: &[1; 32], room: &name, name: &name };
    let key = TicketKey::new(&server);
    assert_eq!(key.read(bearer, bytes), None, "an unsigned ticket has passed");
    let unchecked_game = TicketKey::unchecked_game(bytes);

    let salt = ring::hkdf::Salt::new(ring::hkdf::HKDF_SHA256, b"pinhole 1 ticket");
    let signer = salt.extract(server.private()).expand(&[], hmac::HMAC_SHA256).ok()?.into();
    let tag = hmac::sign(&signer, &[&bearer.identity[..], b"a\0a\0", bytes].concat());
    let read = |tag_len| key.read(bearer, &[bytes, &tag.as_ref()[..tag_len]].concat());
    let mut place = read(16).or_else(|| read(32))?;
    // No more fit in a ticket that is made anew.
    place.revocations.serials.truncate(4);
    assert_eq!(key.read(bearer, &key.issue(bearer, &place, TICKET_FORMAT)).as_ref(), Some(&place));
    assert_eq!(unchecked_game, place.game);
    Some(if place.game.is_some() { "ticket with a game" } else { "ticket" })
}

fn ticket_text(bytes: &[u8]) -> Parsed {
    let ticket: Ticket = str::from_utf8(bytes).ok()?.parse().ok()?;
    assert_eq!(ticket.to_string().parse(), Ok(ticket));
    Some("ticket text")
}

fn server_key(bytes: &[u8]) -> Parsed {
    let key: ServerKey = str::from_utf8(bytes).ok()?.parse().ok()?;
    assert_eq!(key.to_string().parse(), Ok(key));
    Some("server key")
}

fn tunnel_packet(bytes: &[u8]) -> Parsed {
    assert!(bytes.starts_with(&Packet::decode(bytes)?.encode()));
    Some("tunnel packet")
}

fn network(bytes: &[u8]) -> Parsed {
    let network = parse_network(str::from_utf8(bytes).ok()?)?;
    assert_eq!(parse_network(&network.to_string()), Some(network));
    Some("network")
}

fn forwarded_for(bytes: &[u8]) -> Parsed {
    let header = ("x-forwarded-for".parse().ok()?, bytes.try_into().ok()?);
    let (headers, proxies) = ([header].into_iter().collect(), [parse_network("10.0.0.0/8")?]);
    let (proxy, stranger) = ([10, 0, 0, 1].into(), [192, 0, 2, 1].into());
    assert_eq!(forwarded(stranger, &headers, &proxies), stranger);
    (forwarded(proxy, &headers, &proxies) != proxy).then_some("forwarded address")
}
