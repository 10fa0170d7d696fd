//! Turns weights in each of GGUF's storage formats into floats.
//!
//! A quantized format cuts a row into blocks. A block holds small integers, and the scales (and for
//! some formats the offsets) that turn them into weights. The K-quants have 256 weights in a block,
//! with a quantized scale for each group of 16 or 32.

use half::{bf16, f16};

use super::lanes::{Kernel, LANES, Lanes};
use crate::gguf::TensorType;

/// Fills `output` from whole blocks in `bytes`.
pub(super) struct Dequantize<'a> {
    pub(super) kind: TensorType,
    pub(super) bytes: &'a [u8],
    pub(super) output: &'a mut [f32],
}

/// Calls a function with each block's bytes and its part of the output. The function's types give the sizes.
/// It is a macro because a function passed as a value would not be compiled for the kernel's instruction set.
macro_rules! each_block {
    ($bytes:expr, $output:expr, $decode:path) => {
        for (block, output) in $bytes.as_chunks().0.iter().zip($output.as_chunks_mut().0) {
            $decode(block, output);
        }
    };
}

impl Kernel for Dequantize<'_> {
    #[inline(always)]
    fn run<L: Lanes>(self) {
        let Self { kind, bytes, output } = self;
        match kind {
            TensorType::F32 => each_block!(bytes, output, float),
            TensorType::F16 => halves::<L>(bytes.as_chunks().0, output),
            TensorType::BF16 => each_block!(bytes, output, brain_float),
            TensorType::Q4_0 => each_block!(bytes, output, q4_0),
            TensorType::Q4_1 => each_block!(bytes, output, q4_1),
            TensorType::Q5_0 => each_block!(bytes, output, q5_0),
            TensorType::Q5_1 => each_block!(bytes, output, q5_1),
            TensorType::Q8_0 => each_block!(bytes, output, q8_0),
            TensorType::Q2K => each_block!(bytes, output, q2_k),
            TensorType::Q3K => each_block!(bytes, output, q3_k),
            TensorType::Q4K => each_block!(bytes, output, q4_k),
            TensorType::Q5K => each_block!(bytes, output, q5_k),
            TensorType::Q6K => each_block!(bytes, output, q6_k),
        }
    }
}

#[inline(always)]
fn float(bytes: &[u8; 4], [output]: &mut [f32; 1]) {
    *output = f32::from_le_bytes(*bytes);
}

#[inline(always)]
fn brain_float(bytes: &[u8; 2], [output]: &mut [f32; 1]) {
    *output = bf16::from_le_bytes(*bytes).to_f32();
}

#[inline(always)]
fn halves<L: Lanes>(values: &[[u8; 2]], output: &mut [f32]) {
    let ((lines, rest), (output_lines, output_rest)) = (values.as_chunks::<LANES>(), output.as_chunks_mut());
    for (line, output) in lines.iter().zip(output_lines) {
        let mut narrow = [f16::ZERO; LANES];
        for lane in 0..LANES {
            narrow[lane] = f16::from_le_bytes(line[lane]);
        }
        *output = L::widen(&narrow).to_array();
    }
    for (value, output) in rest.iter().zip(output_rest) {
        *output = f16::from_le_bytes(*value).to_f32();
    }
}

#[inline(always)]
fn half_at(block: &[u8], at: usize) -> f32 {
    f16::from_le_bytes([block[at], block[at + 1]]).to_f32()
}

/// Decodes 32 four-bit weights: first the low nibbles of 16 bytes, then their high nibbles. Bit `n` of `fifth_bits`
/// adds 16 to weight `n`.
#[inline(always)]
fn nibbles(bytes: &[u8], fifth_bits: u32, scale: f32, offset: f32, output: &mut [f32; 32]) {
    for (index, byte) in bytes[..16].iter().enumerate() {
        let low = i32::from(byte & 15) | ((fifth_bits >> index & 1) << 4) as i32;
        let high = i32::from(byte >> 4) | ((fifth_bits >> (index + 16) & 1) << 4) as i32;
        output[index] = low as f32 * scale + offset;
        output[index + 16] = high as f32 * scale + offset;
    }
}

#[inline(always)]
fn q4_0(block: &[u8; 18], output: &mut [f32; 32]) {
    let scale = half_at(block, 0);
    nibbles(&block[2..], 0, scale, -8.0 * scale, output);
}

#[inline(always)]
fn q4_1(block: &[u8; 20], output: &mut [f32; 32]) {
    nibbles(&block[4..], 0, half_at(block, 0), half_at(block, 2), output);
}

#[inline(always)]
fn q5_0(block: &[u8; 22], output: &mut [f32; 32]) {
    let (scale, fifth_bits) = (half_at(block, 0), u32::from_le_bytes([block[2], block[3], block[4], block[5]]));
    nibbles(&block[6..], fifth_bits, scale, -16.0 * scale, output);
}

#[inline(always)]
fn q5_1(block: &[u8; 24], output: &mut [f32; 32]) {
    let fifth_bits = u32::from_le_bytes([block[4], block[5], block[6], block[7]]);
    nibbles(&block[8..], fifth_bits, half_at(block, 0), half_at(block, 2), output);
}

#[inline(always)]
fn q8_0(block: &[u8; 34], output: &mut [f32; 32]) {
    let scale = half_at(block, 0);
    for index in 0..32 {
        output[index] = f32::from(block[2 + index].cast_signed()) * scale;
    }
}

