//! `private_key_jwt`: a client proves who it is by signing a short-lived JWT (RFC 7523).

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rustls::SignatureScheme;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::net;
use crate::secret::Secret;

pub const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const LIFETIME_SECONDS: u64 = 300;

/// Each scheme, its name in JOSE, and the size of each half of an ECDSA signature.
const ALGORITHMS: [(SignatureScheme, &str, Option<usize>); 4] = [
    (SignatureScheme::ECDSA_NISTP256_SHA256, "ES256", Some(32)),
    (SignatureScheme::ECDSA_NISTP384_SHA384, "ES384", Some(48)),
    (SignatureScheme::RSA_PKCS1_SHA256, "RS256", None),
    (SignatureScheme::ED25519, "EdDSA", None),
];

/// This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SigningKey {
    pub pem: String,
    pub key_id: Option<String>,
    pub audience: String,
}

impl SigningKey {
    /// `None` for a key that is of none of the kinds in [`ALGORITHMS`].
    pub fn assertion(&self, client_id: &str, now: u64) -> Option<String> {
        let key = net::private_key(&self.pem)?;
        let key = rustls::crypto::ring::sign::any_supported_type(&key).ok()?;
        let (signer, name, half) = ALGORITHMS
            .iter()
            .find_map(|(scheme, name, half)| Some((key.choose_scheme(&[*scheme])?, name, half)))?;
        let mut header = json!({"alg": name, "typ": "JWT"});
        if let Some(id) = &self.key_id {
            header["kid"] = json!(id);
        }
        let claims = json!({
            "iss": client_id,
            "sub": client_id,
            "aud": self.audience,
            "iat": now,
            "exp": now + LIFETIME_SECONDS,
            "jti": Secret::random().expose(),
        });
        let signed =
            [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = signer.sign(signed.as_bytes()).ok()?;
        if let Some(half) = half {
            signature = side_by_side(&signature, *half)?;
        }
        Some(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// TLS wraps the two numbers of an ECDSA signature in DER. JOSE wants them bare, at a fixed width.
fn side_by_side(der: &[u8], half: usize) -> Option<Vec<u8>> {
    let mut rest = der.get(2..)?;
    let mut bare = Vec::new();
    for _ in 0..2 {
        let (number, after) = rest.get(2..)?.split_at_checked(usize::from(*rest.get(1)?))?;
        let number = &number[number.len().saturating_sub(half)..];
        bare.resize(bare.len() + half - number.len(), 0);
        bare.extend(number);
        rest = after;
    }
    Some(bare)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_is_padded_or_loses_its_sign_byte() {
        let der = [0x30, 8, 2, 1, 7, 2, 3, 0, 0x80, 9];
        assert_eq!(side_by_side(&der, 2).unwrap(), [0, 7, 0x80, 9]);
    }
}
