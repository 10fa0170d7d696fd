//! AWS's credentials, in the order of its SDKs, and the signature of a request to Bedrock.

use futures::FutureExt;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ECSCredentialProvider,
    EnvCredentialProvider, IMDSv2CredentialProvider, PercentEncodingMode, ProcessCredentialProvider, Profile,
    RequestSigner, SharedConfig,
};
use reqsign_core::{Context, SignRequest};
use reqwest::Request;
use reqwest::header::{CONTENT_TYPE, HOST};

use super::crypto::Ring;
use super::{Source, System, first, require_with};
use crate::credentials::{Grant, Secret, Service, SignInError, Variables};

const HELP: &str =
    "set `AWS_BEARER_TOKEN_BEDROCK`, or `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, or `AWS_PROFILE`";
/// A profile that has none of these is taken not to exist.
const PROFILE_SETTINGS: [&str; 7] =
    ["aws_access_key_id", "role_arn", "sso_session", "sso_start_url", "credential_process", "region", "output"];

/// A profile that halo.toml names takes the place of `AWS_PROFILE`.
fn with_profile(system: &System, profile: Option<&str>) -> System {
    system.with("AWS_PROFILE", profile.or(system.variable("AWS_PROFILE")).unwrap_or("default"))
}

/// The region of the profile in `~/.aws/config`.
pub(crate) fn region(variables: &Variables, profile: Option<&str>) -> Option<String> {
    let context = with_profile(&System::new(variables), profile).context();
    // This only reads files, which never waits.
    let profile = SharedConfig::new().load(&context).now_or_never()?.ok()?;
    profile.get("region").map(Into::into)
}

pub(super) async fn sign_in(system: &System, region: &str, named: Option<&str>) -> Result<Grant, SignInError> {
    // STS is asked in the same region as Bedrock.
    let system = &with_profile(system, named).with("AWS_REGION", region);
    let profile = SharedConfig::new().load(&system.context()).await;
    let profile = profile.map_err(|error| system.explain("reading `~/.aws`", &error))?;
    let in_profile = format!("the AWS profile `{}`", profile.name());
    let mut sources = Vec::new();
    // As in AWS's SDKs, a profile that the program itself chooses wins over the keys in the environment.
    if named.is_none() && !takes_role_with_variables(&profile) {
        require_with(system, "AWS_ACCESS_KEY_ID", &["AWS_SECRET_ACCESS_KEY"])?;
        require_with(system, "AWS_SECRET_ACCESS_KEY", &["AWS_ACCESS_KEY_ID"])?;
        sources.push(Source::new("the key in `AWS_ACCESS_KEY_ID`", EnvCredentialProvider::new()));
    }
    if profile.name() != "default" && PROFILE_SETTINGS.iter().all(|setting| profile.get(setting).is_none()) {
        return Err(SignInError::new(format!("{in_profile} is not in `~/.aws/config` or `~/.aws/credentials`")));
    }
    sources.extend([
        Source::new(&in_profile, from_profile(&profile)),
        Source::new("the token in `AWS_WEB_IDENTITY_TOKEN_FILE`", AssumeRoleWithWebIdentityCredentialProvider::new()),
        Source::new(format!("`credential_process` of {in_profile}"), ProcessCredentialProvider::new()),
        Source::new("the container's role", ECSCredentialProvider::new()),
        // This one honours `AWS_EC2_METADATA_DISABLED` itself.
        Source::guess("the instance's role", IMDSv2CredentialProvider::new()),
    ]);
    let (source, keys) = first(system, sources, HELP).await?;
    let secret = Secret::AwsKeys { id: keys.access_key_id, key: keys.secret_access_key, session: keys.session_token };
    Ok(Grant { source, secret, expires: keys.expires_in.map(|time| time.as_system_time()) })
}

fn takes_role_with_variables(profile: &Profile) -> bool {
    profile.get("credential_source") == Some("Environment")
}

/// A profile's keys, single sign-on or role. Only a role, which is assumed with them, may use the other sources.
fn from_profile(profile: &Profile) -> DefaultCredentialProvider {
    let all = DefaultCredentialProvider::builder();
    match profile.get("role_arn") {
        Some(_) if takes_role_with_variables(profile) => all.build(),
        Some(_) => all.no_env().build(),
        None => all.no_env().no_web_identity().no_process().no_ecs().no_imds().build(),
    }
}

pub(in crate::credentials) async fn sign(
    service: &Service,
    secret: &Secret,
    request: &mut Request,
) -> Result<(), SignInError> {
    let unsigned = |cause: &dyn std::fmt::Display| SignInError::new(format!("cannot sign the request: {cause}"));
    let (Service::Bedrock { region, .. }, Secret::AwsKeys { id, key, session }) = (service, secret) else {
        return Err(unsigned(&"these are not AWS's credentials"));
    };
    let body = request.body().map_or(Some(&[][..]), reqwest::Body::as_bytes);
    let digest = reqsign_core::hash::hex_sha256(&Ring, body.ok_or_else(|| unsigned(&"its body is a stream"))?);
    let mut head = http::Request::builder().method(request.method()).uri(request.url().as_str());
    head = head.header("x-amz-content-sha256", digest.map_err(|error| unsigned(&error))?);
    // The other headers stay unsigned, so that a gateway on the way may remove its own.
    for (name, value) in request.headers() {
        if name == CONTENT_TYPE || name.as_str().starts_with("x-amz-") {
            head = head.header(name, value);
        }
    }
    let (mut head, ()) = head.body(()).map_err(|error| unsigned(&error))?.into_parts();
    let keys = Credential {
        access_key_id: id.clone(),
        secret_access_key: key.clone(),
        session_token: session.clone(),
        expires_in: None,
    };
    // Every service but S3 encodes the path a second time.
    let signer = RequestSigner::new("bedrock", region).with_percent_encoding_mode(PercentEncodingMode::Double);
    let context = Context::new().with_crypto(Ring);
    signer.sign_request(&context, &mut head, Some(&keys), None).await.map_err(|error| unsigned(&error))?;
    // HTTP/2 names the host in another way, so the client has to add it.
    head.headers.remove(HOST);
    request.headers_mut().extend(head.headers);
    Ok(())
}
