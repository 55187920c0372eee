//! The parsers of passwords and invitations.

use pinhole::Invitation;
use pinhole::internal::crypto::{PasswordKey, Random, Verifier};
use pinhole::internal::wire::{PasswordChallenge, PasswordProof};
use pinhole::server::Password;

use super::Parsed;

/// Few inputs would have the right beginning and end by chance.
pub fn invitation(bytes: &[u8]) -> Parsed {
    let text = str::from_utf8(bytes).ok()?;
    let _ = (Invitation::detect(text), Password::new(text));
    let invitation: Invitation = format!("pinhole://{text}/end").parse().ok()?;
    assert_eq!(invitation.to_string().parse(), Ok(invitation));
    Some("invitation")
}

pub fn challenge(bytes: &[u8]) -> Parsed {
    let challenge = PasswordChallenge::decode(bytes)?;
    assert_eq!(PasswordChallenge::decode(&challenge.encode()), Some(challenge));
    let (password, random) = (Password::new("password")?, &mut Random::from_seed(0));
    PasswordKey::prove(&password, &challenge, (&[1; 32], &[2; 32]), random)?;
    Some("password challenge")
}

pub fn proof(bytes: &[u8]) -> Parsed {
    let proof = PasswordProof::decode(bytes)?;
    assert_eq!(PasswordProof::decode(&proof.encode()), Some(proof));
    let (verifier, _) =
        Verifier::start(&Password::new("password")?, &[1; 32], &mut Random::from_seed(0));
    assert!(verifier.check(&proof, &[2; 32]).is_none(), "it is believed without the password");
    Some("password proof")
}
