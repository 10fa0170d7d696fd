//! Converts a checkpoint's safetensors weights to GGUF's names, order and Q8_0 blocks.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::Checkpoint;
use crate::error::{LoadError, one_line};
use crate::gguf::{Tensor, TensorType};
use crate::pool::Pool;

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
        let paths: Vec<_> = self.weight_files()?.iter().map(|name| self.folder.join(name)).collect();
        let damaged =
            |path: &Path, error: &dyn Display| LoadError::Damaged(format!("{}: {}", path.display(), one_line(error)));
        let map = |path: &PathBuf| {
            // SAFETY: the files are mapped only while they are converted, and Halo does not write to them.
            // As with any mapping, another process that truncates one meanwhile ends this one with SIGBUS.
            let map = std::fs::File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
            map.map_err(|error| damaged(path, &error))
        };
        let maps = paths.iter().map(map).collect::<Result<Vec<_>, _>>()?;
        let files = maps
            .iter()
            .zip(&paths)
            .map(|(map, path)| SafeTensors::deserialize(map).map_err(|error| damaged(path, &error)));
        let files = files.collect::<Result<Vec<_>, _>>()?;

        let names = self.tensor_names();
        let mut results: Vec<_> = names.iter().map(|_| None).collect();
        Pool::new(threads).for_rows(&mut results, 1, |index, result| {
            let (ours, theirs) = (&names[index].0, format!("{}.weight", names[index].1));
            let found = files.iter().find_map(|file| file.tensor(&theirs).ok());
            let found = found.ok_or_else(|| format!("the tensor `{theirs}` is missing"));
            result[0] = Some(found.and_then(|view| self.convert(ours, &view)));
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

    fn convert(&self, name: &str, view: &TensorView) -> Result<Tensor, String> {
        let to_floats: fn(&[u8]) -> Vec<f32> = match view.dtype() {
            Dtype::F16 => |bytes| floats(bytes, |value| f16::from_le_bytes(value).to_f32()),
            Dtype::BF16 => |bytes| floats(bytes, |value| bf16::from_le_bytes(value).to_f32()),
            Dtype::F32 => |bytes| floats(bytes, f32::from_le_bytes),
            Dtype::F64 => |bytes| floats(bytes, |value| f64::from_le_bytes(value) as f32),
            // An already quantized checkpoint keeps its scales in other tensors, so these values cannot be used alone.
            other => return Err(format!("`{name}` holds {other:?} values, not 16-bit or 32-bit floats")),
        };
        let head_width = self.shape.head_width;
        let is_rotated = name.ends_with("attn_q") || name.ends_with("attn_k");
        let rows = match *view.shape() {
            [_] => return Ok(vector(name, &to_floats(view.data()))),
            [rows, columns]
                if rows > 0 && columns.is_multiple_of(BLOCK) && (!is_rotated || rows.is_multiple_of(head_width)) =>
            {
                rows
            }
            ref shape => return Err(format!("`{name}` has the shape {shape:?}")),
        };
        let stride = view.data().len() / rows;
        let mut bytes = Vec::new();
        for row in 0..rows {
            // For RoPE, Hugging Face pairs a head's first half with its second half, while GGUF pairs adjacent
            // dimensions, so the query and key rows are reordered.
            let within = row % head_width;
            let source = if is_rotated { row - within + within % 2 * head_width / 2 + within / 2 } else { row };
            let values = to_floats(&view.data()[source * stride..][..stride]);
            values.as_chunks().0.iter().for_each(|block| push_q8_0(&mut bytes, block));
        }
        Ok(Tensor { name: format!("{name}.weight"), dimensions: view.shape().into(), kind: TensorType::Q8_0, bytes })
    }
}

fn floats<const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|value| read(*value)).collect()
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
