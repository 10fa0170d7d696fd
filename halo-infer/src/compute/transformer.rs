//! The layers of the model, and one pass through them for the new tokens of several sequences.

use llguidance::toktrie::SimpleVob;

use super::attention::{Attend, KvCache, Query};
use super::lanes::{InstructionSet, LANES, exp};
use super::matrix::{Matrix, PANEL};
use crate::error::LoadError;
use crate::gguf::Gguf;
use crate::hyperparameters::Hyperparameters;
use crate::pool::{Disjoint, Pool};

/// The most tokens of one sequence that a single attention task handles.
const TOKENS_PER_TASK: usize = 6;

pub(crate) struct Transformer {
    shape: Hyperparameters,
    embedding: Matrix,
    layers: Vec<Layer>,
    final_norm: Vec<f32>,
    head: Matrix,
    /// The RoPE frequency of each pair of a head's dimensions, in radians per position.
    frequencies: Vec<f64>,
    set: InstructionSet,
    pool: Pool,
    scratch: Scratch,
}

struct Layer {
    attention_norm: Vec<f32>,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    feed_forward_norm: Vec<f32>,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

/// Buffers kept between passes. Each holds a row for every token.
#[derive(Default)]
struct Scratch {
    hidden: Vec<f32>,
    normed: Vec<f32>,
    change: Vec<f32>,
    queries: Vec<f32>,
    keys: Vec<f32>,
    values: Vec<f32>,
    gates: Vec<f32>,
    ups: Vec<f32>,
    logits: Vec<f32>,
}

/// Tokens to append to one sequence.
pub(crate) struct Chunk<'a> {
    pub(crate) tokens: &'a [u32],
    pub(crate) cache: &'a mut KvCache,
    /// The tokens that may follow this chunk, or `None` if no logits are needed.
    pub(crate) candidates: Option<&'a SimpleVob>,
}

impl Transformer {
    pub(crate) fn load(file: &Gguf, threads: usize) -> Result<Self, LoadError> {
        let (shape, set) = (file.shape()?, InstructionSet::best());
        let Hyperparameters { width, feed_forward, vocabulary, head_width, .. } = shape;
        let (query_width, kv_width) = (shape.heads * head_width, shape.kv_heads * head_width);
        let matrix = |name: &str, rows, columns| {
            file.weights(name, &[rows, columns]).map(|weights| Matrix::new(weights, rows, columns))
        };
        let vector = |name: &str, len| {
            let matrix = Matrix::new(file.weights(name, &[len])?, 1, len);
            let mut values = vec![0.0; len];
            matrix.read_rows(set, 0, &mut values);
            Ok::<_, LoadError>(values)
        };
        let layer = |index: usize| {
            let name = |part: &str| format!("blk.{index}.{part}.weight");
            Ok(Layer {
                attention_norm: vector(&name("attn_norm"), width)?,
                query: matrix(&name("attn_q"), query_width, width)?,
                key: matrix(&name("attn_k"), kv_width, width)?,
                value: matrix(&name("attn_v"), kv_width, width)?,
                output: matrix(&name("attn_output"), width, query_width)?,
                feed_forward_norm: vector(&name("ffn_norm"), width)?,
                gate: matrix(&name("ffn_gate"), feed_forward, width)?,
                up: matrix(&name("ffn_up"), feed_forward, width)?,
                down: matrix(&name("ffn_down"), width, feed_forward)?,
            })
        };
        let layers = (0..shape.layers).map(layer).collect::<Result<_, LoadError>>()?;
        let mut frequencies = shape.frequencies();
        if file.has("rope_freqs.weight") {
            for (frequency, slowdown) in frequencies.iter_mut().zip(vector("rope_freqs.weight", head_width / 2)?) {
                *frequency /= f64::from(slowdown);
            }
        }
        let head = if file.has("output.weight") { "output.weight" } else { "token_embd.weight" };
        Ok(Self {
            embedding: matrix("token_embd.weight", vocabulary, width)?,
            layers,
            final_norm: vector("output_norm.weight", width)?,
            head: matrix(head, vocabulary, width)?,
            frequencies,
            set,
            pool: Pool::new(threads),
            scratch: Scratch::default(),
            shape,
        })
    }

