//! The methods of a `Host` tool, which the application that runs the program supplies.

use halo_syntax::ast::{self, Name};
use rustc_hash::FxHashMap;

use super::Checker;
use super::body::{Body, ExprContext};
use super::pipeline::Parameter;
use crate::diagnostic::codes;
use crate::ir::{Field, HostMethod, Param, ToolId, TypeId};
use crate::symbol::{Symbol, SymbolKind};

#[derive(Clone)]
pub(super) struct Method<'a> {
    pub written: &'a ast::Method,
    pub parameters: Vec<Parameter<'a>>,
    pub returns: TypeId,
}

impl<'a> Checker<'a> {
    pub(super) fn lower_host_methods(&mut self, id: ToolId, tool: &'a ast::Tool) -> Vec<HostMethod> {
        if tool.methods.is_empty() && !self.broken {
            self.report(codes::MISSING_ARGUMENT, tool.provider.span, "a `Host` tool needs a method")
                .help("declare one between the braces, as in `read status(id: String) -> String`");
        }
        let (mut seen, mut methods) = (FxHashMap::default(), Vec::new());
        for written in &tool.methods {
            let parameters = self.parameters(&written.parameters);
            let returns = written.returns.as_ref().map_or(TypeId::ANY, |ty| self.lower_type(ty));
            match seen.insert(&written.name.text, written.name.span) {
                Some(first) => self.duplicate("method", &written.name, first),
                None => methods.push(Method { written, parameters, returns }),
            }
        }
        let lowered = methods.iter().map(|method| self.host_method(method)).collect();
        self.host_methods.insert(id, methods);
        lowered
    }

    fn host_method(&mut self, Method { written, parameters, returns }: &Method) -> HostMethod {
        self.note(written.name.span, |this| this.method_symbol(written));
        let param = |parameter: &Parameter| {
            let (ast::Parameter { docs, name, default, span, .. }, ty) = (parameter.written, parameter.ty);
            self.note(name.span, |this| this.parameter_symbol(*parameter));
            let default = default.as_ref().map(|default| {
                let field = Field::new(name.text.clone(), ty);
                Body::new(self, ExprContext::Constant, TypeId::NULL).default_of(&field, default)
            });
            Param { name: name.text.clone(), doc: docs.clone(), ty, default, span: *span }
        };
        let params = parameters.iter().map(param).collect();
        let (name, doc) = (written.name.text.to_string(), written.docs.clone());
        HostMethod { name, doc, writes: written.writes, params, returns: *returns }
    }

    pub(super) fn find_host_method(&self, id: ToolId, name: &Name) -> Option<Method<'a>> {
        self.host_methods.get(&id)?.iter().find(|method| method.written.name.text == name.text).cloned()
    }

    pub(super) fn method_symbol(&self, method: &ast::Method) -> Symbol {
        Symbol {
            name: method.name.text.clone(),
            kind: SymbolKind::Method,
            definition: Some(method.name.span),
            detail: self.source(method.span).into(),
            doc: method.docs.as_deref().map(Into::into),
        }
    }
}
