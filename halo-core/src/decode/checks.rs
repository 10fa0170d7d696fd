//! The rules that check a reply without changing it: `Require(JSON)`, `MatchRegex`, the length limits and `Validate`.

use halo_check::ir::{Check, CheckKind};

use super::{Decoder, violation};
use crate::json::{ReadError, read_reply};
use crate::value::Value;
use crate::{Failure, Issue, eval};

/// Used to estimate a reply's tokens when the provider reported no count.
const CHARS_PER_TOKEN: usize = 4;

impl Decoder<'_> {
    /// Applies `MatchRegex` and the length limits to the text as the model wrote it, with outer white space trimmed.
    pub(super) fn check_text(&self, reply: &str) -> Result<(), Failure> {
        let text = reply.trim();
        for check in &self.rules.checks {
            let (count, most, unit) = match &check.kind {
                CheckKind::MatchRegex(pattern) if !pattern.is_match(text) => {
                    return Err(broken(check, "it does not match"));
                }
                CheckKind::MaxWords(most) => (text.split_whitespace().count(), most, "words"),
                CheckKind::MaxChars(most) => (text.chars().count(), most, "characters"),
                CheckKind::MaxTokens(most) => match self.tokens {
                    Some(tokens) => (usize::try_from(tokens).unwrap_or(usize::MAX), most, "tokens"),
                    None => (text.chars().count().div_ceil(CHARS_PER_TOKEN), most, "tokens, by estimate"),
                },
                _ => continue,
            };
            if count > *most {
                return Err(broken(check, &format!("it has {count} {unit}")));
            }
        }
        Ok(())
    }

    /// `syntax_error` returns the reply's JSON error, if any. It is called only if `Require(JSON)` is set.
    pub(super) fn require_json(&self, syntax_error: impl FnOnce() -> Option<ReadError>) -> Result<(), Failure> {
        let check = self.rules.checks.iter().find(|check| matches!(check.kind, CheckKind::RequireJson));
        match check.and_then(|check| Some((check, syntax_error()?))) {
            Some((check, error)) => Err(broken(check, &error.to_string())),
            None => Ok(()),
        }
    }

    pub(super) fn check_value(&self, reply: &str, value: &Value) -> Result<(), Failure> {
        for check in &self.rules.checks {
            let CheckKind::Validate(condition) = &check.kind else { continue };
            // The condition refers to fields, so the reply is parsed even if the pipeline continues with its text.
            let parsed = if self.expects_text() { read_reply(reply).ok() } else { None };
            match eval::holds(self.types, condition, parsed.as_ref().unwrap_or(value)) {
                Ok(true) => {}
                Ok(false) => return Err(broken(check, "its value does not meet the condition")),
                Err(failure) => {
                    let kind = |issue: &Issue| format!("the field is {}, and cannot be compared", issue.found);
                    return Err(broken(check, &failure.issues.first().map_or(failure.message.clone(), kind)));
                }
            }
        }
        Ok(())
    }
}

fn broken(check: &Check, cause: &str) -> Failure {
    violation(format!("the reply breaks `{}` of policy `{}`: {cause}", check.text, check.policy))
}
