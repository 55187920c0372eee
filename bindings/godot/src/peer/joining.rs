//! The methods that find a room, and how they read the options.

use std::time::Duration;

use godot::global::Error as Code;
use godot::prelude::*;
use pinhole::{Error, Invitation, Options, Simulation, check_name, normalize_code};

use super::PinholeMultiplayerPeer;
use crate::background::Request;
use crate::failure::Failure;
use crate::optional_dictionary::OptionalDictionary;
use crate::room_list::PinholeRoomList;
use crate::session::{Intent, Session};
use crate::{filters, values};

#[godot_api(secondary)]
impl PinholeMultiplayerPeer {
    /// Creates a room on `server`, which is `host`, `host:port`, a `ws://` or `wss://` URL, or an invitation. This peer is
    /// connected at once with the id 1, as after `ENetMultiplayerPeer.create_server()`. `joined` follows when the room has
    /// its `code`.
    #[func]
    fn create_room(&mut self, server: GString) -> Code {
        let options =
            self.for_new_room(Options::create().public(self.public_room), self.admission().limit);
        self.start(&server, options, Intent::Host, false)
    }

    /// Joins a created room as a guest. Case, spaces and dashes in the code do not matter. The code may also be an
    /// invitation, which then names the server too if `server` is empty.
    #[func]
    fn join_code(&mut self, server: GString, code: GString) -> Code {
        let text = code.to_string();
        let (server, options) = match Invitation::detect(&text) {
            Ok(Some(it)) => (trimmed(&server).map_or(code, |_| server), Ok(Options::invited(&it))),
            Ok(None) => (server, normalize_code(&text).map(Options::code).ok_or(Error::NotACode)),
            Err(error) => (server, Err(error)),
        };
        self.start(&server, options.map_err(Failure::from), Intent::Guest, false)
    }

    /// Joins as a guest by a host's `invitation`, on the server that it names, and pins that server's key.
    #[func]
    fn join_invitation(&mut self, invitation: GString) -> Code {
        let options = invitation.to_string().parse().map(|it| Options::invited(&it));
        self.start(&invitation, options.map_err(Failure::from), Intent::Guest, false)
    }

    /// Joins the room of this name. If there is none, this peer opens it and is its host. Check
    /// `multiplayer.is_server()` after `joined`.
    #[func]
    fn join_room(&mut self, server: GString, name: GString) -> Code {
        let name = name.to_string();
        if normalize_code(&name).is_some_and(|code| code == name) {
            return self.start(&server, Ok(Options::code(name)), Intent::Guest, false);
        }
        let options = match check_name(&name) {
            Ok(()) => self.for_new_room(Options::room(name), None),
            Err(error) => Err(Error::RoomName(error).into()),
        };
        self.start(&server, options, Intent::Either, self.star)
    }

    /// Joins the fullest public room that meets the filters. If there is none, this peer creates one and is its host.
    /// Check `multiplayer.is_server()` after `joined`.
    ///
    /// A filter's key may end in `!=`, `<`, `<=`, `>` or `>=`, as in `{"map": "dust", "skill >=": 10}`. A new room lists
    /// the values of the other keys, and `initial_properties`.
    #[func]
    fn quick_match(
        &mut self,
        server: GString,
        #[opt(default = OptionalDictionary::empty())] filters: OptionalDictionary,
    ) -> Code {
        let options = self.for_new_room(Options::quick_match(), self.admission().limit);
        let options = options.and_then(|options| Ok(filters::apply(options, &filters.0)?));
        self.start(&server, options, Intent::Either, false)
    }

    /// Asks for a page of this game's public rooms, whether or not this peer is in a room. Await the result's `completed`.
    ///
    /// The filters are as for `quick_match()`. `sort_by` is a key, with a `-` before it for the highest value first. Without
    /// one the fullest rooms come first. Pages count from 0, and hold up to 50 rooms.
    #[func]
    fn list_rooms(
        &self,
        server: GString,
        #[opt(default = OptionalDictionary::empty())] filters: OptionalDictionary,
        #[opt(default = "")] sort_by: GString,
        #[opt(default = 0)] page: i32,
        #[opt(default = 50)] page_size: i32,
    ) -> Gd<PinholeRoomList> {
        let options = Options::list().page(page.max(0) as usize, page_size.max(0) as usize);
        let options = match sort_by.to_string().as_str() {
            "" => options,
            key => match key.strip_prefix('-') {
                Some(key) => options.sort_by_descending(key),
                None => options.sort_by(key),
            },
        };
        let options = filters::apply(options, &filters.0).map_err(Failure::from);
        PinholeRoomList::start(options.and_then(|options| self.request(&server, options)))
    }

