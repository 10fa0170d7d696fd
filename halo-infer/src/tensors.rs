//! A safetensors file, mapped into memory, whose tensors are read as 32-bit floats.

use std::fmt::Display;
use std::path::Path;

use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};

use crate::error::{LoadError, one_line};

pub(crate) struct TensorFile {
    map: Mmap,
    metadata: Metadata,
    data_start: usize,
}

pub(crate) struct FloatTensor<'a> {
    pub(crate) shape: &'a [usize],
    bytes: &'a [u8],
    to_floats: fn(&[u8]) -> Vec<f32>,
}

impl TensorFile {
    pub(crate) fn open(path: &Path) -> Result<Self, LoadError> {
        let damaged = |error: &dyn Display| LoadError::Damaged(format!("{}: {}", path.display(), one_line(error)));
        // SAFETY: Halo does not write to these files. As with any mapping, another process that truncates one
        // meanwhile ends this one with SIGBUS.
        let map = std::fs::File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let map = map.map_err(|error| damaged(&error))?;
        // This checks that every tensor lies in the file, and has as many bytes as its shape needs.
        let (header_len, metadata) = SafeTensors::read_metadata(&map).map_err(|error| damaged(&error))?;
        Ok(Self { map, metadata, data_start: size_of::<u64>() + header_len })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// Returns `None` if there is no such tensor, and the reason if it does not hold floats.
    pub(crate) fn get(&self, name: &str) -> Option<Result<FloatTensor<'_>, String>> {
        let info = self.metadata.info(name)?;
        let to_floats: fn(&[u8]) -> Vec<f32> = match info.dtype {
            Dtype::F16 => |bytes| floats(bytes, |value| f16::from_le_bytes(value).to_f32()),
            Dtype::BF16 => |bytes| floats(bytes, |value| bf16::from_le_bytes(value).to_f32()),
            Dtype::F32 => |bytes| floats(bytes, f32::from_le_bytes),
            Dtype::F64 => |bytes| floats(bytes, |value| f64::from_le_bytes(value) as f32),
            // An already quantized checkpoint keeps its scales in other tensors, so these values cannot be used alone.
            other => return Some(Err(format!("`{name}` holds {other:?} values, not 16-bit or 32-bit floats"))),
        };
        let (start, end) = info.data_offsets;
        Some(Ok(FloatTensor { shape: &info.shape, bytes: &self.map[self.data_start..][start..end], to_floats }))
    }

    pub(crate) fn shaped(&self, name: &str, shape: &[usize]) -> Result<FloatTensor<'_>, LoadError> {
        let tensor = self.get(name).ok_or_else(|| LoadError::Lacks(name.into()))?.map_err(LoadError::Damaged)?;
        if tensor.shape != shape {
            let found = tensor.shape;
            return Err(LoadError::Damaged(format!("`{name}` has the shape {found:?} where {shape:?} is needed")));
        }
        Ok(tensor)
    }
}

impl FloatTensor<'_> {
    /// A row of a matrix. A vector is its own row 0.
    pub(crate) fn row(&self, index: usize) -> Vec<f32> {
        let stride = self.bytes.len() / if let [rows, _] = self.shape { *rows } else { 1 };
        (self.to_floats)(&self.bytes[index * stride..][..stride])
    }
}

fn floats<const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|value| read(*value)).collect()
}
