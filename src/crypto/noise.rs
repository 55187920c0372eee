//! The link handshake: Noise XX, in which the join request is sent only once the server's key is
//! known.

use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, RingResolver};
use snow::{Builder, HandshakeState, types};
use subtle::ConstantTimeEq;

use super::{KeyPair, Random, SecretKey};
use crate::wire::{MAX_DATAGRAM, PublicKey};

const PATTERN: &str = "Noise_XX_25519_AESGCM_SHA256";

/// Binds the handshake to this protocol and version.
const PROLOGUE: &[u8] = b"pinhole 1";

/// A handshake message was cut short or is not authentic. The handshake can still go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadHandshake;

impl From<snow::Error> for BadHandshake {
    fn from(_: snow::Error) -> Self {
        BadHandshake
    }
}

/// Noise's `h`, which covers every message so far.
pub type HandshakeHash = [u8; 32];

/// The keys that a handshake leaves.
pub struct LinkKeys {
    /// From the member to the server.
    pub up: SecretKey,
    /// From the server to the member.
    pub down: SecretKey,
}

/// The client's side.
pub struct Initiator(HandshakeState);

impl Initiator {
    /// Starts a handshake, and gives its first message: the ephemeral key.
    pub fn start(identity: &KeyPair, random: &mut Random) -> (Initiator, PublicKey) {
        let mut state = builder(identity, random).build_initiator().expect("XX has all it needs");
        let first = write(&mut state, &[]);
        (Initiator(state), first.try_into().expect("the first message is one key"))
    }

    /// Reads the second message, and gives the server's key.
    pub fn read_reply(&mut self, reply: &[u8]) -> Result<PublicKey, BadHandshake> {
        self.read_reply_with_payload(reply).map(|(key, _)| key)
    }

    /// Likewise, and gives its payload too.
    pub fn read_reply_with_payload(
        &mut self,
        reply: &[u8],
    ) -> Result<(PublicKey, Vec<u8>), BadHandshake> {
        let payload = read(&mut self.0, reply)?;
        Ok((remote_key(&self.0)?, payload))
    }

    /// As of the latest message.
    pub fn hash(&self) -> HandshakeHash {
        hash(&self.0)
    }

    /// Writes the third message, after [`read_reply`](Self::read_reply) has succeeded.
    pub fn finish(&mut self, payload: &[u8]) -> (Vec<u8>, LinkKeys) {
        (write(&mut self.0, payload), link_keys(&mut self.0))
    }
}

/// The server's side.
pub struct Responder(HandshakeState);

impl Responder {
    /// Reads the first message, and gives the second.
    pub fn start(
        server: &KeyPair,
        random: &mut Random,
        ephemeral: &PublicKey,
    ) -> Result<(Responder, Vec<u8>), BadHandshake> {
        Responder::start_with_payload(server, random, ephemeral, &[])
    }

    /// Likewise, with this payload in the second message.
    pub fn start_with_payload(
        server: &KeyPair,
        random: &mut Random,
        ephemeral: &PublicKey,
        payload: &[u8],
    ) -> Result<(Responder, Vec<u8>), BadHandshake> {
        let mut state = builder(server, random).build_responder().expect("XX has all it needs");
        read(&mut state, ephemeral)?;
        let reply = write(&mut state, payload);
        Ok((Responder(state), reply))
    }

    /// As of the latest message.
    pub fn hash(&self) -> HandshakeHash {
        hash(&self.0)
    }

    /// Reads the third message, and gives the client's key, its payload and the link's keys.
    pub fn finish(
        &mut self,
        finish: &[u8],
    ) -> Result<(PublicKey, Vec<u8>, LinkKeys), BadHandshake> {
        let payload = read(&mut self.0, finish)?;
        Ok((remote_key(&self.0)?, payload, link_keys(&mut self.0)))
    }
}

fn builder<'a>(own: &'a KeyPair, random: &mut Random) -> Builder<'a> {
    let resolver = Box::new(Primitives { own: own.clone(), ephemeral: random.bytes() });
    Builder::with_resolver(PATTERN.parse().expect("the pattern is valid"), resolver)
        .local_private_key(own.private())
        .and_then(|builder| builder.prologue(PROLOGUE))
        .expect("each parameter is set once")
}

fn write(state: &mut HandshakeState, payload: &[u8]) -> Vec<u8> {
    let mut message = [0; MAX_DATAGRAM];
    let len = state.write_message(payload, &mut message).expect("it is our turn, and it fits");
    message[..len].to_vec()
}

fn read(state: &mut HandshakeState, message: &[u8]) -> Result<Vec<u8>, BadHandshake> {
    let mut payload = [0; MAX_DATAGRAM];
    let len = state.read_message(message, &mut payload)?;
    Ok(payload[..len].to_vec())
}

