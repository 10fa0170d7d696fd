//! The Q8_0 kernels for AVX2 and AVX-512. Their results are bit-identical.
//!
//! One block from each of 16 rows is transposed in registers, so that each lane holds a row and no sum
//! across lanes is needed. The transposed block is then multiplied with every token of the batch.

use std::arch::x86_64::*;

use super::{Activation, BLOCK_BYTES};
use crate::compute::lanes::LANES;

/// Reading sixteen rows side by side defeats the hardware prefetcher, so each block prefetches its share of the next
/// panel (the next 16 rows). A prefetch past the end of the file is harmless.
#[inline]
#[target_feature(enable = "sse")]
fn prefetch_next_panel(panel: *const u8, stride: usize, block: usize) {
    let share = panel.wrapping_add(LANES * (stride + block * BLOCK_BYTES));
    for line in 0..(LANES * BLOCK_BYTES).div_ceil(64) {
        _mm_prefetch::<_MM_HINT_T1>(share.wrapping_add(line * 64).cast());
    }
}

/// Loads the `f16` scale of one block from each of eight consecutive rows.
#[inline(always)]
unsafe fn eight_scales(first: *const u8, stride: usize) -> __m128i {
    // SAFETY: the caller's rows are in bounds.
    unsafe {
        let at = |row: usize| first.add(row * stride).cast::<i16>().read_unaligned();
        _mm_setr_epi16(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7))
    }
}

/// Transposes four vectors as 4 × 4 matrices of 32-bit values, in each 128 bits separately.
macro_rules! transpose {
    ($rows:expr, $low32:ident, $high32:ident, $low64:ident, $high64:ident) => {{
        let [a, b, c, d] = $rows;
        let (ab0, ab1, cd0, cd1) = ($low32(a, b), $high32(a, b), $low32(c, d), $high32(c, d));
        [$low64(ab0, cd0), $high64(ab0, cd0), $low64(ab1, cd1), $high64(ab1, cd1)]
    }};
}

