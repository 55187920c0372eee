//! Datagram and frame formats, as `docs/internals/protocol.md` specifies them, and the few rules that
//! client and server share: the reasons for `drops`, the `rate` limiter and the `resend` wait.
//!
//! Integers are big-endian. Parsers ignore bytes after the fields they know, which is how formats
//! grow without breaking shipped games.

mod address;
mod close;
mod code;
mod codec;
mod condition;
mod datagram;
pub mod drops;
mod features;
mod frame;
mod heard;
mod join;
pub mod jwt;
mod limit;
mod link_quality;
pub mod listing;
mod lobby;
mod member_id;
mod name;
mod node;
mod page_state;
mod parcel;
mod parts;
mod password;
mod probe;
pub mod property;
pub mod rate;
mod record;
mod report;
pub mod resend;
mod seat;
mod settings;
mod signal;
pub mod sort;
mod status;
mod timeout;
mod tlv;

pub use address::{MAX_OFFERED, Observed, canonical};
pub use close::CloseCode;
pub use code::{normalize_code, parse_code, random_code};
pub use codec::{Malformed, millis};
pub use condition::{Comparison, Condition, ConditionError, MAX_CONDITIONS, number};
pub use datagram::{
    Attempt, COOKIE_LEN, Cookie, HEADER_LEN, Handshake, Header, Kind, LinkId, MAX_DATAGRAM,
    MAX_FRAMES, MIN_HELLO, SHARD_OFFSET, TAG_LEN, VERSION, hello_of_another_version, shard_of,
};
pub use features::Features;
pub use frame::{Frame, ROUTE_TABLES, Seats, frames};
pub use heard::{Echo, Heard, ProbeToken};
pub use join::{Join, MAX_CREDENTIALS, MAX_JOIN_PARTS, MAX_TOKEN, Resumption};
pub use limit::Limit;
pub use link_quality::LinkQuality;
pub use lobby::{Lobby, Search};
pub use member_id::MemberId;
pub use name::{MAX_NAME, Name, NameError, check_name};
pub use node::{MAX_FALLBACKS, MAX_NODE_ADDRESSES, MAX_NODE_URL, Node};
pub use page_state::PageState;
pub use parcel::{Class, Fragment, Parcel, Party, Segment};
pub use parts::Parts;
pub use password::{PasswordChallenge, PasswordProof, Share};
pub use probe::Probe;
pub use record::{Profile, Record, RoomClock, Welcome, records};
pub use report::Report;
pub use seat::{MAX_MEMBERS, Seat, Slot, SlotSet};
pub use settings::{Order, Role, Settings};
pub use signal::{BirthdaySignal, Signal};
pub use status::{PathStatus, RelayReason, Status};
pub use timeout::Timeout;
pub use tlv::TLV_HEADER_LEN;

/// The port that a server listens on unless told otherwise.
pub const DEFAULT_PORT: u16 = 7840;

/// The longest unreliable message, in bytes.
pub const MAX_MESSAGE: usize = 8192;

/// The longest unreliable message that always travels in one datagram, in bytes.
pub const MAX_UNSPLIT_MESSAGE: usize = 1100;

/// The longest that the wire allows, which leaves a tunnel room for its header.
pub const MAX_WIRE_MESSAGE: usize = MAX_MESSAGE + 32;

/// The longest reliable message, in bytes.
pub const MAX_RELIABLE_MESSAGE: usize = 1 << 20;

/// An X25519 public key.
pub type PublicKey = [u8; 32];
