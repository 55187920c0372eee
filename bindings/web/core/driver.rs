//! Carries out the page's requests on the member, and passes on what that produces.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Instant;

use pinhole::browser::{self, PageState};
use pinhole::{Error, Invitation, Member, Options, Transmit, normalize_code};
use serde_json::{Value, json};

use crate::requests::{self, member_id};
use crate::{describe, emit};

/// Stands for the server as the page has named it, whose address only the browser may know. RFC 7600 sets it aside.
const HOME: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::new(192, 0, 0, 8)), 1);

#[derive(Default)]
pub struct Driver {
    /// Between `prepare` and `start`, while the page stretches a secret.
    options: Option<Options>,
    member: Option<Member>,
}

impl Driver {
    pub fn call(&mut self, request: &Value, data: &mut [u8]) {
        let now = Instant::now();
        let outcome = match request {
            // That is all of JavaScript's JSON that cannot be read here.
            Value::Null => {
                Err(Error::Options("a text has half of a character, such as a cut emoji"))
            }
            _ => self.carry_out(now, request, data),
        };
        let wait = self.member.as_mut().and_then(|member| {
            // A hidden page's timers are slow, so whatever wakes it also does what is due.
            if member.deadline().is_some_and(|deadline| deadline <= now) {
                member.advance(now);
            }
            drain(member);
            Some(describe::millis(member.deadline()?.saturating_duration_since(now)))
        });
        let reply = match outcome {
            Ok(value) => json!({ "value": value, "wait": wait }),
            Err(error) => json!({ "error": describe::error(&error), "wait": wait }),
        };
        emit(&reply, &[]);
    }

    fn carry_out(
        &mut self,
        now: Instant,
        request: &Value,
        data: &mut [u8],
    ) -> Result<Value, Error> {
        match request["do"].as_str().unwrap_or_default() {
            "normalize_code" => Ok(request["text"].as_str().and_then(normalize_code).into()),
            "prepare" => {
                let (server, options) =
                    requests::options(request)?.for_server(requests::server(request))?;
                let options = self.options.insert(options);
                let ((salt, iterations), websocket) =
                    (options.secret_stretching(), options.websocket_url());
                Ok(
                    json!({ "server": server, "websocket": websocket, "salt": salt, "iterations": iterations }),
                )
            }
            "start" => {
                let options = self.options.take().ok_or(Error::NotInRoom)?;
                let options = options.browser(request["websocketFirst"] == true);
                let options = match (<&[u8; 32]>::try_from(&*data), request["secret"].as_str()) {
                    (Ok(key), _) => options.stretched_secret(key),
                    (_, Some(secret)) => options.secret(secret),
                    _ => options,
                };
                self.member = Some(Member::new(Instant::now(), &[HOME], &[], &options)?);
                Ok(Value::Null)
            }
            action => {
                act(self.member.as_mut().ok_or(Error::NotInRoom)?, now, action, request, data)
            }
        }
    }
}

fn act(
    member: &mut Member,
    now: Instant,
    action: &str,
    request: &Value,
    data: &mut [u8],
) -> Result<Value, Error> {
    let id = || member_id(&request["id"]);
    let address = || request["address"].as_str().and_then(|text| text.parse().ok());
    match action {
        "advance" => member.advance(now),
        "from_websocket" => member.handle_websocket(now, data),
        "from_server" => member.handle_datagram(now, address().unwrap_or(HOME), data),
        "from_peer" => member.handle_datagram(now, browser::address_of(id()?), data),
        "send" => send(member, now, request, data)?,
        "negotiate" => member.negotiate(now, id()?, data)?,
        "opened" => member.data_channel_opened(now, id()?),
        "visible" => member.set_page_state(now, PageState::Visible),
        "hidden" => member.set_page_state(now, PageState::Hidden),
        "closing" => member.set_page_state(now, PageState::Closing),
        "set_limit" => member.set_limit(now, requests::limit(&request["limit"])?)?,
        "set_locked" => member.set_locked(now, requests::flag(&request["locked"])?)?,
        "remove" => member.remove(now, id()?)?,
        "hand_over" => member.hand_over(now, id()?)?,
        "leave" => member.leave(now),
        "may_probe" => {
            return Ok(address()
                .zip(id().ok())
                .is_some_and(|(to, id)| member.may_probe(id, to))
                .into());
        }
        "change" => return Ok(member.change_properties(now, requests::change(request)?)?.0.into()),
        "time" => return Ok(describe::millis(member.time(now)?).into()),
        "members" => return Ok(member.members().iter().map(describe::member).collect()),
        "room" => return Ok(member.room().as_ref().map(describe::room).into()),
        "invitation" => {
            let invitation = member.invitation(requests::server(request))?;
            let mut websocket = request["websocket"].as_str().into_iter();
            return Ok(websocket
                .try_fold(invitation, Invitation::with_websocket)?
                .to_string()
                .into());
        }
        "drops" => return Ok(member.drops().into_iter().collect()),
        "properties" if request["id"].is_null() => {
            return Ok(describe::properties(&member.room_properties()));
        }
        "properties" => return Ok(describe::properties(&member.member_properties(id()?))),
        _ => return Err(Error::Options("the package has made an unknown request")),
    }
    Ok(Value::Null)
}

fn send(member: &mut Member, now: Instant, request: &Value, data: &[u8]) -> Result<(), Error> {
    let to = request["to"]
        .as_array()
        .map(|ids| ids.iter().map(member_id).collect::<Result<Vec<_>, _>>());
    let channel = request.get("channel").map(|channel| {
        let channel = channel.as_u64().and_then(|number| u8::try_from(number).ok());
        channel.ok_or(Error::Options("a channel is a whole number from 0 to 255"))
    });
    match (to.transpose()?, channel.transpose()?) {
        (None, None) => member.broadcast(now, data),
        (Some(to), None) => member.send(now, &to, data),
        (None, Some(channel)) => member.broadcast_reliable(now, channel, data),
        (Some(to), Some(channel)) => member.send_reliable(now, &to, channel, data),
    }
}

fn drain(member: &mut Member) {
    // Events come first, since taking a reliable message can make a receipt due.
    while let Some(event) = member.poll_event() {
        describe::event(&event).into_iter().for_each(|(text, data)| emit(&text, data));
    }
    while let Some((from, description)) = member.poll_negotiation() {
        emit(&json!({ "kind": "negotiation", "id": from.to_string() }), &description);
    }
    while let Some(Transmit { to, bytes, websocket, url, .. }) = member.poll_transmit() {
        let route = match browser::member_at(to) {
            _ if websocket => json!({ "kind": "to_websocket", "url": url.as_deref() }),
            Some(peer) => json!({ "kind": "to_peer", "id": peer.to_string() }),
            None => json!({ "kind": "to_server", "address": (to != HOME).then(|| to.to_string()) }),
        };
        emit(&route, &bytes);
    }
}
