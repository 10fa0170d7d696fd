//! Whole sentence encoders, from their folders to their vectors, against what sentence-transformers computes.
#![allow(clippy::unwrap_used)]

mod weights;

use std::collections::BTreeMap;
use std::path::Path;

use halo_infer::{Encoded, Encoder};
use serde::Deserialize;
use serde_json::{Value, json};

/// From `reference/encoders.py`.
#[derive(Deserialize)]
struct Small {
    files: BTreeMap<String, Value>,
    tensors: Vec<(String, Vec<usize>)>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Real {
    name: String,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    text: String,
    sentence: Vec<f32>,
    tokens: usize,
    last_token: Vec<f32>,
}

/// BERT with mean pooling, XLM-RoBERTa with the first token's vector, and RoBERTa with the maximum.
fn small_models() -> [Small; 3] {
    serde_json::from_str(include_str!("reference/encoders.json")).unwrap()
}

impl Small {
    fn load(&self, threads: usize) -> Result<Encoder, halo_infer::Error> {
        self.load_saved_as(threads, |json| format!("{json:#}"))
    }

    fn load_saved_as(&self, threads: usize, text: fn(&Value) -> String) -> Result<Encoder, halo_infer::Error> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("1_Pooling")).unwrap();
        std::fs::write(folder.path().join("model.safetensors"), weights::safetensors(&self.tensors)).unwrap();
        for (name, mut json) in self.files.clone() {
            // The order of keys would otherwise depend on the features that other crates turn on in `serde_json`.
            json.sort_all_objects();
            std::fs::write(folder.path().join(name), text(&json)).unwrap();
        }
        Encoder::load(folder.path(), threads)
    }

    fn with(mut self, file: &str, pointer: &str, value: Value) -> Self {
        *self.files.get_mut(file).unwrap().pointer_mut(pointer).unwrap() = value;
        self
    }
}

fn bert() -> Small {
    let [bert, ..] = small_models();
    bert
}

fn cosine(left: &[f32], right: &[f32]) -> f32 {
    let dot = |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f32>();
    dot(left, right) / (dot(left, left) * dot(right, right)).sqrt()
}

fn assert_matches(encoder: &Encoder, cases: &[Case]) {
    let texts: Vec<_> = cases.iter().map(|case| case.text.as_str()).collect();
    for (case, Encoded { sentence, spans, vectors }) in cases.iter().zip(encoder.encode(&texts).unwrap()) {
        assert_eq!((spans.len(), vectors.len()), (case.tokens, case.tokens * encoder.dimension()), "{}", case.text);
        let distance = sentence.iter().zip(&case.sentence).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
        assert!(distance < 0.01, "{} is off by {distance}", case.text);
        if let Some(last) = vectors.chunks(encoder.dimension()).last() {
            assert!(cosine(last, &case.last_token) > 0.9999, "{}", case.text);
        }
        let covered: String = spans.into_iter().flat_map(|span| case.text[span].chars()).collect();
        let mut covered = covered.chars();
        assert!(case.text.chars().all(|letter| letter.is_whitespace() || covered.any(|it| it == letter)));
    }
}

#[test]
fn each_architecture_and_pooling_matches_sentence_transformers() {
    for model in small_models() {
        assert_matches(&model.load(2).unwrap(), &model.cases);
    }
}

/// `.ci/suites/local.sh` has Halo download them first.
#[test]
#[ignore = "needs two published encoders in `HF_HOME`"]
fn published_encoders_match_sentence_transformers() {
    let models: [Real; 2] = serde_json::from_str(include_str!("reference/real_encoders.json")).unwrap();
    for Real { name, cases } in models {
        let cache =
            Path::new(&std::env::var("HF_HOME").unwrap()).join(format!("hub/models--sentence-transformers--{name}"));
        let commit = std::fs::read_to_string(cache.join("refs/main")).unwrap();
        assert_matches(&Encoder::load(&cache.join("snapshots").join(commit), 2).unwrap(), &cases);
    }
}

