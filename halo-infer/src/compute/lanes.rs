//! SIMD vectors of sixteen floats, using the widest instructions that the processor supports.
//!
//! Code that is inlined into a [`Kernel`] is compiled once for each instruction set and chosen at
//! run time, so a plain `cargo install` needs no `target-cpu` flag.

use half::f16;
use half::slice::HalfFloatSliceExt;

pub(crate) const LANES: usize = 16;

/// Proof that this processor has an instruction set. Its field is private to this file, and only
/// [`InstructionSet::available`] fills it, so safe code cannot select instructions that would fault.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InstructionSet(Level);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Level {
    /// Whatever the compiler may assume, which on 64-bit Arm includes NEON.
    Baseline,
    /// With FMA and F16C.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// With VNNI, the 8-bit dot product.
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl InstructionSet {
    /// The instruction sets that this processor supports, from the slowest to the fastest.
    pub(super) fn available() -> Vec<Self> {
        #[allow(unused_mut)]
        let mut sets = vec![Self(Level::Baseline)];
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") {
                sets.push(Self(Level::Avx2));
                if has!("avx512f") && has!("avx512bw") && has!("avx512vl") && has!("avx512vnni") {
                    sets.push(Self(Level::Avx512));
                }
            }
        }
        sets
    }

    pub(crate) fn best() -> Self {
        Self::available().pop().unwrap_or(Self(Level::Baseline))
    }

    pub(super) fn level(self) -> Level {
        self.0
    }

    #[inline(always)]
    pub(crate) fn run(self, kernel: impl Kernel) {
        match self.0 {
            Level::Baseline => kernel.run::<[f32; LANES]>(),
            // SAFETY: `available` found these instructions.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::with_avx2(kernel) },
            // SAFETY: likewise.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { x86::with_avx512(kernel) },
        }
    }
}

/// Code that is compiled once for each instruction set. `run` and everything it calls must be `#[inline(always)]`, or
/// they are compiled without the wider instructions.
pub(crate) trait Kernel {
    fn run<L: Lanes>(self);
}

/// A closure is a kernel whose loops are left to the compiler to vectorize.
impl<F: FnMut()> Kernel for F {
    #[inline(always)]
    fn run<L: Lanes>(mut self) {
        self();
    }
}

pub(crate) trait Lanes: Copy {
    /// How many vectors of this type fit in the processor's registers at once.
    const REGISTERS: usize;

    fn zero() -> Self;
    fn load(values: &[f32; LANES]) -> Self;
    fn widen(values: &[f16; LANES]) -> Self;
    fn widen_one(value: f16) -> f32;
    fn from_bytes(values: [u8; LANES]) -> Self;
    /// `self + left * right`, lane by lane.
    fn add_product(self, left: Self, right: Self) -> Self;
    /// `self + values * factor`
    fn add_scaled(self, values: Self, factor: f32) -> Self;
    fn to_array(self) -> [f32; LANES];

    /// Sixteen 32-bit lanes, each of which holds a sum or a pair of 16-bit integers.
    type Integers: Copy;

    fn load_integers(values: &[i32; LANES]) -> Self::Integers;
    /// Adds the dot product of each lane's pair with `factors`, which is a pair too. The sums must not overflow.
    fn add_pair_products(sums: Self::Integers, pairs: Self::Integers, factors: i32) -> Self::Integers;
    fn from_integers(sums: Self::Integers) -> Self;
}

impl Lanes for [f32; LANES] {
    const REGISTERS: usize = 4;

    #[inline(always)]
    fn zero() -> Self {
        [0.0; LANES]
    }

    #[inline(always)]
    fn widen(values: &[f16; LANES]) -> Self {
        let mut wide = [0.0; LANES];
        values.convert_to_f32_slice(&mut wide);
        wide
    }

    #[inline(always)]
    fn widen_one(value: f16) -> f32 {
        value.to_f32()
    }

