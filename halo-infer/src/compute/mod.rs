//! The forward pass of a Llama-family model (`transformer`) and of a BERT-family one (`bert`), on the CPU.
//!
//! A token's result depends only on its own sequence. Every sum runs in one fixed order, so the
//! number of threads, the other requests in a batch and the prefix cache never change an answer.

// The compiler unrolls index loops over a constant range into registers, but leaves zipped iterators on the stack.
#![allow(clippy::needless_range_loop)]

mod attention;
mod bert;
mod dequantize;
mod lanes;
mod linear;
mod matrix;
mod q8;
mod transformer;

pub(crate) use attention::KvCache;
pub(crate) use bert::Bert;
pub(crate) use lanes::{InstructionSet, Kernel, LANES, Lanes, exp};
pub(crate) use transformer::{Chunk, Transformer};
