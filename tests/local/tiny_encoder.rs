//! A one-layer BERT with seeded random weights, saved as sentence-transformers saves a model.
//!
//! It knows no meanings. Texts are near each other if they share the words of [`WORDS`], or else letters.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::tiny::{random_numbers, safetensors};
use crate::support::Sandbox;

const WIDTH: usize = 64;
const POSITIONS: usize = 128;
/// These are single tokens. Any other word is spelled out.
const WORDS: &str = "the to for in at on my is of and card refund money payment lost stolen password login account order \
    delivery parcel late broken book table people tonight tomorrow weather rain sun paris london rome good bad cat dog";

impl Sandbox {
    /// Saves the tiny encoder as `./encoder`, and makes it the default one.
    pub fn tiny_encoder(self) -> Self {
        let save = |sandbox: Self, (name, bytes)| sandbox.file(&format!("encoder/{name}"), bytes);
        let folder = self.path("encoder");
        files().into_iter().fold(self, save).env("HALO_ENCODER", folder)
    }
}

pub fn files() -> BTreeMap<String, Vec<u8>> {
    let characters = ('!'..='~').filter(|character| !character.is_ascii_uppercase());
    let continuations = characters.clone().filter(char::is_ascii_alphanumeric).map(|letter| format!("##{letter}"));
    let whole = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"].into_iter().chain(WORDS.split(' ')).map(String::from);
    let tokens: Vec<_> = whole.chain(characters.map(String::from)).chain(continuations).collect();
    let config = json!({
        "model_type": "bert", "num_hidden_layers": 1, "hidden_size": WIDTH, "intermediate_size": WIDTH,
        "num_attention_heads": 2, "vocab_size": tokens.len(), "max_position_embeddings": POSITIONS, "type_vocab_size": 2,
    });
    let modules = json!([
        { "path": "", "type": "sentence_transformers.models.Transformer" },
        { "path": "1_Pooling", "type": "sentence_transformers.models.Pooling" },
    ]);
    let texts = [
        ("config.json", config),
        ("tokenizer.json", tokenizer(&tokens)),
        ("modules.json", modules),
        ("1_Pooling/config.json", json!({ "pooling_mode_mean_tokens": true })),
    ];
    let texts = texts.map(|(name, json)| (name.to_owned(), format!("{json:#}").into_bytes()));
    texts.into_iter().chain([("model.safetensors".into(), weights(tokens.len()))]).collect()
}

fn tokenizer(tokens: &[String]) -> Value {
    let vocab: BTreeMap<_, _> = tokens.iter().zip(0..).collect();
    json!({
        "normalizer": { "type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "post_processor": { "type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3] },
        "model": {
            "type": "WordPiece", "vocab": vocab, "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    })
}

fn weights(vocabulary: usize) -> Vec<u8> {
    let (mut random, mut tensors) = (random_numbers(), Vec::new());
    let mut add = |name: String, shape: &[usize], centre: f32, spread: f32| {
        tensors.push((name, shape.to_vec(), (0..shape.iter().product()).map(|_| centre + random() * spread).collect()));
    };
    // Everything but the words is faint, so that a token's vector mostly says which token it is.
    for (table, rows, spread) in [("word", vocabulary, 1.0), ("position", POSITIONS, 0.1), ("token_type", 2, 0.0)] {
        add(format!("embeddings.{table}_embeddings.weight"), &[rows, WIDTH], 0.0, spread);
    }
    let attention = ["self.query", "self.key", "self.value", "output.dense"].map(|name| format!("attention.{name}"));
    for name in attention.into_iter().chain(["intermediate.dense".into(), "output.dense".into()]) {
        add(format!("encoder.layer.0.{name}.weight"), &[WIDTH, WIDTH], 0.0, 0.2);
        add(format!("encoder.layer.0.{name}.bias"), &[WIDTH], 0.0, 0.0);
    }
    for name in ["embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"] {
        add(format!("{name}.LayerNorm.weight"), &[WIDTH], 1.0, 0.0);
        add(format!("{name}.LayerNorm.bias"), &[WIDTH], 0.0, 0.0);
    }
    safetensors(tensors)
}