    #[inline(always)]
    fn from_bytes(values: [u8; LANES]) -> Self {
        values.map(f32::from)
    }

    #[inline(always)]
    fn load(values: &[f32; LANES]) -> Self {
        *values
    }

    #[inline(always)]
    fn add_product(self, left: Self, right: Self) -> Self {
        std::array::from_fn(|lane| self[lane] + left[lane] * right[lane])
    }

    #[inline(always)]
    fn add_scaled(self, values: Self, factor: f32) -> Self {
        std::array::from_fn(|lane| self[lane] + values[lane] * factor)
    }

    #[inline(always)]
    fn to_array(self) -> [f32; LANES] {
        self
    }

    type Integers = [i32; LANES];

    #[inline(always)]
    fn load_integers(values: &[i32; LANES]) -> Self::Integers {
        *values
    }

    #[inline(always)]
    fn add_pair_products(mut sums: Self::Integers, pairs: Self::Integers, factors: i32) -> Self::Integers {
        for lane in 0..LANES {
            let low = i32::from(pairs[lane] as i16) * i32::from(factors as i16);
            sums[lane] += low + (pairs[lane] >> 16) * (factors >> 16);
        }
        sums
    }

    #[inline(always)]
    fn from_integers(sums: Self::Integers) -> Self {
        sums.map(|sum| sum as f32)
    }
}

/// 1.5 × 2²³. Adding it to a small float leaves the nearest integer in the low bits of the result, which rounds without
/// needing a particular instruction set.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// `e^x` to within a few units in the last place. Unlike `f32::exp`, it can be vectorized.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    let x = x.clamp(-80.0, 80.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let r = x - twos * LN_2_HIGH - twos * LN_2_LOW;
    let tail = 1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * tail));
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

/// Sums `term` of each value, lane by lane, so that the order is fixed and the loop can still be vectorized.
#[inline(always)]
pub(super) fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let mut totals = [0.0; LANES];
    for line in values.as_chunks::<LANES>().0 {
        for lane in 0..LANES {
            totals[lane] += term(line[lane]);
        }
    }
    totals.into_iter().sum()
}

