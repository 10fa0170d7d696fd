//! Types as they are written, and aliases.

use halo_syntax::ast::{self, Name, TypeKind};
use halo_syntax::{MAX_NESTING, Span};

use super::Checker;
use super::names::{Meaning, Wanted};
use super::relate::MAX_TYPE_SIZE;
use crate::diagnostic::codes;
use crate::graph::dependency_order;
use crate::ir::{Constraint, Quoting, Refinement, Type, TypeId};
use crate::symbol::SymbolKind;

const BUILT_IN: &[&str] = &[
    "String", "Boolean", "Number", "Integer", "Date", "DateTime", "Array", "List", "Object", "JSON", "Map", "Any",
    "Result", "Message", "Document", "Page", "null",
];

const TYPE: Wanted = Wanted { built_in: BUILT_IN, ..Wanted::new(&[SymbolKind::Type, SymbolKind::Schema], "a type") };

/// A type, and the annotations that a field of that type gets.
#[derive(Clone)]
pub(super) struct Resolved {
    pub ty: TypeId,
    pub constraints: Vec<Constraint>,
    pub quoting: Option<Quoting>,
    /// That of its alias.
    pub doc: Option<String>,
}

impl From<TypeId> for Resolved {
    fn from(ty: TypeId) -> Self {
        Self { ty, constraints: Vec::new(), quoting: None, doc: None }
    }
}

