//! Gives `pakery-cpace` the suite CPACE-RISTR255-SHA512 from the libraries that we already have.
//!
//! `pakery-crypto` has the same suite, and a test holds this one to it. Using it instead would put a second
//! SHA-512 and the curve's 30 kB of tables into every page.

use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::traits::IsIdentity;
use curve25519_dalek::{RistrettoPoint, Scalar};
use pakery_core::PakeError;
use pakery_core::crypto::{CpaceGroup, Hash};
use pakery_cpace::CpaceCiphersuite;
use rand_chacha::rand_core::CryptoRng;
use ring::digest;

pub(super) struct Suite;

impl CpaceCiphersuite for Suite {
    type Group = Element;
    type Hash = Sha512;

    const DSI: &'static [u8] = b"CPaceRistretto255";
    const HASH_BLOCK_SIZE: usize = 128;
    const FIELD_SIZE_BYTES: usize = 32;
}

#[derive(Clone)]
pub(super) struct Sha512(digest::Context);

impl Hash for Sha512 {
    const OUTPUT_SIZE: usize = digest::SHA512_OUTPUT_LEN;

    fn new() -> Sha512 {
        Sha512(digest::Context::new(&digest::SHA512))
    }

    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn finalize(self) -> Vec<u8> {
        self.0.finish().as_ref().into()
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Element(RistrettoPoint);

impl CpaceGroup for Element {
    type Scalar = Scalar;

    fn scalar_mul(&self, scalar: &Scalar) -> Element {
        Element(self.0 * scalar)
    }

    fn is_identity(&self) -> bool {
        self.0.is_identity()
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.compress().to_bytes().into()
    }

    fn from_bytes(bytes: &[u8]) -> Result<Element, PakeError> {
        let point = CompressedRistretto::from_slice(bytes).ok().and_then(|it| it.decompress());
        point.map(Element).ok_or(PakeError::InvalidPoint)
    }

    fn from_uniform_bytes(bytes: &[u8]) -> Result<Element, PakeError> {
        Ok(Element(RistrettoPoint::from_uniform_bytes(wide(bytes)?)))
    }

    fn random_scalar(random: &mut impl CryptoRng) -> Scalar {
        let mut bytes = [0; 64];
        random.fill_bytes(&mut bytes);
        Scalar::from_bytes_mod_order_wide(&bytes)
    }

    fn add(&self, other: &Element) -> Element {
        Element(self.0 + other.0)
    }

    fn negate(&self) -> Element {
        Element(-self.0)
    }

    fn basepoint_mul(scalar: &Scalar) -> Element {
        Element(RistrettoPoint::mul_base(scalar))
    }

    fn scalar_from_wide_bytes(bytes: &[u8]) -> Result<Scalar, PakeError> {
        wide(bytes).map(Scalar::from_bytes_mod_order_wide)
    }

    fn scalar_to_bytes(scalar: &Scalar) -> Vec<u8> {
        scalar.to_bytes().into()
    }
}

fn wide(bytes: &[u8]) -> Result<&[u8; 64], PakeError> {
    bytes.try_into().or(Err(PakeError::InvalidInput("64 bytes are needed")))
}

#[cfg(test)]
mod tests {
    use pakery_cpace::{CpaceInitiator, CpaceMode, CpaceResponder};

    use super::*;
    use crate::crypto::Random;

    fn transcript<S: CpaceCiphersuite>(seed: u64) -> [Vec<u8>; 4] {
        let (mut random, mode) = (Random::from_seed(seed), CpaceMode::InitiatorResponder);
        let rng = random.as_rng();
        let (a, state) = CpaceInitiator::<S>::start(b"prs", b"ci", b"sid", b"a", rng).unwrap();
        let (b, output) =
            CpaceResponder::<S>::respond(&a, b"prs", b"ci", b"sid", b"a", b"b", mode, rng).unwrap();
        let key = state.finish(&b, b"b", mode).unwrap().isk.as_bytes().into();
        [a, b, key, output.isk.as_bytes().into()]
    }

    #[test]
    fn it_gives_the_same_bytes_as_the_librarys_own_suite() {
        for seed in 0..8 {
            let expected = transcript::<pakery_crypto::CpaceRistretto255>(seed);
            assert_eq!(transcript::<Suite>(seed), expected);
        }
    }
}
