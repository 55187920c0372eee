//! What follows the question mark in the routes of rooms.

use std::borrow::Cow;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use percent_encoding::percent_decode_str;

use super::failure::Failure;
use crate::wire::Name;

/// The parameters that a route has not yet taken, still encoded. A plus sign is no space.
pub(super) struct Query(Vec<String>);

impl<State: Sync> FromRequestParts<State> for Query {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &State) -> Result<Query, Self::Rejection> {
        let parameters = parts.uri.query().into_iter().flat_map(|query| query.split('&'));
        Ok(Query(parameters.map(String::from).collect()))
    }
}

impl Query {
    /// Whether a parameter without a value is there.
    pub fn flag(&mut self, key: &str) -> bool {
        self.0.extract_if(.., |parameter| parameter == key).count() > 0
    }

    /// Of several values the last counts.
    pub fn text(&mut self, key: &str) -> Result<Option<String>, Failure> {
        let prefix = format!("{key}=");
        let taken = self.0.extract_if(.., |parameter| parameter.starts_with(&prefix)).last();
        let decode = |parameter: String| {
            let value = percent_decode_str(&parameter[prefix.len()..]).decode_utf8();
            value.map(Cow::into_owned).map_err(|_| malformed(key, "UTF-8, percent-encoded"))
        };
        taken.map(decode).transpose()
    }

    /// `form` says what the value must be, for the error.
    pub fn parsed<T: FromStr>(&mut self, key: &str, form: &str) -> Result<Option<T>, Failure> {
        self.text(key)?.map(|text| text.parse().map_err(|_| malformed(key, form))).transpose()
    }

    pub fn required(&mut self, key: &str) -> Result<String, Failure> {
        self.text(key)?.ok_or_else(|| malformed(key, "given, percent-encoded"))
    }

    pub fn game(&mut self) -> Result<Option<Name>, Failure> {
        let error = "a game's id is 1 to 64 bytes without control characters, percent-encoded";
        let malformed = || Failure::new(StatusCode::BAD_REQUEST, error);
        let game = self.text("game").map_err(|_| malformed())?;
        game.map(|game| Name::new(&game).map_err(|_| malformed())).transpose()
    }

    /// Whatever is left may be the rest of a name that was not encoded.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn malformed(key: &str, form: &str) -> Failure {
    Failure(StatusCode::BAD_REQUEST, format!("the parameter {key} must be {form}"))
}
