//! What only a whole release can show. `tools/test packages` builds one, and runs this with the tests of
//! the other packages.

mod release;
mod static_command;
