//! How a failure, or a panic, becomes a status and a line of text.

use std::ffi::c_char;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pinhole::Error;

use crate::PINHOLE_TEXT_SIZE;
use crate::memory::{Growable, Out, text_array};
use crate::status::*;

/// Why a call has failed.
#[repr(C)]
pub struct PinholeError {
    /// Set it to sizeof(PinholeError).
    pub size: u32,
    /// What the call returned.
    pub status: PinholeStatus,
    /// With PINHOLE_ERROR_BACKLOG, the member who is behind. Otherwise 0.
    pub member: u64,
    /// One line that names the cause and the cure. A longer one is cut between two characters.
    pub text: [c_char; PINHOLE_TEXT_SIZE],
}

// SAFETY: it is `repr(C)`, begins with its size, and holds only integers, without padding.
unsafe impl Growable for PinholeError {}

/// It is put into words only for a caller who asks, so a refused send allocates nothing.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    Client(Error),
    Abi(PinholeStatus, String),
}

impl Failure {
    pub fn status(&self) -> PinholeStatus {
        match self {
            Failure::Client(error) => status_of(error),
            Failure::Abi(status, _) => *status,
        }
    }

    pub fn member(&self) -> u64 {
        if let Failure::Client(Error::Backlog(id) | Error::Undelivered(id)) = self {
            id.0
        } else {
            0
        }
    }

    pub fn text(&self) -> String {
        match self {
            Failure::Client(error) => error.to_string(),
            Failure::Abi(_, text) => text.clone(),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Client(error)
    }
}

pub(crate) fn without_panic<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        let text = format!("pinhole has a bug ({cause:?}); destroy the client, and report it");
        Err(Failure::Abi(PINHOLE_ERROR_INTERNAL, text))
    })
}

/// Runs the body of an exported function.
///
/// # Safety
/// `error` is null, or as [`Out::new`] demands.
pub(crate) unsafe fn guard(
    error: *mut PinholeError,
    body: impl FnOnce() -> Result<PinholeStatus, Failure>,
) -> PinholeStatus {
    // SAFETY: the caller vouches for it.
    let report = (!error.is_null()).then(|| unsafe { Out::new(error, "error") });
    // A mistake in `error` shows at the first call, and not only when something else goes wrong.
    let Ok(report) = report.transpose() else { return PINHOLE_ERROR_STRUCT_SIZE };
    without_panic(body).unwrap_or_else(|failure| {
        let (status, member) = (failure.status(), failure.member());
        if let Some(report) = report {
            report.put(PinholeError { size: 0, status, member, text: text_array(&failure.text()) });
        }
        status
    })
}

pub(crate) fn done(result: Result<(), Error>) -> Result<PinholeStatus, Failure> {
    Ok(result.map(|()| PINHOLE_OK)?)
}

pub(crate) fn found(is_there: bool) -> PinholeStatus {
    if is_there { PINHOLE_OK } else { PINHOLE_NONE }
}

pub(crate) fn ranged(value: u32, range: RangeInclusive<u32>, what: &str) -> Result<u32, Failure> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (least, most) = range.into_inner();
    let text = format!("`{what}` is {value}; give a number from {least} to {most}");
    Err(Failure::Abi(PINHOLE_ERROR_ARGUMENT, text))
}

pub(crate) fn byte(value: u32, least: u32, what: &str) -> Result<u8, Failure> {
    Ok(ranged(value, least..=u8::MAX.into(), what)? as u8)
}

pub(crate) fn flag(value: u32, what: &str) -> Result<bool, Failure> {
    Ok(ranged(value, 0..=1, what)? == 1)
}
