//! Runs a `test` block and judges its expectations.

use std::sync::Arc;

use halo_check::ir::{BinaryOp, Condition, Expectation, ExprKind, Mock, MockTarget, ModelKind, Program, Test};
use halo_syntax::Span;

use crate::effect::{Model, ModelRequest};
use crate::eval::Scope;
use crate::event::Event;
use crate::failure::Failure;
use crate::host::{Fallback, MockHost, drive};
use crate::machine::Machine;
use crate::plan::{Completion, Ending, Plan, Remarks};
use crate::value::Value;

#[derive(Default)]
pub struct TestOutcome {
    /// Empty if the test passed.
    pub failures: Vec<TestFailure>,
    /// The run's events. The last says how it ended.
    pub events: Vec<Event>,
    /// What was sent to each model, mocked or not.
    pub model_requests: Vec<ModelRequest>,
    /// Empty unless the run completed.
    pub remarks: Remarks,
}

impl TestOutcome {
    /// The outcome of a test that could not be run.
    pub fn broken(failure: Failure) -> Self {
        Self { failures: vec![TestFailure::Broken(failure)], ..Self::default() }
    }
}

pub enum TestFailure {
    /// The run called something that has no mock.
    Unmocked(String),
    /// The run did not end in the way that the test expects.
    Ended { expected: String, ending: Ending, span: Span },
    /// `sides` holds the two values of a failed `==`.
    False { condition: String, sides: Option<(Value, Value)>, output: Value, span: Span },
    /// The test's own expressions could not be evaluated.
    Broken(Failure),
}

/// Runs the test on its mocks alone. A call that has none fails the test.
pub async fn run_test(program: &Arc<Program>, test: &Test) -> TestOutcome {
    match arguments(program, test) {
        Ok(args) => run_test_on(program, test, args).await,
        Err(failure) => TestOutcome::broken(failure),
    }
}

/// The same, on the test's [`arguments`] once the paths among them have been opened as documents.
pub async fn run_test_on(program: &Arc<Program>, test: &Test, args: Value) -> TestOutcome {
    let offline = |id: &String| Model {
        id: id.clone(),
        provider: "mock".into(),
        name: id.clone(),
        kind: ModelKind::Api,
        priced: true,
        max_spend: None,
        notices: Vec::new(),
        revision: None,
    };
    run(program, (test, args), program.models.iter().map(offline).collect(), None).await
}

/// Runs the test on these models, and gives `fallback` each call that has no mock.
pub async fn run_test_live(
    program: &Arc<Program>,
    (test, args): (&Test, Value),
    models: Arc<[Model]>,
    fallback: Fallback<'_>,
) -> TestOutcome {
    run(program, (test, args), models, Some(fallback)).await
}

async fn run(
    program: &Arc<Program>,
    (test, args): (&Test, Value),
    models: Arc<[Model]>,
    live: Option<Fallback<'_>>,
) -> TestOutcome {
    let plan = Plan { pipeline: test.pipeline, args, models: mocked_models(program, &test.mocks, &models) };
    let mut host = MockHost::new(program, &test.mocks, live);
    let ending = drive(Machine::new(program.clone(), plan), &mut host).await;
    let remarks = ending.remarks().cloned().unwrap_or_default();
    let failures = host.unmocked.map_or_else(|| judge(program, test, ending), |name| vec![TestFailure::Unmocked(name)]);
    TestOutcome { failures, events: host.events, model_requests: host.model_requests, remarks }
}

pub fn arguments(program: &Program, test: &Test) -> Result<Value, Failure> {
    let scope = Scope::of(&program.types, &Value::Null);
    let given =
        program[test.pipeline].params.iter().zip(&test.args).filter_map(|(param, arg)| Some((param, arg.as_ref()?)));
    Ok(Value::Object(
        given.map(|(param, arg)| Ok((param.name.clone(), scope.value(arg)?))).collect::<Result<_, Failure>>()?,
    ))
}

/// Turns each mocked CLI agent's model into an API model, so that the mock's tool calls go through the real policies.
pub fn mocked_models(program: &Program, mocks: &[Mock], models: &[Model]) -> Arc<[Model]> {
    let mut models = models.to_vec();
    for mock in mocks {
        if let MockTarget::Agent(agent) = mock.target
            && let model = &mut models[program[agent].model.index()]
            && model.kind == ModelKind::Cli
        {
            model.kind = ModelKind::Api;
        }
    }
    models.into()
}

fn judge(program: &Program, test: &Test, ending: Ending) -> Vec<TestFailure> {
    let ended = |expected: String, span| TestFailure::Ended { expected, ending: ending.clone(), span };
    if test.expectations.is_empty() && !matches!(ending, Ending::Completed(_)) {
        return vec![ended("to complete".into(), test.span)];
    }
    let mut failures = Vec::new();
    for (expectation, span) in &test.expectations {
        match (expectation, &ending) {
            (Expectation::Halted, Ending::Halted(_)) => {}
            (Expectation::Error(kind), Ending::Failed(failure)) if failure.kind == *kind => {}
            (Expectation::Holds(condition), Ending::Completed(Completion { output, .. })) => {
                failures.extend(
                    check(program, condition, output, *span)
                        .unwrap_or_else(|failure| Some(TestFailure::Broken(failure))),
                );
            }
            (Expectation::Halted, _) => return vec![ended("to halt".into(), *span)],
            (Expectation::Error(kind), _) => return vec![ended(format!("to fail with {kind}"), *span)],
            (Expectation::Holds(_), _) => return vec![ended("to complete".into(), *span)],
        }
    }
    failures
}

fn check(program: &Program, condition: &Condition, output: &Value, span: Span) -> Result<Option<TestFailure>, Failure> {
    let scope = Scope::of(&program.types, output);
    if scope.truth(&condition.expr)? {
        return Ok(None);
    }
    let mut culprit = &condition.expr;
    while let ExprKind::Binary(BinaryOp::And, left, right) = &culprit.kind {
        culprit = if scope.truth(left)? { right } else { left };
    }
    let sides = match &culprit.kind {
        ExprKind::Binary(BinaryOp::Equal, left, right) => Some((scope.value(left)?, scope.value(right)?)),
        _ => None,
    };
    Ok(Some(TestFailure::False { condition: condition.text.clone(), sides, output: output.clone(), span }))
}
