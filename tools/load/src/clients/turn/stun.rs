//! The TURN requests that a client needs, under long-term credentials. One is in flight at a time.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Context, bail};
use bytecodec::{DecodeExt, EncodeExt};
use stun_codec::rfc5389::attributes::{ErrorCode, MessageIntegrity, Nonce, Realm, Username};
use stun_codec::rfc5389::errors::{StaleNonce, Unauthorized};
use stun_codec::rfc5766::attributes::{
    ChannelNumber, RequestedTransport, XorPeerAddress, XorRelayAddress,
};
use stun_codec::rfc5766::methods::{ALLOCATE, CHANNEL_BIND, REFRESH};
use stun_codec::{
    Message, MessageClass, MessageDecoder, MessageEncoder, TransactionId, define_attribute_enums,
};

use crate::clients::RESEND;

/// The user's name and password.
pub const CREDENTIAL: &str = "bench";

/// The protocol number of UDP.
const UDP: u8 = 17;

define_attribute_enums!(
    Attribute,
    AttributeDecoder,
    AttributeEncoder,
    [
        ChannelNumber,
        ErrorCode,
        MessageIntegrity,
        Nonce,
        Realm,
        RequestedTransport,
        Username,
        XorPeerAddress,
        XorRelayAddress
    ]
);

#[derive(Clone, Copy, Debug)]
pub enum Request {
    Allocate,
    Refresh,
    Bind { channel: u16, peer: SocketAddr },
}

/// A request has succeeded.
pub struct Granted {
    pub relay_address: Option<SocketAddr>,
}

struct Pending {
    id: TransactionId,
    bytes: Vec<u8>,
    resend_at: Instant,
}

#[derive(Default)]
pub struct Transactions {
    challenge: Option<(Realm, Nonce)>,
    pending: Option<Pending>,
}

impl Transactions {
    /// The datagram to send now, if any. `request` must stay the same until it is granted.
    pub fn poll(&mut self, now: Instant, request: Request) -> anyhow::Result<Option<&[u8]>> {
        let pending = match self.pending.take() {
            Some(pending) => pending,
            None => {
                let id = TransactionId::new(std::array::from_fn(|_| fastrand::u8(..)));
                Pending { id, bytes: self.encode(id, request)?, resend_at: now }
            }
        };
        let pending = self.pending.insert(pending);
        if now < pending.resend_at {
            return Ok(None);
        }
        pending.resend_at = now + RESEND;
        Ok(Some(&pending.bytes))
    }

    /// After a challenge the next [`poll`](Self::poll) asks again, with credentials.
    pub fn handle(&mut self, datagram: &[u8]) -> anyhow::Result<Option<Granted>> {
        let decoded = MessageDecoder::<Attribute>::new().decode_from_bytes(datagram);
        let Ok(Ok(answer)) = decoded else { bail!("the server's answer is not STUN") };
        if self.pending.take_if(|pending| pending.id == answer.transaction_id()).is_none() {
            return Ok(None);
        }
        let Some(error) = answer.get_attribute::<ErrorCode>() else {
            let relay_address = answer.get_attribute().map(XorRelayAddress::address);
            return Ok(Some(Granted { relay_address }));
        };
        let first_challenge = error.code() == Unauthorized::CODEPOINT && self.challenge.is_none();
        if !first_challenge && error.code() != StaleNonce::CODEPOINT {
            bail!("the TURN server refuses: {} {}", error.code(), error.reason_phrase());
        }
        let challenge = answer.get_attribute().cloned().zip(answer.get_attribute().cloned());
        self.challenge = Some(challenge.context("the TURN server names no realm and nonce")?);
        Ok(None)
    }

    fn encode(&self, id: TransactionId, request: Request) -> anyhow::Result<Vec<u8>> {
        let (method, attributes): (_, Vec<Attribute>) = match request {
            Request::Allocate => (ALLOCATE, vec![RequestedTransport::new(UDP).into()]),
            Request::Refresh => (REFRESH, Vec::new()),
            Request::Bind { channel, peer } => (
                CHANNEL_BIND,
                vec![ChannelNumber::new(channel)?.into(), XorPeerAddress::new(peer).into()],
            ),
        };
        let mut message = Message::<Attribute>::new(MessageClass::Request, method, id);
        attributes.into_iter().for_each(|attribute| message.add_attribute(attribute));
        if let Some((realm, nonce)) = &self.challenge {
            let user = Username::new(CREDENTIAL.into())?;
            message.add_attribute(user.clone());
            message.add_attribute(realm.clone());
            message.add_attribute(nonce.clone());
            let proof =
                MessageIntegrity::new_long_term_credential(&message, &user, realm, CREDENTIAL)?;
            message.add_attribute(proof);
        }
        Ok(MessageEncoder::new().encode_into_bytes(message)?)
    }
}
