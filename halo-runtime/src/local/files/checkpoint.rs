//! A model in Hugging Face's layout (`config.json`, safetensors, `tokenizer.json`), and its
//! conversion to one Q8_0 GGUF file, which llama.cpp can load too.

use super::{Shape, Unusable, vocabulary};
use crate::local::compute::Pool;
use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{Device, Tensor};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use std::collections::{BTreeMap, BTreeSet};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

pub(super) const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const GENERATION_CONFIG: &str = "generation_config.json";
const TEMPLATE: &str = "chat_template.jinja";
const INDEX: &str = "model.safetensors.index.json";

/// Every file that is read, apart from the weights.
pub(super) const SMALL_FILES: [&str; 6] = [CONFIG, TOKENIZER, TOKENIZER_CONFIG, GENERATION_CONFIG, TEMPLATE, INDEX];

/// Each layer's tensors: GGUF's name, then Hugging Face's.
const LAYER_TENSORS: [(&str, &str); 9] = [
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];

pub(super) struct Checkpoint {
    folder: PathBuf,
    config: Config,
    shape: Shape,
    template: String,
    tokenizer_config: Json,
}

pub(super) struct Quantized {
    metadata: Vec<(&'static str, Value)>,
    tensors: Vec<(String, QTensor)>,
}

#[derive(Deserialize)]
struct Config {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    max_position_embeddings: usize,
    sliding_window: Option<usize>,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where transformers 5 keeps the two above.
    rope_parameters: Option<Rope>,
    hidden_act: Option<String>,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    eos_token_id: Json,
}

#[derive(Deserialize)]
struct Rope {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f32>,
    #[serde(flatten)]
    llama3: Option<Llama3Scaling>,
}

#[derive(Deserialize)]
struct Llama3Scaling {
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

impl Checkpoint {
    /// Reads only the small files, so that a model that cannot run is refused before its weights are fetched.
    pub(super) fn open(folder: &Path) -> Result<Self, Unusable> {
        let path = folder.join(CONFIG);
        let config: Json = read_json(&path)?;
        let architecture = config["model_type"].as_str().unwrap_or("unknown");
        if !matches!(architecture, "llama" | "mistral") {
            return Err(Unusable::Architecture(architecture.into()));
        }
        let config = Config::deserialize(config).map_err(|error| Unusable::unreadable(&path, error))?;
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
        let template = template.ok_or(Unusable::NoTemplate)?;
        Ok(Self { folder: folder.into(), shape: config.shape()?, config, template, tokenizer_config })
    }

