//! Validates values against their declared types at the boundaries: arguments, typed bindings and returns.

use halo_check::ir::{Param, Pipeline, PipelineId, Program, SoftCheck, TypeId, Types};

use super::Run;
use super::frame::{EffectPath, LatestCall};
use crate::decode::Decoder;
use crate::eval::validate::{field_path, validate};
use crate::eval::{self, Scope};
use crate::event::Event;
use crate::failure::{ErrorKind, Failure, Issue};
use crate::value::Value;

/// A pipeline's arguments by position, before they are validated.
pub(super) struct Args {
    pub values: Vec<Option<Value>>,
    /// An issue for each argument whose name matches no parameter.
    pub unknown: Vec<Issue>,
    /// The kind of error to report if the arguments are invalid.
    pub error_kind: ErrorKind,
}

/// Validates a run's arguments as the machine will, so that they can be refused before it starts.
pub fn check_args(program: &Program, pipeline: PipelineId, args: &Value) -> Result<(), Failure> {
    bind_params(program, &program[pipeline], &named_args(program, pipeline, args, ErrorKind::InputError)?).map(drop)
}

pub(super) fn named_args(
    program: &Program,
    id: PipelineId,
    args: &Value,
    error_kind: ErrorKind,
) -> Result<Args, Failure> {
    by_position(&program[id].name, &program[id].params, args, error_kind)
}

/// `owner` is the pipeline or the method that has these parameters.
pub(super) fn by_position(owner: &str, params: &[Param], args: &Value, error_kind: ErrorKind) -> Result<Args, Failure> {
    let refuse = |issues| wrong_arguments(owner, error_kind, issues);
    let object = args.as_object().ok_or_else(|| {
        refuse(vec![Issue { path: "$".into(), expected: "an object of arguments".into(), found: args.describe() }])
    })?;
    let names = || params.iter().map(|param| param.name.as_str());
    let unknown = object.entries().iter().filter(|(name, _)| !names().any(|known| known == name));
    let issues: Vec<_> = unknown
        .take(crate::limits::ISSUES)
        .map(|(name, value)| {
            let hint = halo_check::nearest(name, names()).map(|near| format!(" (did you mean `{near}`?)"));
            let expected = format!("no such argument{}", hint.unwrap_or_default());
            Issue { path: field_path(name), expected, found: value.describe() }
        })
        .collect();
    Ok(Args { values: names().map(|name| object.get(name).cloned()).collect(), unknown: issues, error_kind })
}

/// The pipeline's slots, with each parameter validated or given its default.
pub(super) fn bind_params(program: &Program, pipeline: &Pipeline, args: &Args) -> Result<Vec<Value>, Failure> {
    validate_args(&program.types, (&pipeline.name, &pipeline.params), args, pipeline.slot_count)
}

/// Gives `slot_count` slots, of which the first hold the arguments.
pub(super) fn validate_args(
    types: &Types,
    (owner, params): (&str, &[Param]),
    args: &Args,
    slot_count: usize,
) -> Result<Vec<Value>, Failure> {
    let mut slots = vec![Value::Null; slot_count];
    let mut issues = args.unknown.clone();
    for (index, (param, given)) in params.iter().zip(&args.values).enumerate() {
        let value = match (given, &param.default) {
            (Some(value), _) => value.clone(),
            // Skip the default, because it may refer to a parameter that has just failed validation.
            (None, Some(_)) if !issues.is_empty() => continue,
            (None, Some(default)) => Scope { slots: &slots, ..Scope::of(types, &Value::Null) }.value(default)?,
            (None, None) if types.is_optional(param.ty) => continue,
            (None, None) => {
                issues.push(Issue {
                    path: field_path(&param.name),
                    expected: types.display(param.ty),
                    found: "nothing".into(),
                });
                continue;
            }
        };
        match validate(types, param.ty, &value) {
            Ok(valid) => slots[index] = valid,
            Err(found) => issues.extend(found.into_iter().map(|issue| {
                let path = issue.path.replacen('$', &field_path(&param.name), 1);
                Issue { path, ..issue }
            })),
        }
    }
    if issues.is_empty() { Ok(slots) } else { Err(wrong_arguments(owner, args.error_kind, issues)) }
}

pub(super) fn wrong_arguments(owner: &str, kind: ErrorKind, mut issues: Vec<Issue>) -> Failure {
    issues.truncate(crate::limits::ISSUES);
    Failure::new(kind, format!("the arguments of `{owner}` do not fit its parameters")).with_issues(issues)
}

impl Run {
    /// Validates a value against `ty`. `what` names the value in the error message.
    pub(super) fn validate_boundary(
        &self,
        what: &str,
        ty: TypeId,
        value: &Value,
        latest: Option<&LatestCall>,
    ) -> Result<Value, Failure> {
        validate(&self.program.types, ty, value).map_err(|issues| {
            let message = format!("{what} is not a valid `{}`", self.program.types.display(ty));
            let failure = Failure::new(ErrorKind::SchemaValidationError, message).with_issues(issues);
            self.blame_reply(failure, ty, value, latest)
        })
    }

    /// Keeps the flags of the flowing value, which is valid: those of the schemas in its type, and those of `checks`.
    pub(super) fn flag(&self, ty: Option<TypeId>, checks: &[SoftCheck], scope: &Scope, place: &EffectPath) {
        let mut flags = Vec::new();
        if let Some(ty) = ty.filter(|_| self.has_checks) {
            eval::flags(scope.types, ty, scope.current, &mut flags);
        }
        scope.flag(checks, &mut flags);
        self.mailbox.keep_flags(place.segments(), flags);
    }

    /// If the value that failed to match `ty` is an agent's reply, reports the reply as rejected, and adds help that
    /// names the `Repair` rule that would have recovered it, if there is one.
    pub(super) fn blame_reply(
        &self,
        failure: Failure,
        ty: TypeId,
        value: &Value,
        latest: Option<&LatestCall>,
    ) -> Failure {
        let Some(latest) = latest.filter(|latest| latest.value.as_ref() == Some(value)) else {
            self.reject_gathered();
            return failure;
        };
        self.mailbox.refuse(&latest.place);
        let decoder = Decoder {
            types: &self.program.types,
            rules: &self.program[latest.call].rules.output,
            expected: Some(ty),
            validates: true,
            null_means_absent: false,
            shape_only: false,
            tokens: None,
        };
        self.reject_reply(failure, &decoder, &latest.reply, &latest.site)
    }

    pub(super) fn reject_reply(
        &self,
        failure: Failure,
        decoder: &Decoder,
        reply: &str,
        site: &crate::event::Site,
    ) -> Failure {
        let repair = decoder.smallest_repair(reply).map(|repair| repair.to_string());
        let failure = match &repair {
            Some(rule) => {
                failure.with_help(format!("`{rule}` in a policy of `{}` would have recovered this reply", site.step))
            }
            None => failure,
        };
        self.emit(Event::ReplyRejected { site: site.clone(), error: failure.clone(), repair });
        failure
    }
}
