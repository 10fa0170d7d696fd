//! Checks the certificates that libpq takes and rustls's own verifier refuses.
//!
//! PostgreSQL's manual makes a server's certificate either in version 1, or self-signed and marked as an authority, and
//! gives the host only as its common name. Such a certificate is trusted only through `sslrootcert`. A chain with any
//! restriction that is not checked here, such as a name constraint, is refused.

use std::net::IpAddr;

use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::{CertificateError, Error};
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::{
    ID_CE_BASIC_CONSTRAINTS, ID_CE_EXT_KEY_USAGE, ID_CE_KEY_USAGE, ID_CE_NAME_CONSTRAINTS, ID_CE_SUBJECT_ALT_NAME,
    ID_KP_SERVER_AUTH,
};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;

pub(super) type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

/// The most authorities that a chain may have.
const LONGEST_CHAIN: u8 = 8;

pub(super) fn parse(certificate: &CertificateDer) -> Result<Certificate, Error> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

/// Whether the certificate's key has signed the message by one of these algorithms.
pub(super) fn has_signed(signer: &Certificate, algorithms: Algorithms, message: &[u8], signature: &[u8]) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    algorithms.iter().any(|algorithm| {
        is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    })
}

fn is_algorithm(identifier: &AlgorithmIdentifierOwned, encoded: &[u8]) -> bool {
    let mut own = Vec::new();
    identifier.encode_value(&mut own).is_ok() && own == encoded
}

/// Succeeds if the server's certificate is one of the roots, or leads to one through the intermediates.
pub(super) fn check_chain(
    server: &Certificate,
    intermediates: &[Certificate],
    roots: &[Certificate],
    algorithms: Algorithms,
    now: UnixTime,
) -> Result<(), CertificateError> {
    let mut certificate = server;
    for below in 0..=LONGEST_CHAIN {
        check_use(certificate, now)?;
        if roots.contains(certificate) {
            return Ok(());
        }
        let is_issuer = |issuer: &&Certificate, is_root| {
            may_issue(issuer, is_root, below) && is_signed_by(certificate, issuer, algorithms)
        };
        // A file may hold a root that has expired beside its renewal.
        let root = roots.iter().filter(|root| is_issuer(root, true)).max_by_key(|root| check_use(root, now).is_ok());
        let issuer = root.or_else(|| intermediates.iter().find(|issuer| is_issuer(issuer, false)));
        certificate = issuer.ok_or(CertificateError::UnknownIssuer)?;
    }
    Err(CertificateError::UnknownIssuer)
}

fn check_use(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let fields = &certificate.tbs_certificate;
    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    let understood = [ID_CE_BASIC_CONSTRAINTS, ID_CE_KEY_USAGE, ID_CE_EXT_KEY_USAGE, ID_CE_SUBJECT_ALT_NAME];
    let mut extensions = fields.extensions.iter().flatten();
    if extensions.any(|it| it.extn_id == ID_CE_NAME_CONSTRAINTS || it.critical && !understood.contains(&it.extn_id)) {
        return Err(CertificateError::UnhandledCriticalExtension);
    }
    match fields.get::<ExtendedKeyUsage>() {
        Ok(None) => Ok(()),
        Ok(Some((_, purposes))) if purposes.0.contains(&ID_KP_SERVER_AUTH) => Ok(()),
        _ => Err(CertificateError::InvalidPurpose),
    }
}

/// `below` counts the authorities between this one and the server's certificate.
fn may_issue(issuer: &Certificate, is_root: bool, below: u8) -> bool {
    let fields = &issuer.tbs_certificate;
    let is_authority = match fields.get::<BasicConstraints>() {
        Ok(Some((_, limits))) => limits.ca && limits.path_len_constraint.is_none_or(|longest| below <= longest),
        // A root in version 1 has no way to say what it is.
        _ => is_root && fields.extensions.is_none() && fields.subject == fields.issuer,
    };
    is_authority && fields.get::<KeyUsage>().is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
}

fn is_signed_by(certificate: &Certificate, issuer: &Certificate, algorithms: Algorithms) -> bool {
    let fields = &certificate.tbs_certificate;
    let named = algorithms.iter().copied().filter(|it| is_algorithm(&fields.signature, &it.signature_alg_id()));
    let is_signed =
        |signed: Vec<u8>| has_signed(issuer, &named.collect::<Vec<_>>(), &signed, certificate.signature.raw_bytes());
    fields.issuer == issuer.tbs_certificate.subject && fields.to_der().is_ok_and(is_signed)
}

/// As in libpq, the common name counts only if there is no alternative name of the host's kind.
pub(super) fn is_for_host(certificate: &Certificate, host: &ServerName) -> bool {
    let fields = &certificate.tbs_certificate;
    let Ok(alternatives) = fields.get::<SubjectAltName>() else { return false };
    let host = host.to_str();
    let address = host.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let is_host = |name: &[u8]| match name.strip_prefix(b"*.").zip(host.split_once('.')) {
        Some((domain, (_, own))) => address.is_none() && domain.eq_ignore_ascii_case(own.as_bytes()),
        None => name.eq_ignore_ascii_case(host.as_bytes()),
    };
    let mut has_own_kind = false;
    for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
        let (is_match, is_own_kind) = match name {
            GeneralName::DnsName(name) => (is_host(name.as_bytes()), address.is_none()),
            GeneralName::IpAddress(own) => (address.as_deref() == Some(own.as_bytes()), address.is_some()),
            _ => continue,
        };
        if is_match {
            return true;
        }
        has_own_kind |= is_own_kind;
    }
    let common = fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|attribute| attribute.oid == COMMON_NAME);
    !has_own_kind && common.is_some_and(|name| is_host(name.value.value()))
}
