//! Azure, Bedrock and Vertex. Each test names a loopback server for the models and for any exchange of tokens, and
//! `Sandbox` keeps a run from looking for other credentials.

mod aws;
mod azure;
mod bedrock;
mod converse;
mod peers;
mod vertex;

use serde_json::json;

use super::{asking, assert_mentions};
use crate::support::{Reply, Request, Sandbox, Server};

/// Two calls, one after the other.
fn twice(model: &str) -> String {
    format!("agent A [{model}]\npipeline Main() -> String: 1 |> A.first() |> A.second()")
}

fn once(model: &str) -> String {
    asking("@retry(0)", "").replace("openai/m", model)
}

/// An OAuth server that gives `token-1`, `token-2` and so on, each good for this long.
fn tokens(seconds: u32) -> Server {
    let count = std::sync::atomic::AtomicUsize::new(1);
    Server::new(move |_| {
        let token = format!("token-{}", count.fetch_add(1, std::sync::atomic::Ordering::SeqCst));
        Reply::json(200, &json!({ "access_token": token, "token_type": "Bearer", "expires_in": seconds }))
    })
}

fn authorizations(server: &Server) -> Vec<String> {
    server.requests().iter().map(|request| request.headers["authorization"].clone()).collect()
}

fn form_field(request: &Request, name: &str) -> String {
    url::form_urlencoded::parse(&request.body).find(|(field, _)| field == name).unwrap().1.into()
}

#[test]
fn a_cloud_that_is_not_set_up_names_what_it_lacks_or_falls_back() {
    let server = Server::new(|_| Reply::text("Hi"));
    for (model, variable) in
        [("azure/m", "AZURE_OPENAI_ENDPOINT"), ("bedrock/m", "AWS_REGION"), ("vertex/m", "GOOGLE_CLOUD_PROJECT")]
    {
        let sandbox = Sandbox::with(&once(model)).openai(&server);
        sandbox.halo(&["prompt", "main.halo"]).exits(0);
        assert_mentions(&sandbox.run(&[]).error("ProviderError")["message"], &format!("set `{variable}`"));
        assert_eq!(sandbox.file("halo.toml", "fallback_model = 'openai/m'").run(&[]).output(), "Hi");
    }
}

#[test]
fn a_server_that_shares_a_clouds_name_stays_an_ordinary_one() {
    let server = Server::new(|_| Reply::text("Hi"));
    for name in ["azure", "bedrock", "vertex"] {
        let settings = format!("[providers.{name}]\nbase_url = '{}/v1'", server.url());
        let sandbox = Sandbox::with(&once(&format!("{name}/m"))).file("halo.toml", settings);
        sandbox.env("AZURE_OPENAI_API_KEY", "azure-key").env("AWS_BEARER_TOKEN_BEDROCK", "aws-key").run(&[]).exits(0);
    }
    for request in server.requests() {
        assert!(request.path == "/v1/chat/completions" && !format!("{:?}", request.headers).contains("-key"));
    }
}

#[test]
fn a_setting_that_would_be_ignored_is_refused() {
    for (settings, message) in [
        ("[providers.azure]\nregion = 'eastus'", "it is for Bedrock and Vertex"),
        ("[providers.openai]\nendpoint = 'http://127.0.0.1'", "in place of `base_url`"),
        ("[providers.eu]\ncloud = 'bedrock'\nbase_url = 'http://127.0.0.1'", "is its `endpoint`"),
        ("[providers.vertex]\napi = 'chat'", "only Azure has a choice"),
        ("[providers.bedrock]\npdf = true", "only a PDF's text"),
        ("[providers.openai]\ncloud = 'azure'", "another name"),
    ] {
        Sandbox::with(&once("openai/m")).file("halo.toml", settings).halo(&["run", "main.halo"]).exits(1).says(message);
    }
}
