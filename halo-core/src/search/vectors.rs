//! Arithmetic on embeddings, and the compact form that SQLite stores: an `f32` scale, and a signed byte for each number.

const SCALE_BYTES: usize = 4;
/// What a query's numbers are multiplied by. Both vectors have unit length, so no sum of products overflows an `i32`.
const PROBE_SCALE: f32 = 16384.0;
/// Products are summed in blocks of a fixed size, which the compiler turns into vector instructions.
const LANES: usize = 32;

/// The vector at unit length, or `None` if it has no direction or is not finite.
pub fn unit(vector: &[f32]) -> Option<Vec<f32>> {
    let length = dot(vector, vector).sqrt();
    length.is_normal().then(|| vector.iter().map(|number| number / length).collect())
}

pub fn dot(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

pub fn quantize(vector: &[f32]) -> Vec<u8> {
    let scale = vector.iter().fold(0.0, |largest: f32, number| largest.max(number.abs())) / f32::from(i8::MAX);
    let bytes = vector.iter().map(|number| ((number / scale).round() as i8).cast_unsigned());
    scale.to_le_bytes().into_iter().chain(bytes).collect()
}

/// `None` if the bytes are not a vector of this dimension.
fn parts(stored: &[u8], dimension: usize) -> Option<(f32, &[u8])> {
    let (scale, bytes) = stored.split_first_chunk::<SCALE_BYTES>()?;
    Some((f32::from_le_bytes(*scale), bytes)).filter(|(scale, _)| scale.is_finite() && bytes.len() == dimension)
}

pub fn dequantize(stored: &[u8], dimension: usize) -> Option<Vec<f32>> {
    let (scale, bytes) = parts(stored, dimension)?;
    Some(bytes.iter().map(|byte| f32::from(byte.cast_signed()) * scale).collect())
}

/// A query's vector, in the form that is quickest to compare with stored ones.
pub struct Probe(Vec<i16>);

impl Probe {
    pub fn new(query: &[f32]) -> Self {
        Self(query.iter().map(|number| (number * PROBE_SCALE).round() as i16).collect())
    }

    /// The cosine, or `None` if the bytes are not a vector of the query's dimension.
    pub fn similarity(&self, stored: &[u8]) -> Option<f32> {
        let (scale, bytes) = parts(stored, self.0.len())?;
        let ((ours, our_rest), (theirs, their_rest)) = (self.0.as_chunks::<LANES>(), bytes.as_chunks::<LANES>());
        let blocks = ours.iter().zip(theirs).map(|(ours, theirs)| sum_of_products(ours, theirs));
        Some(blocks.fold(sum_of_products(our_rest, their_rest), i32::wrapping_add) as f32 * scale / PROBE_SCALE)
    }
}

#[inline]
fn sum_of_products(query: &[i16], stored: &[u8]) -> i32 {
    query.iter().zip(stored).map(|(a, b)| i32::from(*a) * i32::from(b.cast_signed())).fold(0, i32::wrapping_add)
}
