//! The parameter of a lambda and the item of a `#for`, as a list on the stack.

use halo_check::ir::{Expr, ExprKind};
use halo_syntax::Span;

use super::Scope;
use super::cost::Work;
use crate::value::Value;

pub(crate) struct Variable<'a> {
    pub(super) value: &'a Value,
    /// For the item of a `#for`: the list that it is from, and its index.
    source: Option<(&'a Expr, usize)>,
    outer: Option<&'a Variable<'a>>,
    pub(super) work: &'a Work,
}

impl<'a> Scope<'a> {
    /// Gives `repeat` the count of work that its variables are to share: the open one, or else a new one.
    pub(super) fn repeating<T>(&self, repeat: impl FnOnce(&Work) -> T) -> T {
        match self.variable {
            Some(open) => repeat(open.work),
            None => repeat(&Work::default()),
        }
    }

    pub(super) fn with_variable<T>(
        &self,
        (value, source): (&Value, Option<(&Expr, usize)>),
        work: &Work,
        evaluate: impl FnOnce(&Scope) -> T,
    ) -> T {
        let variable = Variable { value, source, outer: self.variable, work };
        evaluate(&Scope { variable: Some(&variable), ..*self })
    }

    pub(super) fn variable(&self, depth: usize) -> Option<&'a Variable<'a>> {
        std::iter::successors(self.variable, |variable| variable.outer).nth(depth)
    }

    /// The expression as it is written, but with the item of a `#for` named by its place: `mails[2].body`.
    pub fn name_of<'s>(&self, expr: &Expr, source: &impl Fn(Span) -> &'s str) -> String {
        let root = if let ExprKind::Path(root, _) = &expr.kind { root } else { expr };
        let variable = if let ExprKind::Variable(depth) = root.kind { self.variable(depth) } else { None };
        let Some(Variable { source: Some((list, index)), outer, .. }) = variable else {
            return source(expr.span).into();
        };
        // The list was evaluated before the block's two variables were opened.
        let around = Scope { variable: outer.and_then(|position| position.outer), ..*self };
        format!("{}[{index}]{}", around.name_of(list, source), source(root.span.after().to(expr.span.after())))
    }
}
