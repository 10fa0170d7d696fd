//! HTTP clients, built when first needed. None follows a redirect, which could carry a key elsewhere.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Client;
use reqwest::header::{HeaderName, HeaderValue};
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Connections belong to the runtime that opened them, so each `Services` has its own clients.
#[derive(Default)]
pub(crate) struct HttpClients {
    /// Indexed by whether the URL is HTTPS, and then by whether its host is loopback.
    clients: [[OnceLock<Result<Client, String>>; 2]; 2],
}

impl HttpClients {
    /// Only HTTPS clients load the system's root certificates, which takes longer than a whole run over loopback.
    pub fn for_url(&self, url: &Url) -> Result<&Client, String> {
        let (is_secure, is_loopback) = (url.scheme() == "https", is_loopback(url));
        let client = self.clients[usize::from(is_secure)][usize::from(is_loopback)]
            .get_or_init(|| client(is_secure, is_loopback, CONNECT_TIMEOUT));
        client.as_ref().map_err(String::clone)
    }
}

/// A client with connections of its own. One that `is_direct` uses no proxy.
pub(crate) fn client(is_secure: bool, is_direct: bool, connect_timeout: Duration) -> Result<Client, String> {
    install_crypto();
    let mut builder = Client::builder()
        .user_agent(concat!("halo/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(connect_timeout);
    if !is_secure {
        builder = builder.tls_certs_only([]);
    }
    if is_direct {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| format!("cannot set up HTTP: {}", root_cause(&error)))
}

/// A header whose value is a secret. The error names the header, and never quotes the value.
pub(crate) fn secret_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let unsendable = || format!("the value of the header `{name}` holds a control character, or one that is not ASCII");
    let mut value = HeaderValue::try_from(value.trim()).map_err(|_| unsendable())?;
    value.set_sensitive(true);
    Ok((HeaderName::try_from(name).map_err(|_| format!("`{name}` cannot name a header"))?, value))
}

/// Installs the rustls crypto provider. reqwest panics if a client is built before this is called.
pub(crate) fn install_crypto() {
    #[allow(deprecated, reason = "its successor, aws-lc, is a far heavier build")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if a provider is already installed, which is fine.
    provider.install_default().ok();
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => false,
    }
}

/// The innermost error says what went wrong and, unlike the outermost, does not quote the URL.
pub(crate) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
