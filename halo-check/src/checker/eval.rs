//! `eval` blocks. As with tests, only those of the first file are checked.

use halo_syntax::Span;
use halo_syntax::ast::{self, DeclarationKind, EvalStatementKind, Name};
use rustc_hash::FxHashMap;

use super::Checker;
use super::body::{Body, ExprContext};
use super::names::{Meaning, Wanted};
use crate::diagnostic::codes;
use crate::ir::{Eval, PipelineId, Score, Type, TypeId};

impl Checker<'_> {
    pub(super) fn lower_evals(&mut self) {
        let mut seen = FxHashMap::default();
        for declaration in &self.loaded.modules[0].declarations {
            let DeclarationKind::Eval(eval) = &declaration.kind else { continue };
            self.broken = declaration.broken;
            if let Some(first) = seen.insert(&eval.name.text, eval.name.span).filter(|_| !eval.name.is_missing()) {
                self.duplicate("evaluation", &eval.name, first);
            }
            let eval = self.eval(eval);
            self.program.evals.extend(eval);
        }
    }

    fn eval(&mut self, eval: &ast::Eval) -> Option<Eval> {
        let (mut files, mut runs, mut mocks, mut scores, mut conditions) = (vec![], vec![], vec![], vec![], vec![]);
        for ast::EvalStatement { kind, span } in &eval.statements {
            match kind {
                EvalStatementKind::Rows { path, binding } => files.push(((path, binding), *span)),
                EvalStatementKind::Run(call) => runs.push((call, *span)),
                EvalStatementKind::Mock(mock) => mocks.extend(self.mock(mock, *span)),
                EvalStatementKind::Score { name, value } => scores.push((name, value)),
                EvalStatementKind::Expect(condition) => conditions.push(condition),
            }
        }
        let rows = self.sole(eval, "rows", &files, "rows \"./rows.csv\" as row: Schema");
        let run = self.sole(eval, "run", &runs, "run Pipeline(text: row.text)");
        if scores.is_empty() {
            self.lacks_statement(eval, "score", "score right: output == row.expected");
        }
        let names = self.score_names(&scores);
        let expectations = conditions.iter().map(|condition| {
            Body::new(self, ExprContext::Constant, TypeId::NULL).with_scores(&names).quotable_condition(condition)
        });
        let expectations = expectations.collect();

        let (path, binding) = rows?;
        let (row, written_type) = binding.as_ref()?;
        let row_type = self.row_type(row, written_type);
        let pipeline = run.and_then(|run| self.called_pipeline(run));
        let output = pipeline.map_or(TypeId::ERROR, |id| self.signatures[id.index()].returns.unwrap_or(TypeId::ANY));
        let scores = scores.into_iter().map(|(name, value)| {
            let scorer = Body::new(self, ExprContext::Output, output).with_row(row, row_type).scorer(name, value);
            Score { name: name.text.to_string(), scorer }
        });
        let scores = scores.collect();
        let (pipeline, run) = (pipeline?, run?);
        let mut body = Body::new(self, ExprContext::Constant, TypeId::NULL).with_row(row, row_type);
        Some(Eval {
            name: eval.name.text.to_string(),
            rows: path.text.to_string(),
            row_type,
            mocks,
            pipeline,
            args: body.run_arguments(pipeline, run, true),
            scores,
            expectations,
            span: eval.name.span,
        })
    }

    /// The statement of a kind that has to be there exactly once.
    fn sole<T: Copy>(&mut self, eval: &ast::Eval, keyword: &str, found: &[(T, Span)], example: &str) -> Option<T> {
        let Some(((first, first_span), others)) = found.split_first() else {
            self.lacks_statement(eval, keyword, example);
            return None;
        };
        for (_, span) in others {
            self.report(codes::INVALID_EVAL, *span, format!("an evaluation has only one `{keyword}`"))
                .label(*first_span, "it already has this one");
        }
        Some(*first)
    }

    fn lacks_statement(&mut self, eval: &ast::Eval, keyword: &str, example: &str) {
        if !self.broken {
            self.report(codes::INVALID_EVAL, eval.name.span, format!("this evaluation has no `{keyword}`"))
                .help(format!("add a line such as `{example}`"));
        }
    }

    fn score_names<'e>(&mut self, scores: &[(&'e Name, &ast::Expr)]) -> Vec<&'e Name> {
        let mut seen = FxHashMap::default();
        for (name, _) in scores {
            if let Some(first) = seen.insert(&name.text, name.span).filter(|_| !name.is_missing()) {
                self.duplicate("score", name, first);
            }
        }
        scores.iter().map(|(name, _)| *name).collect()
    }

    fn row_type(&mut self, row: &Name, written: &ast::Type) -> TypeId {
        if row.text == "output" {
            self.report(codes::RESERVED_NAME, row.span, "`output` is the pipeline's result and cannot name the row")
                .help("choose another name");
        }
        let ty = self.lower_type(written);
        if matches!(self.types[ty], Type::Schema(_) | Type::Error) {
            return ty;
        }
        let message = format!("a row's type is a schema, and not `{}`", self.types.table.display(ty));
        self.report(codes::INVALID_EVAL, written.span, message).help("declare a schema with a field for each column");
        TypeId::ERROR
    }

    pub(super) fn called_pipeline(&mut self, call: &ast::Call) -> Option<PipelineId> {
        match self.resolve(&call.callee, Wanted::PIPELINE)? {
            Meaning::Pipeline(id) => Some(id),
            _ => None,
        }
    }
}
