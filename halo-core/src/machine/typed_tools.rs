//! What is particular to tools that declare their types: bound arguments, and a `Host` method's validation.

use halo_check::ir::{Equipment, Offer, Param, ToolId};

use super::Run;
use super::boundary::{by_position, validate_args, wrong_arguments};
use super::frame::Frame;
use crate::effect::{OfferedTool, ToolRequest, ToolSpec};
use crate::eval::validate::validate;
use crate::failure::{ErrorKind, Failure};
use crate::schema::params_schema;
use crate::value::Value;

impl Run {
    /// Empty for a tool that declares none.
    fn declared_params(&self, offer: &Offer, method: &str) -> &[Param] {
        match offer.target {
            Equipment::Pipeline(id) => &self.program[id].params,
            Equipment::Tool(id) => self.program[id].host_method(method).map_or(&[], |method| &method.params),
        }
    }

    /// One method of an offer, with the arguments that the call binds taken out of what the model is shown.
    pub(super) fn offer_method(
        &self,
        (index, offer): (usize, &Offer),
        mut spec: ToolSpec,
        frame: Option<&Frame>,
    ) -> Result<OfferedTool, Failure> {
        let (params, mut bound) = (self.declared_params(offer, &spec.name), Vec::new());
        // Only a validator or a sampler has no frame, and the checker lets neither bind an argument.
        if let Some(frame) = frame {
            for (name, value) in offer.bound.iter().filter(|(name, _)| params.iter().any(|param| param.name == *name)) {
                bound.push((name.to_string(), frame.scope(&self.program.types).value(value)?));
            }
        }
        if !bound.is_empty() {
            spec.parameters = params_schema(&self.program.types, offer.unbound(params));
        }
        Ok(OfferedTool { offer: index, owner: offer.name.clone(), spec, bound })
    }

    /// Adds the bound arguments to those that a model chose. If it gave one of them, it is told that there is none such.
    pub(super) fn with_bound(&self, offer: &Offer, tool: &OfferedTool, chosen: Value) -> Result<Value, Failure> {
        let Some(object) = chosen.as_object().filter(|_| !tool.bound.is_empty()) else { return Ok(chosen) };
        let (name, kind) = (&tool.spec.name, ErrorKind::InputError);
        let shown: Vec<_> = offer.unbound(self.declared_params(offer, name)).cloned().collect();
        let unknown = by_position(name, &shown, &chosen, kind)?.unknown;
        if !unknown.is_empty() {
            return Err(wrong_arguments(name, kind, unknown));
        }
        let bound = tool.bound.iter().map(|(name, value)| (name.into(), value.clone()));
        Ok(Value::Object(object.entries().iter().cloned().chain(bound).collect()))
    }

    /// Validates the arguments of a `Host` method, and gives one for each parameter. Other tools' are left as they are.
    pub(super) fn host_arguments(&self, tool: ToolId, method: &str, args: Value) -> Result<Value, Failure> {
        let tool = &self.program[tool];
        let Some(method) = tool.host_method(method) else { return Ok(args) };
        let (owner, params) = (format!("{}.{}", tool.name, method.name), &method.params);
        let given = by_position(&owner, params, &args, ErrorKind::SchemaValidationError)?;
        let values = validate_args(&self.program.types, (&owner, params), &given, params.len())?;
        Ok(Value::Object(params.iter().map(|param| param.name.clone()).zip(values).collect()))
    }

    /// Validates the result of a `Host` method. Other tools' are left as they are.
    pub(super) fn host_result(&self, request: &ToolRequest, result: Value) -> Result<Value, Failure> {
        let (tool, types) = (&self.program[request.tool], &self.program.types);
        let Some(method) = tool.host_method(&request.method) else { return Ok(result) };
        validate(types, method.returns, &result).map_err(|issues| {
            let ty = types.display(method.returns);
            let message = format!("`{}.{}` ran, but its result is not a valid `{ty}`", tool.name, method.name);
            Failure::new(ErrorKind::ToolError, message).with_issues(issues)
        })
    }
}
