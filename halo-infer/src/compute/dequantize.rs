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
            TensorType::Q4_0 => each_block!(bytes, output, q4_0::<L>),
            TensorType::Q4_1 => each_block!(bytes, output, q4_1::<L>),
            TensorType::Q5_0 => each_block!(bytes, output, q5_0::<L>),
            TensorType::Q5_1 => each_block!(bytes, output, q5_1::<L>),
            TensorType::Q8_0 => each_block!(bytes, output, q8_0::<L>),
            TensorType::Q2K => each_block!(bytes, output, q2_k::<L>),
            TensorType::Q3K => each_block!(bytes, output, q3_k::<L>),
            TensorType::Q4K => each_block!(bytes, output, q4_k::<L>),
            TensorType::Q5K => each_block!(bytes, output, q5_k::<L>),
            TensorType::Q6K => each_block!(bytes, output, q6_k::<L>),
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
fn half_at<L: Lanes>(block: &[u8], at: usize) -> f32 {
    L::widen_one(f16::from_le_bytes([block[at], block[at + 1]]))
}

/// The small integers of 16 weights, one in each byte. They are unpacked eight at a time, in 64-bit words.
#[derive(Clone, Copy)]
struct Quants([u64; 2]);

/// The lowest bit of each byte of a word.
const ONES: u64 = u64::from_ne_bytes([1; 8]);

impl Quants {
    /// From each of the 16 bytes at `first`, the `width` bits that start at bit `shift`.
    #[inline(always)]
    fn read(block: &[u8], first: usize, shift: usize, width: usize) -> Self {
        let (words, mask) = (block[first..][..LANES].as_chunks().0, ONES * ((1 << width) - 1));
        Self([u64::from_le_bytes(words[0]) >> shift & mask, u64::from_le_bytes(words[1]) >> shift & mask])
    }

    /// From each of the 16 bits at `first`, a zero or a one.
    #[inline(always)]
    fn read_bits(block: &[u8], first: usize) -> Self {
        // Byte `n` of the word keeps bit `n`, and adding 127 carries that bit, if it is set, to the top.
        let spread = |bits: u8| (((u64::from(bits) * ONES) & 0x8040_2010_0804_0201) + 127 * ONES) >> 7 & ONES;
        Self([spread(block[first]), spread(block[first + 1])])
    }

    #[inline(always)]
    fn with_high_bits(self, high: Self, shift: usize) -> Self {
        Self([self.0[0] | high.0[0] << shift, self.0[1] | high.0[1] << shift])
    }

    /// Writes `quant * scale + offset` as the 16 weights of this group of the block.
    #[inline(always)]
    fn write<L: Lanes>(self, scale: f32, offset: f32, output: &mut [f32], group: usize) {
        let quants = L::from_bytes((u128::from(self.0[0]) | u128::from(self.0[1]) << 64).to_le_bytes());
        output.as_chunks_mut().0[group] = L::load(&[offset; LANES]).add_scaled(quants, scale).to_array();
    }
}

/// A scale, then 16 bytes whose low halves are the first 16 weights and whose high halves are the rest.
#[inline(always)]
fn q4_0<L: Lanes>(block: &[u8; 18], output: &mut [f32; 32]) {
    let scale = half_at::<L>(block, 0);
    for group in 0..2 {
        Quants::read(block, 2, 4 * group, 4).write::<L>(scale, -8.0 * scale, output, group);
    }
}

/// Like Q4_0, with an offset after the scale.
#[inline(always)]
fn q4_1<L: Lanes>(block: &[u8; 20], output: &mut [f32; 32]) {
    let (scale, offset) = (half_at::<L>(block, 0), half_at::<L>(block, 2));
    for group in 0..2 {
        Quants::read(block, 4, 4 * group, 4).write::<L>(scale, offset, output, group);
    }
}

/// Like Q4_0, with a fifth bit for each weight after the scale.
#[inline(always)]
fn q5_0<L: Lanes>(block: &[u8; 22], output: &mut [f32; 32]) {
    let scale = half_at::<L>(block, 0);
    for group in 0..2 {
        let quants = Quants::read(block, 6, 4 * group, 4).with_high_bits(Quants::read_bits(block, 2 + 2 * group), 4);
        quants.write::<L>(scale, -16.0 * scale, output, group);
    }
}

/// Like Q5_0, with an offset after the scale.
#[inline(always)]
fn q5_1<L: Lanes>(block: &[u8; 24], output: &mut [f32; 32]) {
    let (scale, offset) = (half_at::<L>(block, 0), half_at::<L>(block, 2));
    for group in 0..2 {
        let quants = Quants::read(block, 8, 4 * group, 4).with_high_bits(Quants::read_bits(block, 4 + 2 * group), 4);
        quants.write::<L>(scale, offset, output, group);
    }
}

