//! What the small files of a sentence-transformers folder say about its model.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::error::LoadError;
use crate::hyperparameters::Hyperparameters;
use crate::vocabulary::read_json;

const CONFIG: &str = "config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const MODULES: &str = "modules.json";
const TRANSFORMER_CONFIG: &str = "sentence_bert_config.json";
const PROMPTS: &str = "config_sentence_transformers.json";

/// Every file that is read, apart from [`WEIGHTS`] and the [`pooling_file`].
pub const SMALL_FILES: [&str; 6] = [CONFIG, TOKENIZER, TOKENIZER_CONFIG, MODULES, TRANSFORMER_CONFIG, PROMPTS];
pub const WEIGHTS: &str = "model.safetensors";

pub struct Settings {
    pub(super) shape: Hyperparameters,
    pub(super) first_position: usize,
    pub(super) token_types: usize,
    /// The most tokens that the model reads at once, with the special ones.
    pub(super) window: usize,
    pub(super) lowercase: bool,
    pub(super) pooling: Pooling,
}

/// How the vectors of tokens become the vector of a text.
#[derive(Clone, Copy)]
pub(super) enum Pooling {
    Mean,
    FirstToken,
    Max,
}

#[derive(Deserialize)]
struct Config {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    vocab_size: usize,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: Option<f32>,
    pad_token_id: Option<u16>,
    hidden_act: Option<String>,
    position_embedding_type: Option<String>,
    #[serde(default)]
    is_decoder: bool,
}

impl Settings {
    /// Reads only the small files, so that a model that cannot run is refused before its weights are fetched.
    pub fn read(folder: &Path) -> Result<Self, LoadError> {
        let path = folder.join(CONFIG);
        let config: Json = read_json(&path)?;
        let counts_after_padding = match config["model_type"].as_str().unwrap_or("unknown") {
            "bert" => false,
            "roberta" | "xlm-roberta" => true,
            other => return Err(LoadError::EncoderArchitecture(other.into())),
        };
        let config = Config::deserialize(config).map_err(|error| LoadError::unreadable(&path, error))?;
        let prompts = optional(folder, PROMPTS)?;
        let prompt = prompts["default_prompt_name"].as_str().and_then(|name| prompts["prompts"][name].as_str());
        if prompt.is_some_and(|prompt| !prompt.is_empty()) {
            return Err(LoadError::Unsupported("a default prompt".into()));
        }

        let first_position = if counts_after_padding { usize::from(config.pad_token_id.unwrap_or(1)) + 1 } else { 0 };
        let transformer = optional(folder, TRANSFORMER_CONFIG)?;
        let stated = transformer["max_seq_length"].as_u64();
        let stated = stated.or(optional(folder, TOKENIZER_CONFIG)?["model_max_length"].as_u64());
        let positions = config.max_position_embeddings.saturating_sub(first_position);
        Ok(Self {
            shape: config.shape()?,
            first_position,
            token_types: config.type_vocab_size,
            window: stated.map_or(positions, |stated| positions.min(stated as usize)),
            lowercase: transformer["do_lower_case"] == true,
            pooling: match pooling_file(folder)? {
                Some(name) => Pooling::read(&read_json(&folder.join(name))?)?,
                None => Pooling::Mean,
            },
        })
    }

    /// The settings that change the vectors and cannot be seen in the weights. Stored fingerprints depend on this text.
    pub(super) fn summary(&self) -> String {
        let Hyperparameters { layers, heads, epsilon, .. } = self.shape;
        let Self { first_position, window, lowercase, pooling, .. } = *self;
        format!("{layers} {heads} {} {first_position} {window} {lowercase} {}", epsilon.to_bits(), pooling as u8)
    }
}

impl Config {
    fn shape(&self) -> Result<Hyperparameters, LoadError> {
        if let Some(activation) = self.hidden_act.as_deref().filter(|&activation| activation != "gelu") {
            return Err(LoadError::Unsupported(format!("the `{activation}` activation")));
        }
        if let Some(kind) = self.position_embedding_type.as_deref().filter(|&kind| kind != "absolute") {
            return Err(LoadError::Unsupported(format!("`{kind}` positions")));
        }
        if self.is_decoder {
            return Err(LoadError::Unsupported("a decoder's attention".into()));
        }
        let (width, heads) = (self.hidden_size, self.num_attention_heads);
        if !width.is_multiple_of(heads) {
            return Err(LoadError::Damaged(format!("{heads} heads do not divide its hidden size of {width}")));
        }
        Hyperparameters {
            layers: self.num_hidden_layers,
            width,
            feed_forward: self.intermediate_size,
            heads,
            kv_heads: heads,
            head_width: width / heads.max(1),
            vocabulary: self.vocab_size,
            context: self.max_position_embeddings,
            epsilon: self.layer_norm_eps.unwrap_or(1e-12),
            rope_base: 0.0,
        }
        .checked()
    }
}

impl Pooling {
    /// Newer versions of sentence-transformers name the mode, and older ones have a flag for each.
    fn read(config: &Json) -> Result<Self, LoadError> {
        let modes: Vec<_> = match &config["pooling_mode"] {
            Json::String(mode) => vec![mode.as_str()],
            Json::Array(modes) => modes.iter().filter_map(Json::as_str).collect(),
            _ => {
                let flags = config.as_object().into_iter().flatten().filter(|(_, is_set)| **is_set == true);
                flags.filter_map(|(flag, _)| flag.strip_prefix("pooling_mode_")).collect()
            }
        };
        match modes[..] {
            // Dividing by the root of the length gives the same unit vector as dividing by the length.
            [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Self::Mean),
            ["cls" | "cls_token"] => Ok(Self::FirstToken),
            ["max" | "max_tokens"] => Ok(Self::Max),
            _ => Err(LoadError::Unsupported(format!("`{}` pooling", modes.join("` and `")))),
        }
    }
}

/// The file that says how to pool, relative to the folder. A plain BERT checkpoint has none, and is pooled by the mean.
pub fn pooling_file(folder: &Path) -> Result<Option<String>, LoadError> {
    let mut found = None;
    for module in optional(folder, MODULES)?.as_array().into_iter().flatten() {
        let kind = module["type"].as_str().and_then(|class| class.rsplit('.').next()).unwrap_or("unnamed");
        match (kind, module["path"].as_str().unwrap_or_default()) {
            ("Transformer", "") | ("Normalize", _) => {}
            ("Transformer", path) => return Err(LoadError::Unsupported(format!("its weights in the folder `{path}`"))),
            ("Pooling", path) => found = Some(Path::new(path).join(CONFIG).display().to_string()),
            _ => return Err(LoadError::Unsupported(format!("a `{kind}` module"))),
        }
    }
    Ok(found)
}

fn optional(folder: &Path, name: &str) -> Result<Json, LoadError> {
    let path = folder.join(name);
    if path.exists() { read_json(&path) } else { Ok(Json::Null) }
}
