//! A `Document` comes from a file. No model may make one up, in a reply or in the arguments of a tool.

use super::Checker;
use crate::diagnostic::codes;
use crate::ir::Equipment;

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
                let Equipment::Pipeline(id) = offer.target else { continue };
                if self.program[id].params.iter().any(|param| types.holds_document(param.ty)) {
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
