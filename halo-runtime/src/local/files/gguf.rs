//! A GGUF file, mapped into memory. Whatever is read from it is checked here, so that the forward
//! pass can trust its sizes.

use super::Unusable;
use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::{Content, Value};
use memmap2::Mmap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub(in crate::local) struct Gguf {
    map: Arc<Mmap>,
    content: Content,
}

/// One tensor's bytes, aligned for any kind of block.
pub(in crate::local) struct Weights {
    map: Arc<Mmap>,
    range: Range<usize>,
    kind: GgmlDType,
}

#[derive(Clone, Debug)]
pub(in crate::local) struct Shape {
    pub(in crate::local) layers: usize,
    pub(in crate::local) width: usize,
    pub(in crate::local) feed_forward: usize,
    pub(in crate::local) heads: usize,
    /// The key and value heads, each shared by a group of query heads.
    pub(in crate::local) memory_heads: usize,
    pub(in crate::local) head_width: usize,
    pub(in crate::local) vocabulary: usize,
    pub(in crate::local) context: usize,
    pub(in crate::local) epsilon: f32,
    pub(in crate::local) rope_base: f32,
}

impl Shape {
    /// The kernels work on 16 values at a time, and Q8_0 on 32.
    pub(super) fn checked(self) -> Result<Self, Unusable> {
        let multiples = [
            ("hidden size", self.width, 32),
            ("feed-forward size", self.feed_forward, 32),
            ("head size", self.head_width, 16),
            ("number of key-value heads", self.memory_heads, 1),
            ("number of attention heads", self.heads, self.memory_heads),
            ("number of layers", self.layers, 1),
        ];
        for (what, size, unit) in multiples {
            if size == 0 || size > 1 << 24 || !size.is_multiple_of(unit) {
                return Err(Unusable::Unsupported(format!("a {what} of {size}")));
            }
        }
        if self.vocabulary < 16 {
            return Err(Unusable::Unsupported(format!("a vocabulary of {} tokens", self.vocabulary)));
        }
        Ok(self)
    }

    /// Radians a position for each pair of a head's dimensions, before any scaling.
    pub(in crate::local) fn frequencies(&self) -> Vec<f64> {
        let base = f64::from(self.rope_base);
        (0..self.head_width / 2).map(|pair| base.powf(-2.0 * pair as f64 / self.head_width as f64)).collect()
    }
}

impl Gguf {
    pub(in crate::local) fn open(path: &Path) -> Result<Self, Unusable> {
        // SAFETY: Halo replaces its model files by renaming, and never writes to one in place.
        let map =
            std::fs::File::open(path).and_then(|file| unsafe { memmap2::MmapOptions::new().populate().map(&file) });
        let map = map.map_err(|error| Unusable::unreadable(path, error))?;
        let content =
            Content::read(&mut std::io::Cursor::new(&map[..])).map_err(|error| Unusable::unreadable(path, error))?;
        Ok(Self { map: Arc::new(map), content })
    }

    pub(in crate::local) fn shape(&self) -> Result<Shape, Unusable> {
        let architecture = self.text("general.architecture").unwrap_or("unknown");
        if architecture != "llama" {
            return Err(Unusable::Architecture(architecture.into()));
        }
        if let Some(scaling) = self.text("llama.rope.scaling.type").filter(|&scaling| scaling != "none") {
            return Err(Unusable::Unsupported(format!("`{scaling}` RoPE scaling")));
        }
        if self.content.tensor_infos.keys().any(|name| name.ends_with(".bias")) {
            return Err(Unusable::Unsupported("layers with biases".into()));
        }
        let optional = |key: &str| self.count(&format!("llama.{key}"));
        let required = |key: &str| optional(key).ok_or_else(|| Unusable::Lacks(format!("llama.{key}")));
        let float = |key: &str| self.value(key).and_then(|value| value.to_f32().ok());
        let (width, heads) = (required("embedding_length")?, required("attention.head_count")?);
        let head_width = optional("attention.key_length").unwrap_or(width / heads.max(1));
        if optional("rope.dimension_count").is_some_and(|rotated| rotated != head_width) {
            return Err(Unusable::Unsupported("RoPE on part of each head".into()));
        }
        let embedding = self.content.tensor_infos.get("token_embd.weight").and_then(|info| info.shape.dims().first());
        Shape {
            layers: required("block_count")?,
            width,
            feed_forward: required("feed_forward_length")?,
            heads,
            memory_heads: optional("attention.head_count_kv").unwrap_or(heads),
            head_width,
            vocabulary: *embedding.ok_or_else(|| Unusable::Lacks("token_embd.weight".into()))?,
            context: required("context_length")?,
            epsilon: float("llama.attention.layer_norm_rms_epsilon").unwrap_or(1e-5),
            rope_base: float("llama.rope.freq_base").unwrap_or(10_000.0),
        }
        .checked()
    }

