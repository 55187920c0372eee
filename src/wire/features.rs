//! What a member or a server can do beyond the first release of the protocol.

/// They share a byte of flags in the join request, and in the welcome and member records. The first
/// release writes them as 0 and ignores them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(u8);

impl Features {
    /// It tells of silent members, takes a ping or a close on a direct path, and keeps to a room's timeout.
    pub const LIVENESS: Features = Features(8);

    /// It follows a sender who changes to the next key.
    pub const KEY_UPDATE: Features = Features(16);

    /// It has properties, the room's clock, and handing a room over.
    pub const LOBBY: Features = Features(32);

    /// It takes [signals](super::Signal) from other members.
    pub const SIGNALS: Features = Features(64);

    /// It plays in a browser, and has direct paths only with others who do, over data channels.
    pub const BROWSER: Features = Features(128);

    /// All that this implementation has, wherever it runs.
    pub const OWN: Features = Features(
        Features::LIVENESS.0 | Features::KEY_UPDATE.0 | Features::LOBBY.0 | Features::SIGNALS.0,
    );

    /// The bits that are not for other flags. A server passes on those that it does not know.
    const MASK: u8 = 0xf8;

    /// Whether it has all of these.
    pub fn has(self, features: Features) -> bool {
        self.0 & features.0 == features.0
    }

    /// These and those.
    pub fn with(self, features: Features) -> Features {
        Features(self.0 | features.0)
    }

    pub(super) fn from_flags(flags: u8) -> Features {
        Features(flags & Features::MASK)
    }

    pub(super) fn flags(self) -> u8 {
        self.0
    }
}
