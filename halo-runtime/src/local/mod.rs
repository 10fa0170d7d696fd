//! The embedded model behind `local/…` ids.
//!
//! `files` finds a model and `compute` runs it. A request becomes chat turns (`conversation`), tokens
//! (`tokenizer`) and a `grammar`; the `scheduler` then advances its `generation` beside the others.
//! Nothing here runs until the first request.

mod compute;
mod conversation;
mod files;
mod generation;
mod grammar;
mod loops;
mod problem;
mod sampler;
mod scheduler;
mod tokenizer;

use crate::effect::{Constrained, Fault, ModelReply, ModelRequest, Usage};
use crate::event::Reporter;
use compute::Transformer;
use conversation::Calls;
use files::Gguf;
use generation::{Generation, Order, Update};
use grammar::{Grammars, Patterns};
use halo_check::ir::Structured;
use problem::Problem;
use sampler::Sampler;
use scheduler::Scheduler;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use tokenizer::Tokenizer;
use tokio::sync::OnceCell;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// The models that have been asked for. Dropping it ends their threads.
#[derive(Default)]
pub(crate) struct Engine {
    models: Mutex<HashMap<String, Arc<OnceCell<Arc<Model>>>>>,
}

struct Model {
    tokenizer: Arc<Tokenizer>,
    grammars: Grammars,
    context: usize,
    scheduler: mpsc::Sender<Generation>,
}

/// A request that the scheduler has. Dropping it cancels the work.
struct Submitted {
    prompt_tokens: usize,
    /// Why part of the grammar was left out.
    skipped: Option<String>,
    updates: UnboundedReceiver<Update>,
}

impl Engine {
    pub(crate) async fn complete(&self, request: &ModelRequest, reporter: &Reporter) -> Result<ModelReply, Fault> {
        let mut usage = Usage { cost: Some(0.0), ..Usage::default() };
        let mut reply = self.generate(request, Calls::Allowed, reporter, &mut usage).await;
        // A small model that repeats a call would go on repeating it, with its effects, until `max_steps`.
        if reply.as_ref().is_ok_and(|reply| conversation::repeats_call(request, &reply.turn)) {
            reply = self.generate(request, Calls::Withheld, reporter, &mut usage).await;
        }
        reply.map_err(|problem| Fault { usage, ..problem.into_fault(&request.model.id) })
    }

    async fn generate(
        &self,
        request: &ModelRequest,
        calls: Calls,
        reporter: &Reporter,
        usage: &mut Usage,
    ) -> Result<ModelReply, Problem> {
        let model = self.model(&request.model.name, reporter).await?;
        let mut submitted = {
            let (model, request) = (model.clone(), request.clone());
            blocking(move || model.submit(&request, calls)).await?
        };
        usage.input_tokens = submitted.prompt_tokens as u64;

        // With tools, what the model writes is a wrapper around the answer, so it is not shown.
        let is_shown = request.tools.is_empty();
        let (trie, mut reply, mut shown) = (model.tokenizer.trie(), Vec::new(), 0);
        loop {
            match submitted.updates.recv().await.ok_or(Problem::Stopped)? {
                Update::Tokens(tokens) => reply.extend(tokens),
                Update::Rewound(kept) => {
                    reporter.notice(format!(
                        "`{}` was stuck repeating itself; it starts again from before the first repeat",
                        request.model.id
                    ));
                    reply.truncate(kept);
                    shown = 0;
                }
                Update::Ended(ending) => break ending?,
            }
            usage.output_tokens = reply.len() as u64;
            let fresh = trie.decode(&reply[shown..]);
            let ends_mid_character = std::str::from_utf8(&fresh).is_err_and(|error| error.error_len().is_none());
            if is_shown && !ends_mid_character {
                reporter.partial_text(&String::from_utf8_lossy(&fresh));
                shown = reply.len();
            }
        }
        Ok(ModelReply {
            turn: conversation::read_reply(request, trie.decode_str(&reply)),
            usage: *usage,
            skipped: submitted.skipped.into_iter().collect(),
            constrained: request
                .output
                .is_some()
                .then(|| Constrained { mode: "grammar".into(), null_means_absent: false }),
        })
    }

