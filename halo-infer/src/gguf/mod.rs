//! A GGUF file, mapped into memory. Whatever is read from it is checked here, so that the forward
//! pass can trust its sizes.

mod header;
mod tensor_type;
mod writer;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

use crate::error::LoadError;
use crate::hyperparameters::Hyperparameters;
use header::Header;
pub(crate) use header::Value;
pub(crate) use tensor_type::TensorType;
use tensor_type::unsupported_name;
pub(crate) use writer::{Tensor, write};

pub(crate) struct Gguf {
    map: Arc<Mmap>,
    header: Header,
}

/// One tensor's bytes.
pub(crate) struct Weights {
    map: Arc<Mmap>,
    range: Range<usize>,
    kind: TensorType,
}

impl Gguf {
    pub(crate) fn open(path: &Path) -> Result<Self, LoadError> {
        // SAFETY: Halo replaces its model files by renaming, and never writes to one in place.
        let map =
            std::fs::File::open(path).and_then(|file| unsafe { memmap2::MmapOptions::new().populate().map(&file) });
        let map = map.map_err(|error| LoadError::unreadable(path, error))?;
        let header = Header::read(&map).map_err(|error| LoadError::unreadable(path, error))?;
        Ok(Self { map: Arc::new(map), header })
    }

    pub(crate) fn shape(&self) -> Result<Hyperparameters, LoadError> {
        let architecture = self.text("general.architecture").unwrap_or("unknown");
        if architecture != "llama" {
            return Err(LoadError::Architecture(architecture.into()));
        }
        if let Some(scaling) = self.text("llama.rope.scaling.type").filter(|&scaling| scaling != "none") {
            return Err(LoadError::Unsupported(format!("`{scaling}` RoPE scaling")));
        }
        if self.header.tensors.keys().any(|name| name.ends_with(".bias")) {
            return Err(LoadError::Unsupported("layers with biases".into()));
        }
        let optional = |key: &str| self.count(&format!("llama.{key}"));
        let required = |key: &str| optional(key).ok_or_else(|| LoadError::Lacks(format!("llama.{key}")));
        let float = |key: &str| self.value(key).and_then(Value::as_f32);
        let (width, heads) = (required("embedding_length")?, required("attention.head_count")?);
        let head_width = optional("attention.key_length").unwrap_or(width / heads.max(1));
        if optional("rope.dimension_count").is_some_and(|rotated| rotated != head_width) {
            return Err(LoadError::Unsupported("RoPE on part of each head".into()));
        }
        let embedding = self.header.tensors.get("token_embd.weight").and_then(|info| info.dimensions.first());
        Hyperparameters {
            layers: required("block_count")?,
            width,
            feed_forward: required("feed_forward_length")?,
            heads,
            kv_heads: optional("attention.head_count_kv").unwrap_or(heads),
            head_width,
            vocabulary: *embedding.ok_or_else(|| LoadError::Lacks("token_embd.weight".into()))?,
            context: required("context_length")?,
            epsilon: float("llama.attention.layer_norm_rms_epsilon").unwrap_or(1e-5),
            rope_base: float("llama.rope.freq_base").unwrap_or(10_000.0),
        }
        .checked()
    }

    pub(crate) fn has(&self, tensor: &str) -> bool {
        self.header.tensors.contains_key(tensor)
    }

    pub(crate) fn weights(&self, name: &str, dimensions: &[usize]) -> Result<Weights, LoadError> {
        let info = self.header.tensors.get(name).ok_or_else(|| LoadError::Lacks(name.into()))?;
        let kind =
            TensorType::from_id(info.type_id).ok_or_else(|| LoadError::Quantization(unsupported_name(info.type_id)))?;
        let row_bytes = dimensions.last().and_then(|width| kind.bytes_of(*width));
        let Some(row_bytes) = row_bytes.filter(|_| info.dimensions == dimensions) else {
            let found = &info.dimensions;
            return Err(LoadError::Damaged(format!("`{name}` has the shape {found:?} where {dimensions:?} is needed")));
        };
        let len = dimensions.iter().rev().skip(1).fold(row_bytes, |len, size| len.saturating_mul(*size));
        let start = self.header.data_start.saturating_add(info.offset);
        let end = start.saturating_add(len);
        if end > self.map.len() {
            return Err(LoadError::Damaged(format!("the file ends before `{name}` does")));
        }
        Ok(Weights { map: Arc::clone(&self.map), range: start..end, kind })
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.value(key)?.as_str()
    }

    pub(crate) fn count(&self, key: &str) -> Option<usize> {
        self.value(key)?.as_count()
    }

    pub(crate) fn list(&self, key: &str) -> Result<&[Value], LoadError> {
        self.value(key).and_then(Value::as_list).ok_or_else(|| LoadError::Lacks(key.into()))
    }

    fn value(&self, key: &str) -> Option<&Value> {
        self.header.metadata.get(key)
    }
}

impl Weights {
    pub(crate) fn kind(&self) -> TensorType {
        self.kind
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.map[self.range.clone()]
    }

    #[cfg(test)]
    pub(crate) fn in_memory(kind: TensorType, bytes: &[u8]) -> Self {
        let mut map = memmap2::MmapMut::map_anon(bytes.len()).unwrap();
        map.copy_from_slice(bytes);
        Self { map: Arc::new(map.make_read_only().unwrap()), range: 0..bytes.len(), kind }
    }
}
