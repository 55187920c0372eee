//! A dictionary as a parameter that may be left out, which the `godot` crate allows only for immutable types.

#![allow(unsafe_code, reason = "that promise is an unsafe trait")]

use godot::meta::GodotImmutable;
use godot::meta::conv::ByValue;
use godot::meta::error::ConvertError;
use godot::meta::shape::GodotShape;
use godot::prelude::*;

#[derive(Clone, Debug)]
pub struct OptionalDictionary(pub AnyDictionary);

impl OptionalDictionary {
    pub fn empty() -> OptionalDictionary {
        OptionalDictionary(VarDictionary::new().into_read_only().upcast_any_dictionary())
    }
}

// SAFETY: the only default is `empty`, which is read-only.
unsafe impl GodotImmutable for OptionalDictionary {}

impl GodotConvert for OptionalDictionary {
    type Via = AnyDictionary;

    fn godot_shape() -> GodotShape {
        AnyDictionary::godot_shape()
    }
}

impl ToGodot for OptionalDictionary {
    type Pass = ByValue;

    fn to_godot(&self) -> AnyDictionary {
        self.0.clone()
    }
}

impl FromGodot for OptionalDictionary {
    fn try_from_godot(dictionary: AnyDictionary) -> Result<OptionalDictionary, ConvertError> {
        Ok(OptionalDictionary(dictionary))
    }
}
