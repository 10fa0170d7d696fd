//! A sentence encoder: a BERT-family model in the layout of sentence-transformers, which turns texts into vectors.
//!
//! A text's vectors are the same to the bit, whatever the number of threads and whatever else is being encoded.

mod settings;
mod windows;
mod worker;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, mpsc};

use xxhash_rust::xxh3::xxh3_128;

use crate::compute::Bert;
use crate::error::{Error, LoadError};
use crate::tensors::TensorFile;
use crate::vocabulary::read_text;
use settings::{Pooling, TOKENIZER};
pub use settings::{SMALL_FILES, Settings, WEIGHTS, pooling_file};
use windows::Splitter;
use worker::{GROUP_TOKENS, Job};

pub struct Encoder {
    model: Arc<Bert>,
    splitter: Splitter,
    pooling: Pooling,
    dimension: usize,
    fingerprint: String,
    jobs: mpsc::Sender<Job>,
    threads: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Encoded {
    /// The unit vector of the whole text.
    pub sentence: Vec<f32>,
    /// The byte range of each token in the text. Special tokens are left out.
    pub spans: Vec<Range<usize>>,
    /// The last hidden state of each of those tokens, one after the other.
    pub vectors: Vec<f32>,
}

impl Encoder {
    pub fn load(folder: &Path, threads: usize) -> Result<Self, Error> {
        let settings = Settings::read(folder)?;
        let tokenizer = read_text(&folder.join(TOKENIZER))?.replace('\r', "");
        let splitter = Splitter::new(&tokenizer, &settings)?;
        let weights = TensorFile::open(&folder.join(WEIGHTS))?;
        let parts = [weights.bytes(), tokenizer.as_bytes(), settings.summary().as_bytes()].map(xxh3_128);
        let fingerprint = format!("{:032x}", xxh3_128(parts.map(u128::to_le_bytes).as_flattened()));

        let Settings { shape, first_position, token_types, pooling, .. } = settings;
        let (dimension, threads) = (shape.width, threads.max(1));
        let model = Arc::new(Bert::load(weights, shape, first_position, token_types)?);
        let ((jobs, waiting), served) = (mpsc::channel(), model.clone());
        std::thread::Builder::new()
            .name("halo-encoder".into())
            .spawn(move || worker::serve(&served, threads, &waiting))
            .map_err(|_| Error::Stopped)?;
        Ok(Self { model, splitter, pooling, dimension, fingerprint, jobs, threads })
    }

    /// The length of every vector.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// A digest of the weights, the tokenizer and the pooling. Vectors can be compared only if it is the same.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Gives a unit vector for each text, and blocks until it has them. A text that is longer than the model's window is
    /// read in several, and pooled over all of them.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        Ok(self.read(texts, false)?.into_iter().map(|text| text.sentence).collect())
    }

    /// Like [`Encoder::embed`], with the vector of each token as well.
    pub fn encode(&self, texts: &[&str]) -> Result<Vec<Encoded>, Error> {
        self.read(texts, true)
    }

    /// Tokenizes the next texts while the worker runs the earlier ones.
    fn read(&self, texts: &[&str], keeps_tokens: bool) -> Result<Vec<Encoded>, Error> {
        let (mut results, mut waiting, mut waiting_tokens) = (Vec::with_capacity(texts.len()), VecDeque::new(), 0);
        let collect = |results: &mut Vec<Encoded>, (text, answer): (usize, mpsc::Receiver<Vec<f32>>)| {
            let states = answer.recv().map_err(|_| Error::Stopped)?;
            let (result, tokens) = (&mut results[text], states.len() / self.dimension);
            self.pool(&mut result.sentence, &states);
            if keeps_tokens {
                let own = self.splitter.own_tokens(tokens);
                result.vectors.extend(&states[own.start * self.dimension..own.end * self.dimension]);
            }
            Ok::<_, Error>(tokens)
        };
        for (index, text) in texts.iter().enumerate() {
            let (spans, windows) = self.splitter.split(text)?;
            let spans = if keeps_tokens { spans } else { Vec::new() };
            let vectors = Vec::with_capacity(spans.len() * self.dimension);
            results.push(Encoded { sentence: Vec::new(), spans, vectors });
            for window in windows {
                let (answer, answered) = mpsc::channel();
                let job = Job { tokens: window.len(), input: self.model.look_up(&window)?, answer };
                self.jobs.send(job).map_err(|_| Error::Stopped)?;
                waiting.push_back((index, answered));
                waiting_tokens += window.len();
                // This bounds the call's memory, and how long it holds up another call.
                while waiting_tokens > 8 * GROUP_TOKENS * self.threads
                    && let Some(oldest) = waiting.pop_front()
                {
                    waiting_tokens -= collect(&mut results, oldest)?;
                }
            }
        }
        for window in waiting {
            collect(&mut results, window)?;
        }
        results.iter_mut().try_for_each(|result| normalize(&mut result.sentence))?;
        Ok(results)
    }

    /// Adds one window to `pooled`, which is empty before a text's first.
    fn pool(&self, pooled: &mut Vec<f32>, states: &[f32]) {
        let start = if let Pooling::Max = self.pooling { f32::NEG_INFINITY } else { 0.0 };
        pooled.resize(self.dimension, start);
        for state in states.chunks_exact(self.dimension) {
            // The first token counts once for each token of its window, so a longer window weighs more.
            let state = if let Pooling::FirstToken = self.pooling { states } else { state };
            for (pooled, value) in pooled.iter_mut().zip(state) {
                *pooled = if let Pooling::Max = self.pooling { pooled.max(*value) } else { *pooled + value };
            }
        }
    }
}

fn normalize(vector: &mut [f32]) -> Result<(), LoadError> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    if !length.is_normal() {
        return Err(LoadError::Damaged("its weights give a text no vector".into()));
    }
    vector.iter_mut().for_each(|value| *value /= length);
    Ok(())
}
