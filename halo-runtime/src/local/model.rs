//! A loaded model, and the two things that it can be asked: to score the next token, and to write.

use super::compute::Transformer;
use super::files::Gguf;
use super::filling::Baselines;
use super::generation::{Generation, Order, Update};
use super::grammar::Grammars;
use super::problem::Problem;
use super::scheduler::{ACTIVE_BYTES, Scheduler};
use super::sequence::{Context, Purpose, Read, Sequence};
use super::tokenizer::{Tokenizer, Turn};
use llguidance::toktrie::SimpleVob;
use std::path::Path;
use std::sync::{Arc, mpsc};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

pub(super) struct Model {
    pub(super) tokenizer: Arc<Tokenizer>,
    pub(super) grammars: Grammars,
    pub(super) context: usize,
    pub(super) baselines: Baselines,
    scheduler: mpsc::Sender<Vec<Sequence>>,
    /// A permit for each token whose memory may be held outside the scheduler.
    room: Semaphore,
    most_room: u32,
}

/// Text that the scheduler is writing. Dropping it cancels the work.
pub(super) struct Writing(UnboundedReceiver<Update>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scores {
    Wanted,
    Unwanted,
}

impl Model {
    pub(super) fn load(path: &Path, threads: usize) -> Result<Self, Problem> {
        let in_file = |problem| Problem::InFile { path: path.into(), problem };
        let file = Gguf::open(path).map_err(in_file)?;
        let transformer = Transformer::load(&file, threads).map_err(in_file)?;
        let shape = transformer.shape().clone();
        let most_room = (ACTIVE_BYTES / transformer.memory_per_token().max(1)).max(1) as u32;
        let tokenizer = Arc::new(Tokenizer::load(&file, path, shape.vocabulary).map_err(in_file)?);
        let (sender, requests) = mpsc::channel();
        let scheduler = Scheduler::new(transformer, tokenizer.clone());
        std::thread::Builder::new()
            .name("halo-model".into())
            .spawn(move || scheduler.run(&requests))
            .map_err(|_| Problem::Stopped)?;
        Ok(Self {
            grammars: Grammars::new(tokenizer.env())?,
            tokenizer,
            context: shape.context,
            baselines: Baselines::default(),
            scheduler: sender,
            room: Semaphore::new(most_room as usize),
            most_room,
        })
    }

    /// The tokens of a prompt that fits the context.
    pub(super) fn encode(&self, turns: Vec<Turn>) -> Result<Vec<u32>, Problem> {
        let context = self.context;
        // Counting the tokens of a huge prompt would take long, and could not change the outcome.
        let bytes: usize = turns.iter().map(|turn| turn.content.len()).sum();
        if bytes / self.tokenizer.trie().max_token_len().max(1) > context {
            return Err(Problem::PromptTooLong { tokens: None, context });
        }
        let prompt = self.tokenizer.encode(turns)?;
        if prompt.len() > context {
            return Err(Problem::PromptTooLong { tokens: Some(prompt.len()), context });
        }
        Ok(prompt)
    }

    /// Waits until the memory of this many more tokens can be held.
    pub(super) async fn reserve(&self, tokens: usize) -> Result<SemaphorePermit<'_>, Problem> {
        let tokens = u32::try_from(tokens).unwrap_or(u32::MAX).min(self.most_room);
        self.room.acquire_many(tokens).await.map_err(|_| Problem::Stopped)
    }

    /// Puts the rest of each context through the model, in one pass if they are short.
    pub(super) async fn read(
        &self,
        contexts: Vec<Context>,
        prompt_len: usize,
        scores: Scores,
    ) -> Result<Vec<Read>, Problem> {
        if contexts.iter().any(|context| context.tokens.len() > self.context) {
            return Err(Problem::ContextFull(self.context));
        }
        let vocabulary = self.tokenizer.trie().vocab_size();
        let submit = |context| {
            let (answer, read) = oneshot::channel();
            let candidates = (scores == Scores::Wanted).then(|| SimpleVob::alloc_ones(vocabulary));
            (Sequence::new(context, prompt_len, Purpose::Read { candidates, answer: Some(answer) }), read)
        };
        let (sequences, answers): (Vec<_>, Vec<_>) = contexts.into_iter().map(submit).unzip();
        self.scheduler.send(sequences).map_err(|_| Problem::Stopped)?;
        let mut reads = Vec::new();
        for answer in answers {
            reads.push(answer.await.map_err(|_| Problem::Stopped)?);
        }
        if reads.iter().any(|read| read.next.iter().any(|score| score.is_nan())) {
            return Err(Problem::NoScores);
        }
        Ok(reads)
    }

    pub(super) fn write(&self, mut context: Context, order: Order) -> Result<Writing, Problem> {
        let (sender, updates) = unbounded_channel();
        let prompt_len = order.limits.prompt_len;
        let generation = Generation::start(order, &mut context, sender, &self.tokenizer);
        let sequence = Sequence::new(context, prompt_len, Purpose::Write(Box::new(generation)));
        self.scheduler.send(vec![sequence]).map_err(|_| Problem::Stopped)?;
        Ok(Writing(updates))
    }
}

impl Writing {
    /// Gives the context with all that was written.
    pub(super) async fn finish(mut self, mut on_tokens: impl FnMut(&[u32])) -> Result<Context, Problem> {
        loop {
            match self.0.recv().await.ok_or(Problem::Stopped)? {
                Update::Tokens(tokens) => on_tokens(&tokens),
                Update::Ended(ending) => return ending,
            }
        }
    }
}
