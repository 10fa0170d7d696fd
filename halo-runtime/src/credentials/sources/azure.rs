//! Tokens from Microsoft Entra ID, in the order of Azure's `DefaultAzureCredential`.

use reqsign_azure_storage::{
    AzureCliCredentialProvider, ClientCertificateCredentialProvider, ClientSecretCredentialProvider, Credential,
    ImdsCredentialProvider, WorkloadIdentityCredentialProvider,
};

use super::{Source, System, first, require_with};
use crate::credentials::{Grant, Secret, SignInError};

const HELP: &str = "set `AZURE_OPENAI_API_KEY`, or run `az login`, or set `AZURE_TENANT_ID`, `AZURE_CLIENT_ID` and \
                    `AZURE_CLIENT_SECRET`";
/// Narrows the search to `prod`, `dev` or one kind of credential, as it does in Azure's SDKs.
const CHOICE: &str = "AZURE_TOKEN_CREDENTIALS";

pub(super) async fn sign_in(system: &System, resource: &str) -> Result<Grant, SignInError> {
    for lead in ["AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE"] {
        require_with(system, lead, &["AZURE_TENANT_ID", "AZURE_CLIENT_ID"])?;
    }
    let scope = format!("{resource}/.default");
    let secret = ClientSecretCredentialProvider::new().with_scope(&scope);
    let certificate = ClientCertificateCredentialProvider::new().with_scope(&scope);
    let workload = WorkloadIdentityCredentialProvider::new().with_scope(&scope);
    let managed = Source {
        is_guess: !system.has("IDENTITY_ENDPOINT") && !system.has("MSI_ENDPOINT"),
        ..Source::new("the managed identity", ImdsCredentialProvider::new().with_resource(resource))
    };
    let all = [
        ("prod", "EnvironmentCredential", Source::new("the secret in `AZURE_CLIENT_SECRET`", secret)),
        (
            "prod",
            "EnvironmentCredential",
            Source::new("the certificate in `AZURE_CLIENT_CERTIFICATE_PATH`", certificate),
        ),
        ("prod", "WorkloadIdentityCredential", Source::new("the token in `AZURE_FEDERATED_TOKEN_FILE`", workload)),
        ("prod", "ManagedIdentityCredential", managed),
        (
            "dev",
            "AzureCliCredential",
            Source::guess("`az login`", AzureCliCredentialProvider::new().with_scope(&scope)),
        ),
    ];
    let is_chosen = |name: &str| system.variable(CHOICE).is_none_or(|choice| choice.eq_ignore_ascii_case(name));
    let chosen = all.into_iter().filter(|(group, kind, _)| is_chosen(group) || is_chosen(kind));
    let sources: Vec<_> = chosen.map(|(.., source)| source).collect();
    if sources.is_empty() {
        return Err(SignInError::new(format!("`{CHOICE}` names no kind of credential that Halo has")));
    }
    match first(system, sources, HELP).await? {
        (source, Credential::BearerToken { token, expires_in }) => Ok(Grant {
            source,
            secret: Secret::Token { token, quota_project: None },
            expires: expires_in.map(|time| time.as_system_time()),
        }),
        (source, _) => Err(SignInError::new(format!("{source} gave no token"))),
    }
}
