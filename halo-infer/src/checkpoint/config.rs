//! A checkpoint's `config.json`.

use serde::Deserialize;
use serde_json::Value as Json;

use crate::error::LoadError;
use crate::hyperparameters::Hyperparameters;

#[derive(Deserialize)]
pub(super) struct Config {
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
    /// Version 5 of `transformers` stores `rope_theta` and `rope_scaling` here instead.
    rope_parameters: Option<Rope>,
    hidden_act: Option<String>,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    #[serde(default)]
    pub(super) tie_word_embeddings: bool,
    #[serde(default)]
    pub(super) eos_token_id: Json,
}

#[derive(Deserialize)]
pub(super) struct Rope {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f32>,
    #[serde(flatten)]
    pub(super) llama3: Option<Llama3Scaling>,
}

#[derive(Deserialize)]
pub(super) struct Llama3Scaling {
    factor: f64,
    low_freq_factor: f64,
    high_freq_factor: f64,
    original_max_position_embeddings: f64,
}

impl Config {
    pub(super) fn rope(&self) -> Option<&Rope> {
        self.rope_parameters.as_ref().or(self.rope_scaling.as_ref())
    }

    pub(super) fn shape(&self) -> Result<Hyperparameters, LoadError> {
        if self.attention_bias || self.mlp_bias {
            return Err(LoadError::Unsupported("layers with biases".into()));
        }
        if let Some(activation) = self.hidden_act.as_deref().filter(|&activation| activation != "silu") {
            return Err(LoadError::Unsupported(format!("the `{activation}` activation")));
        }
        if let Some(rope) = self.rope() {
            match (rope.rope_type.as_deref().or(rope.r#type.as_deref()), &rope.llama3) {
                (None | Some("default"), None) | (Some("llama3"), Some(_)) => {}
                (scaling, _) => {
                    return Err(LoadError::Unsupported(format!("`{}` RoPE scaling", scaling.unwrap_or("unnamed"))));
                }
            }
        }
        Hyperparameters {
            layers: self.num_hidden_layers,
            width: self.hidden_size,
            feed_forward: self.intermediate_size,
            heads: self.num_attention_heads,
            kv_heads: self.num_key_value_heads.unwrap_or(self.num_attention_heads),
            head_width: self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads.max(1)),
            vocabulary: self.vocab_size,
            // Sliding-window attention is not implemented. It equals full attention as long as the context fits in the
            // window, so the context is limited to that.
            context: self.max_position_embeddings.min(self.sliding_window.unwrap_or(usize::MAX)),
            epsilon: self.rms_norm_eps,
            rope_base: self.rope().and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0),
        }
        .checked()
    }
}

impl Llama3Scaling {
    /// Returns the divisor for a RoPE frequency: `factor` for low frequencies, 1 for high ones, and a blend in between.
    pub(super) fn slowdown(&self, frequency: f64) -> f32 {
        let turns = self.original_max_position_embeddings * frequency / std::f64::consts::TAU;
        let kept = ((turns - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor)).clamp(0.0, 1.0);
        ((1.0 - kept) / self.factor + kept).recip() as f32
    }
}