/// # Safety
/// The processor must support the enabled target features. `panel` must point at 16 rows of `stride` bytes, and each
/// row must have as many blocks as `input` has for one token.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub(super) unsafe fn multiply_avx512(panel: *const u8, stride: usize, input: &[Activation], sums: &mut [[f32; LANES]]) {
    for (block, tokens) in input.chunks_exact(sums.len()).enumerate() {
        prefetch_next_panel(panel, stride, block);
        // SAFETY: this block of each of the 16 rows lies in the panel.
        let (weights, scales) = unsafe {
            let first = panel.add(block * BLOCK_BYTES);
            let row = |row: usize| _mm256_loadu_si256(first.add(row * stride + 2).cast());
            let pair = |at| _mm512_inserti64x4::<1>(_mm512_castsi256_si512(row(at)), row(at + 4));
            let eight_rows = |at| {
                let rows = [pair(at), pair(at + 1), pair(at + 2), pair(at + 3)];
                transpose!(
                    rows,
                    _mm512_unpacklo_epi32,
                    _mm512_unpackhi_epi32,
                    _mm512_unpacklo_epi64,
                    _mm512_unpackhi_epi64
                )
            };
            let (top, bottom) = (eight_rows(0), eight_rows(8));
            let unsigned = |signed| _mm512_xor_si512(signed, _mm512_set1_epi8(i8::MIN));
            let mut weights = [_mm512_setzero_si512(); 8];
            for quad in 0..4 {
                weights[quad] = unsigned(_mm512_shuffle_i32x4::<0b10_00_10_00>(top[quad], bottom[quad]));
                weights[quad + 4] = unsigned(_mm512_shuffle_i32x4::<0b11_01_11_01>(top[quad], bottom[quad]));
            }
            let scales = _mm256_set_m128i(eight_scales(first.add(8 * stride), stride), eight_scales(first, stride));
            (weights, _mm512_cvtph_ps(scales))
        };
        // Each dot product instruction depends on the previous one, so four tokens are interleaved to hide the latency.
        let (groups, rest) = tokens.as_chunks::<4>();
        let (group_sums, rest_sums) = sums.as_chunks_mut::<4>();
        for (group, sums) in groups.iter().zip(group_sums) {
            accumulate_avx512(&weights, scales, group, sums);
        }
        for (token, sum) in rest.iter().zip(rest_sums) {
            accumulate_avx512(&weights, scales, std::array::from_ref(token), std::array::from_mut(sum));
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
fn accumulate_avx512<const N: usize>(
    weights: &[__m512i; 8],
    scales: __m512,
    tokens: &[Activation; N],
    sums: &mut [[f32; LANES]; N],
) {
    let mut dots = [_mm512_setzero_si512(); N];
    for token in 0..N {
        dots[token] = _mm512_set1_epi32(tokens[token].offset);
    }
    for quad in 0..8 {
        for token in 0..N {
            dots[token] = _mm512_dpbusd_epi32(dots[token], weights[quad], _mm512_set1_epi32(tokens[token].quads[quad]));
        }
    }
    for token in 0..N {
        let scales = _mm512_mul_ps(scales, _mm512_set1_ps(tokens[token].scale));
        let sum = sums[token].as_mut_ptr();
        // SAFETY: a sum is 16 floats.
        unsafe {
            _mm512_storeu_ps(sum, _mm512_fmadd_ps(_mm512_cvtepi32_ps(dots[token]), scales, _mm512_loadu_ps(sum)))
        };
    }
}

/// # Safety
/// The processor must support the enabled target features. `panel` must point at 16 rows of `stride` bytes, and each
/// row must have as many blocks as `input` has for one token.
#[target_feature(enable = "avx2,fma,f16c")]
pub(super) unsafe fn multiply_avx2(panel: *const u8, stride: usize, input: &[Activation], sums: &mut [[f32; LANES]]) {
    for (block, tokens) in input.chunks_exact(sums.len()).enumerate() {
        prefetch_next_panel(panel, stride, block);
        for first_row in [0, 8] {
            // SAFETY: this block of each of the eight rows lies in the panel.
            let (weights, scales) = unsafe {
                let first = panel.add(first_row * stride + block * BLOCK_BYTES);
                let four_quads = |byte: usize| {
                    let row = |row: usize| first.add(row * stride + 2 + byte).cast();
                    let pair = |at| _mm256_loadu2_m128i(row(at + 4), row(at));
                    let rows = [pair(0), pair(1), pair(2), pair(3)];
                    transpose!(
                        rows,
                        _mm256_unpacklo_epi32,
                        _mm256_unpackhi_epi32,
                        _mm256_unpacklo_epi64,
                        _mm256_unpackhi_epi64
                    )
                };
                ([four_quads(0), four_quads(16)], _mm256_cvtph_ps(eight_scales(first, stride)))
            };
            for (token, sum) in tokens.iter().zip(&mut *sums) {
                let mut dot = _mm256_setzero_si256();
                for quad in 0..8 {
                    let weights = weights[quad / 4][quad % 4];
                    // `maddubs` needs one unsigned operand, so the signs of the weights are moved onto the input.
                    let signed = _mm256_sign_epi8(_mm256_set1_epi32(token.quads[quad]), weights);
                    let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(weights), signed);
                    dot = _mm256_add_epi32(dot, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
                }
                let scales = _mm256_mul_ps(scales, _mm256_set1_ps(token.scale));
                let sum = sum[first_row..].as_mut_ptr();
                // SAFETY: eight floats follow `first_row`.
                unsafe {
                    _mm256_storeu_ps(sum, _mm256_fmadd_ps(_mm256_cvtepi32_ps(dot), scales, _mm256_loadu_ps(sum)))
                };
            }
        }
    }
}
