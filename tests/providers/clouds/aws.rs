//! Where AWS's credentials come from. `peers` has botocore check the signature.

use serde_json::json;

use super::converse::{KEY_ID, SECRET_KEY, in_region, on_bedrock, says};
use super::{assert_mentions, authorizations, once};
use crate::support::{Reply, Sandbox, Server};

const LATER: &str = "2099-01-01T00:00:00Z";

fn bedrock() -> Server {
    Server::new(|_| says("Hi"))
}

/// The key's id and the region of the last request's signature.
fn signer(server: &Server) -> String {
    let header = authorizations(server).pop().unwrap();
    let scope: Vec<_> = header.strip_prefix("AWS4-HMAC-SHA256 Credential=").unwrap().split('/').collect();
    format!("{} {}", scope[0], scope[2])
}

fn keys(id: &str) -> serde_json::Value {
    json!({ "Version": 1, "Code": "Success", "AccessKeyId": id, "SecretAccessKey": "s", "Token": "t", "Expiration": LATER })
}

fn sts() -> Server {
    let action = "AssumeRoleWithWebIdentity";
    let keys = format!(
        "<AccessKeyId>ASIAASSUMEDROLE00001</AccessKeyId><SecretAccessKey>s</SecretAccessKey>\
         <SessionToken>t</SessionToken><Expiration>{LATER}</Expiration>"
    );
    let body = format!(
        "<{action}Response><{action}Result><Credentials>{keys}</Credentials></{action}Result></{action}Response>"
    );
    Server::new(move |_| Reply::new(200, "text/xml", body.clone()))
}

fn with_profiles(sandbox: Sandbox) -> Sandbox {
    let credentials = "\u{feff}[default]\r\naws_access_key_id = DEFAULT\r\naws_secret_access_key = s\r\n\
                       [work]\r\naws_access_key_id = WORK\r\naws_secret_access_key = s\r\n";
    let config = "[profile work]\nregion = ap-south-1\n\
                  [profile tool]\ncredential_process = cat keys.json\n";
    let sandbox = sandbox.file(".aws/credentials", credentials).file(".aws/config", config);
    sandbox.file("keys.json", keys("PROCESS").to_string())
}

#[test]
fn a_bearer_token_wins_and_then_the_environments_keys() {
    let server = bedrock();
    let sandbox = with_profiles(on_bedrock(&once("openai/m"), &server));
    sandbox.run(&[]).exits(0);
    assert_eq!(signer(&server), format!("{KEY_ID} eu-west-1"));
    sandbox.env("AWS_BEARER_TOKEN_BEDROCK", "api-key").run(&[]).exits(0);
    assert_eq!(authorizations(&server)[1], "Bearer api-key");
}

/// Do not add a profile with `role_arn` and `source_profile`: `reqsign` sends that request to AWS itself, whatever
/// `AWS_ENDPOINT_URL_STS` says.
#[test]
fn a_profile_gives_keys_a_region_or_a_program() {
    let server = bedrock();
    for (profile, region, expected) in [
        ("", "eu-west-1", "DEFAULT eu-west-1"),
        ("work", "", "WORK ap-south-1"),
        ("tool", "eu-west-1", "PROCESS eu-west-1"),
    ] {
        let sandbox = with_profiles(in_region(&once("openai/m"), &server));
        sandbox.env("AWS_PROFILE", profile).env("AWS_REGION", region).run(&[]).exits(0);
        assert_eq!(signer(&server), expected);
    }

    let settings = "[providers.india]\ncloud = 'bedrock'\nprofile = 'work'\nregion = 'ap-south-2'";
    with_profiles(on_bedrock(&once("india/m"), &server)).file("halo.toml", settings).run(&[]).exits(0);
    assert_eq!(signer(&server), "WORK ap-south-2");
}

#[test]
fn a_workload_a_container_and_an_instance_have_roles() {
    let (server, sts) = (bedrock(), sts());
    let sandbox = || in_region(&once("openai/m"), &server);
    let workload = sandbox().file("jwt", "web-token").env("AWS_WEB_IDENTITY_TOKEN_FILE", "jwt");
    let workload = workload.env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/pod");
    workload.env("AWS_ENDPOINT_URL_STS", sts.url()).run(&[]).exits(0);
    assert_eq!(signer(&server), "ASIAASSUMEDROLE00001 eu-west-1");

    let host = Server::new(|request| match &*request.path {
        "/container" => Reply::json(200, &keys("CONTAINER")),
        "/latest/meta-data/iam/security-credentials/role" => Reply::json(200, &keys("INSTANCE")),
        _ => Reply::new(200, "text/plain", "role"),
    });
    sandbox().env("AWS_CONTAINER_CREDENTIALS_FULL_URI", host.url() + "/container").run(&[]).exits(0);
    assert_eq!(signer(&server), "CONTAINER eu-west-1");
    let instance = sandbox().env("AWS_EC2_METADATA_SERVICE_ENDPOINT", host.url());
    assert_mentions(&instance.run(&[]).error("ProviderError")["message"], "no credentials were found");
    assert_eq!(host.requests().len(), 1);
    instance.env("AWS_EC2_METADATA_DISABLED", "false").run(&[]).exits(0);
    assert_eq!(signer(&server), "INSTANCE eu-west-1");
}

#[test]
fn a_wrong_credential_is_named_and_no_other_takes_its_place() {
    let (server, host) = (bedrock(), Server::new(|_| Reply::json(200, &keys("CONTAINER"))));
    for (variable, value, message) in [
        ("AWS_PROFILE", "wrok", "the AWS profile `wrok` is not in"),
        ("AWS_ACCESS_KEY_ID", KEY_ID, "`AWS_SECRET_ACCESS_KEY` is not"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", "absent", "the token in `AWS_WEB_IDENTITY_TOKEN_FILE` failed"),
    ] {
        let sandbox = in_region(&once("openai/m"), &server).env("AWS_CONTAINER_CREDENTIALS_FULL_URI", host.url());
        let sandbox =
            sandbox.env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/pod").env("AWS_ENDPOINT_URL_STS", host.url());
        assert_mentions(&sandbox.env(variable, value).run(&[]).error("ProviderError")["message"], message);
    }
    assert!(server.requests().is_empty() && host.requests().is_empty());

    // AWS quotes the request that it expected to be signed.
    let server = Server::new(|request| Reply::json(403, &json!({ "message": format!("{:?}", request.headers) })));
    let sandbox = on_bedrock(&once("openai/m"), &server).env("AWS_SESSION_TOKEN", "session-0123456789");
    let help = sandbox.run(&[]).error("ProviderError")["help"].take();
    assert_mentions(&help, "check the key in `AWS_ACCESS_KEY_ID`");
    assert_mentions(&help, "the region `eu-west-1`");
    [KEY_ID, SECRET_KEY, "session-0123456789"].into_iter().for_each(|secret| sandbox.assert_holds_no(secret));
    assert_eq!(server.requests().len(), 1);
}
