//! The replies that `each` and a fan-out gather into a list, which is validated only as a whole.

use std::sync::{Arc, MutexGuard, PoisonError};

use halo_check::ir::{Call, ExprKind, Pipeline, Stage, StageKind, Step, Type, TypeId};
use halo_syntax::Span;

use super::Run;
use super::frame::{Frame, LatestCall};
use crate::eval::validate::validate;
use crate::failure::Failure;

/// The type that each item of a list is sure to be held to, and where that is written.
pub(super) type ItemType = Option<(TypeId, Span)>;

impl Run {
    /// For the result of the stage at `position`, if nothing can happen between it and its validation.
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

    /// The type that has flowed back to the call of an `each`, if all that follows it only puts the result together.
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

    /// Looks at the reply that a branch has ended with. One that dooms the list fails at once, so that
    /// no more calls are paid for. One that may yet meet its type is kept, to be reported if it does.
    pub(super) fn gather(&self, branch: &Frame, before: &Frame, item_type: ItemType) -> Result<(), Failure> {
        let Some(call) = branch.call_since(before.latest.as_ref()) else { return Ok(()) };
        if call.value.as_ref() != Some(&branch.current) {
            return Ok(());
        }
        if let Some((ty, span)) = item_type {
            self.admit("this value", ty, &branch.current, Some(&call)).map_err(|failure| failure.at(span))?;
        } else if let Some(ty) = self.program[call.call].expected
            && validate(&self.program.types, ty, &branch.current).is_err()
        {
            self.mismatched_replies().push(call);
        }
        Ok(())
    }

    /// Reports the gathered replies that miss their type, once some value has failed for them.
    pub(super) fn reject_gathered(&self) {
        let mismatched_replies: Vec<Arc<LatestCall>> = std::mem::take(&mut self.mismatched_replies());
        for call in mismatched_replies {
            if let (Some(ty), Some(value)) = (self.program[call.call].expected, &call.value) {
                self.admit("this value", ty, value, Some(&call)).ok();
            }
        }
    }

    fn mismatched_replies(&self) -> MutexGuard<'_, Vec<Arc<LatestCall>>> {
        self.mismatched_replies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