    pub(crate) fn shape(&self) -> &Hyperparameters {
        &self.shape
    }

    pub(crate) fn cache_bytes_per_token(&self) -> usize {
        KvCache::bytes_per_token(&self.shape)
    }

    /// Runs each chunk through the model and appends it to its KV cache. Returns a row of logits for each chunk that
    /// has candidates. Only the logits of the candidates are valid.
    pub(crate) fn forward(&mut self, chunks: &mut [Chunk]) -> impl Iterator<Item = &[f32]> + use<'_> {
        let Self { ref shape, ref pool, set, .. } = *self;
        let Scratch { hidden, normed, change, queries, keys, values, gates, ups, logits } = &mut self.scratch;
        let mut rotations = Vec::new();
        hidden.clear();
        for chunk in &mut *chunks {
            for (position, &token) in (chunk.cache.len()..).zip(chunk.tokens) {
                let row = hidden.len();
                hidden.resize(row + shape.width, 0.0);
                self.embedding.read_rows(set, token as usize, &mut hidden[row..]);
                rotations.extend(self.frequencies.iter().map(|frequency| {
                    let (sine, cosine) = (position as f64 * frequency).sin_cos();
                    [cosine as f32, sine as f32]
                }));
            }
            chunk.cache.grow(shape, chunk.tokens.len());
        }
        change.clear();
        change.resize(hidden.len(), 0.0);

        for (index, layer) in self.layers.iter().enumerate() {
            add_and_normalize(set, pool, hidden, change, &layer.attention_norm, shape.epsilon, normed);
            layer.query.multiply(set, pool, normed, queries);
            layer.key.multiply(set, pool, normed, keys);
            layer.value.multiply(set, pool, normed, values);
            rotate(set, pool, queries, shape.heads, shape.head_width, &rotations);
            rotate(set, pool, keys, shape.kv_heads, shape.head_width, &rotations);
            cache_keys_and_values(shape, index, chunks, keys, values);
            attend(set, pool, shape, index, chunks, queries);
            layer.output.multiply(set, pool, queries, change);

            add_and_normalize(set, pool, hidden, change, &layer.feed_forward_norm, shape.epsilon, normed);
            layer.gate.multiply(set, pool, normed, gates);
            layer.up.multiply(set, pool, normed, ups);
            apply_gates(set, pool, ups, gates, shape.feed_forward);
            layer.down.multiply(set, pool, ups, change);
        }
        add_and_normalize(set, pool, hidden, change, &self.final_norm, shape.epsilon, normed);

        // The output head is the largest matrix, so compute only the panels that hold a candidate. Under a grammar
        // there are often only a few.
        let mut wanted = SimpleVob::alloc(shape.vocabulary);
        let mut end = 0;
        hidden.clear();
        for chunk in &*chunks {
            end += chunk.tokens.len() * shape.width;
            if let Some(candidates) = chunk.candidates {
                hidden.extend_from_slice(&normed[end - shape.width..end]);
                candidates.iter_set_entries(|token| wanted.allow_token((token / PANEL) as u32));
            }
        }
        self.head.multiply_panels(set, pool, hidden, logits, &|panel| wanted.get(panel));
        logits.chunks_exact(shape.vocabulary)
    }
}

