//! The keys that Secrets are encrypted with. Nothing here depends on where they are stored.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

const KEY_BYTES: usize = 32;

/// Names a key without revealing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(pub NonZeroU32);

/// One or more keys. The last is current: it encrypts, and the others only decrypt.
pub struct KeyRing(Vec<RingKey>);

struct RingKey {
    fingerprint: Fingerprint,
    cipher: RandomizedNonceKey,
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl FromStr for Fingerprint {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = u32::from_str_radix(text, 16).ok().filter(|_| text.len() == 8);
        number.and_then(NonZeroU32::new).map(Self).ok_or(())
    }
}

impl RingKey {
    fn new(secret: &[u8; KEY_BYTES]) -> Self {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), b"insula fingerprint");
        let start = tag.as_ref().first_chunk().map_or(0, |start| u32::from_be_bytes(*start));
        Self {
            fingerprint: Fingerprint(NonZeroU32::new(start).unwrap_or(NonZeroU32::MIN)),
            cipher: RandomizedNonceKey::new(&AES_256_GCM_SIV, secret).expect("the length fits"),
        }
    }
}

impl KeyRing {
    /// A line for [`KeyRing::parse`] with a new random key.
    pub fn new_line() -> String {
        let mut secret = [0; KEY_BYTES];
        aws_lc_rs::rand::fill(&mut secret).expect("the system has randomness");
        format!("{} # fingerprint {}", STANDARD.encode(secret), RingKey::new(&secret).fingerprint)
    }

    /// A ring that is kept nowhere, for when there is no Secret to encrypt.
    pub fn ephemeral() -> Self {
        Self::parse(&Self::new_line()).expect("a new line is a key")
    }

    /// Reads one base64 key a line; `#` starts a comment. An error never quotes the text.
    pub fn parse(text: &str) -> Result<Self, String> {
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        let lines = lines.flat_map(|(line, number)| line.split('\r').map(move |it| (it, number)));
        let mut keys = Vec::new();
        for (line, number) in lines {
            let encoded = line.split('#').next().unwrap_or_default().trim();
            if !encoded.is_empty() {
                let secret = STANDARD.decode(encoded).ok().and_then(|it| it.try_into().ok());
                let problem = || format!("line {number} is not a key of 32 bytes in base64");
                keys.push(RingKey::new(&secret.ok_or_else(problem)?));
            }
        }
        if keys.is_empty() { Err("it holds no key".into()) } else { Ok(Self(keys)) }
    }

    fn current_key(&self) -> &RingKey {
        self.0.last().expect("a ring has a key")
    }

    pub fn current(&self) -> Fingerprint {
        self.current_key().fingerprint
    }

    /// Encrypts with this key from now on, if the ring has it.
    pub fn make_current(&mut self, fingerprint: Fingerprint) {
        self.0.sort_by_key(|key| key.fingerprint == fingerprint);
    }

    pub fn contains(&self, fingerprint: Fingerprint) -> bool {
        self.0.iter().any(|key| key.fingerprint == fingerprint)
    }

    /// Encrypts with the current key. The result opens only with the same `context`.
    pub fn seal(&self, context: &[u8], plain: &[u8]) -> Vec<u8> {
        let mut sealed = Vec::with_capacity(plain.len() + AES_256_GCM_SIV.tag_len() + NONCE_LEN);
        sealed.extend_from_slice(plain);
        let nonce =
            self.current_key().cipher.seal_in_place_append_tag(Aad::from(context), &mut sealed);
        sealed.extend_from_slice(nonce.expect("an object is short enough to seal").as_ref());
        sealed
    }

    /// `None` if the ring lacks the key, or if the bytes or the context have changed.
    pub fn open(&self, key: Fingerprint, context: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (sealed, nonce) = sealed.split_last_chunk::<NONCE_LEN>()?;
        self.0.iter().filter(|known| known.fingerprint == key).find_map(|key| {
            let mut plain = sealed.to_vec();
            let opened =
                key.cipher.open_in_place(Nonce::from(nonce), Aad::from(context), &mut plain);
            let length = opened.ok()?.len();
            plain.truncate(length);
            Some(plain)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_sealed_opens_only_unchanged_and_with_its_key() {
        let (old_line, new_line) = (KeyRing::new_line(), KeyRing::new_line());
        let ring = |text: &str| KeyRing::parse(text).unwrap();
        let (old, both) = (ring(&old_line), ring(&format!("{old_line}\n{new_line}")));
        let (key, sealed) = (old.current(), old.seal(b"here", b"plain"));
        assert_ne!(old.seal(b"here", b"plain"), sealed);
        assert_eq!(both.open(key, b"here", &sealed).unwrap(), b"plain");
        assert_eq!(both.open(key, b"there", &sealed), None);
        assert_eq!(ring(&new_line).open(key, b"here", &sealed), None);
        for at in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[at] ^= 1;
            assert_eq!(both.open(key, b"here", &changed), None);
            assert_eq!(both.open(key, b"here", &sealed[..at]), None);
        }
    }

    #[test]
    fn the_text_may_be_untidy_and_errors_do_not_quote_it() {
        let key = STANDARD.encode([0; KEY_BYTES]);
        let forms = ["K", "\u{feff}K\r\n", "# é\r\n\r\n\t K # note \r\n\r\n", "# old Mac\rK\r"];
        for form in forms {
            let ring = KeyRing::parse(&form.replace('K', &key)).unwrap();
            assert_eq!(ring.current().to_string(), "443d8215");
        }
        let problem = |text: &str| KeyRing::parse(text).err().unwrap();
        assert_eq!(problem("# only this\n"), "it holds no key");
        let short = format!("{key}\r\n{}", &key[4..]);
        assert_eq!(problem(&short), "line 2 is not a key of 32 bytes in base64");
    }
}
