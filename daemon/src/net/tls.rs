//! Whom an HTTPS connection trusts, and who it says that we are. Nothing turns verification off.

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::StatusCode;
use rustls::InconsistentKeys::KeyMismatch;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

use crate::secret::Secret;

/// The variables in which other programs are told of a private CA.
pub const CA_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

/// What an entry adds to the system's set-up, as PEM text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    pub authorities: Option<Secret>,
    /// A client certificate's chain, and its key.
    pub identity: Option<Secret>,
}

/// A failure that a certificate explains. `what` follows the name of the server or the model.
pub struct CertificateFault {
    pub what: &'static str,
    pub fix: &'static str,
}

/// The system's verdict, except that a self-signed certificate may stand for itself.
#[derive(Debug)]
struct Trust {
    system: Verifier,
    added: Vec<CertificateDer<'static>>,
}

impl Tls {
    /// `bundles` are files of more authorities. As in Node, one that cannot be read is passed over.
    #[allow(clippy::disallowed_methods, reason = "it asserts that it is on a worker")]
    pub(super) fn client_config(&self, bundles: &[PathBuf]) -> Result<ClientConfig, Error> {
        crate::blocking::assert_off_relay();
        let mut added = certificates(self.authorities.as_ref().map_or("", Secret::expose));
        for bundle in bundles {
            match std::fs::read(bundle) {
                Ok(pem) => added.extend(certificates(&String::from_utf8_lossy(&pem))),
                Err(error) => tracing::warn!("cannot read {}: {error}", bundle.display()),
            }
        }
        added.retain(|it| rustls::RootCertStore::empty().add(it.clone()).is_ok());
        let provider = Arc::new(super::crypto_provider());
        let system = Verifier::new_with_extra_roots(added.clone(), Arc::clone(&provider))?;
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder =
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Trust { system, added }));
        let mut config = match self.identity.as_ref().map(Secret::expose) {
            Some(pem) => {
                let key = private_key(pem).ok_or(Error::NoCertificatesPresented)?;
                let key = rustls::crypto::ring::sign::any_supported_type(&key)?;
                let identity = CertifiedKey::new(certificates(pem), key);
                // rustls cannot read the version 1 certificates that `openssl x509 -req` makes.
                if let Err(mismatch @ Error::InconsistentKeys(KeyMismatch)) = identity.keys_match()
                {
                    return Err(mismatch);
                }
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }
}

pub fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map_while(Result::ok).collect()
}

pub fn private_key(pem: &str) -> Option<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()
}

impl CertificateFault {
    const NO_IDENTITY: Self = Self {
        what: "wants a client certificate, and got none that it accepts",
        fix: "Name one in its entry, as \"clientCert\" and \"clientKey\".",
    };

    /// `cause` is that of a failed request. rustls's errors reach us only as text.
    pub fn of(cause: &str) -> Option<Self> {
        let says = |words: &[&str]| words.iter().any(|word| cause.contains(word));
        let (what, fix) = if says(&["fatal alert: HandshakeFailure"]) {
            (
                "refused the TLS handshake, perhaps for want of a client certificate",
                Self::NO_IDENTITY.fix,
            )
        } else if says(&["fatal alert"]) {
            return says(&["Certificate", "UnknownCA", "AccessDenied"])
                .then_some(Self::NO_IDENTITY);
        } else if !says(&["invalid peer certificate"]) {
            return None;
        } else if says(&["not valid for name", "NotValidForName"]) {
            (
                "has a certificate that is for another name",
                "Use the host name that is among the certificate's subject alternative names.",
            )
        } else if says(&["xpired", "not valid yet", "NotValidYet"]) {
            (
                "has a certificate that has expired, or is not valid yet",
                "Check this machine's clock, or have the certificate renewed.",
            )
        } else {
            (
                "has a certificate that is self-signed, or from an authority that is not trusted here",
                "If you trust it, name the authority's PEM file as \"caFile\" in its entry, or in \
                 SSL_CERT_FILE, or add it to the system's store.",
            )
        };
        Some(Self { what, fix })
    }

    /// nginx finishes the handshake without a client certificate, and refuses on a page.
    pub fn of_page(status: StatusCode, body: &str) -> Option<Self> {
        (status == StatusCode::BAD_REQUEST
            && body.contains("SSL certificate")
            && body.contains("<html"))
        .then_some(Self::NO_IDENTITY)
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.system.verify_server_cert(leaf, chain, name, ocsp, now) {
            // `openssl req -x509` marks its certificate as a CA. curl and Node take it when it is
            // named. This error comes only after the dates have been checked.
            Err(error)
                if error.to_string().contains("CaUsedAsEndEntity") && self.added.contains(leaf) =>
            {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.system.supported_verify_schemes()
    }
}