/// Locates the 2-bit values of a group of 16 weights in the 64 bytes that pack them (in Q2_K, Q3_K and Q6_K). Returns
/// the offset of the first byte and the bit shift.
#[inline(always)]
fn two_bit_place(group: usize) -> (usize, usize) {
    (group / 8 * 32 + group % 2 * 16, group % 8 / 2 * 2)
}

/// Block layout: a 4-bit scale and minimum for each of 16 groups, the 2-bit values, then one `f16` multiplier for the
/// scales and one for the minimums.
#[inline(always)]
fn q2_k(block: &[u8; 84], output: &mut [f32; 256]) {
    let (block_scale, block_minimum) = (half_at(block, 80), half_at(block, 82));
    for (group, output) in output.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let (scale, minimum) =
            (block_scale * f32::from(block[group] & 15), block_minimum * f32::from(block[group] >> 4));
        let (first, shift) = two_bit_place(group);
        let values = &block[16 + first..][..16];
        for index in 0..16 {
            output[index] = (i32::from(values[index]) >> shift & 3) as f32 * scale - minimum;
        }
    }
}

/// Block layout: each weight's high bit, each weight's two low bits, a 6-bit scale for each of 16
/// groups, then the block's scale.
#[inline(always)]
fn q3_k(block: &[u8; 110], output: &mut [f32; 256]) {
    let (scales, block_scale) = (&block[96..108], half_at(block, 108));
    for (group, output) in output.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let (low, high) = (scales[group % 8] >> (group / 8 * 4) & 15, scales[8 + group % 4] >> (group / 4 * 2) & 3);
        let scale = block_scale * (f32::from(low | high << 4) - 32.0);
        let (first, shift) = two_bit_place(group);
        let (values, third_bits) = (&block[32 + first..][..16], &block[group % 2 * 16..][..16]);
        for index in 0..16 {
            let value = i32::from(values[index]) >> shift & 3 | (i32::from(third_bits[index]) >> (group / 2) & 1) << 2;
            output[index] = (value - 4) as f32 * scale;
        }
    }
}

/// Q4_K and Q5_K blocks have the same header: one `f16` multiplier for the scales and one for the minimums, then 12
/// bytes that pack a 6-bit scale and minimum for each of 8 groups.
#[inline(always)]
fn groups_of_32(head: &[u8], values: &[u8], fifth_bits: &[u8], output: &mut [f32; 256]) {
    let (block_scale, block_minimum, packed) = (half_at(head, 0), half_at(head, 2), &head[4..16]);
    for (group, output) in output.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        let (scale, minimum) = if group < 4 {
            (packed[group] & 63, packed[group + 4] & 63)
        } else {
            (packed[group + 4] & 15 | packed[group - 4] >> 6 << 4, packed[group + 4] >> 4 | packed[group] >> 6 << 4)
        };
        let (scale, minimum) = (block_scale * f32::from(scale), block_minimum * f32::from(minimum));
        let (values, fifth_bits) = (&values[group / 2 * 32..][..32], &fifth_bits[..32]);
        for index in 0..32 {
            let value =
                i32::from(values[index]) >> (group % 2 * 4) & 15 | (i32::from(fifth_bits[index]) >> group & 1) << 4;
            output[index] = value as f32 * scale - minimum;
        }
    }
}

#[inline(always)]
fn q4_k(block: &[u8; 144], output: &mut [f32; 256]) {
    groups_of_32(block, &block[16..], &[0; 32], output);
}

#[inline(always)]
fn q5_k(block: &[u8; 176], output: &mut [f32; 256]) {
    groups_of_32(block, &block[48..], &block[16..48], output);
}

/// Block layout: each weight's four low bits, each weight's two high bits, an 8-bit scale for each of 16 groups, then
/// the block's scale.
#[inline(always)]
fn q6_k(block: &[u8; 210], output: &mut [f32; 256]) {
    let block_scale = half_at(block, 208);
    for (group, output) in output.as_chunks_mut::<16>().0.iter_mut().enumerate() {
        let scale = block_scale * f32::from(block[192 + group].cast_signed());
        let (first, shift) = two_bit_place(group);
        let (lows, highs) = (&block[group / 8 * 64 + group % 4 * 16..][..16], &block[128 + first..][..16]);
        for index in 0..16 {
            let value =
                i32::from(lows[index]) >> (group % 8 / 4 * 4) & 15 | (i32::from(highs[index]) >> shift & 3) << 4;
            output[index] = (value - 32) as f32 * scale;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::lanes::InstructionSet;

    #[derive(serde::Deserialize)]
    struct Case {
        ggml_type: u32,
        bytes: Vec<u8>,
        values: Vec<f32>,
    }

    #[test]
    fn every_format_matches_the_reference_implementation() {
        let cases: Vec<Case> = serde_json::from_str(include_str!("../../tests/reference/blocks.json")).unwrap();
        let kinds: Vec<_> = cases.iter().map(|case| TensorType::from_id(case.ggml_type).unwrap()).collect();
        assert_eq!(kinds, TensorType::ALL);
        for (Case { bytes, values, .. }, kind) in cases.iter().zip(kinds) {
            assert_eq!(kind.bytes_of(values.len()), Some(bytes.len()), "{kind:?}");
            for set in InstructionSet::available() {
                let mut output = vec![f32::NAN; values.len()];
                set.run(Dequantize { kind, bytes, output: &mut output });
                assert_eq!(&output, values, "{kind:?} on {set:?}");
            }
        }
    }
}