    /// Turns a typed code such as `k7q m2x pd9` into `K7Q-M2X-PD9`. It gives an empty string for a text that is no code.
    #[func]
    fn normalize_code(text: GString) -> GString {
        GString::from(&normalize_code(&text.to_string()).unwrap_or_default())
    }
}

impl PinholeMultiplayerPeer {
    fn start(
        &mut self,
        server: &GString,
        options: Result<Options, Failure>,
        intent: Intent,
        may_be_guest: bool,
    ) -> Code {
        let request = match self.session {
            Some(_) => Err(Failure::new(
                Code::ERR_ALREADY_IN_USE,
                "this peer is already in a room; close it first",
            )),
            None => options.and_then(|options| self.request(server, self.for_player(options)?)),
        };
        let outcome = request.map(|request| {
            let request = Request { may_be_guest, secret: given(&self.secret), ..request };
            let guest_id = self.base().generate_unique_id().cast_signed();
            self.set_session(Some(Session::start(request, intent, guest_id)));
            self.apply_admission();
            self.watch_lifetime();
            (self.error, self.error_message) = (Code::OK, GString::new());
        });
        self.report(outcome)
    }

    fn for_new_room(&self, mut options: Options, limit: Option<u8>) -> Result<Options, Failure> {
        options = options.timeout(seconds("room_timeout", self.room_timeout)?);
        options = limit.into_iter().fold(options, Options::limit);
        for (key, value) in self.initial_properties.iter_shared() {
            options = options.property(key.to_string(), values::encode(&value));
        }
        Ok(if self.star { options.host() } else { options })
    }

    fn for_player(&self, options: Options) -> Result<Options, Failure> {
        let name = trimmed(&self.player_name);
        name.as_deref().map(check_name).transpose().map_err(Error::MemberName)?;
        Ok(name
            .into_iter()
            .fold(options, Options::name)
            .relay_only(self.relay_only)
            .share_address(self.share_address)
            .port_mapping(self.port_mapping)
            .birthday_probing(self.birthday_probing))
    }

    /// Adds what a join and a list have in common.
    fn request(&self, server: &GString, mut options: Options) -> Result<Request, Failure> {
        let server =
            trimmed(server).ok_or_else(|| Failure::invalid("the server's address is empty"))?;
        options = options.join_timeout(seconds("join_timeout", self.join_timeout)?);
        options = given(&self.game_id).into_iter().fold(options, Options::game);
        options = options.password(self.password.to_string());
        options = trimmed(&self.token).into_iter().fold(options, Options::token);
        options = trimmed(&self.websocket_url).into_iter().fold(options, Options::websocket);
        options = self.simulation()?.into_iter().fold(options, Options::simulate);
        for key in self.server_keys.as_slice() {
            options = options.server_key(key.to_string().parse::<pinhole::ServerKey>()?);
        }
        Ok(Request { server, options, secret: None, may_be_guest: false })
    }

    fn simulation(&self) -> Result<Option<Simulation>, Failure> {
        if !(0.0..=1.0).contains(&self.simulated_loss) {
            return Err(Failure::invalid("the option simulated_loss is from 0 to 1"));
        }
        let simulation = Simulation::default()
            .latency(seconds("simulated_latency", self.simulated_latency)?)
            .jitter(seconds("simulated_jitter", self.simulated_jitter)?)
            .loss(self.simulated_loss);
        let seed = match self.simulation_seed {
            0 => self.base().generate_unique_id().into(),
            seed => seed.cast_unsigned(),
        };
        Ok((simulation != Simulation::default()).then(|| simulation.seed(seed)))
    }
}

fn given(text: &GString) -> Option<String> {
    (!text.is_empty()).then(|| text.to_string())
}

/// For what players type or paste.
fn trimmed(text: &GString) -> Option<String> {
    Some(text.to_string().trim().to_owned()).filter(|text| !text.is_empty())
}

fn seconds(option: &str, value: f64) -> Result<Duration, Failure> {
    Duration::try_from_secs_f64(value).map_err(|_| {
        Failure::invalid(format!(
            "the option {option} is a number of seconds, and cannot be {value}"
        ))
    })
}
