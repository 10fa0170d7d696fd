//! The forward pass of a BERT-family model, in which every token of a window attends to all the others.

use super::attention::{Attend, KvCache, Query};
use super::lanes::{InstructionSet, exp, sum_of};
use super::linear::{Linear, Rounded};
use crate::error::LoadError;
use crate::hyperparameters::Hyperparameters;
use crate::pool::{Disjoint, Pool};
use crate::tensors::TensorFile;

const WORDS: &str = "embeddings.word_embeddings.weight";
/// A checkpoint with a task's head puts one of these before the names of the encoder's tensors.
const PREFIXES: [&str; 2] = ["bert.", "roberta."];

pub(crate) struct Bert {
    shape: Hyperparameters,
    set: InstructionSet,
    /// The table of words is read in place, because it is most of a multilingual model and few rows are ever used.
    file: TensorFile,
    words: String,
    /// The embedding of each position, with that of the first token type added.
    positions: Vec<Vec<f32>>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    query_key_value: Linear,
    attention_output: Linear,
    attention_norm: Norm,
    up: Linear,
    down: Linear,
    output_norm: Norm,
}

struct Norm {
    weights: Vec<f32>,
    biases: Vec<f32>,
    epsilon: f32,
}

struct Loader<'a> {
    file: &'a TensorFile,
    prefix: &'a str,
    shape: &'a Hyperparameters,
}

impl Loader<'_> {
    fn vector(&self, name: &str, len: usize) -> Result<Vec<f32>, LoadError> {
        Ok(self.file.shaped(&format!("{}{name}", self.prefix), &[len])?.row(0))
    }

    fn norm(&self, name: &str) -> Result<Norm, LoadError> {
        // Checkpoints that came from TensorFlow have the second names.
        let part = |usual: &str, older: &str| {
            let read = |part| self.vector(&format!("{name}.LayerNorm.{part}"), self.shape.width);
            read(usual).or_else(|error| read(older).map_err(|_| error))
        };
        Ok(Norm { weights: part("weight", "gamma")?, biases: part("bias", "beta")?, epsilon: self.shape.epsilon })
    }

    /// Stacks the named layers, each of `rows` outputs, into one.
    fn linear(&self, names: &[String], rows: usize, columns: usize) -> Result<Linear, LoadError> {
        let (mut matrices, mut biases) = (Vec::new(), Vec::new());
        for name in names {
            matrices.push(self.file.shaped(&format!("{}{name}.weight", self.prefix), &[rows, columns])?);
            biases.extend(self.vector(&format!("{name}.bias"), rows)?);
        }
        Ok(Linear::new(biases, columns, |row| matrices[row / rows].row(row % rows)))
    }

    fn layer(&self, index: usize) -> Result<Layer, LoadError> {
        let name = |part: &str| format!("encoder.layer.{index}.{part}");
        let Hyperparameters { width, feed_forward, .. } = *self.shape;
        let projections = ["attention.self.query", "attention.self.key", "attention.self.value"].map(name);
        Ok(Layer {
            query_key_value: self.linear(&projections, width, width)?,
            attention_output: self.linear(&[name("attention.output.dense")], width, width)?,
            attention_norm: self.norm(&name("attention.output"))?,
            up: self.linear(&[name("intermediate.dense")], feed_forward, width)?,
            down: self.linear(&[name("output.dense")], width, feed_forward)?,
            output_norm: self.norm(&name("output"))?,
        })
    }
}

impl Bert {
    /// A window's first token gets the row `first_position` of the table of positions.
    pub(crate) fn load(
        file: TensorFile,
        shape: Hyperparameters,
        first_position: usize,
        token_types: usize,
    ) -> Result<Self, LoadError> {
        let prefix = PREFIXES.into_iter().find(|prefix| file.get(&format!("{prefix}{WORDS}")).is_some());
        let loader = Loader { file: &file, prefix: prefix.unwrap_or_default(), shape: &shape };
        let table = |name: &str, rows| file.shaped(&format!("{}{name}", loader.prefix), &[rows, shape.width]);
        table(WORDS, shape.vocabulary)?;
        let token_type = table("embeddings.token_type_embeddings.weight", token_types.max(1))?.row(0);
        let places = table("embeddings.position_embeddings.weight", shape.context)?;
        let position = |row| places.row(row).iter().zip(&token_type).map(|(place, kind)| place + kind).collect();
        Ok(Self {
            positions: (first_position..shape.context).map(position).collect(),
            norm: loader.norm("embeddings")?,
            layers: (0..shape.layers).map(|index| loader.layer(index)).collect::<Result<_, _>>()?,
            words: format!("{}{WORDS}", loader.prefix),
            set: InstructionSet::best(),
            shape,
            file,
        })
    }

