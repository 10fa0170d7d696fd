//! Follows unvalidated replies to the tools that write. Whether a call validates its reply is
//! known only once the expected types have flowed back, so the paths are collected first and
//! walked at the end, across pipelines too.

use halo_syntax::Span;
use rustc_hash::FxHashSet;

use super::Checker;
use crate::diagnostic::codes;
use crate::ir::CallId;

/// A value that may hold part of a reply, or of a [string literal](super::literals).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Carrier(usize);

/// How far a reply is followed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    UntilValidated,
    Everywhere,
}

#[derive(Default)]
pub(super) struct Taint {
    /// For each carrier, those that are made from it.
    derived: Vec<Vec<Carrier>>,
    /// Those of typed bindings, parameters and results.
    validated: FxHashSet<Carrier>,
    pub replies: Vec<(Carrier, CallId)>,
    /// What is written, where, and by which `Tool.method`.
    pub writes: Vec<(Carrier, Span, String)>,
}

impl Taint {
    pub fn carrier(&mut self) -> Carrier {
        self.derived.push(Vec::new());
        Carrier(self.derived.len() - 1)
    }

    pub fn connect(&mut self, from: Option<Carrier>, to: Option<Carrier>) {
        if let (Some(from), Some(to)) = (from, to) {
            self.derived[from.0].push(to);
        }
    }

    /// For a place that validates all that enters it.
    pub fn validating(&mut self) -> Carrier {
        let carrier = self.carrier();
        self.validated.insert(carrier);
        carrier
    }

    pub fn validated(&mut self, value: Option<Carrier>) -> Option<Carrier> {
        let validated = value.map(|_| self.validating());
        self.connect(value, validated);
        validated
    }

    pub fn merge(&mut self, a: Option<Carrier>, b: Option<Carrier>) -> Option<Carrier> {
        if a.is_none() || b.is_none() || a == b {
            return a.or(b);
        }
        let both = Some(self.carrier());
        self.connect(a, both);
        self.connect(b, both);
        both
    }

    /// Gives a way to find, among the calls that count, one whose reply a carrier may hold.
    pub fn reply_in(&self, reach: Reach, counts: impl Fn(CallId) -> bool) -> Box<dyn Fn(Carrier) -> Option<CallId>> {
        let mut replies: Vec<_> = self.replies.iter().copied().filter(|(_, call)| counts(*call)).collect();
        let mut sources = vec![None; self.derived.len()];
        while let Some((carrier, call)) = replies.pop() {
            if sources[carrier.0].is_none() && (reach == Reach::Everywhere || !self.validated.contains(&carrier)) {
                sources[carrier.0] = Some(call);
                replies.extend(self.derived[carrier.0].iter().map(|next| (*next, call)));
            }
        }
        Box::new(move |carrier| sources[carrier.0])
    }

    /// Gives a test for whether a carrier leads to one of `ends`.
    pub fn leading_to(&self, mut ends: Vec<Carrier>) -> impl Fn(Carrier) -> bool + use<> {
        let mut made_from = vec![Vec::new(); self.derived.len()];
        for (from, derived) in self.derived.iter().enumerate() {
            derived.iter().for_each(|to| made_from[to.0].push(Carrier(from)));
        }
        let mut leads = vec![false; made_from.len()];
        while let Some(carrier) = ends.pop() {
            if !std::mem::replace(&mut leads[carrier.0], true) {
                ends.append(&mut made_from[carrier.0]);
            }
        }
        move |carrier| leads[carrier.0]
    }
}

impl Checker<'_> {
    pub(super) fn warn_of_unvalidated_writes(&mut self) {
        let reply_in = self.taint.reply_in(Reach::UntilValidated, |call| !self.program[call].validates);
        for (carrier, span, method) in std::mem::take(&mut self.taint.writes) {
            let Some(call) = reply_in(carrier).map(|call| &self.program[call]) else {
                continue;
            };
            let (agent, origin) = (&self.program[call.agent].name, call.span);
            let message = format!("the reply of `{agent}` reaches `{method}` without being validated");
            self.report(codes::UNVALIDATED_WRITE, span, message)
                .label(origin, "the reply comes from here")
                .help("bind it with a type first, as in `as reply: String`");
        }
    }
}
