//! A whole model, from a Hugging Face checkpoint to the next token's scores, against what transformers computes.
#![allow(clippy::unwrap_used)]

mod weights;

use std::path::Path;

use futures::executor::block_on;
use halo_infer::{Checkpoint, Context, Logits, Model};
use serde::Deserialize;
use serde_json::json;

/// Halo rounds activations to 8 bits, and the reference does not. The scores span about 7.
const TOLERANCE: f32 = 0.1;

/// From `reference/generate.py`.
#[derive(Deserialize)]
struct Reference {
    config: serde_json::Value,
    tensors: Vec<(String, Vec<usize>)>,
    prefixes: Vec<Prefix>,
}

#[derive(Deserialize)]
struct Prefix {
    tokens: Vec<u32>,
    /// The log-probability of each token to follow.
    next: Vec<f32>,
}

fn save_checkpoint(reference: &Reference, folder: &Path) {
    let files = [
        ("model.safetensors", weights::safetensors(&reference.tensors)),
        ("config.json", reference.config.to_string().into()),
        ("tokenizer.json", include_bytes!("reference/tokenizer.json").into()),
        ("tokenizer_config.json", json!({ "chat_template": "{{ messages[0].content }}" }).to_string().into()),
    ];
    files.into_iter().for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes).unwrap());
}

#[test]
fn the_next_tokens_scores_match_transformers() {
    let references: Vec<Reference> = serde_json::from_str(include_str!("reference/logits.json")).unwrap();
    assert_eq!(references.len(), 2);
    for reference in references {
        let folder = tempfile::tempdir().unwrap();
        save_checkpoint(&reference, folder.path());
        let gguf = folder.path().join("model.gguf");
        Checkpoint::open(folder.path()).unwrap().quantize(2).unwrap().save(&gguf).unwrap();
        let model = Model::load(&gguf, 2).unwrap();
        for Prefix { tokens, next } in reference.prefixes {
            let length = tokens.len();
            let read = block_on(model.score(vec![Context::new(tokens)], length, Logits::Wanted)).unwrap().remove(0);
            assert_eq!(read.next.len(), next.len());
            let error = read.next.iter().zip(next).map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f32::max);
            assert!(error < TOLERANCE, "off by {error} after {length} tokens, in {}", reference.config);
        }
    }
}
