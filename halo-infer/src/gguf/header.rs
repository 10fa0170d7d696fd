//! Reads the header of a GGUF file: the metadata, and the location of each tensor.
//!
//! No length in the file is trusted. Nothing is allocated for an item until its bytes have been read.

use std::collections::HashMap;

pub(super) const MAGIC: &[u8; 4] = b"GGUF";
/// The alignment of each tensor's data, in bytes, unless `general.alignment` says otherwise.
pub(super) const DEFAULT_ALIGNMENT: usize = 32;
/// How deeply metadata arrays may nest.
const MAX_DEPTH: usize = 8;
const CUT_OFF: &str = "the file ends inside its header";

/// The numbers that GGUF gives to the types of metadata.
pub(super) mod type_id {
    pub const U8: u32 = 0;
    pub const I8: u32 = 1;
    pub const U16: u32 = 2;
    pub const I16: u32 = 3;
    pub const U32: u32 = 4;
    pub const I32: u32 = 5;
    pub const F32: u32 = 6;
    pub const BOOL: u32 = 7;
    pub const STRING: u32 = 8;
    pub const ARRAY: u32 = 9;
    pub const U64: u32 = 10;
    pub const I64: u32 = 11;
    pub const F64: u32 = 12;
}

/// A metadata value. Narrower numbers are widened as they are read.
pub(crate) enum Value {
    U32(u32),
    I32(i32),
    U64(u64),
    I64(i64),
    F32(f32),
    String(String),
    Array(Vec<Value>),
}

impl Value {
    pub(crate) fn as_count(&self) -> Option<usize> {
        match *self {
            Self::U32(count) => count.try_into().ok(),
            Self::I32(count) => count.try_into().ok(),
            Self::U64(count) => count.try_into().ok(),
            Self::I64(count) => count.try_into().ok(),
            _ => None,
        }
    }

    pub(crate) fn as_i32(&self) -> Option<i32> {
        if let Self::I32(number) = self { Some(*number) } else { None }
    }

