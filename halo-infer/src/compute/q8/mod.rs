//! Matrix products for Q8_0 weights, in 8-bit integers. They take any width and read the mapped file in place.

#[cfg(target_arch = "x86_64")]
mod x86;

use half::f16;

use super::lanes::{InstructionSet, LANES, Level, ROUNDER};
use crate::pool::Pool;

/// The number of weights in a block, which all share one scale.
const BLOCK: usize = 32;
/// The size of a block in the file: an `f16` scale, then the weights.
const BLOCK_BYTES: usize = 2 + BLOCK;

/// One block of one token's input.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Activation {
    /// Each `i32` packs four 8-bit values, which is the layout that the dot product instructions take.
    quads: [i32; BLOCK / 4],
    scale: f32,
    /// VNNI needs unsigned weights, so 128 is added to each. Adding this offset to the dot product cancels that.
    offset: i32,
}

/// Quantizes rows of `width` values, one row per token. The result is ordered by block: the first block of every token,
/// then the second block of every token, and so on.
pub(super) fn quantize(set: InstructionSet, pool: &Pool, input: &[f32], width: usize) -> Vec<Activation> {
    let tokens = input.len() / width;
    let mut blocks = vec![Activation::default(); input.len() / BLOCK];
    let fill = |block: usize, column: &mut [Activation]| {
        set.run(
            #[inline(always)]
            || {
                for (activation, row) in column.iter_mut().zip(input.chunks_exact(width)) {
                    *activation = quantize_block(&row.as_chunks().0[block]);
                }
            },
        );
    };
    if tokens < 8 {
        blocks.chunks_exact_mut(tokens).enumerate().for_each(|(block, column)| fill(block, column));
    } else {
        pool.for_rows(&mut blocks, tokens, fill);
    }
    blocks
}

#[inline(always)]
fn quantize_block(values: &[f32; BLOCK]) -> Activation {
    // Non-negative floats sort in the same order as their bits, and an integer maximum can be vectorized.
    let mut largest = 0;
    for value in values {
        largest = largest.max(value.abs().to_bits());
    }
    let scale = f32::from_bits(largest) / 127.0;
    let inverse = if scale.is_normal() { 1.0 / scale } else { 0.0 };
    let mut bytes = [0i8; BLOCK];
    let mut sum = 0;
    for (byte, value) in bytes.iter_mut().zip(values) {
        *byte = (value * inverse + ROUNDER).to_bits() as i8;
        sum += i32::from(*byte);
    }
    // SAFETY: both are 32 bytes of plain integers.
    let quads = unsafe { std::mem::transmute::<[i8; BLOCK], [i32; BLOCK / 4]>(bytes) };
    Activation { quads, scale, offset: -128 * sum }
}

/// Adds the products of 16 rows of weights with each token to that token's entry in `sums`.
pub(super) fn multiply(set: InstructionSet, panel: &[u8], input: &[Activation], sums: &mut [[f32; LANES]]) {
    let stride = input.len() / sums.len() * BLOCK_BYTES;
    assert_eq!(Some(panel.len()), stride.checked_mul(LANES));
    match set.level() {
        Level::Baseline => multiply_portably(panel, stride, input, sums),
        // SAFETY: `set` proves that the processor has these instructions, and the panel holds 16 rows
        // of `stride` bytes.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { x86::multiply_avx2(panel.as_ptr(), stride, input, sums) },
        // SAFETY: likewise.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { x86::multiply_avx512(panel.as_ptr(), stride, input, sums) },
    }
}

/// Written so that the compiler can vectorize each block's dot product, as with NEON on Arm.
fn multiply_portably(panel: &[u8], stride: usize, input: &[Activation], sums: &mut [[f32; LANES]]) {
    for (row, blocks) in panel.chunks_exact(stride).enumerate() {
        for (block, tokens) in blocks.as_chunks::<BLOCK_BYTES>().0.iter().zip(input.chunks_exact(sums.len())) {
            let [low, high, weights @ ..] = block;
            let scale = f16::from_le_bytes([*low, *high]).to_f32();
            for (token, sums) in tokens.iter().zip(&mut *sums) {
                let values = token.quads.map(i32::to_ne_bytes);
                let mut dot = 0;
                for (weight, value) in weights.iter().zip(values.as_flattened()) {
                    dot += i32::from(weight.cast_signed()) * i32::from(value.cast_signed());
                }
                sums[row] += dot as f32 * (scale * token.scale);
            }
        }
    }
}
