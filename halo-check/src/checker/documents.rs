//! A `Document` comes from a file. No model may make one up, in a reply or in the arguments of a tool.

use super::Checker;
use crate::diagnostic::codes;
use crate::ir::{Equipment, Param};

impl Checker<'_> {
    pub(super) fn refuse_documents_from_models(&mut self) {
        if !self.built_in.contains_key("Page") {
            return;
        }
        let (types, mut faults) = (&self.types.table, Vec::new());
        for call in &self.program.calls {
            if call.expected.is_some_and(|ty| types.holds_document(ty)) {
                let help = "have it reply with a schema of your own, and put the document beside that in an object";
                faults.push((call.span, "a model cannot reply with a `Document`".to_owned(), help));
            }
            for offer in &call.offered {
                let takes_one = |params: &[Param]| offer.unbound(params).any(|param| types.holds_document(param.ty));
                let needs_document = match offer.target {
                    Equipment::Pipeline(id) => takes_one(&self.program[id].params),
                    Equipment::Tool(id) => self.program[id].host_methods().iter().any(|it| takes_one(&it.params)),
                };
                if needs_document {
                    let help = "let the pipeline take a path, and open it with a `Workspace`";
                    faults.push((call.span, format!("a model cannot give `{}` a `Document`", offer.name), help));
                }
            }
        }
        for (span, message, help) in faults {
            self.report(codes::MISMATCH, span, message).help(help);
        }
    }
}