/// A scale, then a signed byte for each weight.
#[inline(always)]
fn q8_0<L: Lanes>(block: &[u8; 34], output: &mut [f32; 32]) {
    let scale = half_at::<L>(block, 0);
    for index in 0..32 {
        output[index] = f32::from(block[2 + index].cast_signed()) * scale;
    }
}

/// Runs the body for each of a K-quant's 16 groups. Written out, each group's shifts and offsets are constants.
macro_rules! each_group {
    ($group:ident => $body:block) => {
        each_group!($group => $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($group:ident => $body:block, $($number:literal)*) => {
        $({
            let $group: usize = $number;
            $body
        })*
    };
}

/// Two bits for each weight of a group, from the 64 bytes at `first`.
#[inline(always)]
fn two_bits(block: &[u8], first: usize, group: usize) -> Quants {
    Quants::read(block, first + group / 8 * 32 + group % 2 * 16, group % 8 / 2 * 2, 2)
}

/// One bit for each weight of a group, from the 32 bytes at `first`.
#[inline(always)]
fn one_bit(block: &[u8], first: usize, group: usize) -> Quants {
    Quants::read(block, first + group % 2 * 16, group / 2, 1)
}

/// A 4-bit scale and minimum for each group, the 2-bit weights, and then the block's scales for those two.
#[inline(always)]
fn q2_k<L: Lanes>(block: &[u8; 84], output: &mut [f32; 256]) {
    let (block_scale, block_minimum) = (half_at::<L>(block, 80), half_at::<L>(block, 82));
    each_group!(group => {
        let (scale, minimum) = (f32::from(block[group] & 15), f32::from(block[group] >> 4));
        two_bits(block, 16, group).write::<L>(block_scale * scale, -block_minimum * minimum, output, group);
    });
}

/// The weights' third bits, their two low bits, a 6-bit scale for each group, and then the block's scale.
#[inline(always)]
fn q3_k<L: Lanes>(block: &[u8; 110], output: &mut [f32; 256]) {
    let (scales, block_scale) = (&block[96..108], half_at::<L>(block, 108));
    each_group!(group => {
        let (low, high) = (scales[group % 8] >> (group / 8 * 4) & 15, scales[8 + group % 4] >> (group / 4 * 2) & 3);
        let scale = block_scale * (f32::from(low | high << 4) - 32.0);
        let quants = two_bits(block, 32, group).with_high_bits(one_bit(block, 0, group), 2);
        quants.write::<L>(scale, -4.0 * scale, output, group);
    });
}

/// Q4_K and Q5_K start alike: the block's two scales, then a 6-bit scale and minimum for each pair of groups.
#[inline(always)]
fn scale_and_offset<L: Lanes>(block: &[u8], group: usize) -> (f32, f32) {
    let (packed, pair) = (&block[4..16], group / 2);
    let (scale, minimum) = if pair < 4 {
        (packed[pair] & 63, packed[pair + 4] & 63)
    } else {
        (packed[pair + 4] & 15 | packed[pair - 4] >> 6 << 4, packed[pair + 4] >> 4 | packed[pair] >> 6 << 4)
    };
    (half_at::<L>(block, 0) * f32::from(scale), -half_at::<L>(block, 2) * f32::from(minimum))
}

/// Four bits for each weight of a group of Q4_K or Q5_K, from the 128 bytes at `first`.
#[inline(always)]
fn four_bits(block: &[u8], first: usize, group: usize) -> Quants {
    Quants::read(block, first + group / 4 * 32 + group % 2 * 16, group / 2 % 2 * 4, 4)
}

#[inline(always)]
fn q4_k<L: Lanes>(block: &[u8; 144], output: &mut [f32; 256]) {
    each_group!(group => {
        let (scale, offset) = scale_and_offset::<L>(block, group);
        four_bits(block, 16, group).write::<L>(scale, offset, output, group);
    });
}

#[inline(always)]
fn q5_k<L: Lanes>(block: &[u8; 176], output: &mut [f32; 256]) {
    each_group!(group => {
        let (scale, offset) = scale_and_offset::<L>(block, group);
        four_bits(block, 48, group).with_high_bits(one_bit(block, 16, group), 4).write::<L>(scale, offset, output, group);
    });
}

/// The weights' four low bits, their two high bits, a signed 8-bit scale for each group, and then the block's scale.
#[inline(always)]
fn q6_k<L: Lanes>(block: &[u8; 210], output: &mut [f32; 256]) {
    let block_scale = half_at::<L>(block, 208);
    each_group!(group => {
        let scale = block_scale * f32::from(block[192 + group].cast_signed());
        let low = Quants::read(block, group / 8 * 64 + group % 4 * 16, group % 8 / 4 * 4, 4);
        low.with_high_bits(two_bits(block, 128, group), 4).write::<L>(scale, -32.0 * scale, output, group);
    });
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
