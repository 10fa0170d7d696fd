//! Finding and refusing sentence encoders, and their part in the default model's choices.

use super::loading::{Files, asked_for, hub};
use super::nearest::{SHOTS, SORT, outputs};
use super::tiny::Tiny;
use super::tiny_encoder;
use crate::support::{Outcome, Sandbox, Server};

fn client_of(hub: &Server) -> Sandbox {
    Sandbox::with(SORT).file("shots.jsonl", SHOTS).env("HF_ENDPOINT", hub.url()).env("HALO_ENCODER", "acme/tiny")
}

fn prompt(sandbox: &Sandbox) -> Outcome {
    sandbox.halo(&["prompt", "main.halo", "--json", "--arg", "text=lost my card"])
}

/// Puts a repository into the sandbox's cache, as another client of the hub would.
fn cached(sandbox: Sandbox, repository: &str, files: Files) -> Sandbox {
    let cache = format!(".cache/huggingface/hub/models--{}", repository.replace('/', "--"));
    let save = |sandbox: Sandbox, (name, bytes)| sandbox.file(&format!("{cache}/snapshots/c0ffee/{name}"), bytes);
    files.into_iter().fold(sandbox, save).file(&format!("{cache}/refs/main"), "c0ffee")
}

#[test]
fn an_encoder_is_downloaded_once_and_then_works_offline() {
    let hub = hub(tiny_encoder::files());
    let sandbox = client_of(&hub);
    let shown = prompt(&sandbox).exits(0).says("downloading acme/tiny").json();
    assert_eq!(outputs(&shown["calls"][0]), ["payment", "lost"]);
    assert_eq!(prompt(&sandbox.env("HF_HUB_OFFLINE", "1")).exits(0).json(), shown);
}

#[test]
fn weights_that_another_client_fetched_are_not_used_without_their_pooling() {
    let (hub, mut files) = (hub(tiny_encoder::files()), tiny_encoder::files());
    files.retain(|name, _| name != "modules.json" && !name.contains("Pooling"));
    prompt(&cached(client_of(&hub), "acme/tiny", files)).exits(0);
    assert_eq!(asked_for(&hub, "1_Pooling/config.json").len(), 1);
    assert!(asked_for(&hub, "model.safetensors").is_empty());
}

#[test]
fn another_architecture_is_refused_before_its_weights_are_fetched() {
    let hub = hub(Tiny::random().files());
    let refusal = client_of(&hub).halo(&["prompt", "main.halo", "--arg", "text=x"]).exits(1);
    refusal.says("the encoder `acme/tiny`: its architecture is `llama`").says("choose another encoder");
    assert!(asked_for(&hub, "model.safetensors").is_empty());
}

#[test]
fn a_wrong_name_or_a_damaged_file_is_named() {
    let hub = hub(Files::new());
    let message = |sandbox: &Sandbox| prompt(sandbox).error("ProviderError")["message"].to_string();
    for (name, cause) in [("tiny", "not the name"), ("./missing", "cannot open ./missing"), ("acme/other", "404")] {
        assert!(message(&client_of(&hub).env("HALO_ENCODER", name)).contains(cause), "{name}");
    }
    for (name, bytes) in tiny_encoder::files() {
        let sandbox = client_of(&hub).tiny_encoder().file(&format!("encoder/{name}"), &bytes[..bytes.len() / 2]);
        assert!(message(&sandbox).contains(&name), "{name}: {}", message(&sandbox));
    }
}

/// A model that has no opinion stands in for the default one, so the choice is the encoder's.
fn chooser(options: &str, arguments: &str) -> Sandbox {
    let source = format!(
        "type Topic = {options}\nagent A [local/default]\npipeline Main(text: String) -> Topic: text |> A.sort({arguments})"
    );
    let mut tiny = Tiny::saying("x");
    tiny.config["max_position_embeddings"] = 8192.into();
    let sandbox = tiny.beside(&source).env("HF_HUB_OFFLINE", "1").tiny_encoder();
    cached(sandbox, "HuggingFaceTB/SmolLM2-360M-Instruct", tiny.files())
}

const TOPICS: &str = r#"
    | "Q" /// refund my money
    | "rain" | "lost_card" | "brokenParcel" | "sun" | "dog" | "cat" | "k""#;

#[test]
fn among_many_options_the_default_model_goes_by_names_descriptions_and_examples() {
    let sandbox = chooser(TOPICS, r#"examples([{ input: "book a table", output: "k" }])"#);
    let cases = [
        ("my card is lost", "lost_card"),
        ("parcel broken", "brokenParcel"),
        ("money refund", "Q"),
        ("book table", "k"),
    ];
    for (text, topic) in cases {
        assert_eq!(sandbox.run(&["--arg", &format!("text={text}")]).output(), topic);
    }
}

#[test]
fn few_options_and_other_models_need_no_encoder() {
    let without_encoder = |options: &str| chooser(options, "").env("HALO_ENCODER", "./missing");
    without_encoder(&TOPICS.replace(r#"| "k""#, "")).run(&["--arg", "text=rain"]).exits(0);
    let sandbox = without_encoder(TOPICS);
    sandbox.run(&["--arg", "text=rain", "--model", "local/./model"]).exits(0);
    let error = sandbox.run(&["--arg", "text=rain"]).error("ProviderError");
    assert!(error["message"].as_str().unwrap().contains("the encoder `./missing`"), "{error}");
}
