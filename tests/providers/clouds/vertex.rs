//! Gemini and Claude on Vertex AI, and Google's credentials.

use serde_json::json;

use super::{assert_mentions, authorizations, form_field, once, tokens};
use crate::providers::script::{Api, Says};
use crate::support::{Reply, Sandbox, Server};

pub fn vertex() -> Server {
    Server::new(|request| {
        if request.path.contains("/anthropic/") { Api::Anthropic } else { Api::Gemini }.streams(Says::Text("Hi"))
    })
}

/// With no credentials.
pub fn on_vertex(source: &str, server: &Server) -> Sandbox {
    Sandbox::with(source).env("GOOGLE_VERTEX_BASE_URL", server.url()).env("GOOGLE_CLOUD_PROJECT", "shop")
}

#[test]
fn each_publisher_has_its_own_api_and_its_vendors_price() {
    let server = vertex();
    let run = |model: &str, location| {
        let sandbox = on_vertex(&once(model), &server).env("CLOUDSDK_AUTH_ACCESS_TOKEN", "ready");
        let sandbox =
            sandbox.env("ANTHROPIC_BASE_URL", server.url() + "/anthropic").env("GOOGLE_GEMINI_BASE_URL", server.url());
        let sandbox = sandbox.env("GOOGLE_CLOUD_LOCATION", location);
        assert_eq!(sandbox.run(&[]).output(), "Hi");
        (server.requests().pop().unwrap(), sandbox.events("model_replied")[0]["cost"].as_f64().unwrap())
    };
    let (sent, cost) = run("vertex/gemini-3.8-flash", "");
    let path =
        "/v1/projects/shop/locations/global/publishers/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse";
    assert_eq!(
        (&*sent.path, &*sent.headers["authorization"], cost),
        (path, "Bearer ready", run("gemini-3.8-flash", "").1)
    );

    let (sent, cost) = run("vertex/claude-haiku-4-5@20251001", "us-east5");
    let path =
        "/v1/projects/shop/locations/us-east5/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict";
    assert_eq!(sent.path, path);
    assert!(sent.json()["model"].is_null() && sent.json()["anthropic_version"].is_string());
    let direct = run("claude-haiku-4-5", "").1;
    assert!((cost / direct - 1.1).abs() < 1e-9 && run("vertex/claude-haiku-4-5", "global").1 == direct);
}

#[test]
fn a_federated_workload_and_an_attached_account_give_tokens() {
    let (server, oauth) = (vertex(), tokens(3600));
    let federation = json!({
        "type": "external_account", "audience": "//iam.googleapis.com/pool", "token_url": oauth.url(),
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "credential_source": { "file": "jwt" },
        "quota_project_id": "billing",
    });
    let file = ".config/gcloud/application_default_credentials.json";
    let sandbox = on_vertex(&once("vertex/gemini-m"), &server).file(file, format!("\u{feff}{federation}"));
    sandbox.file("jwt", "outside-token").env("GOOGLE_CLOUD_PROJECT", "").run(&[]).exits(0);
    assert_eq!(form_field(&oauth.requests()[0], "subject_token"), "outside-token");
    let sent = &server.requests()[0];
    assert!(sent.path.starts_with("/v1/projects/billing/") && sent.headers["x-goog-user-project"] == "billing");

    let host = oauth.url().replace("http://", "");
    let attached = on_vertex(&once("vertex/gemini-m"), &server).env("GCE_METADATA_HOST", host);
    assert_mentions(&attached.run(&[]).error("ProviderError")["help"], "gcloud auth application-default login");
    attached.env("NO_GCE_CHECK", "").run(&[]).exits(0);
    assert_eq!(authorizations(&server), ["Bearer token-1", "Bearer token-2"]);
}

#[test]
fn a_wrong_file_location_or_model_is_named() {
    let missing =
        json!({ "error": { "code": 404, "message": "Publisher Model was not found", "status": "NOT_FOUND" } });
    let server = Server::script([Reply::json(404, &missing)]);
    let sandbox = || on_vertex(&once("vertex/gemini-m"), &server);
    let account = json!({ "type": "service_account", "client_email": "a@b", "private_key": "PRIVATE-MATTER", "token_uri": server.url() });
    for (value, cause) in [(&*account.to_string(), "cannot read its file"), ("key.json", "its private key is not")] {
        let sandbox = sandbox().file("key.json", account.to_string()).env("GOOGLE_APPLICATION_CREDENTIALS", value);
        let error = sandbox.run(&[]).error("ProviderError");
        assert_mentions(&error["message"], "the file in `GOOGLE_APPLICATION_CREDENTIALS` failed");
        assert_mentions(&error["message"], cause);
        assert!(!error.to_string().contains("PRIVATE-MATTER"));
    }
    let sandbox = sandbox().env("CLOUDSDK_AUTH_ACCESS_TOKEN", "ready");
    let help = sandbox.run(&[]).error("ProviderError")["help"].take();
    assert_mentions(&help, "`global` (from the default) of the project `shop` (from `GOOGLE_CLOUD_PROJECT`)");
    let error = sandbox.env("GOOGLE_CLOUD_LOCATION", "Europe West").run(&[]).exits(2).json()["error"].take();
    assert_mentions(&error["message"], "`GOOGLE_CLOUD_LOCATION` has to be a name");
}
