//! What two members tell each other about the direct paths between them. Signals travel as parcels, so
//! the relay carries them when no path does.

use bytes::Buf;

use super::Malformed;

/// The body of a parcel of [`Class::Signal`](super::Class::Signal).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The receiver's direct stream has stopped arriving, so it should use the relay as well.
    Doubt,
    /// It arrives again.
    Trust,
    /// A step of birthday probing.
    Birthday(BirthdaySignal),
    /// The sender's birthday probing is filling the table of the NAT that it shares with the receiver.
    Refresh,
    /// What one browser needs to know of another to open a data channel to it.
    Negotiation(Box<[u8]>),
}

/// The *opener* is the member whose NAT changes ports, and the *searcher* is the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BirthdaySignal {
    /// From the opener: it would like to try.
    Invite,
    /// From the searcher: it agrees.
    Accept,
    /// From the searcher: not now.
    Busy,
    /// From the searcher: not at all.
    Decline,
    /// From the opener: its sockets are open.
    Opened,
    /// From the opener: the probe that went to this outside port has arrived.
    Met(u16),
}

impl Signal {
    /// The signal as a parcel's body.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Signal::Doubt => vec![0],
            Signal::Trust => vec![1],
            Signal::Birthday(BirthdaySignal::Invite) => vec![2],
            Signal::Birthday(BirthdaySignal::Accept) => vec![3],
            Signal::Birthday(BirthdaySignal::Busy) => vec![4],
            Signal::Birthday(BirthdaySignal::Decline) => vec![5],
            Signal::Birthday(BirthdaySignal::Opened) => vec![6],
            Signal::Birthday(BirthdaySignal::Met(port)) => [&[7][..], &port.to_be_bytes()].concat(),
            Signal::Refresh => vec![8],
            Signal::Negotiation(description) => [&[9], &description[..]].concat(),
        }
    }

    /// Reads a signal; `None` if it is of a type that this version does not know.
    pub fn decode(mut bytes: &[u8]) -> Result<Option<Signal>, Malformed> {
        Ok(Some(match bytes.try_get_u8()? {
            0 => Signal::Doubt,
            1 => Signal::Trust,
            2 => Signal::Birthday(BirthdaySignal::Invite),
            3 => Signal::Birthday(BirthdaySignal::Accept),
            4 => Signal::Birthday(BirthdaySignal::Busy),
            5 => Signal::Birthday(BirthdaySignal::Decline),
            6 => Signal::Birthday(BirthdaySignal::Opened),
            7 => Signal::Birthday(BirthdaySignal::Met(bytes.try_get_u16()?)),
            8 => Signal::Refresh,
            9 => Signal::Negotiation(bytes.into()),
            _ => return Ok(None),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_has_its_number_and_later_ones_are_skipped() {
        for number in 0..=8 {
            let signal = Signal::decode(&[number, 1, 2, 99]).unwrap().unwrap();
            assert_eq!(signal.encode(), [number, 1, 2][..if number == 7 { 3 } else { 1 }]);
        }
        assert_eq!(Signal::decode(b"\x09{}").unwrap().unwrap().encode(), b"\x09{}");
        assert_eq!(Signal::decode(&[10]), Ok(None));
        assert!(Signal::decode(&[]).is_err() && Signal::decode(&[7, 1]).is_err());
    }
}
