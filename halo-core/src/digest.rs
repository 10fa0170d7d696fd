//! The digests that identify programs, rows, requests and questions. They are stored, so they may never change.

use sha2::{Digest as _, Sha256};

/// The first half of a SHA-256.
pub type Digest = [u8; 16];

#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Digest {
        let whole = self.0.finalize();
        std::array::from_fn(|index| whole[index])
    }

    /// Each part's length is hashed too, so that `["ab", "c"]` and `["a", "bc"]` differ.
    pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Digest {
        let mut hasher = Self::default();
        for part in parts {
            hasher.add(&(part.len() as u64).to_le_bytes());
            hasher.add(part);
        }
        hasher.finish()
    }
}
