//! Every setting, once. Keys, variables, flags, help, defaults and the manual's table all follow.

use std::ffi::OsString;
use std::path::Path;

use super::field::{Field, Shape};
use super::values::Settings;

pub struct Setting {
    pub key: &'static str,
    /// One sentence, without its full stop.
    pub help: &'static str,
    /// Whether SIGHUP can change it.
    pub reloads: bool,
    /// Stands for a default whose value would say little, or depends on the host.
    default_in_words: Option<&'static str>,
    field: Accessor,
}

type Accessor = fn(&mut Settings) -> Field<'_>;

/// A limit has the name of its field in `Limits`.
macro_rules! limit {
    ($name:ident, $help:literal) => {
        limit!($name, Limit, $help)
    };
    ($name:ident, $kind:ident, $help:literal) => {
        live(stringify!($name), $help, |s| Field::$kind(&mut s.server.limits.$name))
    };
}

pub static TABLE: &[Setting] = &[
    fixed("listen", "Addresses to serve, by UDP and TCP", |s| Field::Listen(&mut s.server.listen))
        .by_default("port 7840 of every address"),
    fixed("websocket", "Take WebSockets on the TCP port, for players without UDP", |s| {
        Field::Switch(&mut s.server.websocket)
    }),
    fixed("webrtc", "Take browsers' WebRTC data channels on the UDP port", |s| {
        Field::Switch(&mut s.server.webrtc)
    }),
    live("tls_cert_file", "A PEM file with a certificate and its chain, for wss://", |s| {
        Field::File(&mut s.server.tls_cert_file)
    }),
    live(
        "tls_key_file",
        "A PEM file with its key, unless the certificate's file holds that",
        |s| Field::File(&mut s.server.tls_key_file),
    ),
    fixed("demo", "Serve a small browser game on the TCP port", |s| {
        Field::Switch(&mut s.server.demo)
    }),
    live("relay_only", "Relay everything, so that no member learns another's address", |s| {
        Field::Switch(&mut s.server.relay_only)
    }),
    live("trusted_proxy", "Addresses or networks of proxies whose X-Forwarded-For counts", |s| {
        Field::Networks(&mut s.server.trusted_proxies)
    }),
    fixed("state_dir", "Where the server keeps its key, its bans and the month's traffic", |s| {
        Field::Folder(&mut s.server.state_dir)
    })
    .by_default("$XDG_STATE_HOME/pinhole or ~/.local/state/pinhole"),
    live("password_file", "A file with the password that players must know", |s| {
        Field::File(&mut s.password_file)
    }),
    live("token_secret_file", "Files with a secret that signs tokens (HS256)", |s| {
        Field::Files(&mut s.token_secret_files)
    }),
    live("token_key_file", "PEM files with a public key that checks tokens (Ed25519)", |s| {
        Field::Files(&mut s.token_key_files)
    }),
    live("token_audience", "Names for this server, one of which a token's aud must hold", |s| {
        Field::Names(&mut s.server.token_audience)
    }),
    fixed("admin", "The HTTP address of the admin routes, or off", |s| {
        Field::Admin(&mut s.server.admin)
    }),
    live("admin_token_file", "A file with the bearer token of the admin routes", |s| {
        Field::File(&mut s.admin_token_file)
    }),
    fixed("redis", "The URL of the Redis or Valkey that a cluster's nodes share", |s| {
        Field::Redis(&mut s.server.redis)
    }),
    fixed(
        "advertise",
        "Addresses at which players reach this server, for a cluster and for WebRTC",
        |s| Field::Advertise(&mut s.server.advertise),
    ),
    fixed("advertise_url", "The URL of this node's WebSocket, if that has TLS or a proxy", |s| {
        Field::Url(&mut s.server.advertise_url)
    }),
    live("drain_seconds", "The longest that a stopping node takes to move its rooms away", |s| {
        Field::Seconds(&mut s.server.drain_timeout)
    }),
    live("log_level", "The least severe messages to log", |s| Field::Level(&mut s.log_level)),
    fixed("log_format", "The form of log lines", |s| Field::Format(&mut s.log_format)),
    fixed("io", "How shards move datagrams", |s| Field::Io(&mut s.server.io)),
    fixed("xdp_interface", "Network interfaces for the XDP drivers", |s| {
        Field::Names(&mut s.server.xdp_interfaces)
    })
    .by_default("those with a served address"),
    fixed("gso", "Use UDP segmentation offload on sockets", |s| Field::Switch(&mut s.server.gso)),
    fixed("shards", "Forwarding threads, 1 to 255", |s| Field::Shards(&mut s.server.shards))
        .by_default("one for each core"),
    fixed("max_pause_us", "Microseconds that a shard may wait for a full network", |s| {
        Field::Microseconds(&mut s.server.max_pause)
    }),
    limit!(room_size, RoomSize, "Members in one room, 1 to 255"),
    limit!(rooms, "Rooms in all"),
    limit!(members, "Members in all"),
    limit!(websockets, "WebSocket connections in all"),
    limit!(webrtc_connections, "WebRTC connections in all"),
    limit!(joins_per_second, "Handshakes started in a second, in all"),
    limit!(lists_per_second, "Pages of lists of public rooms in a second, in all"),
    limit!(wrong_passwords_per_minute, "Wrong passwords in a minute, in all"),
    limit!(property_mb, "Megabytes that the properties of all rooms and members take"),
    limit!(address_rooms, "Open rooms that one address has opened"),
    limit!(address_members, "Members from one address"),
    limit!(address_websockets, "WebSocket connections from one address"),
    limit!(address_webrtc_connections, "WebRTC connections from one address"),
    limit!(address_joins_per_minute, "Handshakes started from one address in a minute"),
    limit!(address_failures_per_minute, "Refused joins from one address in a minute"),
    limit!(address_wrong_passwords_per_minute, "Wrong passwords from one address in a minute"),
    limit!(address_lists_per_minute, "Pages of lists for one address in a minute"),
    limit!(member_messages_per_second, "Messages that one member uploads in a second"),
    limit!(member_mbit, "Mbit/s that one member uploads"),
    limit!(member_control_per_second, "Pings and reports from one member in a second"),
    limit!(member_changes_per_second, "Changes of properties by one member in a second"),
    limit!(room_mbit, "Mbit/s relayed for one room, after fan-out"),
    limit!(egress_mbit, "Mbit/s that the whole server sends"),
    limit!(monthly_gb, Gigabytes, "Gigabytes that the server sends in a calendar month"),
];

