//! Pipeline declarations. A call sees only the signature: with no return type the result is
//! dynamic, so bodies can be checked in any order.

use halo_syntax::ast::{self, Declaration};
use rustc_hash::FxHashMap;

use super::Checker;
use super::body::Body;
use super::taint::Carrier;
use crate::ide::{Symbol, SymbolKind};
use crate::ir::{PipelineId, TypeId};

pub(super) struct Signature<'a> {
    pub declaration: &'a Declaration,
    pub written: &'a ast::Pipeline,
    pub parameters: Vec<Parameter<'a>>,
    pub returns: Option<TypeId>,
    /// Set where no type stands in the way of an unvalidated reply.
    pub carrier: Option<Carrier>,
}

#[derive(Clone, Copy)]
pub(super) struct Parameter<'a> {
    pub written: &'a ast::Parameter,
    pub ty: TypeId,
    pub is_required: bool,
    pub carrier: Option<Carrier>,
}

impl<'a> Checker<'a> {
    pub(super) fn lower_pipelines(&mut self) {
        for (declaration, written) in self.names.pipelines.clone() {
            self.broken = declaration.broken;
            let signature = self.signature(declaration, written);
            self.signatures.push(signature);
        }
        for id in (0..self.signatures.len() as u32).map(PipelineId) {
            self.broken = self.signatures[id.index()].declaration.broken;
            let pipeline = Body::lower_pipeline(self, id);
            self.program.pipelines.push(pipeline);
        }
    }

    fn signature(&mut self, declaration: &'a Declaration, written: &'a ast::Pipeline) -> Signature<'a> {
        let mut seen = FxHashMap::default();
        let mut parameters = Vec::new();
        for written in &written.parameters {
            let ty = self.lower_type(&written.ty);
            if let Some(first) = seen.insert(&written.name.text, written.name.span) {
                self.duplicate("parameter", &written.name, first);
                continue;
            }
            let is_required = written.default.is_none() && !self.types.table.is_optional(ty) && ty != TypeId::ERROR;
            parameters.push(Parameter { written, ty, is_required, carrier: self.carrier_for(ty) });
        }
        let returns = written.returns.as_ref().map(|ty| self.lower_type(ty));
        let carrier = self.carrier_for(returns.unwrap_or(TypeId::ANY));
        Signature { declaration, written, parameters, returns, carrier }
    }

    fn carrier_for(&mut self, ty: TypeId) -> Option<Carrier> {
        (self.types.without_null(ty) == TypeId::ANY).then(|| self.taint.carrier())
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
