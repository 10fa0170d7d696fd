//! Grammars that limit which token may come next.

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};

use crate::error::Error;

/// A compiled grammar, and how much of it the text so far has matched.
pub struct Grammar(pub(crate) Matcher);

pub(crate) struct GrammarCompiler(ParserFactory);

impl GrammarCompiler {
    pub(crate) fn new(tokenizer: &TokEnv) -> Result<Self, Error> {
        let mut factory = ParserFactory::new_simple(tokenizer).map_err(Error::grammar)?;
        factory.quiet().limits_mut().verbose_errors = false;
        Ok(Self(factory))
    }

    pub(crate) fn compile(&self, lark: String) -> Result<Grammar, Error> {
        let parser = self.0.create_parser(TopLevelGrammar::from_lark(lark)).map_err(Error::grammar)?;
        Ok(Grammar(Matcher::new(Ok(parser))))
    }
}
