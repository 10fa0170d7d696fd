//! The schemas that the language provides. Each is added to a program's types when it is first needed.

use halo_syntax::Span;

use super::Checker;
use crate::ir::{Expr, ExprKind, Field, Schema, TYPE_FIELD, Type, TypeId};

impl Checker<'_> {
    /// One turn of a conversation.
    pub(super) fn message_type(&mut self) -> TypeId {
        self.built_in("Message", |this| {
            vec![Field::new("role", this.enum_of(&["user", "assistant"])), Field::new("content", TypeId::STRING)]
        })
    }

    /// Only `text` has to be given, so that a test can write one as a literal.
    pub(super) fn document_type(&mut self) -> TypeId {
        self.built_in("Document", |this| {
            let (page, optional_text) = (this.page_type(), this.types.or_null(TypeId::STRING));
            let pages = this.types.list_of(page);
            vec![
                defaulted("name", TypeId::STRING, ExprKind::String("".into()), "The file's name."),
                defaulted(
                    "media_type",
                    TypeId::STRING,
                    ExprKind::String("text/plain".into()),
                    "Such as `application/pdf`.",
                ),
                described("text", TypeId::STRING, "All of its text, in reading order."),
                defaulted("pages", pages, ExprKind::List(Vec::new()), "Its pages, slides or sheets."),
                start(),
                described("source", optional_text, "For a chunk, what the program calls the whole."),
                described("digest", optional_text, "The SHA-256 of the file, by which its bytes are stored."),
                this.type_field("Document"),
            ]
        })
    }

    pub(super) fn page_type(&mut self) -> TypeId {
        self.built_in("Page", |this| {
            let origin = this.enum_of(&["file", "ocr", "wordless", "missing"]);
            vec![
                described("number", TypeId::INTEGER, "From 1."),
                described("text", TypeId::STRING, "The page's part of the text."),
                start(),
                defaulted(
                    "origin",
                    origin,
                    ExprKind::String("file".into()),
                    "Whether the text is the file's own, or what OCR made of a picture.",
                ),
                this.type_field("Page"),
            ]
        })
    }

    fn built_in(&mut self, name: &'static str, fields: impl FnOnce(&mut Self) -> Vec<Field>) -> TypeId {
        if let Some(known) = self.built_in.get(name) {
            return *known;
        }
        let fields = fields(self);
        let id = self.types.table.add_schema(Schema { name: name.into(), is_built_in: true, ..Schema::default() });
        fields.into_iter().for_each(|field| self.types.add_field(id, field, None));
        *self.built_in.entry(name).or_insert(self.types.of_schema(id))
    }

    fn enum_of(&mut self, values: &[&str]) -> TypeId {
        self.types.table.intern(Type::Enum(values.iter().map(|value| (*value).into()).collect()))
    }

    fn type_field(&mut self, name: &str) -> Field {
        defaulted(
            TYPE_FIELD,
            self.enum_of(&[name]),
            ExprKind::String(name.into()),
            "Tells it from other objects in a run.",
        )
    }
}

fn start() -> Field {
    defaulted(
        "start",
        TypeId::INTEGER,
        ExprKind::Number(0.into()),
        "Where its text starts in the whole, in code points.",
    )
}

fn described(name: &str, ty: TypeId, doc: &str) -> Field {
    Field { doc: Some(doc.into()), ..Field::new(name, ty) }
}

fn defaulted(name: &str, ty: TypeId, kind: ExprKind, doc: &str) -> Field {
    Field { default: Some(Expr { kind, ty, span: Span::default() }), ..described(name, ty, doc) }
}
