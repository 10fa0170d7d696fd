//! One prompt, and any number of replies to it that are tried side by side.

use halo_infer::{Context, Error, GenerationOptions, Logits, Scored, common_prefix_len, log_sum};

use super::model::Model;

pub(super) struct PromptSession<'m> {
    pub(super) model: &'m Model,
    prompt: Vec<u32>,
    /// The most recently evaluated context. The next one is likely to extend it, and so can reuse its KV cache.
    known: Context,
}

impl<'m> PromptSession<'m> {
    /// `similar` is a context that shares a prefix with the prompt, so that its KV cache can be reused.
    pub(super) fn new(model: &'m Model, prompt: Vec<u32>, similar: Context) -> Self {
        Self { model, prompt, known: similar }
    }

    pub(super) fn into_context(self) -> Context {
        self.known
    }

    pub(super) fn prompt_text(&self) -> String {
        self.model.tokenizer.trie().decode_str(&self.prompt)
    }

    fn context(&self, reply: &[u32]) -> Context {
        self.known.branch([&self.prompt, reply].concat())
    }

    /// Returns the next-token distribution after each of these reply prefixes.
    pub(super) async fn after(&mut self, replies: &[Vec<u32>]) -> Result<Vec<Scored>, Error> {
        if let [first, others @ ..] = replies
            && let Some(shared) = others.iter().map(|other| common_prefix_len(first, other)).min()
        {
            let trunk = self.context(&first[..shared]);
            if trunk.pending() > 1 {
                let read = self.model.score(vec![trunk], self.prompt.len(), Logits::Unwanted).await?;
                self.known = read.into_iter().next().ok_or(Error::Stopped)?.context;
            }
        }
        let contexts = replies.iter().map(|reply| self.context(reply)).collect();
        let reads = self.model.score(contexts, self.prompt.len(), Logits::Wanted).await?;
        if let Some(read) = reads.first() {
            self.known = read.context.clone();
        }
        Ok(reads)
    }

    /// The probability that a reply which starts with `reply` continues with `mark`.
    ///
    /// A single token such as `",` can contain both the end of `reply` and the mark. So the last token
    /// is compared with all the tokens that could take its place.
    pub(super) async fn chance_of(&mut self, reply: &str, mark: char) -> Result<f32, Error> {
        let trie = self.model.tokenizer.trie();
        let mut tokens = self.model.tokenizer.plain(&format!("{reply}{mark}"));
        let with_mark = trie.token(tokens.pop().ok_or(Error::NoScores)?);
        let without_mark = &with_mark[..with_mark.len().saturating_sub(mark.len_utf8())];
        let read = self.after(&[tokens]).await?.pop().ok_or(Error::Stopped)?;
        let weight = |start: &[u8]| {
            let fitting = (0..).zip(&read.next).filter(|(token, _)| trie.token(*token).starts_with(start));
            log_sum(fitting.map(|(_, score)| *score).collect::<Vec<_>>().into_iter())
        };
        Ok((weight(with_mark) - weight(without_mark)).exp())
    }

    /// What the model writes after `reply`.
    pub(super) async fn write(&mut self, reply: &str, order: GenerationOptions) -> Result<String, Error> {
        let context = self.context(&self.model.tokenizer.plain(reply));
        let start = context.tokens.len();
        self.known = self.model.generate(context, order)?.finish(|_| {}).await?;
        Ok(self.model.tokenizer.trie().decode_str(&self.known.tokens[start..]))
    }
}
