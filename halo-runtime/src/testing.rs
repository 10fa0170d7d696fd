//! Runs a `test` block and judges its expectations.

use std::sync::Arc;

use halo_check::ir::{BinaryOp, Condition, Expectation, ExprKind, MockTarget, ModelKind, Program, Test};
use halo_syntax::Span;

use crate::effect::Model;
use crate::eval::Scope;
use crate::event::Stream;
use crate::failure::Failure;
use crate::host::{MockHost, RunContext, Services, drive};
use crate::machine::Machine;
use crate::plan::{Completion, Ending, Plan};
use crate::value::Value;

pub struct TestOutcome {
    /// Empty if the test passed.
    pub misses: Vec<Miss>,
    /// By `System.Print` and `System.Log`.
    pub printed: Vec<String>,
}

pub enum Miss {
    /// The run called something that has no mock.
    Unmocked(String),
    /// The run did not end in the way that the test expects.
    Ended { expected: String, ending: Ending, span: Span },
    /// `sides` holds the two values of a failed `==`.
    False { condition: String, sides: Option<(Value, Value)>, output: Value, span: Span },
    /// The test's own expressions could not be evaluated.
    Broken(Failure),
}

/// With `live`, what has no mock is really called, on those models.
pub async fn run_test(program: &Arc<Program>, test: &Test, live: Option<(Arc<Services>, Arc<[Model]>)>) -> TestOutcome {
    let args = match arguments(program, test) {
        Ok(args) => args,
        Err(failure) => return TestOutcome { misses: vec![Miss::Broken(failure)], printed: Vec::new() },
    };
    let models = models(program, test, live.as_ref().map(|(_, models)| &**models));
    let live = live.map(|(services, _)| {
        let stream = Stream::new("test", 0, Arc::new(|_| {}));
        RunContext { services, program: program.clone(), models: models.clone(), stream }
    });
    let mut host = MockHost::new(program, test, live);
    let ending = drive(Machine::new(program.clone(), Plan { pipeline: test.pipeline, args, models }), &mut host).await;
    let misses = host.unmocked.map_or_else(|| judge(program, test, ending), |name| vec![Miss::Unmocked(name)]);
    TestOutcome { misses, printed: host.printed }
}

fn arguments(program: &Program, test: &Test) -> Result<Value, Failure> {
    let scope = Scope::of(&program.types, &Value::Null);
    let given =
        program[test.pipeline].params.iter().zip(&test.args).filter_map(|(param, arg)| Some((param, arg.as_ref()?)));
    Ok(Value::Object(
        given.map(|(param, arg)| Ok((param.name.clone(), scope.value(arg)?))).collect::<Result<_, Failure>>()?,
    ))
}

/// A mocked CLI agent takes turns as an API model does, so that its calls pass the real policies.
fn models(program: &Program, test: &Test, live: Option<&[Model]>) -> Arc<[Model]> {
    let offline = |id: &String| Model {
        id: id.clone(),
        provider: "mock".into(),
        name: id.clone(),
        kind: ModelKind::Api,
        priced: true,
        max_spend: None,
    };
    let mut models: Vec<Model> = live.map_or_else(|| program.models.iter().map(offline).collect(), <[Model]>::to_vec);
    for mock in &test.mocks {
        if let MockTarget::Agent(agent) = mock.target
            && let model = &mut models[program[agent].model.index()]
            && model.kind == ModelKind::Cli
        {
            model.kind = ModelKind::Api;
        }
    }
    models.into()
}

fn judge(program: &Program, test: &Test, ending: Ending) -> Vec<Miss> {
    let ended = |expected: String, span| Miss::Ended { expected, ending: ending.clone(), span };
    if test.expectations.is_empty() && !matches!(ending, Ending::Completed(_)) {
        return vec![ended("to complete".into(), test.span)];
    }
    let mut misses = Vec::new();
    for (expectation, span) in &test.expectations {
        match (expectation, &ending) {
            (Expectation::Halted, Ending::Halted(_)) => {}
            (Expectation::Error(kind), Ending::Failed(failure)) if failure.kind == *kind => {}
            (Expectation::Holds(condition), Ending::Completed(Completion { output, .. })) => {
                misses.extend(
                    check(program, condition, output, *span).unwrap_or_else(|failure| Some(Miss::Broken(failure))),
                );
            }
            (Expectation::Halted, _) => return vec![ended("to halt".into(), *span)],
            (Expectation::Error(kind), _) => return vec![ended(format!("to fail with {kind}"), *span)],
            (Expectation::Holds(_), _) => return vec![ended("to complete".into(), *span)],
        }
    }
    misses
}

fn check(program: &Program, condition: &Condition, output: &Value, span: Span) -> Result<Option<Miss>, Failure> {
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
    Ok(Some(Miss::False { condition: condition.text.clone(), sides, output: output.clone(), span }))
}
