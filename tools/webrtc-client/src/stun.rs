//! Binding requests, and reading their answers.

use std::net::SocketAddr;

use bytecodec::{DecodeExt, EncodeExt};
use stun_codec::rfc5389::Attribute;
use stun_codec::rfc5389::attributes::{Fingerprint, MessageIntegrity, Username, XorMappedAddress};
use stun_codec::rfc5389::methods::BINDING;
use stun_codec::{Message, MessageClass, MessageDecoder, MessageEncoder, TransactionId};

/// What a page with a new `RTCPeerConnection` would give the server as its name and password.
pub fn new_ufrag() -> String {
    "pinhole1+".chars().chain(std::iter::repeat_with(fastrand::alphanumeric).take(24)).collect()
}

/// A connectivity check if it is given the server's name, and otherwise a plain request.
pub fn request(ufrag: Option<&str>) -> Vec<u8> {
    let id = TransactionId::new(std::array::from_fn(|_| fastrand::u8(..)));
    let mut message = Message::<Attribute>::new(MessageClass::Request, BINDING, id);
    if let Some(ufrag) = ufrag {
        message.add_attribute(Username::new(format!("{ufrag}:page")).expect("it is short"));
        let integrity = MessageIntegrity::new_short_term_credential(&message, ufrag);
        message.add_attribute(integrity.expect("the message can be encoded"));
        message.add_attribute(Fingerprint::new(&message).expect("it still can"));
    }
    MessageEncoder::new().encode_into_bytes(message).expect("the message can be encoded")
}

/// `None` unless it is a sound answer to such a [`request`].
pub fn mapped_address(answer: &[u8], ufrag: Option<&str>) -> Option<SocketAddr> {
    let message = MessageDecoder::<Attribute>::new().decode_from_bytes(answer).ok()?.ok()?;
    if let Some(ufrag) = ufrag {
        message.get_attribute::<MessageIntegrity>()?.check_short_term_credential(ufrag).ok()?;
        message.get_attribute::<Fingerprint>()?;
    }
    let mapped = message.get_attribute::<XorMappedAddress>()?.address();
    (message.class() == MessageClass::SuccessResponse).then_some(mapped)
}
