//! Turns a model's reply into a value by applying `EnforceGrammar`, `Repair`, the policy checks and type validation.

mod agreement;
mod attempt;
mod checks;
mod choose;
mod layout;
mod lines;
mod markup;
mod placement;
pub(crate) mod reasoning;
mod remarks;
mod repair;
mod scan;
mod strict;

use halo_check::ir::{Coercion, OutputRules, Repair, TypeId, Types};

use crate::eval::validate::Validator;
use crate::event::{Event, Site};
use crate::value::Value;
use crate::{ErrorKind, Failure, Issue, limits};
pub use agreement::agreement;
pub use layout::Layout;

#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    pub types: &'a Types,
    pub rules: &'a OutputRules,
    pub expected: Option<TypeId>,
    /// Whether to validate against `expected` while decoding. With `Repair`, validation always happens.
    pub validates: bool,
    /// The provider sent `null` for each optional field that it left out.
    pub null_means_absent: bool,
    /// Skips the `@expect`s of schemas.
    pub shape_only: bool,
    /// The reply's length as the provider counted it, for `MaxTokens`.
    pub tokens: Option<u64>,
}

pub struct Decoded {
    pub value: Result<Value, Failure>,
    /// The `grammar.enforce.*` and `output.coercion.*` events.
    pub events: Vec<Event>,
}

impl<'a> Decoder<'a> {
    /// Puts a reply through `EnforceGrammar`, `Repair`, the checks and the type.
    pub fn decode(&self, reply: &str, site: &Site) -> Decoded {
        let mut events = Vec::new();
        let value = self.run(reply, site, &mut events);
        Decoded { value, events }
    }

    /// The least permissive `Repair` setting under which a failed reply would pass all rules and fit the type.
    pub fn smallest_repair(&self, reply: &str) -> Option<Repair> {
        let value_under = |repair: Option<Repair>| {
            let rules = OutputRules { repair, ..self.rules.clone() };
            Decoder { rules: &rules, validates: true, ..*self }.decode(reply, &Site::default()).value.ok()
        };
        let setting = |tolerance, allow: &[Coercion]| Repair { tolerance, allow: allow.to_vec() };
        // Most failed replies cannot be repaired at all, which one try with the most permissive setting shows.
        let largest = Some(setting(2, &Coercion::ALL));
        if self.rules.repair == largest {
            return None;
        }
        let value = value_under(largest).filter(|_| value_under(self.rules.repair.clone()).is_none())?;
        let mut settings = (0..=2).flat_map(|tolerance| [setting(tolerance, &[]), setting(tolerance, &Coercion::ALL)]);
        // Require the same value, since a stricter setting may mistake a fragment of the reply for the answer.
        settings.find(|repair| value_under(Some(repair.clone())).as_ref() == Some(&value))
    }

    fn run(&self, reply: &str, site: &Site, events: &mut Vec<Event>) -> Result<Value, Failure> {
        if reply.len() > limits::VALUE_BYTES {
            return Err(violation(format!("the reply is longer than the limit of {} MiB", limits::VALUE_BYTES >> 20)));
        }
        if self.rules.enforce_grammar {
            self.enforce_grammar(reply, site, events)?;
        }
        self.check_text(reply)?;
        let value = match &self.rules.repair {
            Some(repair) if !self.expects_text() => self.read_with_repair(reply, repair, site, events)?,
            _ => self.read_strictly(reply)?,
        };
        self.check_value(reply, &value)?;
        Ok(value)
    }

    fn validator(&self) -> Validator<'a> {
        Validator {
            null_means_absent: self.null_means_absent,
            shape_only: self.shape_only,
            ..Validator::new(self.types)
        }
    }

    /// Where a `String` is expected, the reply is that string, whatever it looks like. A `String?` may also be `null`.
    fn expects_text(&self) -> bool {
        self.expected.is_some_and(|ty| self.types.plain(ty) == TypeId::STRING)
    }

    fn mismatched(&self, ty: TypeId, issues: Vec<Issue>) -> Failure {
        let message = format!("the reply does not fit `{}`", self.types.display(ty));
        Failure::new(ErrorKind::SchemaValidationError, message).with_issues(issues)
    }
}

fn violation(message: String) -> Failure {
    Failure::new(ErrorKind::PolicyViolation, message)
}
