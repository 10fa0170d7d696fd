//! The parts of the `Index` tool that do not depend on where it is stored: chunks, keywords, vectors and ranking.

mod chunks;
mod keywords;
mod ranking;
mod vectors;

pub use self::chunks::{Chunk, Place, chunks_of, split};
pub use self::keywords::keywords;
pub use self::ranking::{Candidate, KeywordMatches, MOST_MATCHES, rank};
pub use self::vectors::{Probe, dequantize, dot, quantize, unit};

/// How many hits a search gives when it has no `limit`.
pub const DEFAULT_LIMIT: usize = 5;
pub const MAX_LIMIT: usize = 1000;
