//! What the handshake carries when the server has a password.

use bytes::BufMut;

use super::codec::take_array;
use super::tlv;

/// Among the items of a reply.
const CHALLENGE: u8 = 1;

/// Among the fields of a join request, where it is critical.
const PROOF: u8 = 25;

/// One side's public value in CPace: an element of ristretto255.
pub type Share = [u8; 32];

/// The payload of the reply of a server that has a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PasswordChallenge(pub Share);

impl PasswordChallenge {
    /// The payload as it travels.
    pub fn encode(self) -> Vec<u8> {
        let mut out = Vec::new();
        tlv::put(&mut out, CHALLENGE, |out| out.put_slice(&self.0));
        out
    }

    /// `None` if the payload holds none.
    pub fn decode(payload: &[u8]) -> Option<PasswordChallenge> {
        let (_, mut body) = tlv::items(payload).flatten().find(|&(kind, _)| kind == CHALLENGE)?;
        take_array(&mut body).ok().map(PasswordChallenge)
    }
}

/// The payload of the finish of a client that has a password. Its request follows in supplements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PasswordProof {
    /// The client's.
    pub share: Share,
    /// Shows that the client has derived the same key as the server.
    pub confirmation: [u8; 32],
}

impl PasswordProof {
    /// The payload as it travels.
    pub fn encode(self) -> Vec<u8> {
        let mut out = Vec::new();
        tlv::put(&mut out, PROOF, |out| {
            out.put_slice(&self.share);
            out.put_slice(&self.confirmation);
        });
        out
    }

    /// `None` if the payload does not begin with one.
    pub fn decode(payload: &[u8]) -> Option<PasswordProof> {
        let (_, mut body) = tlv::items(payload).next()?.ok().filter(|&(kind, _)| kind == PROOF)?;
        let share = take_array(&mut body).ok()?;
        Some(PasswordProof { share, confirmation: take_array(&mut body).ok()? })
    }
}
