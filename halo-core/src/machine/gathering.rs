//! Checks the replies that `each` and a fan-out collect into a list. The list itself is validated only as a whole, so
//! this module fails early on a bad item where it can, and traces a later failure back to its reply.

use std::sync::{Arc, MutexGuard, PoisonError};

use halo_check::ir::{Call, ExprKind, Pipeline, Stage, StageKind, Step, Type, TypeId};
use halo_syntax::Span;

use super::Run;
use super::frame::{Frame, LatestCall};
use crate::eval::validate::validate;
use crate::failure::Failure;

/// The type that every item of a list is certain to be validated against, and the span that requires it.
pub(super) type ItemType = Option<(TypeId, Span)>;

impl Run {
    /// Returns the item type of the list that the stage at `position` produces, if nothing can happen between that
    /// stage and the list's validation.
    pub(super) fn item_type(&self, pipeline: &Pipeline, position: usize) -> ItemType {
        let next = || match pipeline.stages.get(position + 1).map(|stage| &stage.kind) {
            None => pipeline.returns.map(|ty| (ty, pipeline.return_span)),
            Some(StageKind::Call(Step { call: Call::Pipeline(callee, args), catch: None, span, .. })) => {
                let flowing =
                    args.iter().position(|arg| arg.as_ref().is_some_and(|arg| matches!(arg.kind, ExprKind::Current)));
                Some((self.program[*callee].params.get(flowing?)?.ty, *span))
            }
            Some(_) => None,
        };
        let Some((list, span)) = pipeline.stages[position].bind.validate.or_else(next) else {
            return self.item_type_in_result(pipeline, position);
        };
        let types = &self.program.types;
        let list = if let Type::Optional(list) = types[list] { list } else { list };
        if let Type::Array(item) = types[list] { Some((item, span)) } else { None }
    }

    /// Returns the type that the checker inferred for the agent call of an `each`, if all later stages only build
    /// objects for the pipeline's result.
    fn item_type_in_result(&self, pipeline: &Pipeline, position: usize) -> ItemType {
        let [stage, later @ ..] = &pipeline.stages[position..] else { return None };
        let StageKind::Each(each) = &stage.kind else { return None };
        let Step { call: Call::Agent(call), catch: None, span, .. } = &each.step else { return None };
        let builds_object = |stage: &Stage| match &stage.kind {
            StageKind::Call(Step { call: Call::Value(value), catch: None, .. }) => {
                matches!(value.kind, ExprKind::Object(_))
            }
            _ => false,
        };
        Some((self.program[*call].expected.filter(|_| later.iter().all(builds_object))?, *span))
    }

    /// Checks the reply that a branch ended with. If the list is certain to fail validation because of it, this fails
    /// at once, so that no more calls are paid for. Otherwise a reply that does not match its expected type is
    /// remembered, and is reported if a later validation fails.
    pub(super) fn gather(&self, branch: &Frame, before: &Frame, item_type: ItemType) -> Result<(), Failure> {
        let Some(call) = branch.call_since(before.latest.as_ref()) else { return Ok(()) };
        if call.value.as_ref() != Some(&branch.current) {
            return Ok(());
        }
        if let Some((ty, span)) = item_type {
            self.validate_boundary("this value", ty, &branch.current, Some(&call))
                .map_err(|failure| failure.at(span))?;
        } else if let Some(ty) = self.program[call.call].expected
            && validate(&self.program.types, ty, &branch.current).is_err()
        {
            self.mismatched_replies().push(call);
        }
        Ok(())
    }

    /// Reports the remembered replies that do not match their types. It is called when a value fails validation, since
    /// they are the likely cause.
    pub(super) fn reject_gathered(&self) {
        let mismatched_replies: Vec<Arc<LatestCall>> = std::mem::take(&mut self.mismatched_replies());
        for call in mismatched_replies {
            if let (Some(ty), Some(value)) = (self.program[call.call].expected, &call.value) {
                self.validate_boundary("this value", ty, value, Some(&call)).ok();
            }
        }
    }

    fn mismatched_replies(&self) -> MutexGuard<'_, Vec<Arc<LatestCall>>> {
        self.mismatched_replies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
