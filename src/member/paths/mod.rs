//! Direct paths between this member and another: finding them, proving them and keeping them alive.
//!
//! - `direct` holds both directions and their keys, and `probe` sends and receives the probes.
//! - At the sending end, `candidates` picks the addresses worth a probe and `targets` tracks each.
//!   `prober` says when to probe them, `keepalive` does so for a path in use, and `probe_limiter`
//!   limits all members' probes together.
//! - At the receiving end, `hearing` says whether the other member is heard, from the `evidence` for
//!   each address. `relay_comparison` notices when the relay is quicker.
//! - `doubt` uses the relay beside a path whose stream has stopped.
//! - `blockage` says when the cheap ways have failed, and `birthday` is the dearest way.
//!   `birthday_attempts` says when a pair may try that.
//! - `rtt` and `stream_detector` measure traffic, and serve the link to the server too.

pub(super) mod birthday;
mod birthday_attempts;
mod blockage;
mod candidates;
pub mod data_channel;
mod direct;
mod doubt;
mod evidence;
mod hearing;
mod keepalive;
mod probe;
mod probe_limiter;
mod prober;
mod relay_comparison;
mod rtt;
mod stream_detector;
mod targets;

pub(super) use self::candidates::{OwnAddresses, alternate_families, offers};
pub(super) use self::direct::DirectPath;
pub(super) use self::keepalive::ProbePace;
pub(super) use self::probe::ReceivedProbe;
pub(super) use self::probe_limiter::ProbeLimiter;
pub(super) use self::rtt::{Timestamper, smooth};
pub(super) use self::stream_detector::{DOUBT_AFTER, STREAM_PATIENCE, StreamDetector};
