//! Turns a conversation into tokens, using the model's own chat template.
//!
//! Only the template can write a control token: `<|im_end|>` inside a message stays text.

use std::collections::HashMap;
use std::path::Path;

use llguidance::toktrie::{TokEnv, TokTrie};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use regex::{Captures, Regex};
use serde::Serialize;
use serde_json::json;
use toktrie_hf_tokenizers::ByteTokenizer;

use crate::error::{LoadError, one_line};
use crate::gguf::Gguf;
use crate::vocabulary;

pub struct Tokenizer {
    env: TokEnv,
    template: Environment<'static>,
    controls: HashMap<String, u32>,
    control_pattern: Regex,
    /// A marker that is inserted into a control token's text inside a message, so that `control_pattern` does not match
    /// it. It is random, so no message can guess it.
    disguise: String,
    begin: Option<u32>,
    ends: Vec<u32>,
}

#[derive(Clone, Serialize)]
pub struct Turn {
    pub role: &'static str,
    pub content: String,
}

impl Tokenizer {
    pub(crate) fn load(file: &Gguf, path: &Path, vocabulary_size: usize) -> Result<Self, LoadError> {
        let damaged = |error| LoadError::Damaged(format!("its tokenizer cannot be used: {}", one_line(error)));
        let mut tokenizer =
            ByteTokenizer::from_json_bytes(vocabulary::to_json(file, path)?.as_bytes()).map_err(damaged)?;
        let inner = &mut tokenizer.hf_tokenizer;
        inner.set_encode_special_tokens(true);
        inner.with_padding(None).with_truncation(None).map_err(|error| LoadError::Damaged(one_line(error)))?;
        let added = inner.get_added_tokens_decoder().into_iter();
        let controls: HashMap<_, _> =
            added.filter(|(_, token)| token.special).map(|(id, token)| (token.content, id)).collect();

        // `toktrie_hf_tokenizers` guesses the end-of-text token from token names, and is wrong for SmolLM2, so set it
        // from the file's metadata.
        let known = tokenizer.tokrx_info();
        let id = |key| file.count(key).filter(|&id| id < known.vocab_size as usize).map(|id| id as u32);
        let ends: Vec<_> = vocabulary::ENDS.into_iter().filter_map(id).chain(known.tok_end_of_turn).collect();
        if ends.is_empty() {
            return Err(LoadError::Lacks(vocabulary::ENDS[0].into()));
        }
        tokenizer.set_eos_tokens(&ends);

        let mut spellings: Vec<_> = controls.keys().filter(|spelling| !spelling.is_empty()).collect();
        spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        // The first alternative never matches, and keeps the pattern from being empty.
        let pattern = spellings
            .into_iter()
            .fold(String::from("[a&&b]"), |pattern, spelling| pattern + "|" + &regex::escape(spelling));
        let template = file.text(vocabulary::TEMPLATE).ok_or(LoadError::NoTemplate)?;
        Ok(Self {
            env: tokenizer.into_tok_env(Some(vocabulary_size)).map_err(damaged)?,
            template: compile(template)
                .map_err(|error| LoadError::Damaged(format!("its chat template is broken: {error}")))?,
            control_pattern: Regex::new(&pattern).map_err(|error| LoadError::Damaged(one_line(error)))?,
            controls,
            disguise: format!("\u{e000}{}", uuid::Uuid::new_v4().simple()),
            begin: id(vocabulary::BEGIN),
            ends,
        })
    }

    pub(crate) fn env(&self) -> &TokEnv {
        &self.env
    }

    pub fn trie(&self) -> &TokTrie {
        self.env.tok_trie()
    }

    /// Tokenizes plain text. Text that looks like a control token does not become one.
    pub fn plain(&self, text: &str) -> Vec<u32> {
        self.env.tokenize_bytes(text.as_bytes())
    }

    pub(crate) fn ends_reply(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }

    /// Tokenizes the conversation, followed by the opening of the model's next turn.
    pub(crate) fn encode(&self, mut turns: Vec<Turn>) -> Result<Vec<u32>, minijinja::Error> {
        for turn in &mut turns {
            let disguised = self.control_pattern.replace_all(&turn.content, |found: &Captures| {
                found[0].chars().map(|letter| format!("{letter}{}", self.disguise)).collect::<String>()
            });
            turn.content = disguised.into_owned();
        }
        let text = self.render(&turns).or_else(|error| match &mut turns[..] {
            // Some templates refuse a system turn.
            [system, user, ..] if system.role == "system" => {
                user.content = format!("{}\n\n{}", system.content, user.content);
                self.render(&turns[1..])
            }
            _ => Err(error),
        })?;

        let plain = |text: &str| self.plain(&text.replace(&self.disguise, ""));
        let (mut tokens, mut done) = (Vec::new(), 0);
        for control in self.control_pattern.find_iter(&text) {
            tokens.extend(plain(&text[done..control.start()]));
            tokens.extend(self.controls.get(control.as_str()));
            done = control.end();
        }
        tokens.extend(plain(&text[done..]));
        if tokens.is_empty() {
            return Err(minijinja::Error::new(ErrorKind::InvalidOperation, "it wrote nothing"));
        }
        Ok(tokens)
    }

    fn render(&self, turns: &[Turn]) -> Result<String, minijinja::Error> {
        let spelling = |token: Option<&u32>| self.trie().decode_str(token.copied().as_slice());
        self.template.get_template("chat")?.render(Serde(json!({
            "messages": turns,
            "add_generation_prompt": true,
            "bos_token": spelling(self.begin.as_ref()),
            "eos_token": spelling(self.ends.first()),
        })))
    }
}

/// Compiles a chat template with the settings and helpers that Hugging Face's `transformers` library provides.
fn compile(template: &str) -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| {
        Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    environment.add_template_owned("chat", template.to_owned())?;
    Ok(environment)
}
