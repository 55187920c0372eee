//! pinhole.
