//! The dashboard's files, which are part of the program. They hold nothing of the server's state: the
//! page gets that from the admin routes, as any other caller does.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[
            ("/", "text/html; charset=utf-8", include_bytes!("index.html")),
            $($((concat!("/dashboard/", $name), $kind, include_bytes!($name)),)+)+
        ]
    };
}

/// Each file's path, type and contents.
const FILES: &[(&str, &str, &[u8])] = files! {
    "text/css; charset=utf-8": "style.css";
    "image/svg+xml": "icon.svg";
    "text/javascript; charset=utf-8":
        "actions.js", "api.js", "bans.js", "chart.js", "confirm.js", "dom.js", "events.js", "feed.js",
        "format.js", "history.js", "location.js", "main.js", "matrix.js", "names.js", "nodes.js",
        "overview.js", "pager.js", "reasons.js", "room.js", "rooms.js";
};

pub(super) fn has(path: &str) -> bool {
    FILES.iter().any(|file| file.0 == path)
}

pub(super) fn routes<State: Clone + Send + Sync + 'static>() -> Router<State> {
    FILES.iter().fold(Router::new(), |routes, &(path, kind, contents)| {
        routes.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], contents)))
    })
}
