//! Checks Halo source and lowers it to the typed IR. It takes text and returns data: no I/O.

pub mod ir;
mod number;

pub use number::{Number, NumberError};