impl Checker<'_> {
    pub(super) fn lower_aliases(&mut self) {
        let aliases = self.names.aliases.clone();
        let mut edges = vec![Vec::new(); aliases.len()];
        for ((_, alias), edges) in aliases.iter().zip(&mut edges) {
            self.aliases_in(&alias.ty, edges);
        }
        let (order, cycles) = dependency_order(&edges);
        for (alias, position) in cycles {
            let (target, span) = edges[alias][position];
            let message = format!("the alias `{}` is defined in terms of itself", aliases[target].1.name.text);
            self.report(codes::ALIAS_CYCLE, span, message).help("only a `schema` may be recursive");
        }
        self.aliases = vec![TypeId::ERROR.into(); aliases.len()];
        // A union copies the aliases in it, so a chain of them has to count as nesting.
        let mut depths = vec![0; aliases.len()];
        for id in order {
            let (declaration, alias) = aliases[id];
            self.broken = declaration.broken;
            let is_rename = matches!(&alias.ty.kind, TypeKind::Named { arguments, .. } if arguments.is_empty());
            let deepest = edges[id].iter().map(|(inner, _)| depths[*inner]).max();
            let depth = deepest.unwrap_or(0) + usize::from(!is_rename);
            self.aliases[id] =
                if depth > MAX_NESTING { self.too_large(alias.ty.span).into() } else { self.field_type(&alias.ty) };
            if self.aliases[id].ty != TypeId::ERROR {
                depths[id] = depth;
            }
            self.aliases[id].doc = declaration.docs.clone().or(self.aliases[id].doc.take());
        }
    }

    fn aliases_in(&self, ty: &ast::Type, found: &mut Vec<(usize, Span)>) {
        match &ty.kind {
            TypeKind::Named { name, arguments } => {
                if let Some(Meaning::Alias(id)) = self.names.peek(name) {
                    found.push((id, name.span));
                }
                arguments.iter().for_each(|inner| self.aliases_in(inner, found));
            }
            TypeKind::Union(branches) => branches.iter().for_each(|inner| self.aliases_in(inner, found)),
            TypeKind::Optional(inner) | TypeKind::Constrained { inner, .. } => self.aliases_in(inner, found),
            TypeKind::Literal { .. } | TypeKind::Error => {}
        }
    }

    /// A type anywhere but directly on a field, where it has to carry its own constraints.
    pub(super) fn lower_type(&mut self, ty: &ast::Type) -> TypeId {
        let resolved = self.field_type(ty);
        if resolved.quoting.is_some() {
            let message = "`@quoted` and `@derived` can only follow the whole type of a schema's field";
            self.report(codes::INVALID_CONSTRAINT, ty.span, message)
                .help("annotate the field that holds the value: that covers all that is inside it");
        }
        self.refined(resolved)
    }

    pub(super) fn refined(&mut self, Resolved { ty, constraints, doc, .. }: Resolved) -> TypeId {
        self.types.refine(ty, Refinement { doc, constraints, descriptions: Vec::new() })
    }

    pub(super) fn field_type(&mut self, ty: &ast::Type) -> Resolved {
        let mut annotations = Resolved::from(TypeId::ERROR);
        let built = match &ty.kind {
            TypeKind::Named { name, arguments } => return self.named_type(name, arguments, ty.span),
            TypeKind::Literal { text, docs } => self.types.build(Type::Enum(vec![text.clone()])).map(|ty| {
                let descriptions = docs.iter().map(|docs| (text.clone(), docs.clone())).collect();
                self.types.refine(ty, Refinement { descriptions, ..Refinement::default() })
            }),
            TypeKind::Union(branches) => {
                let branches: Vec<_> = branches.iter().map(|branch| self.lower_type(branch)).collect();
                self.types.union(&branches)
            }
            TypeKind::Optional(inner) => {
                annotations = self.field_type(inner);
                self.types.union(&[annotations.ty, TypeId::NULL])
            }
            TypeKind::Constrained { inner, constraints } => {
                let mut resolved = self.field_type(inner);
                constraints.iter().for_each(|constraint| self.constrain(&mut resolved, constraint));
                return resolved;
            }
            TypeKind::Error => Some(TypeId::ERROR),
        };
        Resolved { ty: built.unwrap_or_else(|| self.too_large(ty.span)), ..annotations }
    }

    fn named_type(&mut self, name: &Name, written: &[ast::Type], span: Span) -> Resolved {
        let arguments: Vec<_> = written.iter().map(|argument| self.lower_type(argument)).collect();
        let is_declared = matches!(self.names.peek(name), Some(Meaning::Schema(_) | Meaning::Alias(_)));
        if is_declared || !BUILT_IN.contains(&&*name.text) {
            let resolved = self.declared_type(name);
            if arguments.is_empty() || resolved.ty == TypeId::ERROR {
                return resolved;
            }
            return self.wrong_type_arguments(span, format!("`{}` takes no type arguments", name.text));
        }
        let ty = match (&*name.text, &arguments[..]) {
            ("String", []) => Type::String,
            ("Boolean", []) => Type::Boolean,
            ("Number", []) => Type::Number,
            ("Integer", []) => Type::Integer,
            ("Date", []) => Type::Date,
            ("DateTime", []) => Type::DateTime,
            ("Message", []) => return self.message_type().into(),
            ("Document", []) => return self.document_type().into(),
            ("Page", []) => return self.page_type().into(),
            ("null", []) => Type::Null,
            ("Any" | "Result", []) => Type::Any,
            ("Result", [inner]) => return (*inner).into(),
            ("Array" | "List", []) => Type::Array(TypeId::ANY),
            ("Array" | "List", [item]) => Type::Array(*item),
            ("Object" | "JSON" | "Map", []) => Type::Map(TypeId::ANY),
            ("Map", [key, value]) if self.is_key(*key) => Type::Map(*value),
            ("Map", [_, _]) => {
                return self.wrong_type_arguments(written[0].span, "the keys of a `Map` are `String`".into());
            }
            ("Map", _) => {
                return self.wrong_type_arguments(span, "`Map` takes two types, as in `Map<String, Number>`".into());
            }
            (name @ ("Array" | "List" | "Result"), _) => {
                return self.wrong_type_arguments(span, format!("`{name}` takes one type"));
            }
            (name, _) => return self.wrong_type_arguments(span, format!("`{name}` takes no type arguments")),
        };
        self.types.build(ty).unwrap_or_else(|| self.too_large(span)).into()
    }

    fn is_key(&self, ty: TypeId) -> bool {
        let table = &self.types.table;
        matches!(table.base(ty), TypeId::STRING | TypeId::ERROR) && table.constraints(ty).is_empty()
    }

    fn declared_type(&mut self, name: &Name) -> Resolved {
        let reported = self.diagnostics.len();
        match self.resolve(name, TYPE) {
            Some(Meaning::Schema(id)) => return self.types.of_schema(id).into(),
            Some(Meaning::Alias(id)) => return self.aliases[id].clone(),
            _ => {}
        }
        if let Some(report) = self.diagnostics.get_mut(reported).filter(|report| report.fixes.is_empty()) {
            report.suggest(spelling_in_halo(&name.text).map(Into::into));
        }
        TypeId::ERROR.into()
    }

    fn wrong_type_arguments(&mut self, span: Span, message: String) -> Resolved {
        if !self.broken {
            self.report(codes::TYPE_ARGUMENTS, span, message);
        }
        TypeId::ERROR.into()
    }

    fn too_large(&mut self, span: Span) -> TypeId {
        let message = format!(
            "with its aliases written out, this type is past the limit of {MAX_NESTING} levels or {MAX_TYPE_SIZE} parts"
        );
        self.report(codes::LIMIT, span, message);
        TypeId::ERROR
    }
}

/// What other languages' types are called here.
fn spelling_in_halo(name: &str) -> Option<&'static str> {
    Some(match &*name.to_lowercase() {
        "str" | "text" => "String",
        "bool" => "Boolean",
        "int" | "long" | "i32" | "i64" | "u32" | "u64" => "Integer",
        "float" | "double" | "decimal" | "f32" | "f64" => "Number",
        "timestamp" | "instant" => "DateTime",
        "file" | "pdf" | "image" => "Document",
        "dict" | "record" => "Map",
        "vec" => "Array",
        _ => return None,
    })
}
