//! Pipeline declarations. A call sees only the signature: with no return type the result is
//! dynamic, so bodies can be checked in any order.

use halo_syntax::ast::{self, Declaration};
use rustc_hash::FxHashMap;

use super::Checker;
use super::body::Body;
use super::taint::Carrier;
use crate::ir::{PipelineId, TypeId};
use crate::symbol::{Symbol, SymbolKind};

pub(super) struct Signature<'a> {
    pub declaration: &'a Declaration,
    pub written: &'a ast::Pipeline,
    pub parameters: Vec<Parameter<'a>>,
    pub returns: Option<TypeId>,
    pub carrier: Option<Carrier>,
    pub literals: Option<Carrier>,
}

#[derive(Clone, Copy)]
pub(super) struct Parameter<'a> {
    pub written: &'a ast::Parameter,
    pub ty: TypeId,
    pub is_required: bool,
    pub carrier: Option<Carrier>,
    pub literals: Option<Carrier>,
}

impl<'a> Checker<'a> {
    pub(super) fn lower_pipelines(&mut self) {
        for (declaration, written) in self.names.pipelines.clone() {
            self.broken = declaration.broken;
            let signature = self.signature(declaration, written);
            self.signatures.push(signature);
        }
        let reported = self.diagnostics.len();
        self.lower_bodies();
        // Where a string ends up is known only now, and decides what `null` means in it.
        if self.find_literals_in_addresses() {
            self.diagnostics.truncate(reported);
            self.program.pipelines.clear();
            self.program.calls.clear();
            self.taint.replies.clear();
            self.taint.writes.clear();
            self.lower_bodies();
        }
        self.report_suspect_literals();
    }

    fn lower_bodies(&mut self) {
        for id in (0..self.signatures.len() as u32).map(PipelineId) {
            self.broken = self.signatures[id.index()].declaration.broken;
            let pipeline = Body::lower_pipeline(self, id);
            self.program.pipelines.push(pipeline);
        }
    }

    pub(super) fn parameters(&mut self, written: &'a [ast::Parameter]) -> Vec<Parameter<'a>> {
        let mut seen = FxHashMap::default();
        let mut parameters = Vec::new();
        for written in written {
            let ty = self.lower_type(&written.ty);
            if let Some(first) = seen.insert(&written.name.text, written.name.span) {
                self.duplicate("parameter", &written.name, first);
                continue;
            }
            let is_required = written.default.is_none() && !self.types.table.is_optional(ty) && ty != TypeId::ERROR;
            let (carrier, literals) = (self.carrier_for(ty), Some(self.taint.carrier()));
            parameters.push(Parameter { written, ty, is_required, carrier, literals });
        }
        parameters
    }

    fn signature(&mut self, declaration: &'a Declaration, written: &'a ast::Pipeline) -> Signature<'a> {
        let parameters = self.parameters(&written.parameters);
        let returns = written.returns.as_ref().map(|ty| self.lower_type(ty));
        let carrier = self.carrier_for(returns.unwrap_or(TypeId::ANY));
        Signature { declaration, written, parameters, returns, carrier, literals: Some(self.taint.carrier()) }
    }

    pub(super) fn carrier_for(&mut self, ty: TypeId) -> Option<Carrier> {
        Some(if self.types.plain(ty) == TypeId::ANY { self.taint.carrier() } else { self.taint.validating() })
    }

    pub(super) fn parameter_symbol(&self, parameter: Parameter) -> Symbol {
        let ast::Parameter { name, docs, .. } = parameter.written;
        Symbol {
            definition: Some(name.span),
            doc: docs.as_deref().map(Into::into),
            ..self.typed_symbol(&name.text, SymbolKind::Parameter, parameter.ty)
        }
    }
}
