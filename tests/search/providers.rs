//! Each provider's embeddings, and what they may get wrong.

use serde_json::{Value, json};

use super::{Library, embeddings, inputs, openai_body, vector};
use crate::providers::peers::python;
use crate::support::{Reply, Request, Server};

const KEY: &str = "lab-key-0123456789abcdef";

fn reply_to(request: &Request) -> Value {
    if request.path.ends_with(":batchEmbedContents") {
        let one = |it: &Value| json!({ "values": vector(it["content"]["parts"][0]["text"].as_str().unwrap()) });
        return json!({ "embeddings": request.json()["requests"].as_array().unwrap().iter().map(one).collect::<Vec<_>>() });
    }
    let texts = inputs(request);
    match request.path.ends_with("/api/embed") {
        true => {
            json!({ "embeddings": texts.iter().map(|text| vector(text)).collect::<Vec<_>>(), "prompt_eval_count": 7 })
        }
        false => openai_body(&texts),
    }
}

/// Adds two texts and searches once, on a provider with this API.
fn exercise(api: &str) -> Library {
    let server = Server::new(|request| Reply::json(200, &reply_to(request)));
    let library = Library::new(r#""help.db", write: true, encoder: "lab/m""#, server);
    let url = library.server.url();
    let settings =
        format!("api = '{api}'\nbase_url = '{url}'\napi_key_env = 'LAB_KEY'\nheaders = {{ x-team = 'help' }}");
    library.write("halo.toml", format!("[providers.lab]\n{settings}\n[prices.'lab/m']\ninput = 1e6\noutput = 0"));
    library.write(".env", format!("LAB_KEY={KEY}"));
    library.add("a", ["parcel", "refund"]).exits(0);
    assert_eq!(library.found("my money", "text"), ["refund", "parcel"]);
    library
}

#[test]
fn each_api_gets_its_own_request_and_has_a_cost() {
    let bearer = format!("Bearer {KEY}");
    // Gemini's reply has no count here, so its eight bytes are taken for two tokens.
    for (api, path, (header, key), cost) in [
        ("chat", "/embeddings", ("authorization", &*bearer), 10.0),
        ("gemini", "/v1beta/models/m:batchEmbedContents", ("x-goog-api-key", KEY), 2.0),
        ("ollama", "/api/embed", ("authorization", &*bearer), 7.0),
    ] {
        let library = exercise(api);
        let [added, asked] = &library.server.requests()[..] else { panic!("{api} was not asked twice") };
        assert_eq!((&*asked.path, &*asked.headers[header], &*asked.headers["x-team"]), (path, key, "help"));
        assert_eq!(library.sandbox.events("model_replied")[0]["cost"], cost);
        let both = |pointer| [added, asked].map(|request| request.json().pointer(pointer).cloned().unwrap());
        match api {
            "gemini" => assert_eq!(both("/requests/0/taskType"), ["RETRIEVAL_DOCUMENT", "RETRIEVAL_QUERY"]),
            "ollama" => assert_eq!(both("/truncate"), [false, true]),
            _ => assert_eq!(both("/model"), ["m", "m"]),
        }
    }
}

#[test]
#[ignore = "needs the vendors' Python SDKs"]
fn requests_and_scripted_replies_fit_the_sdks() {
    let mut samples = Vec::new();
    for api in ["chat", "gemini", "ollama"] {
        let sample = |it: &Request| json!({ "api": api, "path": it.path, "request": it.json(), "reply": reply_to(it) });
        samples.extend(exercise(api).server.requests().iter().map(sample));
    }
    let complaints = |samples: &[Value]| python("embedding_types.py", json!(samples).to_string()).exits(0).json();
    assert_eq!(complaints(&samples), json!([]));
    samples.iter_mut().for_each(|sample| sample["request"]["misspelt"] = 1.into());
    assert_eq!(complaints(&samples).as_array().unwrap().len(), samples.len());
}

#[test]
fn a_bad_reply_is_named_and_changes_nothing() {
    let data = |one: Value, other: Value| {
        Reply::json(200, &json!({ "data": [{ "index": 0, "embedding": one }, { "index": 1, "embedding": other }] }))
    };
    let twice = json!({ "index": 0, "embedding": [1] });
    let cases = [
        (Reply::json(200, &json!({ "data": [] })), "0 embeddings for 2 texts"),
        (Reply::json(200, &json!({ "data": [twice, twice] })), "`index` does not say"),
        (data(json!([1]), json!([1, 2])), "different lengths"),
        (data(json!([1]), json!([0])), "all zeros"),
        (data(json!([1]), json!([1e300])), "not finite"),
        (data(json!([1]), json!([2])), "vectors of both 34 and 1 numbers"),
        (Reply::new(200, "text/html", "<p>Sign in"), "not in its API's form"),
        (Reply::json(200, &json!({ "error": { "message": "no such model", "code": 404 } })), "no such model"),
        (Reply::json(401, &json!({ "error": { "message": "bad sk-test-key-0123456789" } })), "HTTP 401: bad [key]"),
    ];
    let (replies, reasons): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let good = || Reply::json(200, &openai_body(&["refund".into()]));
    let server = Server::script([good()].into_iter().chain(replies).chain([good()]));
    let library = Library::new(r#""help.db", write: true, encoder: "openai/test""#, server);
    library.add("a", "refund").exits(0);
    reasons.into_iter().for_each(|reason| library.add("a", ["one", "two"]).refuses_with(reason));
    assert_eq!(library.found("money", "text"), ["refund"]);
}

#[test]
fn a_transient_fault_is_retried() {
    let has_failed = std::sync::atomic::AtomicBool::new(false);
    let server = Server::new(move |request| match has_failed.swap(true, std::sync::atomic::Ordering::SeqCst) {
        true => embeddings(request),
        false => Reply::json(503, &json!({ "error": { "message": "busy" } })),
    });
    let library = Library::new(r#""help.db", write: true, encoder: "openai/test""#, server);
    assert_eq!(library.add("a", "refund").output()["embedded"], 1);
    assert_eq!(library.sandbox.events("call_retried").len(), 1);
}
