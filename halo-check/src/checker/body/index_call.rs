//! Calls that a pipeline makes to an `Index`.

use halo_syntax::Span;
use halo_syntax::ast::{self, Argument};

use super::Body;
use super::flow::Typed;
use super::tool_call::Draft;
use crate::checker::arguments::Takes;
use crate::ir::{IndexUse, ToolId, ToolProvider, TypeId};

impl Body<'_, '_> {
    pub(super) fn index_call(&mut self, draft: &mut Draft, owner: (&str, Span), arguments: Vec<&Argument>) {
        draft.writes = draft.call.method != "search";
        match &*draft.call.method {
            "search" => self.search(draft, owner, arguments),
            "add" => self.add_to_index(draft, owner, arguments),
            _ => {
                let [key] = self.checker.arguments(owner, arguments, Takes::new(["key"], 1, 1));
                self.typed_argument(draft, "key", key, TypeId::STRING);
                draft.result = self.checker.types.record_of(&[("removed", TypeId::INTEGER)]);
            }
        }
        self.note_index_use(draft.call.tool, None);
    }

    /// Does nothing for another kind of tool.
    pub(super) fn note_index_use(&mut self, tool: ToolId, max_spend: Option<f64>) {
        if let ToolProvider::Index { encoder, .. } = self.checker.program[tool].provider {
            self.index_uses.push(IndexUse { encoder, max_spend });
        }
    }

    fn search(&mut self, draft: &mut Draft, owner: (&str, Span), arguments: Vec<&Argument>) {
        let [query, limit, pages] =
            self.checker.arguments(owner, arguments, Takes::new(["query", "limit", "pages"], 2, 0));
        let query = self.written_or_flowing(query, owner.1);
        let query = self.coerce(query, TypeId::STRING, format_args!("the argument `query`"));
        draft.call.args.push(("query".into(), query));
        self.typed_argument(draft, "limit", limit, TypeId::INTEGER);

        let mut fields = vec![("key", TypeId::STRING), ("text", TypeId::STRING), ("score", TypeId::NUMBER)];
        // These have to be asked for, because a program's own schema for a hit would refuse them as extra fields.
        if self.checker.flag(pages) == Some(true) {
            self.typed_argument(draft, "pages", pages, TypeId::BOOLEAN);
            fields.extend(["page", "start"].map(|name| (name, self.checker.types.or_null(TypeId::INTEGER))));
        }
        let types = &mut self.checker.types;
        let hit = types.record_of(&fields);
        draft.result = types.list_of(hit);
        draft.call.result = Some(draft.result);
    }

    fn add_to_index(&mut self, draft: &mut Draft, owner: (&str, Span), arguments: Vec<&Argument>) {
        let [key, text] = self.checker.arguments(owner, arguments, Takes::new(["key", "text"], 2, 1));
        self.typed_argument(draft, "key", key, TypeId::STRING);
        let text = self.written_or_flowing(text, owner.1);
        self.carry(draft, text.flow);
        self.used_as.extend(text.flow.origin.map(|origin| (origin, TypeId::STRING)));
        let single = [TypeId::STRING, self.checker.document_type(), self.checker.page_type()];
        let accepted = [single, single.map(|ty| self.checker.types.list_of(ty))].concat();
        self.require(&text.expr, &accepted, "`add` takes a string, a document, or a list of them");
        draft.call.args.push(("text".into(), text.expr));
        draft.result = self.checker.types.record_of(&[("chunks", TypeId::INTEGER), ("embedded", TypeId::INTEGER)]);
    }

    fn written_or_flowing(&mut self, written: Option<&ast::Expr>, call: Span) -> Typed {
        match written {
            Some(written) => self.expr(written),
            None => self.flowing(call),
        }
    }
}