    /// Gives each token's input vector. The window must fit the table of positions.
    pub(crate) fn look_up(&self, window: &[u32]) -> Result<Vec<f32>, LoadError> {
        let words = self.file.shaped(&self.words, &[self.shape.vocabulary, self.shape.width])?;
        let mut states = Vec::with_capacity(window.len() * self.shape.width);
        for (&token, position) in window.iter().zip(&self.positions) {
            if token as usize >= self.shape.vocabulary {
                return Err(LoadError::Damaged("its tokenizer has more tokens than its weights".into()));
            }
            states.extend(words.row(token as usize).iter().zip(position).map(|(word, place)| word + place));
        }
        Ok(states)
    }

    /// Takes windows from [`Bert::look_up`], and gives their last hidden states, one window after the other.
    pub(crate) fn forward(&self, pool: &Pool, windows: &[&[f32]]) -> Vec<f32> {
        let Hyperparameters { width, feed_forward, .. } = self.shape;
        let on = (self.set, pool);
        let (mut states, mut input) = (windows.concat(), Rounded::default());
        let (mut projected, mut inner, mut change) = (Vec::new(), Vec::new(), Vec::new());
        let mut attended = vec![0.0; states.len()];
        input.fill(
            on,
            &mut states,
            width,
            #[inline(always)]
            |_, state| self.norm.apply(state),
        );
        for layer in &self.layers {
            layer.query_key_value.apply(on, &input, &mut projected);
            self.attend(pool, windows, &projected, &mut attended);
            input.fill(on, &mut attended, width, |_, _| {});
            layer.attention_output.apply(on, &input, &mut change);
            layer.attention_norm.add_and_apply(on, &mut states, &change, &mut input);
            layer.up.apply(on, &input, &mut inner);
            input.fill(
                on,
                &mut inner,
                feed_forward,
                #[inline(always)]
                |_, row| {
                    for value in row {
                        *value = gelu(*value);
                    }
                },
            );
            layer.down.apply(on, &input, &mut change);
            layer.output_norm.add_and_apply(on, &mut states, &change, &mut input);
        }
        states
    }

    /// `projected` holds each token's query, key and value. Each head of each window is a task.
    fn attend(&self, pool: &Pool, windows: &[&[f32]], projected: &[f32], output: &mut [f32]) {
        let Hyperparameters { width, heads, head_width, .. } = self.shape;
        let one_head = &Hyperparameters { layers: 1, kv_heads: 1, ..self.shape };
        let output = Disjoint::new(output);
        pool.run(windows.len() * heads, &|task| {
            let (window, column) = (task / heads, task % heads * head_width);
            let first = windows[..window].iter().map(|earlier| earlier.len() / width).sum::<usize>();
            let visible = windows[window].len() / width;
            let (mut cache, mut queries) = (KvCache::default(), Vec::with_capacity(visible));
            cache.grow(one_head, visible);
            for token in first..first + visible {
                let part = |index: usize| &projected[(3 * token + index) * width + column..][..head_width];
                cache.store(one_head, 0, token - first, part(1), part(2));
                // SAFETY: this head of this token belongs to this task alone.
                let vector = unsafe { output.part(token * width + column, head_width) };
                vector.copy_from_slice(part(0));
                queries.push(Query { vector, visible });
            }
            self.set.run(Attend { shape: one_head, cache: &cache, layer: 0, head: 0, queries: &mut queries });
        });
    }
}

impl Norm {
    #[inline(always)]
    fn apply(&self, state: &mut [f32]) {
        let count = state.len() as f32;
        let mean = sum_of(state, |value| value) / count;
        let scale = (sum_of(state, |value| (value - mean) * (value - mean)) / count + self.epsilon).sqrt().recip();
        for ((value, weight), bias) in state.iter_mut().zip(&self.weights).zip(&self.biases) {
            *value = (*value - mean) * scale * weight + bias;
        }
    }

    /// Adds `change` to `states`, normalizes them, and rounds them into the next layer's `input`.
    fn add_and_apply(&self, on: (InstructionSet, &Pool), states: &mut [f32], change: &[f32], input: &mut Rounded) {
        let width = self.weights.len();
        input.fill(
            on,
            states,
            width,
            #[inline(always)]
            |token, state| {
                for (value, change) in state.iter_mut().zip(&change[token * width..]) {
                    *value += change;
                }
                self.apply(state);
            },
        );
    }
}

/// `x` times the normal distribution's cumulative probability, by formula 26.2.17 of Abramowitz and Stegun.
#[inline(always)]
fn gelu(x: f32) -> f32 {
    const DENSITY_AT_ZERO: f32 = 0.398_942_3;
    // Further out the tail is nothing, and would become subnormal, which is slow.
    let distance = x.abs().min(8.0);
    let t = 1.0 / (1.0 + 0.231_641_9 * distance);
    let series = t * (0.319_381_53 + t * (-0.356_563_78 + t * (1.781_477_9 + t * (-1.821_256 + t * 1.330_274_4))));
    let tail = DENSITY_AT_ZERO * exp(-0.5 * distance * distance) * series;
    x * if x < 0.0 { tail } else { 1.0 - tail }
}
