//! The page's files, which are part of the program, and the answers to requests for them. No I/O.

use std::collections::HashMap;

use bytes::Bytes;
use ring::digest::{SHA256, digest};
use tungstenite::handshake::server::Request;
use tungstenite::http::response::Builder;
use tungstenite::http::{Method, Response, StatusCode, header};

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[$($((concat!("/", $name), $kind, include_bytes!($name)),)+)+]
    };
}

/// Each file's path, type and contents.
const FILES: &[(&str, &str, &[u8])] = files! {
    "text/html; charset=utf-8": "index.html";
    "text/css; charset=utf-8": "style.css";
    "image/svg+xml": "icon.svg";
    "text/javascript; charset=utf-8":
        "arena.js", "dom.js", "game.js", "main.js", "password.js", "paths.js", "pinhole-client.js",
        "players.js", "protocol.js", "room_list.js", "rules.js", "scores.js", "steering.js",
        "world.js";
};

/// WebSockets may go anywhere, since a room may be on another node of a cluster. With Trusted Types
/// the browser refuses to make markup of any text.
const POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; \
    img-src 'self'; connect-src ws: wss:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

struct File {
    kind: &'static str,
    contents: &'static [u8],
    tag: String,
}

pub(super) struct Files(HashMap<&'static str, File>);

impl Files {
    pub fn new() -> Files {
        let file = |&(path, kind, contents)| {
            let tag = format!("\"{}\"", hex::encode(&digest(&SHA256, contents).as_ref()[..12]));
            (path, File { kind, contents, tag })
        };
        Files(FILES.iter().map(file).collect())
    }

    pub fn answer(&self, request: &Request) -> Response<Bytes> {
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return failure(StatusCode::METHOD_NOT_ALLOWED, "the demo takes only GET and HEAD");
        }
        let path = Some(request.uri().path()).filter(|&path| path != "/").unwrap_or("/index.html");
        let Some(File { kind, contents, tag }) = self.0.get(path) else {
            return failure(StatusCode::NOT_FOUND, "there is no such file; the demo is at /");
        };
        let known = request.headers().get(header::IF_NONE_MATCH).and_then(|it| it.to_str().ok());
        let (status, body) = match known.is_some_and(|known| known.contains(tag)) {
            true => (StatusCode::NOT_MODIFIED, Bytes::new()),
            false => (StatusCode::OK, Bytes::from_static(contents)),
        };
        // A browser asks each time whether its copy is still good, so it never mixes two releases.
        let head = head(status, kind, contents.len()).header(header::CACHE_CONTROL, "no-cache");
        head.header(header::ETAG, tag).body(body).expect("the headers are well formed")
    }
}

pub(super) fn failure(status: StatusCode, cause: &str) -> Response<Bytes> {
    let body = format!("{cause}\n");
    let head = head(status, "text/plain; charset=utf-8", body.len());
    head.header(header::ALLOW, "GET, HEAD").body(body.into()).expect("the headers are well formed")
}

fn head(status: StatusCode, kind: &str, length: usize) -> Builder {
    Response::builder()
        .status(status)
        .header(header::CONNECTION, "close")
        .header(header::CONTENT_TYPE, kind)
        .header(header::CONTENT_LENGTH, length)
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
}