/// The types here are private, so their methods are reached only through the two functions that
/// enable their instructions. That is what makes each `unsafe` block sound.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{Kernel, LANES, Lanes, f16};
    use std::arch::x86_64::*;
    use std::mem::transmute;

    #[target_feature(enable = "avx2,fma,f16c")]
    pub(super) fn with_avx2(kernel: impl Kernel) {
        kernel.run::<Avx2>();
    }

    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
    pub(super) fn with_avx512(kernel: impl Kernel) {
        kernel.run::<Avx512>();
    }

    #[derive(Clone, Copy)]
    struct Avx2([__m256; 2]);

    impl Lanes for Avx2 {
        const REGISTERS: usize = 8;

        #[inline(always)]
        fn zero() -> Self {
            unsafe { Self([_mm256_setzero_ps(); 2]) }
        }

        #[inline(always)]
        fn widen(values: &[f16; LANES]) -> Self {
            unsafe {
                let [low, high] = transmute::<[f16; LANES], [__m128i; 2]>(*values);
                Self([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
            }
        }

        #[inline(always)]
        fn widen_one(value: f16) -> f32 {
            unsafe { _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(value.to_bits().into()))) }
        }

        #[inline(always)]
        fn from_bytes(values: [u8; LANES]) -> Self {
            unsafe {
                let low = transmute::<[u8; LANES], __m128i>(values);
                let high = _mm_unpackhi_epi64(low, low);
                Self([_mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(low)), _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(high))])
            }
        }

        #[inline(always)]
        fn load(values: &[f32; LANES]) -> Self {
            unsafe { Self(transmute::<[f32; LANES], [__m256; 2]>(*values)) }
        }

        #[inline(always)]
        fn add_product(self, Self(left): Self, Self(right): Self) -> Self {
            unsafe {
                Self([_mm256_fmadd_ps(left[0], right[0], self.0[0]), _mm256_fmadd_ps(left[1], right[1], self.0[1])])
            }
        }

        #[inline(always)]
        fn add_scaled(self, Self(values): Self, factor: f32) -> Self {
            unsafe {
                let factor = _mm256_set1_ps(factor);
                Self([_mm256_fmadd_ps(values[0], factor, self.0[0]), _mm256_fmadd_ps(values[1], factor, self.0[1])])
            }
        }

        #[inline(always)]
        fn to_array(self) -> [f32; LANES] {
            unsafe { transmute(self.0) }
        }

        type Integers = [__m256i; 2];

        #[inline(always)]
        fn load_integers(values: &[i32; LANES]) -> Self::Integers {
            unsafe { transmute(*values) }
        }

        #[inline(always)]
        fn add_pair_products(sums: Self::Integers, pairs: Self::Integers, factors: i32) -> Self::Integers {
            unsafe {
                let factors = _mm256_set1_epi32(factors);
                [
                    _mm256_add_epi32(sums[0], _mm256_madd_epi16(pairs[0], factors)),
                    _mm256_add_epi32(sums[1], _mm256_madd_epi16(pairs[1], factors)),
                ]
            }
        }

        #[inline(always)]
        fn from_integers([low, high]: Self::Integers) -> Self {
            unsafe { Self([_mm256_cvtepi32_ps(low), _mm256_cvtepi32_ps(high)]) }
        }
    }

    #[derive(Clone, Copy)]
    struct Avx512(__m512);

    impl Lanes for Avx512 {
        const REGISTERS: usize = 32;

        #[inline(always)]
        fn zero() -> Self {
            unsafe { Self(_mm512_setzero_ps()) }
        }

        #[inline(always)]
        fn widen(values: &[f16; LANES]) -> Self {
            unsafe { Self(_mm512_cvtph_ps(transmute::<[f16; LANES], __m256i>(*values))) }
        }

        /// AVX-512F includes F16C.
        #[inline(always)]
        fn widen_one(value: f16) -> f32 {
            Avx2::widen_one(value)
        }

        #[inline(always)]
        fn from_bytes(values: [u8; LANES]) -> Self {
            unsafe { Self(_mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(transmute::<[u8; LANES], __m128i>(values)))) }
        }

        #[inline(always)]
        fn load(values: &[f32; LANES]) -> Self {
            unsafe { Self(transmute::<[f32; LANES], __m512>(*values)) }
        }

        #[inline(always)]
        fn add_product(self, left: Self, right: Self) -> Self {
            unsafe { Self(_mm512_fmadd_ps(left.0, right.0, self.0)) }
        }

        #[inline(always)]
        fn add_scaled(self, values: Self, factor: f32) -> Self {
            unsafe { Self(_mm512_fmadd_ps(values.0, _mm512_set1_ps(factor), self.0)) }
        }

        #[inline(always)]
        fn to_array(self) -> [f32; LANES] {
            unsafe { transmute(self.0) }
        }

        type Integers = __m512i;

        #[inline(always)]
        fn load_integers(values: &[i32; LANES]) -> Self::Integers {
            unsafe { transmute(*values) }
        }

        /// This is the saturating instruction, because the compiler splits the wrapping one into two slower ones.
        #[inline(always)]
        fn add_pair_products(sums: Self::Integers, pairs: Self::Integers, factors: i32) -> Self::Integers {
            unsafe { _mm512_dpwssds_epi32(sums, pairs, _mm512_set1_epi32(factors)) }
        }

        #[inline(always)]
        fn from_integers(sums: Self::Integers) -> Self {
            unsafe { Self(_mm512_cvtepi32_ps(sums)) }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_matches_the_library() {
        for x in (-8000..8000).map(|step| step as f32 / 100.0) {
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 1e-6, "at {x}");
        }
    }
}
