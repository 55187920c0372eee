//! What a member in a browser says of its page, which decides how long it may be silent.

/// The state of the page in which a member runs. Any other member is always `Visible`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PageState {
    /// The room's timeout applies.
    #[default]
    Visible = 0,
    /// The browser may suspend it, so it keeps its seat through 10 minutes of silence.
    Hidden = 1,
    /// It is being closed or reloaded. After 5 s of silence it has left.
    Closing = 2,
}

impl PageState {
    /// A state of a later version changes nothing.
    pub(super) fn from_code(code: u8) -> PageState {
        let known = [PageState::Hidden, PageState::Closing];
        known.into_iter().find(|&state| state as u8 == code).unwrap_or_default()
    }
}
