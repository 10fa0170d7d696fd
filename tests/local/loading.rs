//! Finding, downloading, converting and refusing models.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::tiny::Tiny;
use crate::support::{Reply, Request, Sandbox, Server};

const ASK: &str = r#"
@retry(0, 1ms)
agent Model ["local/./model"]
pipeline Ask() -> String: "Hello" |> Model.prompt()
"#;

pub(super) type Files = BTreeMap<String, Vec<u8>>;

/// Answers as the hub does for the repository `acme/tiny`.
fn hub_reply(files: &Files, request: &Request) -> Reply {
    if request.path == "/api/models/acme/tiny/revision/main" {
        let siblings: Vec<_> = files.keys().map(|name| json!({ "rfilename": name })).collect();
        return Reply::json(200, &json!({ "sha": "c0ffee", "siblings": siblings }));
    }
    let Some(file) = request.path.strip_prefix("/acme/tiny/resolve/c0ffee/").and_then(|name| files.get(name)) else {
        return Reply::new(404, "text/plain", "not found");
    };
    match request.headers.get("range").map(|range| range["bytes=".len()..].trim_end_matches('-').parse().unwrap()) {
        Some(start) => Reply::new(206, "application/octet-stream", &file[start..]),
        None => Reply::new(200, "application/octet-stream", &file[..]),
    }
}

pub(super) fn hub(files: Files) -> Server {
    Server::new(move |request| hub_reply(&files, request))
}

fn client_of(hub: &Server) -> Sandbox {
    let sandbox = Sandbox::with(ASK);
    let home = sandbox.path("hf");
    sandbox.env("HF_ENDPOINT", hub.url()).env("HF_HOME", home)
}

pub(super) fn asked_for(hub: &Server, name: &str) -> Vec<Request> {
    hub.requests().into_iter().filter(|request| request.path.ends_with(name)).collect()
}

/// The GGUF file that a run has made of the sandbox's model.
fn converted(sandbox: &Sandbox) -> PathBuf {
    let files = sandbox.path(".cache/huggingface/halo").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.into_iter().find(|path| path.extension().unwrap() == "gguf").unwrap()
}

fn gguf_saying(text: &str) -> Vec<u8> {
    let sandbox = Tiny::saying(text).beside(ASK);
    sandbox.run(&[]).exits(0);
    std::fs::read(converted(&sandbox)).unwrap()
}

#[track_caller]
fn refused(sandbox: &Sandbox, model: &str, cause: &str, fix: &str) {
    let error = sandbox.run(&["--model", model]).error("ProviderError");
    assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    sandbox.halo(&["run", "main.halo", "--model", model]).exits(1).says(fix);
}

#[test]
fn a_hub_model_is_downloaded_once_and_then_works_offline() {
    let mut files = Tiny::saying("Hi").files();
    files.insert("pytorch_model.bin".into(), vec![0; 10]);
    let hub = hub(files);
    let sandbox = client_of(&hub).env("HF_TOKEN", "hf_test");
    assert_eq!(sandbox.run(&["--model", "local/acme/tiny"]).says("downloading acme/tiny").output(), "Hi");
    assert_eq!(asked_for(&hub, "model.safetensors")[0].headers["authorization"], "Bearer hf_test");
    assert!(asked_for(&hub, ".bin").is_empty());
    assert_eq!(sandbox.read("hf/hub/models--acme--tiny/refs/main"), "c0ffee");

    // Either the download or the converted file is enough.
    let requests = hub.requests().len();
    for folder in ["hf/halo", "hf/hub"] {
        std::fs::remove_dir_all(sandbox.path(folder)).unwrap();
        assert_eq!(sandbox.run(&["--model", "local/acme/tiny"]).output(), "Hi");
    }
    assert_eq!(hub.requests().len(), requests);
}

#[test]
fn the_hubs_variables_mean_what_they_mean_to_its_own_client_and_may_be_in_dot_env() {
    let hub = hub(Tiny::saying("Hi").files());
    let places = [
        ("XDG_CACHE_HOME=xdg", "xdg/huggingface/hub"),
        ("XDG_CACHE_HOME=xdg\nHF_HOME=~/hf", "hf/hub"),
        ("HF_HOME=hf\nHF_HUB_CACHE=disk", "disk"),
        ("HUGGINGFACE_HUB_CACHE=older", "older"),
    ];
    for (variables, cache) in places {
        let variables = format!("HF_ENDPOINT={}\nHF_TOKEN=hf_own\n{variables}\n", hub.url());
        let sandbox = Sandbox::with(ASK).file("halo.toml", "").file(".env", variables);
        assert_eq!(sandbox.run(&["--model", "local/acme/tiny"]).output(), "Hi");
        assert_eq!(sandbox.read(&format!("{cache}/models--acme--tiny/refs/main")), "c0ffee");
    }
    assert!(hub.requests().iter().all(|request| request.headers["authorization"] == "Bearer hf_own"));
}

