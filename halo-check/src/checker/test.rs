//! `test` blocks. Only those of the first file are checked: an import's tests are its own.

use halo_syntax::Span;
use halo_syntax::ast::{self, DeclarationKind, ExprKind, MockReply, Name, Segment, TestStatementKind};
use rustc_hash::FxHashMap;

use super::body::{Body, ExprContext};
use super::names::{Meaning, Wanted};
use super::{Checker, one_of};
use crate::diagnostic::codes;
use crate::ir::{AgentId, Equipment, ErrorKind, Expectation, Mock, MockAnswer, MockCall, MockTarget, Test, TypeId};
use crate::symbol::SymbolKind;

const MOCKABLE: Wanted = Wanted {
    built_in: &["yield", "listen"],
    ..Wanted::new(&[SymbolKind::Agent, SymbolKind::Tool], "an agent or a tool")
};

impl Checker<'_> {
    pub(super) fn lower_tests(&mut self) {
        let mut seen = FxHashMap::default();
        for declaration in &self.loaded.modules[0].declarations {
            let DeclarationKind::Test(test) = &declaration.kind else { continue };
            self.broken = declaration.broken;
            if let Some(first) = seen.insert(&test.name.text, test.name.span).filter(|_| !test.name.is_missing()) {
                self.duplicate("test", &test.name, first);
            }
            let test = self.test(test);
            self.program.tests.extend(test);
        }
    }

    fn test(&mut self, test: &ast::Test) -> Option<Test> {
        let run = self.sole_run(test);
        let pipeline = run.and_then(|run| self.called_pipeline(run));
        let output = pipeline.map_or(TypeId::ERROR, |id| self.signatures[id.index()].returns.unwrap_or(TypeId::ANY));
        let mut mocks = Vec::new();
        let mut expectations: Vec<(Expectation, Span)> = Vec::new();
        for ast::TestStatement { kind, span } in &test.statements {
            let expectation = match kind {
                TestStatementKind::Run(_) => None,
                TestStatementKind::Mock(mock) => {
                    mocks.extend(self.mock(mock, *span));
                    None
                }
                TestStatementKind::Expect(condition) => {
                    Some(Expectation::Holds(Body::new(self, ExprContext::Output, output).quotable_condition(condition)))
                }
                TestStatementKind::ExpectError(name) => self.error_kind(name).map(Expectation::Error),
                TestStatementKind::ExpectHalted => Some(Expectation::Halted),
            };
            match (expectations.first(), expectation) {
                (_, None) => {}
                (None, Some(new)) | (Some((Expectation::Holds(_), _)), Some(new @ Expectation::Holds(_))) => {
                    expectations.push((new, *span))
                }
                (Some((_, first)), Some(_)) => {
                    self.report(
                        codes::INVALID_TEST,
                        *span,
                        "a run ends in one way only: with a result, an error or a halt",
                    )
                    .label(*first, "the test already expects this");
                }
            }
        }
        // A test of what a wrong argument does has to be able to pass one.
        let checks_types =
            !test.statements.iter().any(|statement| matches!(statement.kind, TestStatementKind::ExpectError(_)));
        let args = Body::new(self, ExprContext::Constant, TypeId::NULL).run_arguments(pipeline?, run?, checks_types);
        Some(Test {
            name: test.name.text.to_string(),
            mocks,
            pipeline: pipeline?,
            args,
            expectations,
            span: test.name.span,
        })
    }

    fn sole_run<'e>(&mut self, test: &'e ast::Test) -> Option<&'e ast::Call> {
        let mut runs = test.statements.iter().filter_map(|statement| match &statement.kind {
            TestStatementKind::Run(call) => Some(call),
            _ => None,
        });
        let Some(first) = runs.next() else {
            if !self.broken {
                self.report(codes::INVALID_TEST, test.name.span, "this test runs nothing")
                    .help("add `run` and a call of a pipeline");
            }
            return None;
        };
        for other in runs {
            self.report(codes::INVALID_TEST, other.span, "a test runs one pipeline, once")
                .label(first.span, "it already runs this");
        }
        Some(first)
    }

    fn error_kind(&mut self, name: &Name) -> Option<ErrorKind> {
        let names = || ErrorKind::ALL.iter().map(ToString::to_string);
        self.offer_words(name.span, SymbolKind::Constant, names());
        let position = names().position(|known| known == name.text);
        if position.is_none() && !name.is_missing() {
            let nearest = self.nearest(&name.text, names());
            self.report(codes::INVALID_TEST, name.span, format!("`{}` is not a type of error", name.text))
                .help(format!("write {}", one_of(names())))
                .suggest(nearest);
        }
        Some(ErrorKind::ALL[position?])
    }

    pub(super) fn mock(&mut self, mock: &ast::Mock, span: Span) -> Option<Mock> {
        let target = self.mock_target(mock);
        let answer = match &mock.reply {
            MockReply::Error(name) => MockAnswer::Error(self.error_kind(name)?),
            MockReply::Value(value) => {
                let value = Body::new(self, ExprContext::Constant, TypeId::NULL)
                    .mocked_value(value, target == Some(MockTarget::Yield));
                let calls = match target {
                    Some(MockTarget::Agent(agent)) => {
                        mock.calls.iter().filter_map(|call| self.mock_call(agent, call)).collect()
                    }
                    _ => Vec::new(),
                };
                MockAnswer::Value { value, calls }
            }
        };
        let target = target?;
        let may_call = matches!((&target, &answer), (MockTarget::Agent(_), MockAnswer::Value { .. }));
        if let Some(call) = mock.calls.first().filter(|_| !may_call) {
            self.report(codes::INVALID_TEST, call.span, "only an agent that replies can have `calls`");
        }
        Some(Mock { target, answer, span })
    }

    fn mock_target(&mut self, mock: &ast::Mock) -> Option<MockTarget> {
        let (name, method) = (&mock.target, mock.method.as_ref());
        let event = method.map(|method| format!("{}.{}", name.text, method.text));
        let is_mockable = matches!(self.names.peek(name), Some(Meaning::Agent(_) | Meaning::Tool(_)));
        match (&*name.text, event) {
            (_, Some(event)) if self.events.contains(&event) => return Some(MockTarget::Listen(Some(event))),
            ("System", Some(call)) if call == "System.Now" => return Some(MockTarget::Clock),
            ("yield", None) if !is_mockable => return Some(MockTarget::Yield),
            ("listen", None) if !is_mockable => return Some(MockTarget::Listen(None)),
            _ => {}
        }
        match (self.resolve(name, MOCKABLE)?, method) {
            (Meaning::Agent(id), None) => Some(MockTarget::Agent(id)),
            (Meaning::Agent(_), Some(method)) => {
                self.report(codes::INVALID_TEST, method.span, "an agent is mocked as a whole, not by method")
                    .help(format!("write `mock {}` once for each call, in order", name.text));
                None
            }
            (Meaning::Tool(id), _) => {
                let is_known = method.is_none_or(|method| self.check_method(id, method));
                is_known.then(|| MockTarget::Tool(id, method.map(|method| method.text.to_string())))
            }
            _ => None,
        }
    }

    fn mock_call(&mut self, agent: AgentId, written: &ast::Expr) -> Option<MockCall> {
        let quoted;
        let (first, second, arguments) = match &written.kind {
            ExprKind::Call(call) => (&call.callee, call.method.as_ref(), &call.arguments[..]),
            ExprKind::Path(ast::Path { root, segments, .. }) => match &segments[..] {
                [] => (root, None, &[][..]),
                [Segment::Field(method)] => (root, Some(method), &[][..]),
                _ => return self.invalid(written, "a method, or `Tool.method`"),
            },
            _ => {
                quoted = self.name(written, "a method, or `Tool.method`")?;
                (&quoted, None, &[][..])
            }
        };
        let args = Body::new(self, ExprContext::Constant, TypeId::NULL).mocked_arguments(arguments, written.span);
        let Some(method) = second else {
            self.check_mocked_name(agent, first);
            return Some(MockCall { tool: None, name: first.text.to_string(), args });
        };
        let offer = self.equipped(agent, first)?;
        match offer.target {
            Equipment::Tool(id) => _ = self.check_method(id, method),
            Equipment::Pipeline(_) => self.method_of_pipeline(&first.text, method),
        }
        Some(MockCall { tool: Some(offer.name), name: method.text.to_string(), args })
    }

    fn check_mocked_name(&mut self, id: AgentId, name: &Name) {
        let agent = &self.agents[id.index()];
        // An alias that cannot be resolved here may stand for one.
        let is_driver = crate::model::split(self.full_id(self.program[id].model))
            .ok()
            .is_none_or(|(.., kind)| kind == crate::ir::ModelKind::Cli);
        let Some(names) = self.callable_names(&agent.equips).filter(|_| !agent.is_faulty) else {
            return;
        };
        self.offer_words(name.span, SymbolKind::Method, &names);
        let nearest = self.nearest(&name.text, &names);
        // A driver has tools of its own.
        if names.iter().any(|known| *known == name.text) || name.is_missing() || is_driver && nearest.is_none() {
            return;
        }
        let message = format!("`{}` equips nothing that is called `{}`", self.program[id].name, name.text);
        self.report(codes::NOT_EQUIPPED, name.span, message).suggest(nearest);
    }

    /// The bare names under which an agent calls these, where all are known.
    pub(super) fn callable_names(&self, offers: &[crate::ir::Offer]) -> Option<Vec<String>> {
        let mut names = Vec::new();
        for offer in offers {
            match offer.target {
                Equipment::Tool(id) => names.extend(self.methods(id)?.into_iter().map(String::from)),
                Equipment::Pipeline(_) => names.push(offer.name.clone()),
            }
        }
        Some(names)
    }

    pub(super) fn method_of_pipeline(&mut self, pipeline: &str, method: &Name) {
        if !method.is_missing() {
            self.report(
                codes::UNKNOWN_METHOD,
                method.span,
                format!("`{pipeline}` is a pipeline, which has no methods"),
            )
            .help(format!("write `{pipeline}(…)`"));
        }
    }
}
