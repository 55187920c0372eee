//! Godot's values as the bytes of a property.
//!
//! Text, numbers and booleans are plain text, so that the server can compare them and `pinhole list` can show them.

use std::collections::BTreeMap;

use godot::global::{bytes_to_var, var_to_bytes};
use godot::prelude::*;

use crate::session::CLAIM_KEY;

/// Stands before any other value, in the engine's own format. No UTF-8 text has this byte.
const BINARY: u8 = 0xff;

pub fn encode(value: &Variant) -> Vec<u8> {
    let text = match value.get_type() {
        VariantType::BOOL | VariantType::INT => Some(value.to_string()),
        VariantType::FLOAT => Some(format!("{:?}", value.to::<f64>())),
        // The text "5" must not come back as a number.
        VariantType::STRING | VariantType::STRING_NAME => {
            Some(value.to_string()).filter(|text| scalar(text).is_none())
        }
        _ => None,
    };
    text.map_or_else(|| [&[BINARY], var_to_bytes(value).as_slice()].concat(), String::into_bytes)
}

/// Strangers may have written the bytes, so they never make an object.
pub fn decode(bytes: &[u8]) -> Variant {
    match (bytes, str::from_utf8(bytes)) {
        ([BINARY, value @ ..], _) => bytes_to_var(&value.into()),
        (_, Ok(text)) if !text.contains('\0') => scalar(text).unwrap_or_else(|| text.to_variant()),
        _ => PackedByteArray::from(bytes).to_variant(),
    }
}

/// The boolean or number that is written exactly so.
fn scalar(text: &str) -> Option<Variant> {
    let integer =
        || text.parse::<i64>().ok().filter(|it| it.to_string() == text).map(Variant::from);
    let float =
        || text.parse::<f64>().ok().filter(|it| format!("{it:?}") == text).map(Variant::from);
    text.parse::<bool>().ok().map(Variant::from).or_else(integer).or_else(float)
}

pub fn dictionary(properties: &BTreeMap<String, Vec<u8>>) -> VarDictionary {
    let mut dictionary = VarDictionary::new();
    for (key, value) in properties.iter().filter(|(key, _)| *key != CLAIM_KEY) {
        dictionary.set(key.as_str(), &decode(value));
    }
    dictionary
}
