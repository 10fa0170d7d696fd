//! Google's Application Default Credentials.

use futures::FutureExt;
use reqsign_core::{ProvideCredential, Result};
use reqsign_google::{
    Credential, EnvCredentialProvider, ServiceAccountTokenCredentialProvider, VmMetadataCredentialProvider,
};
use serde_json::Value;

use super::{Source, System, first};
use crate::credentials::{Grant, Secret, SignInError, Variables};

const FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const HELP: &str =
    "run `gcloud auth application-default login`, or name a key's file in `GOOGLE_APPLICATION_CREDENTIALS`";

/// The file of credentials, and what to call it. Its path is needed here because the file may name the project too.
fn file(system: &System) -> Option<(String, String)> {
    if let Some(path) = system.variable(FILE) {
        return Some((path.into(), format!("the file in `{FILE}`")));
    }
    let usual = || Some(format!("{}/.config/gcloud", system.variable("HOME")?));
    let folder = system.variable("CLOUDSDK_CONFIG").map(Into::into).or_else(usual)?;
    let path = format!("{folder}/application_default_credentials.json");
    std::path::Path::new(&path).exists().then(|| (path, "`gcloud auth application-default login`".into()))
}

pub(crate) fn project(variables: &Variables) -> Option<String> {
    let system = System::new(variables);
    // Reading a file never waits.
    let bytes = system.context().file_read(&file(&system)?.0).now_or_never()?.ok()?;
    let file: Value = serde_json::from_slice(&bytes).ok()?;
    file["project_id"].as_str().or(file["quota_project_id"].as_str()).map(Into::into)
}

pub(super) async fn sign_in(system: &System) -> std::result::Result<Grant, SignInError> {
    let (source, credential) = match file(system) {
        Some((path, name)) => {
            first(&system.with(FILE, &path), vec![Source::new(name, EnvCredentialProvider::new())], HELP).await?
        }
        None => {
            let is_off = system.variable("NO_GCE_CHECK").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
            let attached = Source::guess("the attached service account", VmMetadataCredentialProvider::new());
            first(system, Vec::from_iter((!is_off).then_some(attached)), HELP).await?
        }
    };
    let quota_project = system.variable("GOOGLE_CLOUD_QUOTA_PROJECT").or(credential.quota_project_id()).map(Into::into);
    let credential = with_token(system, credential).await.map_err(|error| system.explain(&source, &error))?;
    let token = credential.token().ok_or_else(|| SignInError::new(format!("{source} gave no token")))?;
    let secret = Secret::Token { token: token.access_token().into(), quota_project };
    Ok(Grant { source, secret, expires: token.expires_at().map(|time| time.as_system_time()) })
}

/// A service account's key has yet to be exchanged for a token. The other kinds of credential come with one.
async fn with_token(system: &System, credential: Credential) -> Result<Credential> {
    let Some(account) = credential.service_account() else { return Ok(credential) };
    let mut exchange = ServiceAccountTokenCredentialProvider::new(account.clone());
    if let Some(uri) = account.token_uri() {
        exchange = exchange.with_token_uri(uri)?;
    }
    Ok(exchange.provide_credential(&system.context()).await?.unwrap_or(credential))
}