/// Adds `change` to `hidden`, and writes the RMS-normalized sum to `normed`.
fn add_and_normalize(
    set: InstructionSet,
    pool: &Pool,
    hidden: &mut [f32],
    change: &[f32],
    weights: &[f32],
    epsilon: f32,
    normed: &mut Vec<f32>,
) {
    let width = weights.len();
    normed.resize(hidden.len(), 0.0);
    let normed = Disjoint::new(normed);
    pool.for_rows(hidden, width, |token, hidden| {
        // SAFETY: each token is run once, and owns its row.
        let normed = unsafe { normed.part(token * width, width) };
        set.run(
            #[inline(always)]
            || {
                for (value, change) in hidden.iter_mut().zip(&change[token * width..]) {
                    *value += change;
                }
                let mut squares = [0.0; LANES];
                for values in hidden.as_chunks::<LANES>().0 {
                    for (square, value) in squares.iter_mut().zip(values) {
                        *square += value * value;
                    }
                }
                let scale = (squares.iter().sum::<f32>() / width as f32 + epsilon).sqrt().recip();
                for ((normed, value), weight) in normed.iter_mut().zip(&*hidden).zip(weights) {
                    *normed = value * scale * weight;
                }
            },
        );
    });
}

/// Applies rotary position encoding (RoPE) to adjacent pairs of dimensions, which is how GGUF orders them.
fn rotate(
    set: InstructionSet,
    pool: &Pool,
    vectors: &mut [f32],
    heads: usize,
    head_width: usize,
    rotations: &[[f32; 2]],
) {
    pool.for_rows(vectors, heads * head_width, |token, row| {
        let rotations = &rotations[token * head_width / 2..][..head_width / 2];
        set.run(
            #[inline(always)]
            || {
                for head in row.chunks_exact_mut(head_width) {
                    for (pair, [cosine, sine]) in head.as_chunks_mut().0.iter_mut().zip(rotations) {
                        let [x, y] = *pair;
                        *pair = [x * cosine - y * sine, x * sine + y * cosine];
                    }
                }
            },
        );
    });
}

fn cache_keys_and_values(shape: &Hyperparameters, layer: usize, chunks: &mut [Chunk], keys: &[f32], values: &[f32]) {
    let width = shape.kv_heads * shape.head_width;
    let mut rows = keys.chunks_exact(width).zip(values.chunks_exact(width));
    for chunk in chunks {
        let end = chunk.cache.len();
        for (position, (keys, values)) in (end - chunk.tokens.len()..end).zip(&mut rows) {
            chunk.cache.store(shape, layer, position, keys, values);
        }
    }
}

/// Replaces each query with the result of attending over its sequence's KV cache.
fn attend(
    set: InstructionSet,
    pool: &Pool,
    shape: &Hyperparameters,
    layer: usize,
    chunks: &[Chunk],
    queries: &mut [f32],
) {
    let mut vectors = queries.chunks_exact_mut(shape.head_width);
    // The tasks are sorted by head below, so that a thread keeps reading the same part of the KV cache.
    let mut tasks: Vec<(usize, &KvCache, Vec<Query>)> = Vec::new();
    for chunk in chunks {
        let start = chunk.cache.len() - chunk.tokens.len();
        for token in 0..chunk.tokens.len() {
            if token % TOKENS_PER_TASK == 0 {
                tasks.extend((0..shape.kv_heads).map(|head| (head, &*chunk.cache, Vec::new())));
            }
            let newest = tasks.len() - shape.kv_heads;
            for (_, _, queries) in &mut tasks[newest..] {
                let group = vectors.by_ref().take(shape.heads / shape.kv_heads);
                queries.extend(group.map(|vector| Query { vector, visible: start + token + 1 }));
            }
        }
    }
    tasks.sort_by_key(|&(head, ..)| head);
    pool.for_rows(&mut tasks, 1, |_, task| {
        let (head, cache, ref mut queries) = task[0];
        set.run(Attend { shape, cache, layer, head, queries });
    });
}

/// Multiplies each value by the SiLU of its gate.
fn apply_gates(set: InstructionSet, pool: &Pool, values: &mut [f32], gates: &[f32], width: usize) {
    pool.for_rows(values, width, |token, values| {
        set.run(
            #[inline(always)]
            || {
                for (value, gate) in values.iter_mut().zip(&gates[token * width..]) {
                    *value *= gate / (1.0 + exp(-gate));
                }
            },
        );
    });
}
