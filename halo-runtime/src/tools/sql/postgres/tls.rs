//! Reads a PostgreSQL URL, giving `sslmode` and `sslrootcert` the meanings that libpq gives them.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::Encode;

use super::certificates::{self, Algorithms};
use crate::http::root_cause;
use crate::tools::call::Outcome;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) fn configure(url: &str) -> Outcome<(Config, MakeRustlsConnect)> {
    // tokio-postgres knows neither the verifying modes nor root certificates.
    let (url, mode) = take_option(url, "sslmode");
    let (url, roots) = take_option(&url, "sslrootcert");
    let mut config: Config = url.parse().map_err(|error| format!("its URL is not valid: {}", root_cause(&error)))?;
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    let wants_system = roots.as_deref() == Some("system");
    let mode = mode.as_deref().unwrap_or(if wants_system { "verify-full" } else { "prefer" });
    config.ssl_mode(match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        other => return Err(format!("`{other}` is not an `sslmode`").into()),
    });
    #[allow(deprecated, reason = "the provider that replaces ring needs cmake to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let cannot = |error: Error| format!("cannot set up TLS: {error}");
    let (chain, roots, checks_name): (Option<Arc<dyn ServerCertVerifier>>, _, _) = match roots {
        Some(file) if !wants_system && mode != "disable" => {
            let (verifier, roots) =
                own_roots(&file, &provider).map_err(|error| format!("cannot use `sslrootcert`: {error}"))?;
            (Some(verifier), roots, mode == "verify-full")
        }
        // Always check the host name when using the system's roots, since anyone can get a certificate
        // from a public CA.
        _ if wants_system || mode.starts_with("verify") => (
            Some(Arc::new(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(cannot)?)),
            Vec::new(),
            true,
        ),
        _ => (None, Vec::new(), false),
    };
    let verifier =
        Arc::new(Verifier { chain, roots, checks_name, algorithms: provider.signature_verification_algorithms });
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(cannot)?;
    let tls = builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
    Ok((config, MakeRustlsConnect::new(tls)))
}

/// Removes an option from a URL's query, or from a `key=value key=value` string.
fn take_option(url: &str, name: &str) -> (String, Option<String>) {
    let (head, options, separator) = match url.split_once('?') {
        _ if !url.contains("://") => (String::new(), url, " "),
        Some((head, query)) => (format!("{head}?"), query, "&"),
        None => return (url.into(), None),
    };
    let prefix = format!("{name}=");
    let (taken, kept): (Vec<_>, Vec<_>) = options.split(separator).partition(|option| option.starts_with(&prefix));
    let value = taken.last().map(|option| percent_decode_str(&option[prefix.len()..]).decode_utf8_lossy().into_owned());
    (head + &kept.join(separator), value)
}

/// A verifier for the file's certificates, and those of them that can be read for `certificates`.
fn own_roots(
    file: &str,
    provider: &Arc<CryptoProvider>,
) -> Result<(Arc<WebPkiServerVerifier>, Vec<Certificate>), Box<dyn std::error::Error>> {
    let (mut store, mut parsed) = (RootCertStore::empty(), Vec::new());
    for certificate in CertificateDer::pem_file_iter(file)? {
        let certificate = certificate?;
        parsed.extend(certificates::parse(&certificate));
        store.add(certificate)?;
    }
    Ok((WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider.clone()).build()?, parsed))
}

#[derive(Debug)]
struct Verifier {
    /// Verifies the certificate chain. `None` if the mode asks for encryption without verification.
    chain: Option<Arc<dyn ServerCertVerifier>>,
    /// Those of `sslrootcert`.
    roots: Vec<Certificate>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// The algorithms that a handshake's signature may stand for.
    fn algorithms_for(&self, signed: &DigitallySignedStruct) -> Algorithms<'static> {
        self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme).map_or(&[], |(_, all)| all)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        match self.chain.as_ref().map(|chain| chain.verify_server_cert(certificate, intermediates, name, ocsp, now)) {
            // The verifier checks the name last, so a name error means that the chain itself is valid.
            Some(Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })))
                if !self.checks_name =>
            {
                Ok(ServerCertVerified::assertion())
            }
            Some(Err(_)) if !self.roots.is_empty() => {
                let server = certificates::parse(certificate)?;
                let intermediates: Vec<_> = intermediates.iter().flat_map(certificates::parse).collect();
                certificates::check_chain(&server, &intermediates, &self.roots, self.algorithms.all, now)?;
                if self.checks_name && !certificates::is_for_host(&server, name) {
                    return Err(NotValidForName.into());
                }
                Ok(ServerCertVerified::assertion())
            }
            Some(verdict) => verdict,
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    // rustls's own checks of a handshake's signature cannot read the key from a certificate in version 1.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let signer = certificates::parse(certificate)?;
        let is_valid = certificates::has_signed(&signer, self.algorithms_for(signed), message, signed.signature());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = certificates::parse(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