#[test]
fn offline_mode_uses_the_cache_and_never_the_hub() {
    let hub = hub(Tiny::saying("Hi").files());
    let sandbox = client_of(&hub).env("HF_HUB_OFFLINE", "true");
    refused(&sandbox, "local/acme/tiny", "`HF_HUB_OFFLINE` forbids", "HF_HUB_CACHE");
    assert!(hub.requests().is_empty());
    let sandbox = sandbox.env("HF_HUB_OFFLINE", "0");
    sandbox.run(&["--model", "local/acme/tiny"]).exits(0);
    std::fs::remove_dir_all(sandbox.path("hf/halo")).unwrap();
    assert_eq!(sandbox.env("HF_HUB_OFFLINE", "1").run(&["--model", "local/acme/tiny"]).output(), "Hi");
}

#[test]
fn an_unsupported_quantization_is_named_and_not_called_damaged() {
    let mut gguf = gguf_saying("Hi");
    let name = b"blk.0.attn_q.weight";
    // The tensor's type follows its name, its number of dimensions and its two sizes.
    let at = gguf.windows(name.len()).position(|window| window == name).unwrap() + name.len() + 4 + 2 * 8;
    gguf[at] = 23;
    refused(&Sandbox::with(ASK).file("small.gguf", gguf), "local/./small.gguf", "weights in IQ4_XS", "Q8_0");
}

#[test]
fn a_broken_download_goes_on_from_where_it_stopped() {
    let (files, has_broken) = (Tiny::saying("Hi").files(), AtomicBool::new(false));
    let hub = Server::new(move |request| {
        if !request.path.ends_with(".safetensors") || has_broken.swap(true, Ordering::SeqCst) {
            return hub_reply(&files, request);
        }
        let file = files["model.safetensors"].clone();
        Reply::Raw(Box::new(move |stream| {
            write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", file.len())?;
            stream.write_all(&file[..5001])
        }))
    });
    let sandbox = client_of(&hub);
    sandbox.halo(&["run", "main.halo", "--model", "local/acme/tiny"]).exits(1).says("the download failed");
    assert_eq!(sandbox.run(&["--model", "local/acme/tiny"]).output(), "Hi");
    assert_eq!(asked_for(&hub, "model.safetensors")[1].headers["range"], "bytes=5000-");
}

#[test]
fn two_first_runs_at_once_share_one_download() {
    let hub = hub(Tiny::saying("Hi").files());
    let sandbox = client_of(&hub);
    let runs = [0, 1].map(|_| sandbox.command(&["run", "main.halo", "--model", "local/acme/tiny"]).spawn().unwrap());
    for run in runs {
        assert_eq!(run.wait_with_output().unwrap().stdout, b"Hi\n");
    }
    assert_eq!(asked_for(&hub, "model.safetensors").len(), 1);
}

#[test]
fn a_repository_of_gguf_files_gives_its_q8_0_unless_another_is_named() {
    let hub = hub([("tiny-Q8_0.gguf".into(), gguf_saying("8")), ("tiny-Q4_0.gguf".into(), gguf_saying("4"))].into());
    let sandbox = client_of(&hub);
    for _ in 0..2 {
        assert_eq!(sandbox.run(&["--model", "local/acme/tiny/tiny-Q4_0.gguf"]).output(), "4");
        assert_eq!(sandbox.run(&["--model", "local/acme/tiny"]).output(), "8");
    }
    assert_eq!(asked_for(&hub, ".gguf").len(), 2);
    refused(&sandbox, "local/acme/tiny/other.gguf", "has no `other.gguf`", "help");
}

#[test]
fn a_gguf_file_from_elsewhere_has_its_tokenizer_rebuilt() {
    let mut gguf = gguf_saying("Olé");
    let key = b"tokenizer.huggingface.json";
    let at = gguf.windows(key.len()).position(|window| window == key).unwrap();
    gguf[at] = b'x';
    let sandbox = Sandbox::with(ASK).file("model/tiny.GGUF", gguf);
    assert_eq!(sandbox.run(&[]).output(), "Olé");
    assert_eq!(sandbox.run(&["--model", "local/./model/tiny.GGUF"]).output(), "Olé");
}

