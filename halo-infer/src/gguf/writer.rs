//! Writes a GGUF file that llama.cpp can load too.

use std::io::{self, Write};

use super::header::{DEFAULT_ALIGNMENT, MAGIC, type_id};
use super::{TensorType, Value};

const VERSION: u32 = 3;

pub(crate) struct Tensor {
    pub name: String,
    /// Outermost first.
    pub dimensions: Vec<usize>,
    pub kind: TensorType,
    pub bytes: Vec<u8>,
}

pub(crate) fn write(output: &mut impl Write, metadata: &[(&str, Value)], tensors: &[Tensor]) -> io::Result<()> {
    let mut header = [*MAGIC, VERSION.to_le_bytes()].concat();
    push_size(&mut header, tensors.len());
    push_size(&mut header, metadata.len());
    for (key, value) in metadata {
        push_string(&mut header, key);
        header.extend(type_of(value).to_le_bytes());
        push_value(&mut header, value);
    }
    let mut offset = 0;
    for Tensor { name, dimensions, kind, bytes } in tensors {
        push_string(&mut header, name);
        header.extend((dimensions.len() as u32).to_le_bytes());
        dimensions.iter().rev().for_each(|size| push_size(&mut header, *size));
        header.extend((*kind as u32).to_le_bytes());
        push_size(&mut header, offset);
        offset += bytes.len().next_multiple_of(DEFAULT_ALIGNMENT);
    }
    for bytes in std::iter::once(&header).chain(tensors.iter().map(|tensor| &tensor.bytes)) {
        output.write_all(bytes)?;
        output.write_all(&[0; DEFAULT_ALIGNMENT][..bytes.len().next_multiple_of(DEFAULT_ALIGNMENT) - bytes.len()])?;
    }
    Ok(())
}

fn push_size(header: &mut Vec<u8>, size: usize) {
    header.extend((size as u64).to_le_bytes());
}

fn push_string(header: &mut Vec<u8>, text: &str) {
    push_size(header, text.len());
    header.extend(text.as_bytes());
}

fn type_of(value: &Value) -> u32 {
    match value {
        Value::U32(_) => type_id::U32,
        Value::I32(_) => type_id::I32,
        Value::U64(_) => type_id::U64,
        Value::I64(_) => type_id::I64,
        Value::F32(_) => type_id::F32,
        Value::String(_) => type_id::STRING,
        Value::Array(_) => type_id::ARRAY,
    }
}

fn push_value(header: &mut Vec<u8>, value: &Value) {
    match value {
        Value::U32(number) => header.extend(number.to_le_bytes()),
        Value::I32(number) => header.extend(number.to_le_bytes()),
        Value::U64(number) => header.extend(number.to_le_bytes()),
        Value::I64(number) => header.extend(number.to_le_bytes()),
        Value::F32(number) => header.extend(number.to_le_bytes()),
        Value::String(text) => push_string(header, text),
        Value::Array(items) => {
            header.extend(items.first().map_or(type_id::STRING, type_of).to_le_bytes());
            push_size(header, items.len());
            items.iter().for_each(|item| push_value(header, item));
        }
    }
}
