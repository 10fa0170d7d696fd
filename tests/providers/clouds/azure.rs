//! Azure OpenAI and Entra ID, and the renewal of tokens, which is the same on every cloud.

use std::time::Duration;

use serde_json::json;

use super::{assert_mentions, authorizations, form_field, once, tokens, twice};
use crate::support::{Reply, Sandbox, Server};

const SECRET: &str = "Qx8~client.secret-0123456789";

fn answering() -> Server {
    Server::new(|_| Reply::text("Hi"))
}

pub fn on_azure(source: &str, server: &Server) -> Sandbox {
    Sandbox::with(source).env("AZURE_OPENAI_ENDPOINT", server.url())
}

pub fn as_application(sandbox: Sandbox, entra: &Server) -> Sandbox {
    sandbox.env("AZURE_AUTHORITY_HOST", entra.url()).env("AZURE_TENANT_ID", "tenant").env("AZURE_CLIENT_ID", "client")
}

fn with_secret(source: &str, server: &Server, entra: &Server) -> Sandbox {
    as_application(on_azure(source, server), entra).env("AZURE_CLIENT_SECRET", SECRET)
}

#[test]
fn a_key_reaches_a_deployment_from_any_form_of_the_endpoint() {
    // Azure begins with an event that has only its filters' results.
    let filters = json!({ "choices": [], "id": "", "model": "", "prompt_filter_results": [{ "prompt_index": 0 }] });
    let text = json!({ "choices": [{ "delta": { "content": "Hi" }, "finish_reason": "stop" }] });
    let usage = json!({ "choices": [], "usage": { "prompt_tokens": 100_000, "completion_tokens": 0 } });
    let stream = format!("data: {filters}\n\ndata: {text}\n\ndata: {usage}\n\ndata: [DONE]\n\n");
    let server = Server::new(move |_| Reply::new(200, "text/event-stream", stream.clone()));
    for path in ["", "/", "/openai", "/openai/v1/", "/openai/deployments/x/chat/completions?api-version=2025-01-01"] {
        let sandbox =
            on_azure(&once("azure/gpt-6-luna, max_tokens: 9"), &server).env("AZURE_OPENAI_API_KEY", "the-key");
        let sandbox = sandbox.env("AZURE_OPENAI_ENDPOINT", server.url() + path);
        assert_eq!(sandbox.run(&[]).output(), "Hi");
        assert_eq!(sandbox.events("model_replied")[0]["cost"], 0.01);
        let sent = server.requests().pop().unwrap();
        assert_eq!((&*sent.path, &*sent.headers["api-key"]), ("/openai/v1/chat/completions", "the-key"));
        assert_eq!(json!([sent.json()["model"], sent.json()["max_completion_tokens"]]), json!(["gpt-6-luna", 9]));
        assert!(!sent.headers.contains_key("authorization"));
    }
}

#[test]
fn a_second_resource_has_its_own_key_and_a_gateway_its_own_header() {
    let (server, entra) = (answering(), tokens(3600));
    let settings = format!(
        "[providers.eu]\ncloud = 'azure'\nendpoint = '{0}/eu'\napi_key_env = 'EU_KEY'\n\
         [providers.gate]\ncloud = 'azure'\nendpoint = '{0}'\nheaders = {{ api-key = 'gate-key' }}",
        server.url()
    );
    let sandbox =
        with_secret(&once("eu/m"), &server, &entra).file("halo.toml", settings).env("AZURE_OPENAI_API_KEY", "us");
    assert_mentions(&sandbox.run(&[]).error("ProviderError")["message"], "set `EU_KEY`");
    sandbox.run(&["--model", "gate/m"]).exits(0);
    sandbox.env("EU_KEY", "eu-key").run(&[]).exits(0);
    let sent = server.requests().into_iter().map(|it| format!("{} {}", it.path, it.headers["api-key"]));
    assert!(sent.eq(["/openai/v1/chat/completions gate-key", "/eu/openai/v1/chat/completions eu-key"]));
    assert!(entra.requests().is_empty());
}

#[test]
fn calls_share_one_token() {
    let (server, entra) = (answering(), tokens(3600));
    let source = "agent A [azure/m]\npipeline Main(xs: Array<Integer> = [1, 2, 3, 4]): xs |* each(x in xs) => A.go()";
    let sandbox = with_secret(source, &server, &entra);
    sandbox.run(&["--cache"]).exits(0);
    assert_eq!(authorizations(&server), ["Bearer token-1"; 4]);
    let [asked] = &entra.requests()[..] else { panic!("one sign-in") };
    assert_eq!(asked.path, "/tenant/oauth2/v2.0/token");
    assert_eq!(form_field(asked, "scope"), "https://cognitiveservices.azure.com/.default");
    assert_eq!(form_field(asked, "client_secret"), SECRET);
    sandbox.assert_holds_no("token-1");
}

