//! Tokens: JWTs with which a game's backend says who may join which room.
//!
//! Only two algorithms are taken, each from `ring`. JWT libraries bring RSA and their own clock.

use std::num::{NonZeroU8, NonZeroU32};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::{hmac, signature};
use rustls_pki_types::SubjectPublicKeyInfoDer;
use rustls_pki_types::pem::PemObject;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::wire::Name;

/// What precedes the 32 bytes of an Ed25519 key in its DER form (RFC 8410).
const ED25519_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 3, 0x21, 0];

/// A backend's clock may be this many seconds ahead, for `nbf`.
const CLOCK_SKEW: u64 = 60;

/// A key that tokens may be signed with.
#[derive(Clone)]
pub struct TokenKey(Algorithm);

#[derive(Clone)]
enum Algorithm {
    Hs256(hmac::Key),
    Ed25519([u8; 32]),
}

/// When a token was made and when it expires, in seconds since 1970. It ranks the tokens of one
/// member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dates {
    /// 0 if the token does not say.
    pub issued: u32,
    /// Never 0.
    pub expires: NonZeroU32,
}

/// Who reaches whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// Everyone reaches everyone.
    Mesh,
    /// Guests reach only the host.
    Star,
}

/// What a backend can fix about a room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RoomClaims {
    /// The token's member owns it, and is the host if it is a star.
    pub owner: bool,
    /// The most members that it holds.
    pub size: Option<u8>,
    /// Its layout.
    pub layout: Option<Layout>,
    /// Whoever joins it from now on is relay-only.
    pub relay_only: bool,
}

/// What a good token says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    /// Whose it is.
    pub name: Name,
    /// For which room.
    pub room: Option<Name>,
    /// Whether it may create rooms, and join any whose code it knows.
    pub codes: bool,
    /// What it says about the room.
    pub claims: RoomClaims,
    /// How new it is.
    pub dates: Dates,
}

impl TokenKey {
    /// A secret that the backend shares, for HS256.
    pub fn secret(secret: &[u8]) -> TokenKey {
        TokenKey(Algorithm::Hs256(hmac::Key::new(hmac::HMAC_SHA256, secret)))
    }

    /// The backend's Ed25519 public key, for EdDSA; `None` if the text holds no such key between
    /// `-----BEGIN PUBLIC KEY-----` and its end.
    pub fn ed25519_pem(pem: &str) -> Option<TokenKey> {
        let der = SubjectPublicKeyInfoDer::from_pem_slice(pem.as_bytes()).ok()?;
        Some(TokenKey(Algorithm::Ed25519(der.strip_prefix(&ED25519_PREFIX)?.try_into().ok()?)))
    }

    /// Each key has one algorithm, so a token cannot have a public key taken for a secret.
    fn signed(&self, algorithm: &str, text: &[u8], tag: &[u8]) -> bool {
        match (&self.0, algorithm) {
            (Algorithm::Hs256(key), "HS256") => hmac::verify(key, text, tag).is_ok(),
            (Algorithm::Ed25519(key), "EdDSA" | "Ed25519") => {
                signature::UnparsedPublicKey::new(&signature::ED25519, key)
                    .verify(text, tag)
                    .is_ok()
            }
            _ => false,
        }
    }
}

impl std::fmt::Debug for TokenKey {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("TokenKey").finish_non_exhaustive()
    }
}

impl Dates {
    /// By `iat` where both tokens have one, and then by `exp`.
    pub fn is_newer_than(self, other: Dates) -> bool {
        match self.issued.min(other.issued) {
            0 => self.expires > other.expires,
            _ => (self.issued, self.expires) > (other.issued, other.expires),
        }
    }
}

/// An HS256 token with these claims.
pub fn mint(secret: &[u8], claims: &Value) -> String {
    let header = BASE64.encode(r#"{"alg":"HS256","typ":"JWT"}"#);
    let text = format!("{header}.{}", BASE64.encode(claims.to_string()));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), text.as_bytes());
    format!("{text}.{}", BASE64.encode(tag))
}

impl Pass {
    /// Checks a token at this many seconds since 1970. The reason for a refusal is for people, and
    /// holds nothing of the token.
    pub fn check(token: &[u8], keys: &[TokenKey], now: u64) -> Result<Pass, &'static str> {
        let claims = verified_claims(token, keys)?;
        let seconds = |claim| claims.get(claim).map(|value| value.as_f64().map(|time| time as u64));
        let expires = seconds("exp").flatten().ok_or("it needs `exp`, in seconds since 1970")?;
        if expires <= now {
            return Err("it has expired; get a new one");
        }
        if seconds("nbf").is_some_and(|from| from.is_none_or(|from| from > now + CLOCK_SKEW)) {
            return Err("it is not valid yet; check its `nbf` and the clocks");
        }
        let name = |claim| Name::new(claims.get(claim)?.as_str()?).ok();
        let short = |seconds| u32::try_from(seconds).unwrap_or(u32::MAX);
        let codes =
            optional(&claims, "codes", "its `codes` must be true or false")?.unwrap_or(false);
        let size: Option<NonZeroU8> =
            optional(&claims, "size", "its `size` must be from 1 to 255")?;
        Ok(Pass {
            name: name("sub")
                .ok_or("it needs `sub`, the member's name, as a string of 1 to 64 bytes")?,
            room: match name("room") {
                None if !codes || claims.contains_key("room") => {
                    return Err("it needs `room`, as a string of 1 to 64 bytes");
                }
                room => room,
            },
            codes,
            claims: RoomClaims {
                owner: optional(&claims, "owner", "its `owner` must be true or false")?
                    .unwrap_or(false),
                size: size.map(NonZeroU8::get),
                layout: optional(&claims, "layout", "its `layout` must be `mesh` or `star`")?,
                relay_only: optional(
                    &claims,
                    "relay_only",
                    "its `relay_only` must be true or false",
                )?
                .unwrap_or(false),
            },
            dates: Dates {
                issued: seconds("iat").flatten().map_or(0, short),
                expires: short(expires).try_into().expect("it is later than now"),
            },
        })
    }
}

/// A claim that restricts something must not be passed over because it is misspelt.
fn optional<T: DeserializeOwned>(
    claims: &Map<String, Value>,
    claim: &str,
    complaint: &'static str,
) -> Result<Option<T>, &'static str> {
    claims.get(claim).map_or(Ok(None), |value| Option::deserialize(value).map_err(|_| complaint))
}

fn verified_claims(token: &[u8], keys: &[TokenKey]) -> Result<Map<String, Value>, &'static str> {
    const NOT_A_JWT: &str = "it is not a JWT";
    let object =
        |part| -> Option<Map<_, _>> { serde_json::from_slice(&BASE64.decode(part).ok()?).ok() };
    let (text, tag) =
        str::from_utf8(token).ok().and_then(|token| token.rsplit_once('.')).ok_or(NOT_A_JWT)?;
    let (header, claims) = text.split_once('.').ok_or(NOT_A_JWT)?;
    let (header, tag) = object(header).zip(BASE64.decode(tag).ok()).ok_or(NOT_A_JWT)?;
    let algorithm = header.get("alg").and_then(Value::as_str).unwrap_or_default();
    if !matches!(algorithm, "HS256" | "EdDSA" | "Ed25519") || header.contains_key("crit") {
        return Err("it must be signed with HS256 or Ed25519, and have no critical header");
    }
    if !keys.iter().any(|key| key.signed(algorithm, text.as_bytes(), &tag)) {
        return Err("it is signed with none of the server's keys");
    }
    object(claims).ok_or(NOT_A_JWT)
}
