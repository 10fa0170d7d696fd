//! The forward pass of a Llama-family model, on the CPU, over weights mapped from a GGUF file.
//!
//! A token's result depends only on the tokens before it. Every sum runs in one fixed order, so the
//! number of threads, the other requests in a batch and the prefix cache never change an answer.

// The compiler unrolls index loops over a constant range into registers, but leaves zipped iterators on the stack.
#![allow(clippy::needless_range_loop)]

mod attention;
mod dequantize;
mod lanes;
mod matrix;
mod q8;
mod transformer;

pub(crate) use attention::KvCache;
pub(crate) use transformer::{Chunk, Transformer};
