//! Converts a tokenizer between GGUF metadata and `tokenizer.json`, in both directions.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use crate::error::LoadError;
use crate::gguf::{Gguf, Value};

pub(crate) const TEMPLATE: &str = "tokenizer.chat_template";
pub(crate) const BEGIN: &str = "tokenizer.ggml.bos_token_id";
/// The tokens that end a reply.
pub(crate) const ENDS: [&str; 3] =
    ["tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id", "tokenizer.ggml.eom_token_id"];
const WHOLE_JSON: &str = "tokenizer.huggingface.json";
const MODEL: &str = "tokenizer.ggml.model";
const SPLITTER: &str = "tokenizer.ggml.pre";
const TOKENS: &str = "tokenizer.ggml.tokens";
const TOKEN_TYPES: &str = "tokenizer.ggml.token_type";
const MERGES: &str = "tokenizer.ggml.merges";

// GGUF's token types.
const NORMAL: i32 = 1;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

const LLAMA_3_WORDS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

#[derive(Deserialize)]
struct TokenizerFile {
    added_tokens: Vec<AddedToken>,
    pre_tokenizer: Json,
    model: Bpe,
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    content: String,
    special: bool,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair(String, String),
}

/// Converts `tokenizer.json` to GGUF metadata. The whole JSON is embedded, and that is what Halo reads back. The token
/// and merge lists are written for other programs, such as llama.cpp.
pub(crate) fn to_metadata(
    json: String,
    config: &Json,
    mut ends: Vec<usize>,
    size: usize,
) -> serde_json::Result<Vec<(&'static str, Value)>> {
    let file: TokenizerFile = serde_json::from_str(&json)?;
    let mut tokens: Vec<_> = (0..size).map(|id| (format!("[PAD{id}]"), UNUSED)).collect();
    let normal = file.model.vocab.into_iter().map(|(text, id)| (id, text, NORMAL));
    let added = file
        .added_tokens
        .into_iter()
        .map(|token| (token.id, token.content, if token.special { CONTROL } else { USER_DEFINED }));
    for (id, text, kind) in normal.chain(added) {
        if let Some(token) = tokens.get_mut(id) {
            *token = (text, kind);
        }
    }

    let named = |key: &str| {
        let text = config[key].as_str().or(config[key]["content"].as_str())?;
        tokens.iter().position(|(token, _)| token == text)
    };
    let mut metadata = vec![(WHOLE_JSON, Value::String(json))];
    metadata.extend(named("bos_token").map(|id| (BEGIN, Value::U32(id as u32))));
    // The first end token is passed to the chat template as `eos_token`, so the configured one has to come first.
    ends.splice(..0, named("eos_token"));
    let distinct = ends.iter().enumerate().filter(|&(index, id)| !ends[..index].contains(id));
    metadata.extend(ENDS.into_iter().zip(distinct).map(|(key, (_, &id))| (key, Value::U32(id as u32))));

    let first_step = &file.pre_tokenizer["pretokenizers"][0];
    let splitter = match first_step["type"].as_str() {
        Some("Digits") => "smollm",
        Some("Split") if first_step["pattern"]["Regex"] == LLAMA_3_WORDS => "llama-bpe",
        _ => return Ok(metadata),
    };
    let merges = file.model.merges.into_iter().map(|merge| match merge {
        Merge::Joined(both) => Value::String(both),
        Merge::Pair(left, right) => Value::String(format!("{left} {right}")),
    });
    metadata.extend([
        (MODEL, Value::String("gpt2".into())),
        (SPLITTER, Value::String(splitter.into())),
        (MERGES, Value::Array(merges.collect())),
        (TOKEN_TYPES, Value::Array(tokens.iter().map(|&(_, kind)| Value::I32(kind)).collect())),
        (TOKENS, Value::Array(tokens.into_iter().map(|(text, _)| Value::String(text)).collect())),
    ]);
    Ok(metadata)
}

/// Returns the `tokenizer.json` embedded in the GGUF file. If there is none, it is rebuilt from the file's token and
/// merge lists or, failing that, read from the same folder.
pub(crate) fn to_json<'a>(file: &'a Gguf, path: &Path) -> Result<Cow<'a, str>, LoadError> {
    if let Some(json) = file.text(WHOLE_JSON) {
        return Ok(json.into());
    }
    let byte_level = |use_regex| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": use_regex});
    let (steps, ignore_merges) = match (file.text(MODEL), file.text(SPLITTER)) {
        (Some("gpt2"), Some("smollm")) => {
            (json!([{"type": "Digits", "individual_digits": true}, byte_level(true)]), false)
        }
        (Some("gpt2"), Some("llama-bpe" | "llama3")) => {
            let words =
                json!({"type": "Split", "pattern": {"Regex": LLAMA_3_WORDS}, "behavior": "Isolated", "invert": false});
            (json!([words, byte_level(false)]), true)
        }
        _ => {
            let beside = path.with_file_name("tokenizer.json");
            return if beside.exists() {
                read_text(&beside).map(Cow::Owned)
            } else {
                Err(LoadError::NoTokenizer(beside))
            };
        }
    };
    let texts = |key| file.list(key).map(|list| list.iter().map(|value| value.as_str().unwrap_or_default()));
    let vocab: serde_json::Map<_, _> =
        texts(TOKENS)?.enumerate().map(|(id, text)| (text.to_owned(), id.into())).collect();
    let added = texts(TOKENS)?.zip(file.list(TOKEN_TYPES)?).enumerate().filter_map(|(id, (text, kind))| {
        let kind = kind.as_i32().filter(|kind| [CONTROL, USER_DEFINED, UNUSED].contains(kind))?;
        Some(json!({
            "id": id, "content": text, "special": kind != USER_DEFINED,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        }))
    });
    let tokenizer = json!({
        "added_tokens": added.collect::<Vec<_>>(),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": byte_level(true),
        "model": {"type": "BPE", "ignore_merges": ignore_merges, "vocab": vocab, "merges": texts(MERGES)?.collect::<Vec<_>>()},
    });
    Ok(tokenizer.to_string().into())
}

/// Reads a text file, and strips the byte order mark that an editor may have added.
pub(crate) fn read_text(path: &Path) -> Result<String, LoadError> {
    let text = std::fs::read_to_string(path).map_err(|error| LoadError::unreadable(path, error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, LoadError> {
    serde_json::from_str(&read_text(path)?).map_err(|error| LoadError::unreadable(path, error))
}
