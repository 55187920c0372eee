//! The filters of a list or a match, such as `{"map": "dust", "skill >=": 10}`.

use godot::prelude::*;
use pinhole::{Comparison, Condition, Error, Options};

use crate::values;

pub fn apply(options: Options, filters: &AnyDictionary) -> Result<Options, Error> {
    filters.iter_shared().try_fold(options, |options, (key, value)| {
        let (key, value) = (key.to_string(), values::encode(&value));
        let condition = match key.trim_end().ends_with(['=', '<', '>']) {
            true => format!("{key}{}", String::from_utf8_lossy(&value)).parse(),
            false => Condition::new(&key, Comparison::Equal, value),
        };
        Ok(options.filter(condition?))
    })
}
