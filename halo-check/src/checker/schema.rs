//! Schemas: their fields, constraints and rules across fields.

use halo_syntax::ast::{self, Declaration, Invocation};
use regex::Regex;

use super::arguments::Takes;
use super::body::{Body, ExprContext};
use super::directive::Conditions;
use super::types::Resolved;
use super::{Checker, Glossary};
use crate::diagnostic::codes;
use crate::graph::dependency_order;
use crate::ir::{Constraint, Expr, ExprKind, Extra, Field, Format, Quoting, SchemaId, Type, TypeId};
use crate::symbol::{Symbol, SymbolKind};

const CONSTRAINTS: Glossary = &[
    ("min", "The lowest number allowed."),
    ("max", "The highest number allowed."),
    ("minLength", "The fewest characters or items allowed."),
    ("maxLength", "The most characters or items allowed."),
    ("pattern", "A regular expression that the string has to contain a match of."),
    ("format", "`email`, `date`, `datetime`, `url` or `uuid`."),
    ("quoted", "Each string and number in the field has to be found in the sources of the call that gives it."),
    ("derived", "The model works this field out: nothing in it has to be found in the sources."),
];

const DIRECTIVES: Glossary = &[
    ("extra", "What happens to fields that are not declared: `refuse`, `drop` or `keep`."),
    ("expect", "A condition over the fields, checked as part of validation."),
    ("check", "`@check(\"flag\", \"condition\")`: when the condition is broken, the value is kept and flagged."),
    ("quoted", "Each string and number, outside `@derived` fields, has to be found in the call's sources."),
];

const FORMATS: &[(&str, Format)] = &[
    ("email", Format::Email),
    ("date", Format::Date),
    ("datetime", Format::DateTime),
    ("url", Format::Url),
    ("uuid", Format::Uuid),
];

const EXTRAS: &[(&str, Extra)] = &[("refuse", Extra::Refuse), ("drop", Extra::Drop), ("keep", Extra::Keep)];

impl<'a> Checker<'a> {
    pub(super) fn lower_schemas(&mut self) {
        let schemas = self.names.schemas.clone();
        let mut conditions = Vec::new();
        for (id, (declaration, schema)) in (0..).map(SchemaId).zip(&schemas) {
            self.broken = declaration.broken;
            if declaration.broken {
                self.types.incomplete.insert(id);
            }
            self.types.table[id].doc = declaration.docs.clone();
            conditions.push(self.schema_directives(id, declaration));
            schema.fields.iter().for_each(|field| self.lower_field(id, field));
        }
        // A default or a rule may reach into any other schema, so all fields come first.
        for (id, ((declaration, schema), conditions)) in (0..).map(SchemaId).zip(schemas.iter().zip(conditions)) {
            self.broken = declaration.broken;
            schema.fields.iter().for_each(|field| _ = self.lower_default(id, field));
            if !conditions.expects.is_empty() || !conditions.checks.is_empty() {
                let ty = self.types.of_schema(id);
                let (expects, checks) = Body::new(self, ExprContext::Schema(id), ty).conditions(&conditions);
                (self.types.table[id].expects, self.types.table[id].checks) = (expects, checks);
            }
        }
        self.refuse_endless_schemas();
    }

    fn lower_field(&mut self, id: SchemaId, field: &ast::Field) {
        let Resolved { ty, constraints, quoting, doc } = self.field_type(&field.ty);
        let (name, quoting) = (&field.name, quoting.or(self.types.table[id].quoting));
        if let Some((_, Some(first))) = self.types.field(id, &name.text) {
            return self.duplicate("field", name, first);
        }
        if !name.is_missing() {
            let doc = field.docs.clone().into_iter().chain(doc).reduce(|own, alias| own + "\n" + &alias);
            // For now it only matters that there is a default.
            let default = field.default.as_ref().map(|written| Expr { kind: ExprKind::Null, ty, span: written.span });
            let lowered = Field { name: name.text.clone(), doc, ty, constraints, quoting, default };
            self.note(name.span, |this| this.field_symbol((&lowered, Some(name.span))));
            self.types.add_field(id, lowered, Some(name.span));
        }
    }

    fn lower_default(&mut self, id: SchemaId, written: &ast::Field) -> Option<()> {
        let default = written.default.as_ref()?;
        let position = self.types.position(id, &written.name.text)?;
        let field = self.types.table[id].fields[position].clone();
        let default = Body::new(self, ExprContext::Constant, TypeId::NULL).default_of(&field, default);
        self.types.table[id].fields[position].default = Some(default);
        Some(())
    }

    pub(super) fn field_symbol(&self, (field, definition): (&Field, Option<halo_syntax::Span>)) -> Symbol {
        let symbol = self.typed_symbol(&field.name, SymbolKind::Field, field.ty);
        let detail = match field.quoting {
            Some(quoting) => smol_str::format_smolstr!("{} {quoting}", symbol.detail),
            None => symbol.detail.clone(),
        };
        Symbol { definition, detail, doc: field.doc.as_deref().map(Into::into), ..symbol }
    }

    pub(super) fn typed_symbol(&self, name: &str, kind: SymbolKind, ty: TypeId) -> Symbol {
        let detail = smol_str::format_smolstr!("{name}: {}", self.types.show(ty));
        Symbol { detail, ..Symbol::built_in(name, kind, "") }
    }

