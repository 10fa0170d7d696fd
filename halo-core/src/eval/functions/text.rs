//! The functions on text.

use std::sync::PoisonError;

use halo_check::ir::{Expr, ExprKind};
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use super::{Call, Outcome};
use crate::eval::{cost, error};
use crate::json;
use crate::value::Value;

/// Compiling a regular expression, in the units of [`cost`].
const COMPILATION: u64 = 100_000;

impl Call<'_> {
    pub(super) fn join(&self) -> Outcome {
        let (separator, mut joined) = (self.text(1)?, String::new());
        for (index, item) in self.list(0)?.iter().enumerate() {
            let text = item.as_str().or(item.as_number().map(|number| number.as_str()));
            let text = text.ok_or_else(|| {
                self.wrong_item("a string or a number", item).in_context(format_args!("item {index}"))
            })?;
            joined.extend([if index == 0 { "" } else { separator }, text]);
            cost::reserve(joined.len())?;
        }
        self.scope.bounded(joined.into())
    }

    pub(super) fn split(&self) -> Outcome {
        match (self.text(0)?, self.text(1)?) {
            (text, "") => self.pieces(text.graphemes(true)),
            (text, separator) => self.pieces(text.split(separator)),
        }
    }

    pub(super) fn pieces<'t>(&self, pieces: impl Iterator<Item = &'t str>) -> Outcome {
        self.collect(pieces.map(Value::from))
    }

    pub(super) fn replace(&self) -> Outcome {
        let (text, old, new) = (self.text(0)?, self.text(1)?, self.text(2)?);
        if old.is_empty() {
            return Err(error("`old` of `replace` is empty"));
        }
        let count = text.matches(old).count();
        cost::reserve(count.saturating_mul(new.len()).saturating_add(text.len() - count * old.len()))?;
        self.scope.bounded(text.replace(old, new).into())
    }

    pub(super) fn matches(&self) -> Outcome {
        let text = self.text(0)?;
        if let Some(Expr { kind: ExprKind::Pattern(pattern), .. }) = &self.written[1] {
            return Ok(Value::Bool(pattern.is_match(text)));
        }
        let source = self.text(1)?;
        self.scope.repeating(|work| {
            let mut latest = work.pattern.lock().unwrap_or_else(PoisonError::into_inner);
            if latest.as_ref().is_none_or(|pattern| pattern.as_str() != source) {
                self.scope.spend(|| COMPILATION)?;
                let invalid = |cause| error(format!("`pattern` of `matches` is not a regular expression: {cause}"));
                *latest = Some(Regex::new(source).map_err(invalid)?);
            }
            Ok(Value::Bool(latest.as_ref().is_some_and(|pattern| pattern.is_match(text))))
        })
    }

    pub(super) fn parse_json(&self) -> Outcome {
        json::read(self.text(0)?).map_err(|cause| error(format!("`parse_json` cannot read this text: {cause}")))
    }
}
