//! Whom the server lets in.

use crate::crypto::Password;
use crate::server::auth::TokenKey;
use crate::server::limits::Limits;

/// Whom the server lets in. A join against the rules is refused with the reason.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// How many and how often.
    pub limits: Limits,
    /// Every member is relay-only, whatever it asks for.
    pub relay_only: bool,
    /// Whoever joins or asks for a list must know it.
    pub password: Option<Password>,
    /// A join needs a token that one of these has signed. With none, it needs no token.
    pub token_keys: Vec<TokenKey>,
    /// The names by which a token's `aud` may mean this server.
    pub token_audience: Vec<String>,
}