    /// The names of the safetensors files.
    pub(super) fn weight_files(&self) -> Result<BTreeSet<String>, Unusable> {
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
    pub(super) fn files(&self) -> Result<Vec<PathBuf>, Unusable> {
        let optional = SMALL_FILES.iter().filter(|&&name| name == TOKENIZER || self.folder.join(name).exists());
        let names = optional.map(|&name| name.to_owned()).chain(self.weight_files()?);
        Ok(names.map(|name| self.folder.join(name)).collect())
    }

    pub(super) fn quantize(&self, threads: usize) -> Result<Quantized, Unusable> {
        Ok(Quantized { metadata: self.metadata()?, tensors: self.tensors(threads)? })
    }

    fn metadata(&self) -> Result<Vec<(&'static str, Value)>, Unusable> {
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
            ("llama.attention.head_count_kv", shape.memory_heads),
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
        metadata.extend(tokenizer.map_err(|error| Unusable::unreadable(&path, error))?);
        Ok(metadata)
    }

    fn tensors(&self, threads: usize) -> Result<Vec<(String, QTensor)>, Unusable> {
        let paths: Vec<_> = self.weight_files()?.iter().map(|name| self.folder.join(name)).collect();
        // SAFETY: the files are mapped only while they are converted, and Halo does not write to them.
        let source =
            unsafe { MmapedSafetensors::multi(&paths) }.map_err(|error| Unusable::Damaged(super::one_line(error)))?;
        let mut names = vec![("token_embd".to_owned(), "model.embed_tokens".to_owned())];
        for layer in 0..self.shape.layers {
            names.extend(
                LAYER_TENSORS
                    .map(|(ours, theirs)| (format!("blk.{layer}.{ours}"), format!("model.layers.{layer}.{theirs}"))),
            );
        }
        names.push(("output_norm".into(), "model.norm".into()));
        if !self.config.tie_word_embeddings {
            names.push(("output".into(), "lm_head".into()));
        }

        let mut results: Vec<_> = names.iter().map(|_| None).collect();
        Pool::new(threads).for_rows(&mut results, 1, |index, result| {
            let (ours, theirs) = &names[index];
            let tensor = source
                .load(&format!("{theirs}.weight"), &Device::Cpu)
                .and_then(|tensor| self.quantize_tensor(ours, tensor));
            result[0] = Some(tensor.map(|tensor| (format!("{ours}.weight"), tensor)));
        });
        let slowdowns = self.config.rope().and_then(|rope| rope.llama3.as_ref()).map(|scaling| {
            let slowdowns: Vec<_> =
                self.shape.frequencies().into_iter().map(|frequency| scaling.slowdown(frequency)).collect();
            Ok(("rope_freqs.weight".into(), QTensor::quantize(&Tensor::new(slowdowns, &Device::Cpu)?, GgmlDType::F32)?))
        });
        results
            .into_iter()
            .chain([slowdowns])
            .flatten()
            .collect::<candle_core::Result<_>>()
            .map_err(|error| Unusable::Damaged(super::one_line(error)))
    }

    fn quantize_tensor(&self, name: &str, mut tensor: Tensor) -> candle_core::Result<QTensor> {
        // Pre-quantized checkpoints keep their scales in other tensors, so these values alone are wrong.
        if tensor.dtype().size_in_bytes() < 2 || !tensor.dtype().is_float() {
            candle_core::bail!("`{name}` holds {:?} values, not 16-bit or 32-bit floats", tensor.dtype());
        }
        if tensor.rank() == 1 {
            return QTensor::quantize(&tensor, GgmlDType::F32);
        }
        // Hugging Face rotates a head's first half against its second; GGUF rotates neighbours.
        if name.ends_with("attn_q") || name.ends_with("attn_k") {
            let (rows, columns) = tensor.dims2()?;
            tensor = tensor
                .reshape(((), 2, self.shape.head_width / 2, columns))?
                .transpose(1, 2)?
                .reshape((rows, columns))?;
        }
        QTensor::quantize(&tensor, GgmlDType::Q8_0)
    }
}

impl Quantized {
    pub(super) fn save(&self, path: &Path) -> std::io::Result<()> {
        let metadata: Vec<_> = self.metadata.iter().map(|(key, value)| (*key, value)).collect();
        let tensors: Vec<_> = self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
        let mut output = BufWriter::new(std::fs::File::create(path)?);
        gguf_file::write(&mut output, &metadata, &tensors).map_err(std::io::Error::other)?;
        output.into_inner()?.sync_all()
    }
}

impl Config {
    fn rope(&self) -> Option<&Rope> {
        self.rope_parameters.as_ref().or(self.rope_scaling.as_ref())
    }

    fn shape(&self) -> Result<Shape, Unusable> {
        if self.attention_bias || self.mlp_bias {
            return Err(Unusable::Unsupported("layers with biases".into()));
        }
        if let Some(activation) = self.hidden_act.as_deref().filter(|&activation| activation != "silu") {
            return Err(Unusable::Unsupported(format!("the `{activation}` activation")));
        }
        if let Some(rope) = self.rope() {
            match (rope.rope_type.as_deref().or(rope.r#type.as_deref()), &rope.llama3) {
                (None | Some("default"), None) | (Some("llama3"), Some(_)) => {}
                (scaling, _) => {
                    return Err(Unusable::Unsupported(format!("`{}` RoPE scaling", scaling.unwrap_or("unnamed"))));
                }
            }
        }
        Shape {
            layers: self.num_hidden_layers,
            width: self.hidden_size,
            feed_forward: self.intermediate_size,
            heads: self.num_attention_heads,
            memory_heads: self.num_key_value_heads.unwrap_or(self.num_attention_heads),
            head_width: self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1)),
            vocabulary: self.vocab_size,
            // Within its window, sliding attention is plain attention.
            context: self.max_position_embeddings.min(self.sliding_window.unwrap_or(usize::MAX)),
            epsilon: self.rms_norm_eps,
            rope_base: self.rope().and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0),
        }
        .checked()
    }
}

impl Llama3Scaling {
    /// Slow rotations are slowed by `factor`, fast ones are kept, and those between are blended.
    fn slowdown(&self, frequency: f64) -> f32 {
        let turns = self.original_max_position_embeddings * frequency / std::f64::consts::TAU;
        let kept = ((turns - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor)).clamp(0.0, 1.0);
        ((1.0 - kept) / self.factor + kept).recip() as f32
    }
}

/// An editor may have added a byte order mark.
pub(super) fn read_text(path: &Path) -> Result<String, Unusable> {
    let text = std::fs::read_to_string(path).map_err(|error| Unusable::unreadable(path, error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Unusable> {
    serde_json::from_str(&read_text(path)?).map_err(|error| Unusable::unreadable(path, error))
}
