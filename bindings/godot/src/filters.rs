//! The filters of a list or a match, such as `{"map": "dust", "skill >=": 10}`.

use godot::prelude::*;
use pinhole::{Comparison, Condition, Error, Options};

use crate::values;

/// The longer signs come first, so that `<=` is not read as `=`.
const SIGNS: [(&str, Comparison); 7] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("=", Comparison::Equal),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

pub fn apply(options: Options, filters: &AnyDictionary) -> Result<Options, Error> {
    filters.iter_shared().try_fold(options, |options, (key, value)| {
        let key = key.to_string();
        let signed = SIGNS
            .iter()
            .find_map(|&(sign, it)| Some((key.trim_end().strip_suffix(sign)?.trim_end(), it)));
        let (key, comparison) = signed.unwrap_or((&key, Comparison::Equal));
        Ok(options.filter(Condition::new(key, comparison, values::encode(&value))?))
    })
}