    /// Calls that arrive together share one download and one load. A failure is not remembered.
    async fn model(&self, name: &str, reporter: &Reporter) -> Result<Arc<Model>, Problem> {
        let name = if name == "default" { DEFAULT_MODEL } else { name };
        let cell = self.models.lock().unwrap_or_else(PoisonError::into_inner).entry(name.into()).or_default().clone();
        let load = async || {
            let threads = threads()?;
            let path = files::locate(name, threads, reporter).await?;
            blocking(move || Model::load(&path, threads).map(Arc::new)).await
        };
        cell.get_or_try_init(load).await.cloned()
    }
}

impl Model {
    fn load(path: &Path, threads: usize) -> Result<Self, Problem> {
        let in_file = |problem| Problem::InFile { path: path.into(), problem };
        let file = Gguf::open(path).map_err(in_file)?;
        let transformer = Transformer::load(&file, threads).map_err(in_file)?;
        let shape = transformer.shape().clone();
        let tokenizer = Arc::new(Tokenizer::load(&file, path, shape.vocabulary).map_err(in_file)?);
        let (sender, requests) = mpsc::channel();
        let scheduler = Scheduler::new(transformer, tokenizer.clone());
        std::thread::Builder::new()
            .name("halo-model".into())
            .spawn(move || scheduler.run(&requests))
            .map_err(|_| Problem::Stopped)?;
        Ok(Self { grammars: Grammars::new(tokenizer.env())?, tokenizer, context: shape.context, scheduler: sender })
    }

    fn submit(&self, request: &ModelRequest, calls: Calls) -> Result<Submitted, Problem> {
        let (turns, context) = (conversation::turns(request), self.context);
        // Counting the tokens of a huge prompt would take long, and could not change the outcome.
        let bytes: usize = turns.iter().map(|turn| turn.content.len()).sum();
        if bytes / self.tokenizer.trie().max_token_len().max(1) > context {
            return Err(Problem::PromptTooLong { tokens: None, context });
        }
        let prompt = self.tokenizer.encode(turns)?;
        let prompt_tokens = prompt.len();
        if prompt_tokens > context {
            return Err(Problem::PromptTooLong { tokens: Some(prompt_tokens), context });
        }

        let forms = conversation::forms(request, calls);
        let may_step_down = request.output.as_ref().is_none_or(|output| output.mode != Structured::Grammar);
        let (grammar, skipped) =
            match (!forms.is_empty()).then(|| self.grammars.compile(&forms, Patterns::Enforced)).transpose() {
                Err(Problem::Grammar(reason)) if may_step_down => {
                    let grammar = self.grammars.compile(&forms, Patterns::LeftToValidation)?;
                    (Some(grammar), Some(format!("patterns are left to validation: {reason}")))
                }
                grammar => (grammar?, None),
            };

        let settings = request.settings;
        let (sender, updates) = unbounded_channel();
        let order = Order {
            prompt,
            context,
            max_tokens: settings.max_tokens.map(|limit| limit as usize),
            grammar,
            sampler: Sampler::new(settings.temperature, settings.top_p, settings.seed),
            updates: sender,
        };
        self.scheduler.send(Generation::start(order, &self.tokenizer)).map_err(|_| Problem::Stopped)?;
        Ok(Submitted { prompt_tokens, skipped, updates })
    }
}

fn threads() -> Result<usize, Problem> {
    match std::env::var("HALO_LOCAL_THREADS") {
        Ok(text) => text.parse().ok().filter(|count| (1..=1024).contains(count)).ok_or(Problem::BadThreads(text)),
        Err(_) => Ok(std::thread::available_parallelism().map_or(1, usize::from)),
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Problem> + Send + 'static) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Problem::Stopped)?
}