#[test]
fn vectors_do_not_depend_on_threads_or_on_other_texts() {
    let texts: Vec<_> = (0..60).map(|count| "the card is gone. ".repeat(count % 13) + &"x".repeat(count)).collect();
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let (single, several) = (bert().load(1).unwrap(), bert().load(3).unwrap());
    let together = single.encode(&texts).unwrap();
    assert_eq!(several.encode(&texts).unwrap(), together);
    std::thread::scope(|scope| {
        for (text, expected) in texts.iter().zip(&together) {
            scope.spawn(|| assert_eq!(several.embed(&[text]).unwrap()[0], expected.sentence));
        }
    });
}

#[test]
fn a_long_text_is_split_between_words_and_none_of_it_is_lost() {
    for model in small_models() {
        let encoder = model.load(2).unwrap();
        // Each half has 30 tokens, and a window has room for 38.
        let (first, second) = ("lost ".repeat(7) + "it", "the card ".repeat(14) + "go");
        let [whole, first, second, swapped] =
            [&format!("{first} {second}"), &first, &second, &format!("{second} {first}")]
                .map(|text| encoder.encode(&[text]).unwrap().remove(0));
        assert_eq!(whole.vectors, [first.vectors, second.vectors].concat());
        assert_eq!(whole.spans.len(), 60);
        assert!(cosine(&whole.sentence, &swapped.sentence) > 0.99999 && whole.sentence != first.sentence);

        let one_word = "y".repeat(90);
        assert_eq!(encoder.encode(&[&one_word]).unwrap()[0].spans, Vec::from_iter((0..90).map(|at| at..at + 1)));
    }
}

#[test]
fn a_special_token_in_a_text_stays_text() {
    assert_eq!(bert().load(1).unwrap().encode(&[" [SEP]"]).unwrap()[0].spans, [1..2, 2..5, 5..6]);
}

#[test]
fn the_fingerprint_follows_what_changes_the_vectors_and_nothing_else() {
    let fingerprint = |model: Small| model.load(1).unwrap().fingerprint().to_owned();
    let plain = fingerprint(bert());
    // Stored vectors and learned models record it, so it may never change.
    assert_eq!(plain, "b005760c2ca1a94212d66884f1f71830");
    let from_windows = bert().load_saved_as(2, |json| format!("\u{feff}{json:#}").replace('\n', "\r\n")).unwrap();
    assert_eq!(from_windows.fingerprint(), plain);

    let mut retrained = bert();
    retrained.tensors.swap(5, 7);
    let others = [
        retrained,
        bert().with("1_Pooling/config.json", "", json!({ "pooling_mode": "cls" })),
        bert().with("sentence_bert_config.json", "/max_seq_length", json!(20)),
        bert().with("tokenizer.json", "/model/vocab/the", json!(5)),
    ];
    assert!(others.into_iter().all(|other| fingerprint(other) != plain));
}

#[test]
fn what_cannot_be_computed_faithfully_is_refused_by_name() {
    let cases = [
        ("config.json", "/model_type", json!("mpnet"), "architecture is `mpnet`"),
        ("config.json", "/hidden_act", json!("relu"), "`relu` activation"),
        ("config.json", "/position_embedding_type", json!("relative_key"), "`relative_key` positions"),
        ("config.json", "/num_attention_heads", json!(0), "0 heads"),
        ("config.json", "/num_hidden_layers", json!(3), "no `encoder.layer.2."),
        ("config.json", "/intermediate_size", json!(64), "has the shape [160, 96]"),
        ("modules.json", "/1/type", json!("sentence_transformers.models.Dense"), "`Dense` module"),
        ("1_Pooling/config.json", "/pooling_mode_cls_token", json!(true), "`cls_token` and `mean_tokens` pooling"),
        ("sentence_bert_config.json", "/max_seq_length", json!(2), "window of 2 tokens"),
        (
            "config_sentence_transformers.json",
            "",
            json!({ "default_prompt_name": "q", "prompts": { "q": "query: " } }),
            "prompt",
        ),
        ("tokenizer.json", "/post_processor", Value::Null, "no special token"),
        ("tokenizer.json", "/model/vocab/the", json!(900), "more tokens than its weights"),
    ];
    for (file, pointer, value, cause) in cases {
        let error = bert().with(file, pointer, value).load(1).and_then(|encoder| encoder.embed(&["the"])).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
