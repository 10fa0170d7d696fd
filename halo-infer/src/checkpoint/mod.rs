//! A model in Hugging Face's layout (`config.json`, safetensors, `tokenizer.json`), and its
//! conversion to one Q8_0 GGUF file, which llama.cpp can load too.

mod config;
mod weights;

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value as Json;

use crate::error::LoadError;
use crate::gguf::{self, Tensor, Value};
use crate::hyperparameters::Hyperparameters;
use crate::vocabulary::{self, read_json, read_text};
use config::Config;

pub const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const GENERATION_CONFIG: &str = "generation_config.json";
const TEMPLATE: &str = "chat_template.jinja";
const INDEX: &str = "model.safetensors.index.json";

/// Every file that is read, apart from the weights.
pub const SMALL_FILES: [&str; 6] = [CONFIG, TOKENIZER, TOKENIZER_CONFIG, GENERATION_CONFIG, TEMPLATE, INDEX];

pub struct Checkpoint {
    folder: PathBuf,
    config: Config,
    shape: Hyperparameters,
    template: String,
    tokenizer_config: Json,
}

/// A converted model, ready to be saved.
pub struct Quantized {
    metadata: Vec<(&'static str, Value)>,
    tensors: Vec<Tensor>,
}

impl Checkpoint {
    /// Reads only the small files, so that a model that cannot run is refused before its weights are fetched.
    pub fn open(folder: &Path) -> Result<Self, LoadError> {
        let path = folder.join(CONFIG);
        let config: Json = read_json(&path)?;
        let architecture = config["model_type"].as_str().unwrap_or("unknown");
        if !matches!(architecture, "llama" | "mistral") {
            return Err(LoadError::Architecture(architecture.into()));
        }
        let config = Config::deserialize(config).map_err(|error| LoadError::unreadable(&path, error))?;
        let tokenizer_config: Json = read_json(&folder.join(TOKENIZER_CONFIG))?;
        let template = match &tokenizer_config["chat_template"] {
            _ if folder.join(TEMPLATE).exists() => Some(read_text(&folder.join(TEMPLATE))?),
            Json::Array(named) => named
                .iter()
                .find(|entry| entry["name"] == "default")
                .and_then(|entry| entry["template"].as_str())
                .map(String::from),
            template => template.as_str().map(String::from),
        };
        let template = template.ok_or(LoadError::NoTemplate)?;
        Ok(Self { folder: folder.into(), shape: config.shape()?, config, template, tokenizer_config })
    }

    /// The names of the safetensors files.
    pub fn weight_files(&self) -> Result<BTreeSet<String>, LoadError> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }
        let index = self.folder.join(INDEX);
        if !index.exists() {
            return Ok(["model.safetensors".into()].into());
        }
        Ok(read_json::<Index>(&index)?.weight_map.into_values().collect())
    }

    /// Every file that the result of a conversion depends on.
    pub fn files(&self) -> Result<Vec<PathBuf>, LoadError> {
        let optional = SMALL_FILES.iter().filter(|&&name| name == TOKENIZER || self.folder.join(name).exists());
        let names = optional.map(|&name| name.to_owned()).chain(self.weight_files()?);
        Ok(names.map(|name| self.folder.join(name)).collect())
    }

    pub fn quantize(&self, threads: usize) -> Result<Quantized, LoadError> {
        Ok(Quantized { metadata: self.metadata()?, tensors: self.tensors(threads)? })
    }

    fn metadata(&self) -> Result<Vec<(&'static str, Value)>, LoadError> {
        const MOSTLY_Q8_0: usize = 7;
        let shape = &self.shape;
        let counts = [
            ("general.file_type", MOSTLY_Q8_0),
            ("general.quantization_version", 2),
            ("llama.block_count", shape.layers),
            ("llama.context_length", shape.context),
            ("llama.embedding_length", shape.width),
            ("llama.feed_forward_length", shape.feed_forward),
            ("llama.vocab_size", shape.vocabulary),
            ("llama.attention.head_count", shape.heads),
            ("llama.attention.head_count_kv", shape.kv_heads),
            ("llama.attention.key_length", shape.head_width),
            ("llama.attention.value_length", shape.head_width),
            ("llama.rope.dimension_count", shape.head_width),
        ];
        let mut metadata = vec![
            ("general.architecture", Value::String("llama".into())),
            ("llama.attention.layer_norm_rms_epsilon", Value::F32(shape.epsilon)),
            ("llama.rope.freq_base", Value::F32(shape.rope_base)),
            (vocabulary::TEMPLATE, Value::String(self.template.clone())),
        ];
        metadata.extend(counts.map(|(key, count)| (key, Value::U32(count as u32))));

        let generation = self.folder.join(GENERATION_CONFIG);
        let generation = if generation.exists() { read_json(&generation)? } else { Json::Null };
        let ends = [&generation["eos_token_id"], &self.config.eos_token_id];
        let ends = ends.into_iter().flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
        let ends = ends.filter_map(Json::as_u64).map(|id| id as usize).collect();
        let path = self.folder.join(TOKENIZER);
        let tokenizer = vocabulary::to_metadata(read_text(&path)?, &self.tokenizer_config, ends, shape.vocabulary);
        metadata.extend(tokenizer.map_err(|error| LoadError::unreadable(&path, error))?);
        Ok(metadata)
    }
}

impl Quantized {
    pub fn save(&self, path: &Path) -> std::io::Result<()> {
        let mut output = BufWriter::new(std::fs::File::create(path)?);
        gguf::write(&mut output, &self.metadata, &self.tensors)?;
        output.into_inner()?.sync_all()
    }
}
