//! Sealing and opening datagrams with AES-256-GCM, one direction per key.

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

use super::ReplayWindow;
use crate::wire::{Frame, HEADER_LEN, Header, Kind, MAX_DATAGRAM, TAG_LEN};

/// A key for one direction. It is not `Clone`: one key has one counter, or nonces would repeat.
pub struct SecretKey(pub(super) [u8; 32]);

impl SecretKey {
    /// A key from known bytes, for benchmarks and test vectors.
    pub fn from_bytes(bytes: [u8; 32]) -> SecretKey {
        SecretKey(bytes)
    }

    pub(super) fn expand(self) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &self.0).expect("the key has 32 bytes"))
    }
}

/// The nonce of Noise's `AESGCM`: four zero bytes and the counter.
#[inline]
pub(super) fn nonce(counter: u64) -> Nonce {
    let mut bytes = [0; 12];
    bytes[4..].copy_from_slice(&counter.to_be_bytes());
    Nonce::assume_unique_for_key(bytes)
}

/// The sending end of a key.
pub struct Sealer {
    key: LessSafeKey,
    counter: u64,
}

impl Sealer {
    /// A sealer whose first datagram has this counter.
    pub fn new(key: SecretKey, counter: u64) -> Sealer {
        Sealer { key: key.expand(), counter }
    }

    /// The counter of the next datagram.
    pub fn counter(&self) -> u64 {
        self.counter
    }

    /// Seals in place. `datagram` is room for the header, the frames, and room for the tag.
    #[inline]
    pub fn seal(&mut self, kind: Kind, id: u32, datagram: &mut [u8]) {
        let header = Header { kind, id, counter: self.counter as u32 }.encode();
        let (start, rest) = datagram.split_at_mut(HEADER_LEN);
        let (frames, end) = rest.split_at_mut(rest.len() - TAG_LEN);
        let tag = self
            .key
            .seal_in_place_separate_tag(nonce(self.counter), Aad::from(header), frames)
            .expect("a datagram is far below the limit of AES-GCM");
        start.copy_from_slice(&header);
        end.copy_from_slice(tag.as_ref());
        self.counter += 1;
    }

    /// A new datagram of these frames, which must fit.
    pub fn datagram(&mut self, kind: Kind, id: u32, frames: &[Frame<'_>]) -> Vec<u8> {
        // Most game messages fit, so most datagrams are allocated once.
        let mut datagram = Vec::with_capacity(256);
        datagram.resize(HEADER_LEN, 0);
        frames.iter().for_each(|frame| frame.put(&mut datagram));
        datagram.resize(datagram.len() + TAG_LEN, 0);
        debug_assert!(datagram.len() <= MAX_DATAGRAM);
        self.seal(kind, id, &mut datagram);
        datagram
    }
}

/// Why a datagram was not opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenError {
    /// Its counter has been seen, or is too old to tell.
    Replayed,
    /// Its tag is wrong.
    Forged,
}

/// An authentic, fresh datagram.
#[derive(Debug)]
pub struct Opened<'a> {
    /// Its plaintext.
    pub frames: &'a [u8],
    /// Whether no later datagram has overtaken it.
    pub newest: bool,
    /// Whether it has overtaken or outlived an earlier one.
    pub after_gap: bool,
}

/// The receiving end of a key.
pub struct Opener {
    key: LessSafeKey,
    /// Allows 448 datagrams of reordering: 90 ms at 5,000 a second.
    window: ReplayWindow<8>,
}

impl Opener {
    /// An opener that has seen nothing.
    pub fn new(key: SecretKey) -> Opener {
        Opener { key: key.expand(), window: ReplayWindow::default() }
    }

    /// The percentage of the last few hundred datagrams that never arrived.
    pub fn loss(&self) -> u8 {
        self.window.loss()
    }

    /// Opens in place. `header` must be the datagram's own. Only success changes any state.
    #[inline]
    pub fn open<'a>(
        &mut self,
        header: Header,
        datagram: &'a mut [u8],
    ) -> Result<Opened<'a>, OpenError> {
        let counter = widen(header.counter, self.window.next());
        if !self.window.is_fresh(counter) {
            return Err(OpenError::Replayed);
        }
        let (start, sealed) = datagram.split_at_mut(HEADER_LEN);
        let frames = self
            .key
            .open_in_place(nonce(counter), Aad::from(start), sealed)
            .map_err(|_| OpenError::Forged)?;
        let (newest, after_gap) = (counter >= self.window.next(), counter > self.window.next());
        self.window.accept(counter);
        Ok(Opened { frames, newest, after_gap })
    }
}

/// The counter with these low bits that is nearest to `expected`.
#[inline]
fn widen(low: u32, expected: u64) -> u64 {
    let distance = low.wrapping_sub(expected as u32) as i32;
    expected.checked_add_signed(distance.into()).unwrap_or(low.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(first_counter: u64) -> (Sealer, Opener) {
        (Sealer::new(SecretKey([7; 32]), first_counter), Opener::new(SecretKey([7; 32])))
    }

    fn open(opener: &mut Opener, datagram: &[u8]) -> Result<Vec<u8>, OpenError> {
        let header = Header::decode(datagram).map_err(|_| OpenError::Forged)?;
        opener.open(header, &mut datagram.to_vec()).map(|opened| opened.frames.to_vec())
    }

    #[test]
    fn a_datagram_opens_once() {
        let (mut sealer, mut opener) = pair(0);
        let datagram = sealer.datagram(Kind::Link, 1, &[Frame::Ping(5)]);
        assert_eq!(open(&mut opener, &datagram), Ok(Frame::Ping(5).encode()));
        assert_eq!(open(&mut opener, &datagram), Err(OpenError::Replayed));
    }

    #[test]
    fn every_bit_is_covered_and_a_forgery_does_not_spend_the_counter() {
        let (mut sealer, mut opener) = pair(0);
        let datagram = sealer.datagram(Kind::Link, 1, &[Frame::Ping(5)]);
        for bit in 0..datagram.len() * 8 {
            let mut forged = datagram.clone();
            forged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(open(&mut opener, &forged), Err(OpenError::Forged), "bit {bit}");
        }
        assert!(open(&mut opener, &datagram).is_ok());
    }

    #[test]
    fn the_counter_outgrows_its_32_bits_on_the_wire() {
        let (mut sealer, mut opener) = pair(u64::from(u32::MAX) - 2);
        let datagrams: Vec<_> = (0..6).map(|_| sealer.datagram(Kind::Link, 1, &[])).collect();
        for index in [0, 4, 1, 5, 2, 3] {
            assert!(open(&mut opener, &datagrams[index]).is_ok(), "datagram {index}");
        }
    }
}
