//! Keys and what is done with them. The primitives come from `ring`, `snow`,
//! `curve25519-dalek`, `aes-gcm-siv`, `pakery-cpace` and, in a server, `graviola`.

mod cpace_suite;
mod keys;
mod noise;
mod password;
mod path;
mod phase;
mod property_key;
pub mod puzzle;
mod random;
mod replay;
mod seal;
mod secret;

pub use keys::KeyPair;
pub use noise::{BadHandshake, HandshakeHash, Initiator, LinkKeys, Responder};
pub use password::{Password, PasswordKey, Verifier};
pub use path::{PathKey, PathKeys};
pub use phase::SecretKey;
pub use property_key::PropertyKey;
pub use random::Random;
pub use replay::ReplayWindow;
pub use seal::{OpenError, Opened, Opener, Sealer};
pub use secret::{ParcelKey, RoomKey};
