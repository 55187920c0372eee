//! The DTLS certificate, which follows from the server's key.
//!
//! Published games hold its fingerprint, so not one byte of it may ever change. That is why it is written
//! here and not by a library, and why it is signed by RFC 6979, which needs no random number.

use std::fmt::Display;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use dimpl::DtlsCertificate;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{DerSignature, SigningKey};
use p256::pkcs8::EncodePrivateKey;
use ring::{digest, hmac};

use crate::crypto::KeyPair;

const INTEGER: u8 = 0x02;
const BIT_STRING: u8 = 0x03;
const OBJECT_ID: u8 = 0x06;
const UTF8_STRING: u8 = 0x0c;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const VERSION: u8 = 0xa0;

const COMMON_NAME: &[u8] = &[0x55, 0x04, 0x03];
const EC_PUBLIC_KEY: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01];
const PRIME256V1: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
const ECDSA_WITH_SHA256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x04, 0x03, 0x02];

/// Self-signed, with ECDSA on P-256, which is what all browsers take.
#[derive(Clone)]
pub struct Certificate(pub(super) DtlsCertificate);

impl Certificate {
    /// The certificate of the server that has this key.
    pub fn of(server_key: &KeyPair) -> Certificate {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, server_key.private());
        // One candidate in four billion is no key, since it exceeds the group's order.
        let candidate = |count: u8| {
            let scalar = hmac::sign(&secret, &[b"pinhole webrtc key", &[count][..]].concat());
            SigningKey::from_slice(scalar.as_ref()).ok()
        };
        let key = (0..=u8::MAX).find_map(candidate).expect("not all 256 exceed it");
        let private_key = key.to_pkcs8_der().expect("a key can be encoded").as_bytes().to_vec();
        Certificate(DtlsCertificate { certificate: self_signed(&key), private_key })
    }

    /// Its SHA-256, in base64url without padding.
    pub fn fingerprint(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, &self.0.certificate))
    }

    /// All that a page must know to reach the server at this host and port.
    pub fn address(&self, host_and_port: impl Display) -> String {
        format!("webrtc://{host_and_port}/{}", self.fingerprint())
    }
}

/// X.509 version 3, without extensions, and with the date that RFC 5280 gives for "no expiry".
fn self_signed(key: &SigningKey) -> Vec<u8> {
    let sequence = |parts: &[&[u8]]| der(SEQUENCE, &parts.concat());
    let bits = |bytes: &[u8]| der(BIT_STRING, &[&[0], bytes].concat());
    let algorithm = sequence(&[&der(OBJECT_ID, ECDSA_WITH_SHA256)]);
    let common_name = sequence(&[&der(OBJECT_ID, COMMON_NAME), &der(UTF8_STRING, b"pinhole")]);
    let name = sequence(&[&der(SET, &common_name)]);
    let point = key.verifying_key().to_sec1_point(false);
    // Firefox refuses two certificates that differ and have one issuer and serial number.
    let serial = [&[1], &point.as_bytes()[1..16]].concat();
    let body = sequence(&[
        &der(VERSION, &der(INTEGER, &[2])),
        &der(INTEGER, &serial),
        &algorithm,
        &name,
        &sequence(&[&der(UTC_TIME, b"700101000000Z"), &der(GENERALIZED_TIME, b"99991231235959Z")]),
        &name,
        &sequence(&[
            &sequence(&[&der(OBJECT_ID, EC_PUBLIC_KEY), &der(OBJECT_ID, PRIME256V1)]),
            &bits(point.as_bytes()),
        ]),
    ]);
    let signature: DerSignature = key.sign(&body);
    sequence(&[&body, &algorithm, &bits(signature.as_bytes())])
}

fn der(tag: u8, contents: &[u8]) -> Vec<u8> {
    let head: &[u8] = match (contents.len() as u16).to_be_bytes() {
        [0, low @ ..0x80] => &[tag, low],
        [0, low] => &[tag, 0x81, low],
        [high, low] => &[tag, 0x82, high, low],
    };
    [head, contents].concat()
}
