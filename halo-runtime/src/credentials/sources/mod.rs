//! Where each cloud's credentials are looked for. The `reqsign` crates do the signing and the exchanges of tokens.
//!
//! Their own chains go on to the next source after an error, so a wrong secret would give a request some other
//! identity, or an error that names no cause. Here the first source that is set up decides.

mod aws;
mod azure;
mod crypto;
mod google;
mod system;

use reqsign_core::{ProvideCredential, ProvideCredentialDyn};

pub(crate) use self::aws::region as aws_region;
pub(super) use self::aws::sign as sign_for_aws;
pub(crate) use self::google::project as google_project;
use self::system::System;
use super::{Grant, Service, SignInError, Variables};

pub(super) async fn sign_in(service: &Service, variables: &Variables) -> Result<Grant, SignInError> {
    let system = System::new(variables);
    match service {
        Service::Azure { resource } => azure::sign_in(&system, resource).await,
        Service::Bedrock { region, profile } => aws::sign_in(&system, region, profile.as_deref()).await,
        Service::Vertex => google::sign_in(&system).await,
    }
}

struct Source<C> {
    name: String,
    provider: Box<dyn ProvideCredentialDyn<Credential = C>>,
    /// Nothing says that it is there, as with a virtual machine's identity, so its failure does not end the search.
    is_guess: bool,
}

impl<C: Send + Sync + Unpin + 'static> Source<C> {
    fn new(name: impl Into<String>, provider: impl ProvideCredential<Credential = C>) -> Self {
        Self { name: name.into(), provider: Box::new(provider), is_guess: false }
    }

    fn guess(name: &str, provider: impl ProvideCredential<Credential = C>) -> Self {
        Self { is_guess: true, ..Self::new(name, provider) }
    }
}

/// The first credential that a source gives, with that source's name. `help` is for when none gives any.
async fn first<C: Send + Sync + Unpin + 'static>(
    system: &System,
    sources: Vec<Source<C>>,
    help: &str,
) -> Result<(String, C), SignInError> {
    let mut message = String::from("no credentials were found");
    for Source { name, provider, is_guess } in sources {
        match provider.provide_credential_dyn(&system.context()).await {
            Ok(Some(credential)) => return Ok((name, credential)),
            Ok(None) => {}
            Err(error) if is_guess => message += &format!("; {}", system.explain(&name, &error)),
            Err(error) => return Err(system.explain(&name, &error)),
        }
    }
    Err(SignInError { help: Some(help.into()), ..SignInError::new(message) })
}

/// Fails if `lead` is set and one of the variables that go with it is not.
fn require_with(system: &System, lead: &str, others: &[&str]) -> Result<(), SignInError> {
    match others.iter().find(|other| system.has(lead) && !system.has(other)) {
        Some(other) => Err(SignInError::new(format!("`{lead}` is set, and `{other}` is not"))),
        None => Ok(()),
    }
}
