//! Scores a fixed set of continuations against each other.
//!
//! A small model favours some options regardless of its input. So each option is also scored for a
//! content-free input, and that baseline is subtracted (contextual calibration: Zhao et al. 2021).

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use halo_infer::{Context, Error, Logits, Scored, common_prefix_len};
use tokio::sync::OnceCell;

use super::model::Model;
use super::session::PromptSession;
use crate::mutex::lock;

/// Options that share a prefix are not scored any further once their log-probability is this far below the best.
const MARGIN: f32 = 3.0;
/// How many baselines are cached. Each one holds a prompt's KV cache, and a call needs up to three.
const MAX_BASELINES: usize = 9;

pub(super) struct Options {
    spellings: Vec<Vec<u32>>,
}

/// For each option, the log-probability of each of its tokens, as far as they were scored. A token that
/// does not distinguish the option from any other counts as certain, with a log-probability of 0.
#[derive(Clone)]
pub(super) struct Weights(Vec<Vec<f32>>);

/// A group of options whose first `depth` tokens are the same.
struct Fork {
    lead: usize,
    members: Vec<usize>,
    depth: usize,
}

impl Options {
    pub(super) fn new(model: &Model, spellings: impl IntoIterator<Item = String>) -> Self {
        Self { spellings: spellings.into_iter().map(|spelling| model.tokenizer.plain(&spelling)).collect() }
    }

    /// Scores the options as continuations of each of `leads`. With a baseline, options that fall `MARGIN` behind are
    /// pruned. Without one, every option is scored until it differs from all the others.
    pub(super) async fn weigh(
        &self,
        session: &mut PromptSession<'_>,
        leads: &[String],
        baseline: Option<&Weights>,
    ) -> Result<Vec<Weights>, Error> {
        let (model, everyone) = (session.model, Vec::from_iter(0..self.spellings.len()));
        let mut weights = vec![Weights(vec![Vec::new(); everyone.len()]); leads.len()];
        let shared = self.shared(&everyone);
        let starts: Vec<_> = leads.iter().map(|lead| [&model.tokenizer.plain(lead), shared].concat()).collect();
        let mut reads = session.after(&starts).await?;
        let mut forks =
            Vec::from_iter((0..leads.len()).map(|lead| Fork { lead, members: everyone.clone(), depth: shared.len() }));
        while !forks.is_empty() {
            let mut deeper = Vec::new();
            for (fork, read) in forks.iter().zip(&reads) {
                deeper.extend(self.split(fork, read, &mut weights[fork.lead]));
            }
            if let Some(baseline) = baseline {
                let scores: Vec<_> = weights.iter().map(|weights| weights.calibrated(baseline)).collect();
                deeper.retain(|(fork, _)| {
                    scores[fork.lead].iter().all(|other| scores[fork.lead][fork.members[0]] > other - MARGIN)
                });
            }
            let contexts;
            (forks, contexts) = deeper.into_iter().unzip();
            reads = model.score(contexts, 0, Logits::Wanted).await?;
        }
        Ok(weights)
    }

    /// Records the score of each member's next token, and returns the groups that still share a prefix after it.
    fn split(&self, fork: &Fork, read: &Scored, weights: &mut Weights) -> Vec<(Fork, Context)> {
        let mut groups = BTreeMap::<u32, Vec<usize>>::new();
        for &option in &fork.members {
            if let Some(&token) = self.spellings[option].get(fork.depth) {
                weights.0[option].resize(fork.depth, 0.0);
                weights.0[option].push(read.next[token as usize]);
                groups.entry(token).or_default().push(option);
            }
        }
        let onward = groups.into_values().filter(|members| members.len() > 1).map(|members| {
            let shared = self.shared(&members);
            let mut context = read.context.clone();
            context.tokens.extend(&shared[fork.depth..]);
            (Fork { lead: fork.lead, depth: shared.len(), members }, context)
        });
        onward.collect()
    }

    /// The tokens that all of these options start with.
    fn shared(&self, members: &[usize]) -> &[u32] {
        let spellings = members.iter().map(|option| &self.spellings[*option][..]);
        spellings.reduce(|shared, spelling| &shared[..common_prefix_len(shared, spelling)]).unwrap_or_default()
    }
}

impl Weights {
    /// The log-probability of each option, as the model gave it.
    pub(super) fn raw(&self) -> Vec<f32> {
        self.0.iter().map(|tokens| tokens.iter().sum()).collect()
    }

    pub(super) fn calibrated(&self, baseline: &Self) -> Vec<f32> {
        let options = self.0.iter().zip(&baseline.0);
        options.map(|(tokens, usual)| tokens.iter().zip(usual).map(|(token, usual)| token - usual).sum()).collect()
    }

    /// The sum of `all`, each multiplied by `factor`.
    pub(super) fn blend(all: &[Self], factor: f32) -> Self {
        let mut sum = Vec::<Vec<f32>>::new();
        for Self(options) in all {
            sum.resize(options.len(), Vec::new());
            for (sum, tokens) in sum.iter_mut().zip(options) {
                sum.resize(tokens.len(), 0.0);
                sum.iter_mut().zip(tokens).for_each(|(sum, token)| *sum += factor * token);
            }
        }
        Self(sum)
    }
}

/// The model's scores for a prompt with a content-free input.
pub(super) struct Baseline {
    /// The context of that prompt. Real prompts of the same kind share its prefix up to the input, and so reuse it.
    pub(super) context: Context,
    /// One for each question that the prompt asks.
    pub(super) weights: Vec<Weights>,
}

type Slot = Arc<OnceCell<Arc<Baseline>>>;

/// An LRU cache of baselines, keyed by prompt, most recent first. The rows of a batch share the same baselines.
#[derive(Default)]
pub(super) struct Baselines(Mutex<VecDeque<(Vec<u32>, Slot)>>);

impl Baselines {
    pub(super) async fn get(
        &self,
        prompt: &[u32],
        measure: impl Future<Output = Result<Baseline, Error>>,
    ) -> Result<Arc<Baseline>, Error> {
        let slot = {
            let mut slots = lock(&self.0);
            let known = slots.iter().position(|(known, _)| known == prompt).and_then(|index| slots.remove(index));
            let entry = known.unwrap_or_else(|| (prompt.to_vec(), Slot::default()));
            let slot = entry.1.clone();
            slots.push_front(entry);
            slots.truncate(MAX_BASELINES);
            slot
        };
        slot.get_or_try_init(|| async { measure.await.map(Arc::new) }).await.cloned()
    }
}