fn hash(state: &HandshakeState) -> HandshakeHash {
    state.get_handshake_hash().try_into().expect("SHA-256 has 32 bytes")
}

fn remote_key(state: &HandshakeState) -> Result<PublicKey, BadHandshake> {
    state.get_remote_static().and_then(|key| key.try_into().ok()).ok_or(BadHandshake)
}

/// Noise's `Split()`. Datagrams need explicit counters and sealing in place, which `snow`'s
/// transport mode lacks.
fn link_keys(state: &mut HandshakeState) -> LinkKeys {
    let (up, down) = state.dangerously_get_raw_split();
    LinkKeys { up: SecretKey(up), down: SecretKey(down) }
}

/// Gives `snow` the ciphers of `ring`, our X25519, and one ephemeral key from the caller's generator.
struct Primitives {
    own: KeyPair,
    ephemeral: [u8; 32],
}

struct OneKey(Option<[u8; 32]>);

impl types::Random for OneKey {
    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), snow::Error> {
        out.copy_from_slice(&self.0.take().ok_or(snow::Error::Rng)?);
        Ok(())
    }
}

/// Each starts as the static pair, so that its public key is not worked out again for every handshake.
impl types::Dh for KeyPair {
    fn name(&self) -> &'static str {
        "25519"
    }

    fn pub_len(&self) -> usize {
        size_of::<PublicKey>()
    }

    fn priv_len(&self) -> usize {
        self.private().len()
    }

    fn set(&mut self, private: &[u8]) {
        if !bool::from(private.ct_eq(self.private())) {
            *self = KeyPair::new(private.try_into().expect("snow is given keys of 32 bytes"));
        }
    }

    fn generate(&mut self, random: &mut dyn types::Random) -> Result<(), snow::Error> {
        let mut private = [0; 32];
        random.try_fill_bytes(&mut private)?;
        *self = KeyPair::new(private);
        Ok(())
    }

    fn pubkey(&self) -> &[u8] {
        self.public()
    }

    fn privkey(&self) -> &[u8] {
        self.private()
    }

    fn dh(&self, theirs: &[u8], out: &mut [u8]) -> Result<(), snow::Error> {
        let shared = self.x25519(theirs.first_chunk().ok_or(snow::Error::Dh)?);
        *out.first_chunk_mut().ok_or(snow::Error::Dh)? = shared.to_bytes();
        Ok(())
    }
}

impl CryptoResolver for Primitives {
    fn resolve_rng(&self) -> Option<Box<dyn types::Random>> {
        Some(Box::new(OneKey(Some(self.ephemeral))))
    }

    fn resolve_dh(&self, _: &DHChoice) -> Option<Box<dyn types::Dh>> {
        Some(Box::new(self.own.clone()))
    }

    // These name the choices of `PATTERN` themselves, so that the others are not linked in.
    fn resolve_hash(&self, _: &HashChoice) -> Option<Box<dyn types::Hash>> {
        RingResolver.resolve_hash(&HashChoice::SHA256)
    }

    fn resolve_cipher(&self, _: &CipherChoice) -> Option<Box<dyn types::Cipher>> {
        RingResolver.resolve_cipher(&CipherChoice::AESGCM)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_message_is_refused_and_the_real_one_still_completes_the_handshake() {
        let mut random = Random::from_seed(1);
        let (client, server) = (KeyPair::new([1; 32]), KeyPair::new([2; 32]));
        let damaged = |message: &[u8]| -> Vec<Vec<u8>> {
            let flipped = (0..message.len()).step_by(7).map(|index| {
                let mut copy = message.to_vec();
                copy[index] ^= 1;
                copy
            });
            flipped
                .chain((0..message.len()).step_by(7).map(|len| message[..len].to_vec()))
                .collect()
        };

        let (mut initiator, hello) = Initiator::start(&client, &mut random);
        let (mut responder, reply) = Responder::start(&server, &mut random, &hello).unwrap();
        assert!(damaged(&reply).iter().all(|bad| initiator.read_reply(bad).is_err()));
        assert_eq!(initiator.read_reply(&reply), Ok(*server.public()));

        let (finish, client_keys) = initiator.finish(b"join");
        assert!(damaged(&finish).iter().all(|bad| responder.finish(bad).is_err()));
        let (identity, payload, server_keys) = responder.finish(&finish).unwrap();

        assert_eq!((identity, &payload[..]), (*client.public(), &b"join"[..]));
        assert_eq!(client_keys.up.0, server_keys.up.0);
        assert_eq!(client_keys.down.0, server_keys.down.0);
        assert_ne!(client_keys.up.0, client_keys.down.0);
    }
}
