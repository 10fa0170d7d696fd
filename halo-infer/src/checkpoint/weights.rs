//! Converts a checkpoint's safetensors weights to GGUF's names, order and Q8_0 blocks.

use half::f16;

use super::Checkpoint;
use crate::error::LoadError;
use crate::gguf::{Tensor, TensorType};
use crate::pool::Pool;
use crate::tensors::{FloatTensor, TensorFile};

/// The number of weights that share a scale in Q8_0.
const BLOCK: usize = 32;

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

impl Checkpoint {
    pub(super) fn tensors(&self, threads: usize) -> Result<Vec<Tensor>, LoadError> {
        let open = |name: &String| TensorFile::open(&self.folder.join(name));
        let files = self.weight_files()?.iter().map(open).collect::<Result<Vec<_>, _>>()?;

        let names = self.tensor_names();
        let mut results: Vec<_> = names.iter().map(|_| None).collect();
        Pool::new(threads).for_rows(&mut results, 1, |index, result| {
            let (ours, theirs) = (&names[index].0, format!("{}.weight", names[index].1));
            let found = files.iter().find_map(|file| file.get(&theirs));
            let found = found.ok_or_else(|| format!("the tensor `{theirs}` is missing"));
            result[0] = Some(found.flatten().and_then(|view| self.convert(ours, &view)));
        });
        let slowdowns = self.config.rope().and_then(|rope| rope.llama3.as_ref()).map(|scaling| {
            let slowdowns: Vec<_> = self.shape.frequencies().into_iter().map(|it| scaling.slowdown(it)).collect();
            Ok(vector("rope_freqs", &slowdowns))
        });
        results.into_iter().chain([slowdowns]).flatten().collect::<Result<_, _>>().map_err(LoadError::Damaged)
    }

    /// GGUF's name and Hugging Face's, for each tensor of the model.
    fn tensor_names(&self) -> Vec<(String, String)> {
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
        names
    }

    fn convert(&self, name: &str, view: &FloatTensor) -> Result<Tensor, String> {
        let head_width = self.shape.head_width;
        let is_rotated = name.ends_with("attn_q") || name.ends_with("attn_k");
        let rows = match *view.shape {
            [_] => return Ok(vector(name, &view.row(0))),
            [rows, columns]
                if rows > 0 && columns.is_multiple_of(BLOCK) && (!is_rotated || rows.is_multiple_of(head_width)) =>
            {
                rows
            }
            ref shape => return Err(format!("`{name}` has the shape {shape:?}")),
        };
        let mut bytes = Vec::new();
        for row in 0..rows {
            // For RoPE, Hugging Face pairs a head's first half with its second half, while GGUF pairs adjacent
            // dimensions, so the query and key rows are reordered.
            let within = row % head_width;
            let source = if is_rotated { row - within + within % 2 * head_width / 2 + within / 2 } else { row };
            let values = view.row(source);
            values.as_chunks().0.iter().for_each(|block| push_q8_0(&mut bytes, block));
        }
        Ok(Tensor { name: format!("{name}.weight"), dimensions: view.shape.into(), kind: TensorType::Q8_0, bytes })
    }
}

fn vector(name: &str, values: &[f32]) -> Tensor {
    let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    Tensor { name: format!("{name}.weight"), dimensions: vec![values.len()], kind: TensorType::F32, bytes }
}

fn push_q8_0(bytes: &mut Vec<u8>, values: &[f32; BLOCK]) {
    let scale = values.iter().fold(0.0_f32, |largest, value| largest.max(value.abs())) / 127.0;
    let inverse = if scale == 0.0 { 0.0 } else { 1.0 / scale };
    bytes.extend(f16::from_f32(scale).to_le_bytes());
    bytes.extend(values.map(|value| ((value * inverse).round() as i8).cast_unsigned()));
}
