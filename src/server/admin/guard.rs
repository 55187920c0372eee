//! Who may use the admin routes: whoever has the token, if there is one, and no web page but the
//! dashboard.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::Extension;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

use super::dashboard;
use super::failure::Failure;
use super::guesses::GuessLimiter;
use super::state::{AdminState, Caller};
use crate::server::config::AdminToken;

/// The routes that need no token. Any player can learn the public key from a handshake.
const PUBLIC: [&str; 2] = ["/healthz", "/key"];

/// The dashboard loads and calls nothing but its own origin. With Trusted Types the browser refuses to
/// make markup of any text.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// On every answer, so that no other page can frame it, embed it or keep hold of its window.
const HEADERS: [(HeaderName, &str); 7] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(super) async fn guard(
    State((state, guesses)): State<(Arc<AdminState>, Arc<Mutex<GuessLimiter>>)>,
    Extension(caller): Extension<Arc<Caller>>,
    request: Request,
    next: Next,
) -> Response {
    let (token, path) = (state.status.config.lock().admin_token.clone(), request.uri().path());
    let public = PUBLIC.contains(&path) || dashboard::has(path);
    let admits = |is_right| guesses.lock().admits(Instant::now(), caller.address.ip(), is_right);
    let answer = match check(&request, token.as_ref(), public, admits) {
        Ok(()) => {
            caller.trusted.store(!public, Relaxed);
            Ok(next.run(request).await)
        }
        Err(failure) => {
            tracing::debug!(address = %caller.address, detail = failure.1, "admin request refused");
            Err(failure)
        }
    };
    (HEADERS, answer).into_response()
}

/// `admits` counts a token that was given, right or wrong, and says whether the caller may try one.
fn check(
    request: &Request,
    token: Option<&AdminToken>,
    public: bool,
    admits: impl Fn(bool) -> bool,
) -> Result<(), Failure> {
    let headers = request.headers();
    let is_right = token.is_some_and(|token| bears(headers, token));
    let (status, error) = match token {
        // A link from anywhere may lead to the dashboard, which does nothing unasked.
        _ if request.uri().path() != "/" && is_from_another_origin(headers) => (
            StatusCode::FORBIDDEN,
            "no web page but the dashboard at / may use the admin routes; behind a reverse proxy, \
             have that pass the Host header on",
        ),
        // A page can point its own name at this host, but cannot know the token.
        None if !headers.get(header::HOST).is_none_or(is_beyond_dns) => (
            StatusCode::FORBIDDEN,
            "without an admin token the host must be localhost or an IP address; use one, or set \
             --admin-token-file",
        ),
        Some(_) if !public && headers.contains_key(header::AUTHORIZATION) && !admits(is_right) => (
            StatusCode::TOO_MANY_REQUESTS,
            "too many wrong admin tokens have come from this address; stop them, and wait a second",
        ),
        Some(_) if !public && !is_right => (
            StatusCode::UNAUTHORIZED,
            "the admin token is missing or wrong; send the header Authorization: Bearer TOKEN",
        ),
        _ if !request.body().is_end_stream() => {
            (StatusCode::PAYLOAD_TOO_LARGE, "no route takes a body; put everything in the URL")
        }
        _ => return Ok(()),
    };
    Err(Failure::new(status, error))
}

/// Browsers add these headers, and pages can neither stop nor change them.
///
/// `Sec-Fetch-Site` is the browser's own verdict, which holds whatever a proxy has made of `Host`. Its
/// `none` is an address that the user has typed. Browsers send it only to HTTPS and to loopback.
/// Elsewhere `Origin` comes with every request that can change something or whose answer a stranger
/// could read.
fn is_from_another_origin(headers: &HeaderMap) -> bool {
    let is_own = |origin: &HeaderValue| {
        let origin = origin.as_bytes();
        let named = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
        named
            .zip(headers.get(header::HOST))
            .is_some_and(|(a, b)| a.eq_ignore_ascii_case(b.as_ref()))
    };
    match headers.get("sec-fetch-site").map(HeaderValue::as_bytes) {
        Some(b"same-origin") => false,
        Some(b"none") | None => !headers.get(header::ORIGIN).is_none_or(is_own),
        Some(_) => true,
    }
}

/// Whether it is a host that no stranger's name server has a say in.
fn is_beyond_dns(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok()
    })
}

/// Compares digests, so that the time taken tells nothing, not even the length.
fn bears(headers: &HeaderMap, token: &AdminToken) -> bool {
    let value = headers.get(header::AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
    value.split_at_checked("Bearer ".len()).is_some_and(|(scheme, given)| {
        let [given, wanted] =
            [given.trim_ascii(), token.0.as_bytes()].map(|text| digest(&SHA256, text));
        scheme.eq_ignore_ascii_case(b"Bearer ") && given.as_ref().ct_eq(wanted.as_ref()).into()
    })
}