    fn schema_directives(&mut self, id: SchemaId, declaration: &'a Declaration) -> Conditions<'a> {
        let (mut extra, mut quoted, mut conditions) = (None, None, Conditions::default());
        for directive in &declaration.directives {
            let unknown = (codes::INVALID_DIRECTIVE, "a directive of a schema");
            match self.known_word(&directive.name, DIRECTIVES, SymbolKind::Directive, unknown) {
                Some("extra") => {
                    if let Some(first) = extra.replace(directive.name.span) {
                        self.duplicate("directive", &directive.name, first);
                    }
                    let mode = self.sole_argument(directive, "mode");
                    let mode = mode.and_then(|mode| self.choice(mode, "a mode of `@extra`", EXTRAS));
                    self.types.table[id].extra = mode.unwrap_or(Extra::Keep);
                }
                Some("quoted") => match quoted.replace(directive.name.span) {
                    Some(first) => self.duplicate("directive", &directive.name, first),
                    None => self.quote_schema(id, directive),
                },
                Some("check") => conditions.checks.push(directive),
                Some(_) => conditions.expects.extend(self.sole_argument(directive, "condition")),
                None => {}
            }
        }
        conditions
    }

    pub(super) fn constrain(&mut self, resolved: &mut Resolved, written: &Invocation) {
        let unknown = (codes::INVALID_CONSTRAINT, "a constraint");
        let constraint = match self.known_word(&written.name, CONSTRAINTS, SymbolKind::Directive, unknown) {
            Some("quoted") => return self.quote_type(resolved, written, Quoting::Quoted),
            Some("derived") => return self.quote_type(resolved, written, Quoting::Derived),
            name => name.and_then(|name| self.constraint(name, written)),
        };
        let Some(constraint) = constraint else {
            return;
        };
        let any_list = self.types.list_of(TypeId::ANY);
        let (suits, subject): (&[TypeId], _) = match constraint {
            Constraint::Min(_) | Constraint::Max(_) => (&[TypeId::NUMBER], "a number"),
            Constraint::MinLength(_) | Constraint::MaxLength(_) => (&[TypeId::STRING, any_list], "a string or a list"),
            Constraint::Pattern(_) | Constraint::Format(_) => (&[TypeId::STRING], "a string"),
        };
        let name = &written.name.text;
        if !suits.iter().any(|ty| self.types.may_fit(resolved.ty, *ty)) {
            let message = format!("`@{name}` applies to {subject}, not to `{}`", self.types.show(resolved.ty));
            let has_length = [TypeId::STRING, any_list].iter().any(|ty| self.types.may_fit(resolved.ty, *ty));
            let meant = (has_length && matches!(&**name, "min" | "max")).then(|| format!("{name}Length"));
            self.report(codes::INVALID_CONSTRAINT, written.name.span, message).suggest(meant);
            return;
        }
        let contradicts = |pair: (&Constraint, &Constraint)| match pair {
            (Constraint::Min(low), Constraint::Max(high)) => low > high,
            (Constraint::MinLength(low), Constraint::MaxLength(high)) => low > high,
            _ => false,
        };
        let mut earlier = resolved.constraints.iter();
        if earlier.any(|other| contradicts((other, &constraint)) || contradicts((&constraint, other))) {
            let message = "no value fits: the lower bound is above the upper one";
            self.report(codes::INVALID_CONSTRAINT, written.span, message);
        } else if resolved.constraints.len() >= halo_syntax::MAX_NESTING {
            let message = format!("a field is limited to {} constraints", halo_syntax::MAX_NESTING);
            self.report(codes::LIMIT, written.span, message);
        } else {
            resolved.constraints.push(constraint);
        }
    }

    fn constraint(&mut self, name: &str, written: &Invocation) -> Option<Constraint> {
        let [value] = self.arguments_of(written, Takes::new(["value"], 1, 1));
        let value = value?;
        Some(match name {
            "min" => Constraint::Min(self.number(value)?),
            "max" => Constraint::Max(self.number(value)?),
            "minLength" => Constraint::MinLength(self.count(value, 0)? as usize),
            "maxLength" => Constraint::MaxLength(self.count(value, 0)? as usize),
            "pattern" => Constraint::Pattern(self.regex(value)?),
            _ => Constraint::Format(self.choice(value, "a format", FORMATS)?),
        })
    }

    pub(super) fn regex(&mut self, written: &ast::Expr) -> Option<Regex> {
        let pattern = self.text(written)?;
        self.compiled(pattern, written.span)
    }

    pub(super) fn compiled(&mut self, pattern: &str, span: halo_syntax::Span) -> Option<Regex> {
        if let Some(known) = self.patterns.get(pattern) {
            return Some(known.clone());
        }
        match Regex::new(pattern) {
            Ok(regex) => Some(self.patterns.entry(pattern.into()).or_insert(regex).clone()),
            Err(error) => {
                // The lines before the last only quote the pattern.
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                self.report(codes::INVALID_ARGUMENT, span, format!("invalid regular expression: {cause}"));
                None
            }
        }
    }

    fn refuse_endless_schemas(&mut self) {
        let table = &self.types.table;
        let required = |id: SchemaId| {
            let fields = table[id].fields.iter().enumerate();
            let inner = fields.filter_map(|(position, field)| match table[field.ty] {
                Type::Schema(inner) if inner.index() < self.names.schemas.len() => Some((inner.index(), position)),
                _ => None,
            });
            inner.collect::<Vec<_>>()
        };
        let edges: Vec<_> = (0..self.names.schemas.len() as u32).map(SchemaId).map(required).collect();
        for (schema, edge) in dependency_order(&edges).1 {
            let id = SchemaId(schema as u32);
            let schema_name = &self.types.table[id].name;
            let field = &self.types.table[id].fields[edges[schema][edge].1].name;
            let message = format!("`{schema_name}` always contains itself, through `{field}`, so no value fits it");
            if let Some((_, Some(span))) = self.types.field(id, field) {
                self.report(codes::ENDLESS_SCHEMA, span, message).help("make the field optional with `?`, or a list");
            }
        }
    }
}
