//! What the files of secrets and keys hold. Each message follows the file's name, and tells nothing
//! of its contents.

use pinhole::server::{Password, TokenKey};

use super::warning::Warn;

/// In bytes. Anyone who holds one token can try guesses at its secret offline.
const STRONG: usize = 32;

/// In characters. The default limits let a patient guesser try every word of a language within days.
const SHORTEST_GOOD_PASSWORD: usize = 10;

pub(super) fn password(file: &[u8], warn: Warn<'_>) -> Result<Password, &'static str> {
    let text = text(file).ok_or("is not text; save the password in it as UTF-8")?;
    if text.contains(['\r', '\n']) {
        return Err("has several lines; leave only the password in it");
    }
    let password = Password::new(&text).ok_or("is empty; write the password in it")?;
    if text.chars().count() < SHORTEST_GOOD_PASSWORD {
        warn(format!(
            "holds under {SHORTEST_GOOD_PASSWORD} characters, which can be guessed; choose a few random words"
        ));
    }
    Ok(password)
}

/// Text loses the white space around it, and anything else counts byte for byte.
pub(super) fn token_secret(file: &[u8], warn: Warn<'_>) -> Result<Vec<u8>, &'static str> {
    let text = text(file);
    // Taken for a secret, a public key would let anyone sign.
    if text.as_ref().is_some_and(|text| text.contains("-----BEGIN") || text.starts_with("ssh-")) {
        return Err("holds a key, not a secret; an Ed25519 public key belongs in token_key_file");
    }
    let secret = text.map_or_else(|| file.to_vec(), String::into_bytes);
    check_length(&secret, warn).map(|()| secret)
}

pub(super) fn token_key(file: &[u8], _: Warn<'_>) -> Result<TokenKey, &'static str> {
    match text(file).unwrap_or_default() {
        pem if pem.contains("PRIVATE KEY-----") => Err(
            "holds a private key, which only the backend needs; give the public one, from `openssl pkey -pubout`",
        ),
        pem if pem.matches("-----BEGIN").count() > 1 => {
            Err("holds several keys; give each in a file of its own")
        }
        pem if pem.contains("-----BEGIN") => TokenKey::ed25519_pem(&pem).ok_or(
            "holds no Ed25519 public key; make a pair with `openssl genpkey -algorithm ed25519`",
        ),
        _ => Err(
            "is not PEM; give a file with `-----BEGIN PUBLIC KEY-----`, or name a shared secret in token_secret_file",
        ),
    }
}

pub(super) fn admin_token(file: &[u8], warn: Warn<'_>) -> Result<String, &'static str> {
    let token = text(file).filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic())).ok_or(
        "must hold one word of ASCII, to fit in an HTTP header; fill it with `openssl rand -hex 32`",
    )?;
    check_length(token.as_bytes(), warn).map(|()| token)
}

/// Trimmed, or `None` for binary data.
fn text(file: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(file);
    let is_binary = malformed || text.chars().any(|c| c.is_control() && !c.is_ascii_whitespace());
    (!is_binary).then(|| text.trim().to_owned())
}

fn check_length(secret: &[u8], warn: Warn<'_>) -> Result<(), &'static str> {
    match secret.len() {
        0 => return Err("is empty; fill it with `openssl rand -hex 32`"),
        1..STRONG => warn(format!(
            "holds under {STRONG} bytes, which can be guessed; fill it with `openssl rand -hex 32`"
        )),
        _ => {}
    }
    Ok(())
}
