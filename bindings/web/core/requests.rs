//! Reads the options and the changes of properties that the page sends, whose fields are those of `src/types.ts`.

use std::time::Duration;

use pinhole::{Condition, Error, MemberId, Options, PropertyChange, ServerKey};
use serde_json::Value;

pub fn member_id(value: &Value) -> Result<MemberId, Error> {
    let id = value
        .as_str()
        .filter(|text| text.len() == 16)
        .and_then(|text| u64::from_str_radix(text, 16).ok());
    id.map(MemberId)
        .ok_or(Error::Options("a member is named by its id, as events and members() give it"))
}

pub fn limit(value: &Value) -> Result<u8, Error> {
    let limit =
        value.as_u64().and_then(|limit| u8::try_from(limit).ok()).filter(|&limit| limit > 0);
    limit.ok_or(Error::Options("a room's limit is a whole number from 1 to 255"))
}

fn millis(value: &Value) -> Result<Duration, Error> {
    let time = value.as_f64().and_then(|millis| Duration::try_from_secs_f64(millis / 1000.0).ok());
    time.ok_or(Error::Options("a timeout is a number of milliseconds"))
}

pub fn flag(value: &Value) -> Result<bool, Error> {
    match value {
        Value::Null => Ok(false),
        _ => value.as_bool().ok_or(Error::Options("a flag must be true or false")),
    }
}

fn text(value: &Value) -> Result<&str, Error> {
    value
        .as_str()
        .ok_or(Error::Options("a name, code, password, token, key or condition must be a string"))
}

fn list(value: &Value) -> Result<&Vec<Value>, Error> {
    value.as_array().ok_or(Error::Options("`where` and `serverKeys` must be arrays"))
}

/// `None` stands for no value.
fn entries(object: &Value) -> impl Iterator<Item = (&String, Option<Vec<u8>>)> {
    let bytes =
        |list: &Vec<Value>| list.iter().filter_map(|byte| Some(byte.as_u64()? as u8)).collect();
    object
        .as_object()
        .into_iter()
        .flatten()
        .map(move |(key, value)| (key, value.as_array().map(bytes)))
}

pub fn server(request: &Value) -> &str {
    request["server"].as_str().unwrap_or_default()
}

pub fn options(request: &Value) -> Result<Options, Error> {
    let given = &request["options"];
    let mut options = match (request["purpose"].as_str(), &given["room"], &given["code"]) {
        (Some("list"), ..) => Options::list(),
        (Some("match"), ..) => Options::quick_match(),
        (_, Value::Null, Value::Null) => Options::invited_or_create(server(request)),
        (_, room, Value::Null) => Options::room(text(room)?),
        (_, Value::Null, code) => Options::code(text(code)?),
        _ => return Err(Error::Options("give either a room's name or its code")),
    };
    for (name, value) in
        given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
    {
        options = match name.as_str() {
            "name" => options.name(text(value)?),
            "game" => options.game(text(value)?),
            "password" => options.password(text(value)?),
            "token" => options.token(text(value)?),
            "ticket" => options.ticket(text(value)?.parse()?),
            "limit" => options.limit(limit(value)?),
            "timeout" => options.timeout(millis(value)?),
            "joinTimeout" => options.join_timeout(millis(value)?),
            "public" => options.public(flag(value)?),
            "relayOnly" => options.relay_only(flag(value)?),
            "shareAddress" => options.share_address(flag(value)?),
            "hostMigration" => options.host_migration(flag(value)?),
            "volunteer" => options.volunteer(flag(value)?),
            "role" if value == "host" => options.host(),
            "role" if value == "guest" => options.guest(),
            "role" => return Err(Error::Options("a role is \"host\" or \"guest\"")),
            "sortBy" if flag(&given["descending"])? => options.sort_by_descending(text(value)?),
            "sortBy" => options.sort_by(text(value)?),
            "page" | "pageSize" => {
                let number = |name, default| given[name].as_u64().unwrap_or(default) as usize;
                options.page(number("page", 0), number("pageSize", pinhole::MAX_PAGE as u64))
            }
            "properties" => entries(value).fold(options, |options, (key, value)| {
                options.property(key, value.unwrap_or_default())
            }),
            "where" => list(value)?.iter().try_fold(options, |options, condition| {
                Ok::<_, Error>(options.filter(text(condition)?.parse::<Condition>()?))
            })?,
            "serverKeys" => list(value)?.iter().try_fold(options, |options, key| {
                Ok::<_, Error>(options.server_key(text(key)?.parse::<ServerKey>()?))
            })?,
            "room" | "code" | "descending" | "webrtc" | "websocket" => options,
            // A misspelt one may be what pins the server's key or hides the player's address.
            _ => return Err(Error::Options("an option has a name that this call does not know")),
        };
    }
    Ok(options)
}

pub fn change(request: &Value) -> Result<PropertyChange, Error> {
    let mut change =
        if flag(&request["own"])? { PropertyChange::own() } else { PropertyChange::room() };
    for (key, value) in entries(&request["expect"]) {
        change = match value {
            Some(value) => change.expect(key, value),
            None => change.expect_unset(key),
        };
    }
    for (field, is_listed) in [("set", false), ("list", true)] {
        for (key, value) in entries(&request[field]) {
            change = match value {
                Some(value) if is_listed => change.set_listed(key, value),
                Some(value) => change.set(key, value),
                None => change.remove(key),
            };
        }
    }
    let mut opened = request["open"].as_object().into_iter().flatten();
    opened.try_fold(change, |change, (key, is_open)| Ok(change.open_to_all(key, flag(is_open)?)))
}
