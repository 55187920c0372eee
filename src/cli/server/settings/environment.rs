//! Settings from `PINHOLE_*` variables.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::assignment::Assignment;
use super::field::Shape;
use super::table::{Setting, TABLE, nearest_key};
use super::warning::Warn;

const PREFIX: &str = "PINHOLE_";

/// Variables that are no settings: the config file's, `pinhole join`'s, the simulator's, and those
/// that container platforms make for a service named pinhole.
const OTHERS: [&str; 6] = ["CONFIG", "TOKEN", "PASSWORD", "SECRET", "SEED", "PORT"];
const OTHERS_PREFIXES: [&str; 2] = ["PORT_", "SERVICE_"];

pub(super) fn config_file() -> Option<PathBuf> {
    values("PINHOLE_CONFIG", false).pop().map(PathBuf::from)
}

/// An empty variable counts as unset. Templates leave such behind, and one must not take the
/// config file's token keys away.
pub(super) fn assignments(warn: Warn<'_>) -> Vec<Assignment> {
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if let Some(rest) = name.strip_prefix(PREFIX).filter(|rest| !is_known(rest)) {
            let nearest = match strsim::damerau_levenshtein(rest, "CONFIG") {
                ..=2 => "CONFIG".into(),
                _ if rest.starts_with("CONFIG") => "CONFIG".into(),
                _ => nearest_key(rest).to_uppercase(),
            };
            warn(format!("{name} is no setting, and is ignored; did you mean {PREFIX}{nearest}?"));
        }
    }
    let assignment = |setting: &'static Setting| {
        let origin = setting.variable();
        let values = values(&origin, setting.shape() == Shape::List);
        (!values.is_empty()).then(|| Assignment { setting, values, origin, base: PathBuf::new() })
    };
    TABLE.iter().filter_map(assignment).collect()
}

fn is_known(name: &str) -> bool {
    OTHERS.contains(&name)
        || OTHERS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name == name.to_uppercase() && Setting::named(&name.to_lowercase()).is_some()
}

/// Trimming also takes off the carriage return that a file of variables from Windows leaves.
fn values(variable: &str, is_list: bool) -> Vec<OsString> {
    let value = std::env::var_os(variable).unwrap_or_default();
    let items = value.as_bytes().split(|&byte| is_list && byte == b',').map(<[u8]>::trim_ascii);
    items.filter(|item| !item.is_empty()).map(|item| OsStr::from_bytes(item).into()).collect()
}