    pub(crate) fn as_f32(&self) -> Option<f32> {
        if let Self::F32(number) = self { Some(*number) } else { None }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub(crate) fn as_list(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }
}

pub(super) struct TensorInfo {
    /// Outermost first, so `[rows, columns]` for a matrix. The file stores them in reverse order.
    pub dimensions: Vec<usize>,
    pub type_id: u32,
    /// In bytes from [`Header::data_start`].
    pub offset: usize,
}

pub(super) struct Header {
    pub metadata: HashMap<String, Value>,
    pub tensors: HashMap<String, TensorInfo>,
    pub data_start: usize,
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Self, String> {
        let mut reader = Reader(file);
        if reader.bytes()? != *MAGIC {
            return Err("it is not a GGUF file".into());
        }
        let version = reader.u32()?;
        if !matches!(version, 2 | 3) {
            return Err(format!("it has version {version} of GGUF, and not 2 or 3"));
        }
        let (tensor_count, metadata_count) = (reader.size()?, reader.size()?);
        let metadata: HashMap<_, _> = reader.repeat(metadata_count, |reader| {
            let (key, type_id) = (reader.string()?, reader.u32()?);
            Ok((key, reader.value(type_id, 0)?))
        })?;
        let tensors = reader.repeat(tensor_count, |reader| {
            let (name, rank) = (reader.string()?, reader.u32()?);
            let mut dimensions: Vec<_> = reader.repeat(rank as usize, Reader::size)?;
            dimensions.reverse();
            Ok((name, TensorInfo { dimensions, type_id: reader.u32()?, offset: reader.size()? }))
        })?;
        let alignment = metadata.get("general.alignment").and_then(Value::as_count).unwrap_or(DEFAULT_ALIGNMENT);
        let data_start = (file.len() - reader.0.len()).checked_next_multiple_of(alignment);
        Ok(Self { metadata, tensors, data_start: data_start.ok_or(format!("it has an alignment of {alignment}"))? })
    }
}

/// A cursor that holds the bytes not yet read.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], String> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(CUT_OFF)?;
        self.0 = rest;
        Ok(*bytes)
    }

    fn u32(&mut self) -> Result<u32, String> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn size(&mut self) -> Result<usize, String> {
        Ok(u64::from_le_bytes(self.bytes()?).try_into().unwrap_or(usize::MAX))
    }

    fn string(&mut self) -> Result<String, String> {
        let len = self.size()?;
        Ok(String::from_utf8_lossy(self.0.split_off(..len).ok_or(CUT_OFF)?).into_owned())
    }

    fn repeat<T, All: FromIterator<T>>(
        &mut self,
        count: usize,
        read: impl Fn(&mut Self) -> Result<T, String>,
    ) -> Result<All, String> {
        (0..count).map(|_| read(self)).collect()
    }

    fn value(&mut self, type_id: u32, depth: usize) -> Result<Value, String> {
        Ok(match type_id {
            type_id::U8 | type_id::BOOL => Value::U32(u8::from_le_bytes(self.bytes()?).into()),
            type_id::I8 => Value::I32(i8::from_le_bytes(self.bytes()?).into()),
            type_id::U16 => Value::U32(u16::from_le_bytes(self.bytes()?).into()),
            type_id::I16 => Value::I32(i16::from_le_bytes(self.bytes()?).into()),
            type_id::U32 => Value::U32(self.u32()?),
            type_id::I32 => Value::I32(i32::from_le_bytes(self.bytes()?)),
            type_id::U64 => Value::U64(u64::from_le_bytes(self.bytes()?)),
            type_id::I64 => Value::I64(i64::from_le_bytes(self.bytes()?)),
            type_id::F32 => Value::F32(f32::from_le_bytes(self.bytes()?)),
            type_id::F64 => Value::F32(f64::from_le_bytes(self.bytes()?) as f32),
            type_id::STRING => Value::String(self.string()?),
            type_id::ARRAY if depth == MAX_DEPTH => return Err(format!("its lists nest more than {MAX_DEPTH} deep")),
            type_id::ARRAY => {
                let (item_type, len) = (self.u32()?, self.size()?);
                Value::Array(self.repeat(len, |reader| reader.value(item_type, depth + 1))?)
            }
            unknown => return Err(format!("its metadata has the unknown type {unknown}")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gguf::{Tensor, TensorType, write};

    fn file() -> Vec<u8> {
        let words = Value::Array(vec![Value::String("é".into()), Value::String(String::new())]);
        let tensor = |name: &str| Tensor {
            name: name.into(),
            dimensions: vec![1, 3],
            kind: TensorType::F32,
            bytes: vec![7; 12],
        };
        let mut file = Vec::new();
        write(&mut file, &[("words", words), ("count", Value::U32(5))], &[tensor("a"), tensor("b")]).unwrap();
        file
    }

    #[test]
    fn what_is_written_is_read_back() {
        let file = file();
        let Header { metadata, tensors, data_start } = Header::read(&file).unwrap();
        assert_eq!(metadata["words"].as_list().unwrap()[0].as_str(), Some("é"));
        assert_eq!(metadata["count"].as_count(), Some(5));
        assert_eq!((&tensors["b"].dimensions[..], tensors["b"].offset), (&[1, 3][..], 32));
        assert_eq!(file[data_start + 32..][..12], [7; 12]);
    }

    #[test]
    fn a_cut_or_damaged_header_never_panics() {
        let file = file();
        let end = Header::read(&file).unwrap().data_start - DEFAULT_ALIGNMENT;
        for at in 0..end {
            assert!(Header::read(&file[..at]).is_err(), "cut at {at}");
            for byte in [0, 9, 0x7f, 0xff] {
                let mut damaged = file.clone();
                damaged[at] = byte;
                Header::read(&damaged).ok();
            }
        }
    }
}