    pub(in crate::local) fn has(&self, tensor: &str) -> bool {
        self.content.tensor_infos.contains_key(tensor)
    }

    pub(in crate::local) fn weights(&self, name: &str, dimensions: &[usize]) -> Result<Weights, Unusable> {
        let info = self.content.tensor_infos.get(name).ok_or_else(|| Unusable::Lacks(name.into()))?;
        let kind = info.ggml_dtype;
        // These two are for activations; candle cannot read them back.
        if matches!(kind, GgmlDType::Q8_1 | GgmlDType::Q8K) {
            return Err(Unusable::Unsupported(format!("{kind:?} weights")));
        }
        if info.shape.dims() != dimensions
            || dimensions.last().is_some_and(|width| !width.is_multiple_of(kind.block_size()))
        {
            return Err(Unusable::Damaged(format!(
                "`{name}` has the shape {:?} where {dimensions:?} is needed",
                info.shape.dims()
            )));
        }
        let values = dimensions.iter().fold(1usize, |product, &size| product.saturating_mul(size));
        let start = self.content.tensor_data_offset.saturating_add(info.offset) as usize;
        let end = start.saturating_add((values / kind.block_size()).saturating_mul(kind.type_size()));
        if end > self.map.len() {
            return Err(Unusable::Damaged(format!("the file ends before `{name}` does")));
        }
        if !start.is_multiple_of(align_of::<f32>()) {
            return Err(Unusable::Damaged(format!("`{name}` is not aligned")));
        }
        Ok(Weights { map: Arc::clone(&self.map), range: start..end, kind })
    }

    pub(in crate::local) fn text(&self, key: &str) -> Option<&str> {
        self.value(key)?.to_string().ok().map(String::as_str)
    }

    pub(in crate::local) fn count(&self, key: &str) -> Option<usize> {
        self.value(key)?.to_u64().ok().map(|count| count as usize)
    }

    pub(super) fn list(&self, key: &str) -> Result<&[Value], Unusable> {
        self.value(key)
            .and_then(|value| value.to_vec().ok())
            .map(Vec::as_slice)
            .ok_or_else(|| Unusable::Lacks(key.into()))
    }

    fn value(&self, key: &str) -> Option<&Value> {
        self.content.metadata.get(key)
    }
}

impl Weights {
    pub(in crate::local) fn kind(&self) -> GgmlDType {
        self.kind
    }

    pub(in crate::local) fn bytes(&self) -> &[u8] {
        &self.map[self.range.clone()]
    }

    #[cfg(test)]
    pub(in crate::local) fn quantized(values: &[f32], kind: GgmlDType) -> Self {
        let tensor = candle_core::Tensor::new(values, &candle_core::Device::Cpu).unwrap();
        let tensor = candle_core::quantized::QTensor::quantize(&tensor, kind).unwrap();
        let bytes = tensor.data().unwrap();
        let mut map = memmap2::MmapMut::map_anon(bytes.len()).unwrap();
        map.copy_from_slice(&bytes);
        Self { map: Arc::new(map.make_read_only().unwrap()), range: 0..bytes.len(), kind }
    }
}
