//! Works out the options of `@oneOf`.

use std::collections::HashSet;
use std::sync::Arc;

use halo_check::ir::{AgentCall, Choices, OneOf, TypeId};
use smol_str::SmolStr;

use super::Run;
use super::frame::Frame;
use crate::eval::validate::validate;
use crate::eval::{Scope, error, mismatch};
use crate::failure::{ErrorKind, Failure};
use crate::prompt::Narrowed;
use crate::screen;
use crate::value::Value;

impl Run {
    /// The call's type with its options in it. They reach the model in its schema too, so they are screened here.
    pub(super) fn narrow(&self, call: &AgentCall, scope: &Scope) -> Result<Option<Arc<Narrowed>>, Failure> {
        let Some(ty) = call.expected.filter(|_| !call.value_rules.one_of.is_empty()) else { return Ok(None) };
        let mut choices = all_choices(&call.value_rules.one_of, scope)?;
        let screened = |text: &str| screen::text(&call.rules.screen, "an option of `@oneOf`", text.into());
        for (name, description) in choices.iter_mut().flat_map(|choices| &mut choices.options) {
            if screened(name)? != *name {
                let message = "`Redact` hides an option of `@oneOf`, so the model could not choose it";
                return Err(Failure::new(ErrorKind::PolicyViolation, message));
            }
            *description = description.as_deref().map(screened).transpose()?;
        }
        let (types, ty) = self.program.types.narrowed(ty, &choices).ok_or_else(no_common_option)?;
        Ok(Some(Arc::new(Narrowed { choices, types, ty })))
    }

    /// Holds a valid value of type `ty` to the options, whatever has made it.
    pub(super) fn hold_to_options(
        &self,
        rules: &[OneOf],
        ty: TypeId,
        value: &Value,
        frame: &Frame,
    ) -> Result<(), Failure> {
        if rules.is_empty() {
            return Ok(());
        }
        let choices = all_choices(rules, &frame.scope(&self.program.types))?;
        let (types, ty) = self.program.types.narrowed(ty, &choices).ok_or_else(no_common_option)?;
        let refusal = Failure::new(ErrorKind::SchemaValidationError, "this value breaks `@oneOf`");
        validate(&types, ty, value).map(drop).map_err(|issues| refusal.with_issues(issues))
    }
}

fn no_common_option() -> Failure {
    error("no option of `@oneOf` is among the values that the type allows")
}

fn all_choices(rules: &[OneOf], scope: &Scope) -> Result<Vec<Choices>, Failure> {
    rules.iter().map(|rule| choices(rule, scope).map_err(|failure| failure.at(rule.options.span))).collect()
}

fn choices(rule: &OneOf, scope: &Scope) -> Result<Choices, Failure> {
    let list = scope.value(&rule.options)?;
    let items = list.as_array().ok_or_else(|| mismatch("the options of `@oneOf` are a list", &list))?;
    if items.is_empty() {
        return Err(error("`@oneOf` has no options, so no value could fit"));
    }
    let (mut options, mut seen) = (items.iter().map(option).collect::<Result<Vec<_>, _>>()?, HashSet::new());
    options.retain(|(name, _)| seen.insert(name.clone()));
    Ok(Choices { path: rule.path.clone(), options })
}

fn option(item: &Value) -> Result<(SmolStr, Option<String>), Failure> {
    let name = item.get("name").unwrap_or(item);
    let name =
        name.as_str().ok_or_else(|| mismatch("an option of `@oneOf` is a string, or has one as its `name`", name))?;
    let description = item.get("description").filter(|text| !text.is_null()).map(Value::to_text);
    Ok((name.into(), description.filter(|text| !text.trim().is_empty())))
}
