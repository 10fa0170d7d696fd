//! The sizes of a transformer, whichever kind of file they were read from.

use crate::error::LoadError;

#[derive(Clone, Debug)]
pub(crate) struct Hyperparameters {
    pub(crate) layers: usize,
    pub(crate) width: usize,
    pub(crate) feed_forward: usize,
    pub(crate) heads: usize,
    /// The key and value heads, each shared by a group of query heads.
    pub(crate) kv_heads: usize,
    pub(crate) head_width: usize,
    pub(crate) vocabulary: usize,
    pub(crate) context: usize,
    pub(crate) epsilon: f32,
    pub(crate) rope_base: f32,
}

impl Hyperparameters {
    /// Rejects sizes that the kernels cannot handle. They work on 16 values at a time, and a Q8_0 block has 32.
    pub(crate) fn checked(self) -> Result<Self, LoadError> {
        let multiples = [
            ("hidden size", self.width, 32),
            ("feed-forward size", self.feed_forward, 32),
            ("head size", self.head_width, 16),
            ("number of key-value heads", self.kv_heads, 1),
            ("number of attention heads", self.heads, self.kv_heads),
            ("number of layers", self.layers, 1),
        ];
        for (what, size, unit) in multiples {
            if size == 0 || size > 1 << 24 || !size.is_multiple_of(unit) {
                return Err(LoadError::Unsupported(format!("a {what} of {size}")));
            }
        }
        if self.vocabulary < 16 {
            return Err(LoadError::Unsupported(format!("a vocabulary of {} tokens", self.vocabulary)));
        }
        Ok(self)
    }

    /// The RoPE frequency of each pair of a head's dimensions, in radians per position, before any scaling.
    pub(crate) fn frequencies(&self) -> Vec<f64> {
        let base = f64::from(self.rope_base);
        (0..self.head_width / 2).map(|pair| base.powf(-2.0 * pair as f64 / self.head_width as f64)).collect()
    }
}
