//! What is known about a value besides its type, and what happens when it meets a typed place:
//! it is refused if it can never fit, and the type flows back to the calls that produce it.

use std::fmt::Arguments;

use halo_syntax::{MAX_NESTING, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::SmolStr;

use super::Body;
use crate::checker::one_of;
use crate::checker::taint::Carrier;
use crate::diagnostic::{Diagnostic, Fix, codes};
use crate::ir::{CallId, Expr, ExprKind, Extra, Quoting, SchemaId, Type, TypeId};

#[derive(Clone, Copy)]
pub(super) struct Flow {
    pub ty: TypeId,
    /// The same for two names of one value.
    pub identity: Option<Identity>,
    pub origin: Option<OriginId>,
    pub carrier: Option<Carrier>,
    /// The string literals that it may hold, of those that [are followed](crate::checker::literals).
    pub literals: Option<Carrier>,
}

impl Flow {
    pub fn of(ty: TypeId) -> Self {
        Self { ty, identity: None, origin: None, carrier: None, literals: None }
    }
}

pub(super) struct Typed {
    pub expr: Expr,
    pub flow: Flow,
}

impl Typed {
    pub fn new(kind: ExprKind, ty: TypeId, span: Span) -> Self {
        Self::with(kind, Flow::of(ty), span)
    }

    pub fn with(kind: ExprKind, flow: Flow, span: Span) -> Self {
        Self { expr: Expr { kind, ty: flow.ty, span }, flow }
    }

    pub fn error(span: Span) -> Self {
        Self::new(ExprKind::Null, TypeId::ERROR, span)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Identity(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct OriginId(usize);

/// The agent calls whose replies make up a value, unchanged.
#[derive(Clone)]
pub(super) enum Origin {
    Reply(CallId),
    Either(OriginId, OriginId),
    Items(OriginId),
    Fields(Vec<(SmolStr, OriginId)>),
    /// What a function or an operator has chosen from them, and so is of their type.
    Chosen(OriginId),
    /// One item of them, or all their items joined, so they are a list of its type.
    FromList(OriginId),
    /// What a loop will carry back, which has not been lowered yet.
    Later,
    /// A type has flowed through here, and the nearest wins.
    Settled(TypeId),
}

#[derive(Default)]
pub(super) struct Flows {
    origins: Vec<Origin>,
    /// The call behind each origin that was one reply until it was settled.
    settled_replies: FxHashMap<OriginId, CallId>,
    /// What each origin was until it was settled, if it stood for others.
    settled_wholes: FxHashMap<OriginId, Origin>,
    /// The origins that a type which quotes has settled.
    quoted: FxHashSet<OriginId>,
    /// For each identity, that of the value which it is a part of.
    wholes: Vec<Option<Identity>>,
    parts: FxHashMap<(Identity, SmolStr), Identity>,
    /// What the expressions of the call at hand have read.
    pub reads: Vec<Identity>,
    /// Those of `reads` whose content is passed on, and not only measured or compared.
    pub shown: Vec<Identity>,
    /// The results of each fan-out's branches, by the list that they make up.
    pub branches: FxHashMap<Identity, Vec<Flow>>,
    /// The latest name of each value.
    pub names: FxHashMap<Identity, SmolStr>,
}

impl Flows {
    pub fn origin(&mut self, origin: Origin) -> OriginId {
        self.origins.push(origin);
        OriginId(self.origins.len() - 1)
    }

    pub fn either(&mut self, a: Option<OriginId>, b: Option<OriginId>) -> Option<OriginId> {
        match (a, b) {
            (Some(a), Some(b)) => Some(self.origin(Origin::Either(a, b))),
            _ => a.or(b),
        }
    }

    pub fn settled(&self, id: OriginId) -> Option<TypeId> {
        match self.origins[id.0] {
            Origin::Settled(ty) => Some(ty),
            _ => None,
        }
    }

    /// The calls whose reply the value is, whichever of them is made, each with whether it is only one item of it.
    pub fn replies(&self, origin: Option<OriginId>) -> Vec<(CallId, bool)> {
        let (mut replies, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = Vec::from_iter(origin.map(|origin| (origin, false)));
        while let Some((id, is_item)) = pending.pop() {
            match self.settled_wholes.get(&id).unwrap_or(&self.origins[id.0]) {
                _ if !seen.insert(id) => {}
                Origin::Reply(call) => replies.push((*call, is_item)),
                Origin::Settled(_) => replies.extend(self.settled_replies.get(&id).map(|call| (*call, is_item))),
                Origin::Either(a, b) => pending.extend([(*a, is_item), (*b, is_item)]),
                Origin::Items(items) => pending.push((*items, true)),
                _ => {}
            }
        }
        replies
    }

    pub fn identified(&mut self, mut flow: Flow) -> Flow {
        flow.identity.get_or_insert_with(|| {
            self.wholes.push(None);
            Identity(self.wholes.len() - 1)
        });
        flow
    }

    pub fn part(&mut self, whole: Identity, step: SmolStr) -> Identity {
        *self.parts.entry((whole, step)).or_insert_with(|| {
            self.wholes.push(Some(whole));
            Identity(self.wholes.len() - 1)
        })
    }

    pub fn known_part(&self, whole: Identity, step: &str) -> Option<Identity> {
        self.parts.get(&(whole, step.into())).copied()
    }

    /// Records that values which stood alone so far are now the items of `list`.
    pub fn gather(&mut self, items: Vec<Flow>, list: Flow) {
        for item in items.iter().filter_map(|item| item.identity) {
            self.wholes[item.0] = self.wholes[item.0].or(list.identity);
        }
        self.branches.extend(list.identity.map(|list| (list, items)));
    }

    /// The value, and each one that it is a part of.
    pub fn enclosing(&self, part: Identity) -> impl Iterator<Item = Identity> {
        std::iter::successors(Some(part), |inner| self.wholes[inner.0]).take(MAX_NESTING)
    }

    /// Whether the value was read: itself, a part of it, or something that it is a part of.
    pub fn was_read(&self, value: Identity) -> bool {
        let lies_in = |part: Identity, whole: Identity| self.enclosing(part).any(|outer| outer == whole);
        self.reads.iter().any(|read| lies_in(*read, value) || lies_in(value, *read))
    }
}

impl Body<'_, '_> {
    /// A value that is one or the other.
    pub(super) fn join(&mut self, a: Flow, b: Flow) -> Flow {
        Flow {
            ty: self.checker.types.join(a.ty, b.ty),
            identity: a.identity.filter(|_| a.identity == b.identity),
            origin: self.flows.either(a.origin, b.origin),
            carrier: self.checker.taint.merge(a.carrier, b.carrier),
            literals: self.checker.taint.merge(a.literals, b.literals),
        }
    }

    /// Records that `whole` may hold what `part` holds.
    pub(super) fn absorb(&mut self, whole: &mut Flow, part: Flow) {
        whole.carrier = self.checker.taint.merge(whole.carrier, part.carrier);
        whole.literals = self.checker.taint.merge(whole.literals, part.literals);
    }

    pub(super) fn join_all(&mut self, flows: impl IntoIterator<Item = Flow>) -> Option<Flow> {
        flows.into_iter().reduce(|a, b| self.join(a, b))
    }

    /// A list of such values.
    pub(super) fn list_of(&mut self, item: Option<Flow>) -> Flow {
        let item = item.unwrap_or(Flow::of(TypeId::ANY));
        Flow {
            ty: self.checker.types.list_of(item.ty),
            identity: None,
            origin: item.origin.map(|origin| self.flows.origin(Origin::Items(origin))),
            carrier: item.carrier,
            literals: item.literals,
        }
    }

    /// The value reaches a place that validates it against `ty`. Says whether it may fit.
    pub(super) fn expect(&mut self, value: &Typed, ty: TypeId, what: Arguments) -> bool {
        if !self.flow_back(value.flow.origin, ty) {
            self.checker.unchecked_quote(value.expr.span, ty);
        } else if self.checker.quotes(ty, None) {
            self.checker.quoting.places.extend(value.flow.carrier.map(|carrier| (carrier, value.expr.span, ty)));
        }
        let shapes =
            if matches!(value.expr.kind, ExprKind::Current) { self.shapes.clone() } else { Default::default() };
        let mut misfits: Vec<_> = shapes.iter().filter_map(|shape| self.misfit(shape, ty, what)).collect();
        if misfits.is_empty() {
            misfits.extend(self.misfit(&value.expr, ty, what));
        } else {
            // The value goes on, and would meet the next typed place with the same mistake.
            self.shapes = Default::default();
        }
        let fits = misfits.is_empty();
        self.checker.diagnostics.extend(misfits);
        fits
    }

    /// The value as an expression of type `ty`, validated unless it is sure to fit.
    pub(super) fn coerce(&mut self, value: Typed, ty: TypeId, what: Arguments) -> Expr {
        self.expect(&value, ty, what);
        if self.checker.types.always_fits(value.expr.ty, ty) {
            return value.expr;
        }
        Expr { ty, span: value.expr.span, kind: ExprKind::Validate(Box::new(value.expr)) }
    }

    /// Says whether each reply that the type quotes will be looked for in its call's sources.
    pub(super) fn flow_back(&mut self, origin: Option<OriginId>, ty: TypeId) -> bool {
        let mut pending: Vec<_> = origin.map(|origin| (origin, ty, None)).into_iter().collect();
        let (mut is_checked, is_telling) = (true, self.checker.quotes(ty, None));
        while let Some((id, ty, quoting)) = pending.pop() {
            let quotes = self.checker.quotes(ty, quoting);
            if self.flows.settled(id).is_some() {
                self.checker.quoting.told.extend(self.flows.settled_replies.get(&id).filter(|_| is_telling));
                match self.flows.settled_replies.get(&id) {
                    // `as name: String` leaves it open whether the string is quoted.
                    Some(call) if quoting == Some(Quoting::Quoted) => self.quote_reply(*call, quoting),
                    _ => is_checked &= !quotes || self.flows.quoted.contains(&id),
                }
                continue;
            }
            if self.checker.types.is_dynamic(ty) {
                continue;
            }
            self.flows.quoted.extend(quotes.then_some(id));
            let origin = std::mem::replace(&mut self.flows.origins[id.0], Origin::Settled(ty));
            match origin {
                Origin::Either(..) | Origin::Items(_) => _ = self.flows.settled_wholes.insert(id, origin.clone()),
                // The constraints are on what comes out, and the reply need not meet them.
                Origin::Chosen(from) => pending.push((from, self.checker.types.table.base(ty), quoting)),
                Origin::FromList(list) => {
                    let item = self.checker.types.plain(ty);
                    pending.push((list, self.checker.types.list_of(item), quoting));
                }
                _ => {}
            }
            let types = &self.checker.types;
            match (origin, &types[types.without_null(ty)]) {
                (Origin::Reply(call), _) => {
                    self.checker.program.calls[call.index()].expected = Some(ty);
                    self.flows.settled_replies.insert(id, call);
                    self.checker.quoting.told.extend(is_telling.then_some(call));
                    self.quote_reply(call, quoting);
                }
                (Origin::Either(a, b), _) => pending.extend([(a, ty, quoting), (b, ty, quoting)]),
                (Origin::Items(items), Type::Array(item)) => pending.push((items, *item, quoting)),
                (Origin::Fields(fields), Type::Map(value)) => {
                    pending.extend(fields.iter().map(|(_, field)| (*field, *value, quoting)))
                }
                (Origin::Fields(fields), Type::Schema(schema)) => {
                    pending.extend(fields.iter().filter_map(|(name, origin)| {
                        let (field, _) = types.field(*schema, name)?;
                        Some((*origin, field.ty, quoting.max(field.quoting)))
                    }));
                }
                _ => {}
            }
        }
        is_checked
    }

    fn quote_reply(&mut self, id: CallId, quoting: Option<Quoting>) {
        let quotes = self.checker.program[id].expected.is_some_and(|ty| self.checker.quotes(ty, quoting));
        let call = &mut self.checker.program.calls[id.index()];
        (call.quoting, call.quotes) = (quoting, quotes);
        call.validates |= quotes;
    }

    /// Why the expression can never be a `ty`. A literal is judged by its value, not its type.
    pub(super) fn misfit(&mut self, expr: &Expr, ty: TypeId, what: Arguments) -> Option<Diagnostic> {
        let types = &self.checker.types;
        let wanted = types.without_null(ty);
        match (&expr.kind, &types[wanted]) {
            (ExprKind::List(items), &Type::Array(item)) => {
                return items.iter().find_map(|expr| self.misfit(expr, item, format_args!("each item of {what}")));
            }
            (ExprKind::Object(entries), &Type::Map(value)) => {
                return entries
                    .iter()
                    .find_map(|(name, expr)| self.misfit(expr, value, format_args!("the field `{name}`")));
            }
            (ExprKind::Object(entries), &Type::Schema(id)) if !types.incomplete.contains(&id) => {
                if let Some(misfit) = self.misfit_field(entries, id, wanted) {
                    return Some(misfit);
                }
                // The type of the literal has a string where the schema has a document. The run checks the rest.
                if self.takes_paths && self.checker.types.table.holds_document(ty) {
                    return None;
                }
            }
            // In a test's `run`, a string where a document is expected is its path.
            (ExprKind::String(_), _) if self.takes_paths && self.checker.types.table.is_document(ty) => return None,
            (ExprKind::String(text), _) => {
                if let Some(misfit) = self.outside_text(text, expr.span, ty) {
                    return Some(misfit);
                }
            }
            _ => {}
        }
        let types = &mut self.checker.types;
        let is_fraction = matches!(&expr.kind, ExprKind::Number(number) if number.to_integer().is_none());
        if types.may_fit(expr.ty, ty) && !(is_fraction && types.plain(ty) == TypeId::INTEGER) {
            return None;
        }
        let message = format!("{what} has to be `{}`, but is `{}`", types.show(ty), types.show(expr.ty));
        let mut report = Diagnostic::new(codes::MISMATCH, expr.span, message);
        if let (&Type::Schema(from), &Type::Schema(to)) = (&types[types.without_null(expr.ty)], &types[wanted]) {
            report.help = types.obstacle(from, to);
        }
        Some(report)
    }

    fn misfit_field(&mut self, entries: &[(SmolStr, Expr)], id: SchemaId, schema: TypeId) -> Option<Diagnostic> {
        entries.iter().find_map(|(name, expr)| {
            let types = &self.checker.types;
            match types.field(id, name) {
                Some((field, _)) => self.misfit(expr, field.ty, format_args!("the field `{name}`")),
                None if types.table[id].extra != Extra::Refuse => None,
                None => {
                    let message = format!("`{}` has no field `{name}`", types.show(schema));
                    let key = self.keys.get(&expr.span).copied();
                    let mut report = Diagnostic::new(codes::UNKNOWN_FIELD, key.unwrap_or(expr.span), message);
                    let fields = types.table[id].fields.iter().map(|field| &field.name);
                    let unused = fields.filter(|field| entries.iter().all(|(given, _)| given != *field));
                    let nearest = self.checker.nearest(name, unused);
                    report.help = nearest.as_ref().map(|nearest| format!("did you mean `{nearest}`?"));
                    let is_bare = |name: &String| name.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
                    let written = |name: String| if is_bare(&name) { name } else { format!("{name:?}") };
                    report.fixes.extend(key.zip(nearest).map(|(span, name)| Fix { span, replacement: written(name) }));
                    Some(report)
                }
            }
        })
    }

    /// A report, if the only strings of `ty` are dates or an enum's, and `text` is none of them.
    pub(super) fn outside_text(&self, text: &str, span: Span, ty: TypeId) -> Option<Diagnostic> {
        let types = &self.checker.types;
        let branches: Vec<_> = types.branches(ty).into_iter().map(|branch| &types[branch]).collect();
        let admits = |branch: &&Type| match branch {
            Type::String => true,
            Type::Enum(values) => values.iter().any(|value| value == text),
            other => other.format().is_some_and(|format| format.admits(text)),
        };
        if branches.iter().any(admits) {
            return None;
        }
        let Some(Type::Enum(values)) = branches.iter().find(|branch| matches!(branch, Type::Enum(_))) else {
            let expected = branches.iter().find_map(|branch| branch.format())?.expected();
            return Some(Diagnostic::new(codes::MISMATCH, span, format!("{text:?} is not {expected}")));
        };
        let mut report =
            Diagnostic::new(codes::NOT_IN_ENUM, span, format!("{text:?} is not one of `{}`", types.show(ty)));
        let nearest = self.checker.nearest(text, values).map(|nearest| self.requoted(span, &nearest));
        report.help(format!("write {}", one_of(values.iter().map(|value| format!("{value:?}"))))).suggest(nearest);
        Some(report)
    }

    /// Text in the kind of quotes that the literal at `span` has, since it may be inside others.
    pub(super) fn requoted(&self, span: Span, text: &str) -> String {
        match self.checker.source(span).starts_with('\'') && !text.contains(['\'', '\\']) {
            true => format!("'{text}'"),
            false => format!("{text:?}"),
        }
    }
}
