//! A loaded model and its two operations: scoring the next token, and generating text.

use std::path::Path;
use std::sync::{Arc, mpsc};

use llguidance::toktrie::SimpleVob;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use crate::compute::Transformer;
use crate::context::{Context, Scored};
use crate::error::Error;
use crate::generation::{Generation, GenerationOptions, Update};
use crate::gguf::Gguf;
use crate::grammar::{Grammar, GrammarCompiler};
use crate::scheduler::{ACTIVE_BYTES, Scheduler};
use crate::sequence::{Purpose, Sequence};
use crate::tokenizer::{Tokenizer, Turn};

pub struct Model {
    pub tokenizer: Arc<Tokenizer>,
    grammars: GrammarCompiler,
    pub context: usize,
    scheduler: mpsc::Sender<Vec<Sequence>>,
    /// Limits the KV cache that callers hold outside the scheduler. One permit stands for one token.
    room: Semaphore,
    most_room: u32,
}

/// The tokens of a reply that the scheduler is generating. Dropping the stream cancels the generation.
pub struct TokenStream(UnboundedReceiver<Update>);

#[derive(Clone, Copy, PartialEq)]
pub enum Logits {
    Wanted,
    Unwanted,
}

impl Model {
    pub fn load(path: &Path, threads: usize) -> Result<Self, Error> {
        let in_file = |error| Error::InFile { path: path.into(), error };
        let file = Gguf::open(path).map_err(in_file)?;
        let transformer = Transformer::load(&file, threads).map_err(in_file)?;
        let shape = transformer.shape().clone();
        let most_room = (ACTIVE_BYTES / transformer.cache_bytes_per_token().max(1)).max(1) as u32;
        let tokenizer = Arc::new(Tokenizer::load(&file, path, shape.vocabulary).map_err(in_file)?);
        let (sender, requests) = mpsc::channel();
        let scheduler = Scheduler::new(transformer, tokenizer.clone());
        std::thread::Builder::new()
            .name("halo-model".into())
            .spawn(move || scheduler.run(&requests))
            .map_err(|_| Error::Stopped)?;
        Ok(Self {
            grammars: GrammarCompiler::new(tokenizer.env())?,
            tokenizer,
            context: shape.context,
            scheduler: sender,
            room: Semaphore::new(most_room as usize),
            most_room,
        })
    }

    /// Compiles a grammar in llguidance's dialect of Lark, for this model's tokens.
    pub fn grammar(&self, lark: String) -> Result<Grammar, Error> {
        self.grammars.compile(lark)
    }

    /// Tokenizes a conversation, and fails if it does not fit in the context window.
    pub fn encode(&self, turns: Vec<Turn>) -> Result<Vec<u32>, Error> {
        let context = self.context;
        // Reject a huge prompt by its size in bytes. Tokenizing it would be slow, and it could not fit anyway.
        let bytes: usize = turns.iter().map(|turn| turn.content.len()).sum();
        if bytes / self.tokenizer.trie().max_token_len().max(1) > context {
            return Err(Error::PromptTooLong { tokens: None, context });
        }
        let prompt = self.tokenizer.encode(turns)?;
        if prompt.len() > context {
            return Err(Error::PromptTooLong { tokens: Some(prompt.len()), context });
        }
        Ok(prompt)
    }

    /// Waits until there is room to hold the KV cache of this many more tokens.
    pub async fn reserve(&self, tokens: usize) -> Result<SemaphorePermit<'_>, Error> {
        let tokens = u32::try_from(tokens).unwrap_or(u32::MAX).min(self.most_room);
        self.room.acquire_many(tokens).await.map_err(|_| Error::Stopped)
    }

    /// Runs the pending tokens of each context through the model, in a single forward pass if they are few enough.
    pub async fn score(&self, contexts: Vec<Context>, prompt_len: usize, scores: Logits) -> Result<Vec<Scored>, Error> {
        if contexts.iter().any(|context| context.tokens.len() > self.context) {
            return Err(Error::ContextFull(self.context));
        }
        // The scores come from a token that goes through the model, so without one the scheduler would never answer.
        if contexts.iter().any(|context| context.pending() == 0) {
            return Err(Error::NoScores);
        }
        let vocabulary = self.tokenizer.trie().vocab_size();
        let submit = |context| {
            let (answer, read) = oneshot::channel();
            let candidates = (scores == Logits::Wanted).then(|| SimpleVob::alloc_ones(vocabulary));
            (Sequence::new(context, prompt_len, Purpose::Score { candidates, answer: Some(answer) }), read)
        };
        let (sequences, answers): (Vec<_>, Vec<_>) = contexts.into_iter().map(submit).unzip();
        self.scheduler.send(sequences).map_err(|_| Error::Stopped)?;
        let mut reads = Vec::new();
        for answer in answers {
            reads.push(answer.await.map_err(|_| Error::Stopped)?);
        }
        if reads.iter().any(|read| read.next.iter().any(|score| score.is_nan())) {
            return Err(Error::NoScores);
        }
        Ok(reads)
    }

    pub fn generate(&self, mut context: Context, order: GenerationOptions) -> Result<TokenStream, Error> {
        let (sender, updates) = unbounded_channel();
        let prompt_len = order.limits.prompt_len;
        let generation = Generation::start(order, &mut context, sender, &self.tokenizer);
        let sequence = Sequence::new(context, prompt_len, Purpose::Generate(Box::new(generation)));
        self.scheduler.send(vec![sequence]).map_err(|_| Error::Stopped)?;
        Ok(TokenStream(updates))
    }
}

impl TokenStream {
    /// Passes new tokens to `on_tokens` until the generation ends, then returns the context with all of them appended.
    pub async fn finish(mut self, mut on_tokens: impl FnMut(&[u32])) -> Result<Context, Error> {
        loop {
            match self.0.recv().await.ok_or(Error::Stopped)? {
                Update::Tokens(tokens) => on_tokens(&tokens),
                Update::Ended(ending) => return ending,
            }
        }
    }
}