#[test]
fn a_token_is_renewed_before_it_expires() {
    let server = Server::new(|_| {
        std::thread::sleep(Duration::from_millis(1100));
        Reply::text("Hi")
    });
    with_secret(&twice("azure/m"), &server, &tokens(2)).run(&[]).exits(0);
    assert_eq!(authorizations(&server), ["Bearer token-1", "Bearer token-2"]);
}

#[test]
fn a_refused_token_is_replaced_once_and_never_shown() {
    let refusing = |good: &'static str| {
        Server::new(move |request| match &*request.headers["authorization"] {
            token if token == good => Reply::text("Hi"),
            token => Reply::json(401, &json!({ "error": { "message": format!("{token} is revoked") } })),
        })
    };
    let server = refusing("Bearer token-2");
    with_secret(&twice("azure/m"), &server, &tokens(3600)).run(&[]).exits(0);
    assert_eq!(authorizations(&server), ["Bearer token-1", "Bearer token-2", "Bearer token-2"]);

    let server = refusing("");
    let error = with_secret(&once("azure/m"), &server, &tokens(3600)).run(&[]).error("ProviderError");
    assert_mentions(&error["message"], "HTTP 401: Bearer [key] is revoked");
    assert_mentions(&error["help"], "`AZURE_CLIENT_SECRET`");
    assert_mentions(&error["help"], "Cognitive Services OpenAI User");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn an_outage_of_the_sign_in_is_retried_or_outlasted() {
    let token = |token: &str| Reply::json(200, &json!({ "access_token": token, "expires_in": 3600 }));
    let down = || Reply::new(503, "text/plain", "");
    let server = Server::script([Reply::json(401, &json!({})), Reply::text("Hi")]);
    let entra = Server::script([down(), token("token-1"), down()]);
    let source = "@retry(1, 1ms) @cascade(azure/other) agent A [azure/m]\npipeline Main(): 1 |> A.go()";
    with_secret(source, &server, &entra).run(&[]).exits(0);
    assert_eq!((authorizations(&server), entra.requests().len()), (vec!["Bearer token-1".into(); 2], 3));
}

#[test]
fn workload_and_managed_identities_and_the_cli_give_tokens() {
    let (server, entra) = (answering(), tokens(3600));
    let only = |kind| on_azure(&once("azure/m"), &server).env("AZURE_TOKEN_CREDENTIALS", kind);
    let workload = as_application(only("WorkloadIdentityCredential"), &entra).file("jwt", "federated\n");
    workload.env("AZURE_FEDERATED_TOKEN_FILE", "jwt").run(&[]).exits(0);
    assert_eq!(form_field(&entra.requests()[0], "client_assertion"), "federated");

    let host = Server::script([Reply::json(200, &json!({ "access_token": "managed", "expires_on": "4000000000" }))]);
    let managed = only("ManagedIdentityCredential").env("IDENTITY_ENDPOINT", host.url()).env("IDENTITY_HEADER", "h");
    managed.run(&[]).exits(0);
    assert!(host.requests()[0].path.ends_with("resource=https%3A%2F%2Fcognitiveservices.azure.com"));

    let script = r#"echo '{"accessToken": "from-az", "tokenType": "Bearer", "expires_on": 4000000000}'"#;
    let cli = only("dev").bash_script("az", script);
    let path = format!("{}:/usr/bin:/bin", cli.path("").display());
    cli.env("PATH", path).run(&[]).exits(0);
    assert_eq!(authorizations(&server), ["Bearer token-1", "Bearer managed", "Bearer from-az"]);
}

#[test]
fn a_wrong_secret_or_deployment_is_named() {
    let missing = json!({ "error": { "code": "DeploymentNotFound", "message": "The API deployment does not exist." } });
    let server = Server::script([Reply::json(404, &missing)]);
    let refusal = json!({ "error": "invalid_client", "error_description": SECRET, "error_codes": [7_000_215] });
    let entra = Server::script([Reply::json(401, &refusal)]);
    let sandbox = with_secret(&twice("azure/prod-4"), &server, &entra);
    let message = sandbox.run(&[]).error("ProviderError")["message"].take();
    assert_mentions(&message, "cannot sign in: the secret in `AZURE_CLIENT_SECRET` failed");
    assert_mentions(&message, "HTTP 401, invalid_client, AADSTS7000215");
    assert_eq!(entra.requests().len(), 1);
    sandbox.assert_holds_no(SECRET);

    let sandbox = sandbox.env("AZURE_TENANT_ID", "");
    assert_mentions(&sandbox.run(&[]).error("ProviderError")["message"], "`AZURE_TENANT_ID` is not");
    let sandbox = sandbox.env("AZURE_CLIENT_SECRET", "");
    assert_mentions(&sandbox.run(&[]).error("ProviderError")["help"], "set `AZURE_OPENAI_API_KEY`");
    let help = sandbox.env("AZURE_OPENAI_API_KEY", "key").run(&[]).error("ProviderError")["help"].take();
    assert_mentions(&help, "(from `AZURE_OPENAI_ENDPOINT`) has a deployment named `prod-4`");
}