/// A setting that only a restart changes.
const fn fixed(key: &'static str, help: &'static str, field: Accessor) -> Setting {
    Setting { key, help, reloads: false, default_in_words: None, field }
}

/// A setting that SIGHUP changes too.
const fn live(key: &'static str, help: &'static str, field: Accessor) -> Setting {
    Setting { reloads: true, ..fixed(key, help, field) }
}

impl Setting {
    const fn by_default(self, words: &'static str) -> Setting {
        Setting { default_in_words: Some(words), ..self }
    }

    pub(super) fn named(key: &str) -> Option<&'static Setting> {
        TABLE.iter().find(|setting| setting.key == key)
    }

    /// Without the dashes in front.
    pub(super) fn flag(&self) -> String {
        self.key.replace('_', "-")
    }

    pub(super) fn variable(&self) -> String {
        format!("PINHOLE_{}", self.key.to_uppercase())
    }

    pub fn shape(&self) -> Shape {
        self.inspect(|field| field.shape())
    }

    /// Looks at the field of the default settings.
    pub(super) fn inspect<T>(&self, look: impl FnOnce(Field<'_>) -> T) -> T {
        // Counting the cores reads files, and every command builds every flag.
        static DEFAULTS: std::sync::LazyLock<Settings> =
            std::sync::LazyLock::new(Settings::default);
        look((self.field)(&mut DEFAULTS.clone()))
    }

    /// For people to read.
    pub fn default(&self) -> String {
        match (self.default_in_words, self.inspect(|field| field.get()).first()) {
            (Some(words), _) => words.into(),
            (None, Some(value)) => value.display().to_string(),
            (None, None) => "none".into(),
        }
    }

    /// Gives what [`set`](Self::set) takes.
    pub fn get(&self, settings: &Settings) -> Vec<OsString> {
        (self.field)(&mut settings.clone()).get()
    }

    /// Likewise without any password.
    pub fn show(&self, settings: &Settings) -> Vec<OsString> {
        match (self.field)(&mut settings.clone()) {
            Field::Redis(url) => url.iter().map(|url| url.to_string().into()).collect(),
            field => field.get(),
        }
    }

    /// The error names the value and the cure. Paths are relative to `base`.
    pub fn set(&self, to: &mut Settings, values: &[OsString], base: &Path) -> Result<(), String> {
        (self.field)(to).set(values, base)
    }
}

/// The key that was most likely meant.
pub(super) fn nearest_key(typed: &str) -> &'static str {
    let typed = typed.to_lowercase().replace('-', "_");
    let likeness = |key| {
        strsim::normalized_damerau_levenshtein(&typed, key) + strsim::sorensen_dice(&typed, key)
    };
    let keys = TABLE.iter().map(|setting| (setting.key, likeness(setting.key)));
    keys.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are settings").0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_exactly_these_settings() {
        let row = |setting: &Setting| {
            let list = if setting.shape() == Shape::List { ", a list" } else { "" };
            let (default, by) =
                (setting.default(), if setting.reloads { "SIGHUP" } else { "restart" });
            let choices = match setting.inspect(|field| field.choices()).join(", ") {
                choices if choices.is_empty() => choices,
                choices => format!(": {choices}"),
            };
            format!("| `{}`{list} | {default} | {by} | {}{choices} |\n", setting.key, setting.help)
        };
        let rows: String = TABLE.iter().map(row).collect();
        let manual = include_str!("../../../../docs/reference/settings.md");
        assert!(manual.contains(&format!("---|\n{rows}\n")), "the table should be:\n{rows}");
    }

    /// `Config` and `Limits` are not exhaustive, so only their `Debug` tells of a new field.
    #[test]
    fn every_field_of_the_servers_config_has_a_setting() {
        let debug = format!("{:#?}", Settings::default().server);
        let fields: Vec<_> =
            debug.lines().filter_map(|line| line.trim().split_once(": ")).collect();
        assert!(fields.len() > 20, "{debug}");
        for (field, _) in fields {
            let key = match field {
                "limits" => continue,
                "admin_token" => "admin_token_file",
                "password" => "password_file",
                "token_keys" => "token_key_file",
                "trusted_proxies" => "trusted_proxy",
                "xdp_interfaces" => "xdp_interface",
                "max_pause" => "max_pause_us",
                "drain_timeout" => "drain_seconds",
                same => same,
            };
            assert!(Setting::named(key).is_some(), "nothing sets `{field}`");
        }
    }
}
