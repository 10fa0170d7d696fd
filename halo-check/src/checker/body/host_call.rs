//! A pipeline's own call of a `Host` tool, whose arguments are matched as those of a pipeline are.

use halo_syntax::ast::{Argument, Name};

use super::Body;
use crate::ir::{ToolCall, TypeId};

impl Body<'_, '_> {
    /// Adds the arguments to `call`, and gives the type of its result.
    pub(super) fn host_call(&mut self, call: &mut ToolCall, method: &Name, arguments: Vec<&Argument>) -> TypeId {
        let Some(mut method) = self.checker.find_host_method(call.tool, method) else { return TypeId::ERROR };
        for parameter in &mut method.parameters {
            // Each call has its own, so that a warning names only the call that a reply reaches.
            parameter.carrier = self.checker.carrier_for(parameter.ty);
            let written = parameter.carrier.filter(|_| method.written.writes);
            self.checker.taint.writes.extend(written.map(|carrier| (carrier, call.span, call.step.clone())));
        }
        let values = self.declared_arguments((&call.step, call.span), &method.parameters, arguments);
        let names = method.parameters.iter().map(|parameter| parameter.written.name.text.clone());
        call.args.extend(names.zip(values).filter_map(|(name, value)| Some((name, value?))));
        method.returns
    }
}