#[test]
fn a_folder_is_converted_again_when_it_changes() {
    let sandbox = Tiny::saying("Hi").beside(ASK);
    assert_eq!(sandbox.run(&[]).says("converting").output(), "Hi");
    assert!(!sandbox.run(&[]).exits(0).stderr.contains("converting"));
    let sandbox = sandbox.file("model/model.safetensors", &Tiny::saying("Yo").files()["model.safetensors"]);
    assert_eq!(sandbox.run(&[]).output(), "Yo");
}

#[test]
fn edited_sharded_and_llama_3_checkpoints_load() {
    let mut tiny = Tiny::saying("Hi");
    tiny.config["rope_scaling"] = json!({
        "rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 8192,
    });
    let mut files = tiny.files();
    let sandbox = Sandbox::with(ASK)
        .file("model/part-1.safetensors", files.remove("model.safetensors").unwrap())
        .file("model/model.safetensors.index.json", r#"{"weight_map": {"lm_head.weight": "part-1.safetensors"}}"#);
    let sandbox = files.into_iter().fold(sandbox, |sandbox, (name, bytes)| {
        sandbox.file(
            &format!("model/{name}"),
            format!("\u{feff}{}", String::from_utf8(bytes).unwrap().replace('\n', "\r\n")),
        )
    });
    assert_eq!(sandbox.run(&[]).output(), "Hi");
}

#[test]
fn a_model_that_cannot_run_is_refused_before_its_weights_are_fetched() {
    let cases: [(&str, Value, &str); 4] = [
        ("model_type", "gpt2".into(), "architecture is `gpt2`"),
        ("attention_bias", true.into(), "layers with biases"),
        ("rope_scaling", json!({ "type": "yarn", "factor": 4.0 }), "`yarn` RoPE scaling"),
        ("num_key_value_heads", 0.into(), "key-value heads of 0"),
    ];
    for (key, value, cause) in cases {
        let mut tiny = Tiny::saying("Hi");
        tiny.config[key] = value;
        let hub = hub(tiny.files());
        refused(&client_of(&hub), "local/acme/tiny", cause, "Ollama");
        assert!(asked_for(&hub, "model.safetensors").is_empty());
    }
}

#[test]
fn a_wrong_name_or_a_hub_that_is_down_says_what_to_do() {
    let hub = hub(Files::new());
    let sandbox = client_of(&hub).file("two/a.gguf", "").file("two/b.gguf", "");
    refused(&sandbox, "local/acme/tinny", "404", "HF_TOKEN");
    refused(&sandbox, "local/acme/tiny", "no safetensors or GGUF", "config.json");
    refused(&sandbox, "local/tiny", "not the name of a local model", "local/OWNER/MODEL");
    refused(&sandbox, "local/acme/../tiny", "not the name of a local model", "local/OWNER/MODEL");
    refused(&sandbox, "local/./missing", "cannot open ./missing", "relative");
    refused(&sandbox, "local/./two", "several GGUF files", "add `/`");
    let down = Server::new(|_| Reply::Raw(Box::new(|_| Ok(()))));
    refused(&client_of(&down), "local/acme/tiny", &down.url(), "HF_ENDPOINT");
    refused(&sandbox.env("HALO_LOCAL_THREADS", "all"), "local/./two", "`HALO_LOCAL_THREADS` is `all`", "unset");
}

#[test]
fn damaged_files_are_named_and_never_crash() {
    let gguf = gguf_saying("Hi");
    for length in [0, 3, 100, gguf.len() / 2, gguf.len() - 1] {
        refused(&Sandbox::with(ASK).file("cut.gguf", &gguf[..length]), "local/./cut.gguf", "cut.gguf", "replace");
    }
    let tiny = Tiny::saying("Hi");
    for (name, bytes) in tiny.files() {
        let sandbox = tiny.beside(ASK).file(&format!("model/{name}"), &bytes[..bytes.len() / 2]);
        refused(&sandbox, "local/./model", &name, "whole");
    }
    refused(
        &tiny.beside(ASK).file("model/tokenizer_config.json", "{}"),
        "local/./model",
        "no chat template",
        "-Instruct",
    );
}
