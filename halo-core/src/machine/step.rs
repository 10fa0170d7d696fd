//! Runs one stage, and the calls inside it.

use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::{self, StreamExt, TryStreamExt};
use halo_check::ir::{Binding, Call, Each, Expr, Feedback, PipelineId, SlotId, Stage, StageKind, Step, TypeId};

use super::boundary::Args;
use super::frame::{EffectPath, Frame, PathSegment};
use super::gathering::ItemType;
use super::{Abort, Flow, Run, unexpected_answer};
use crate::effect::{Answer, Request};
use crate::eval::{self, Scope, bounded, mismatch, pick};
use crate::event::Event;
use crate::failure::{ErrorKind, Failure};
use crate::value::Value;

const DEFAULT_CONCURRENCY: u64 = 4;
/// The most branches of one `|* { … }` that run concurrently.
const BRANCHES_AT_ONCE: usize = 64;

impl Run {
    pub(super) async fn stage(
        &self,
        stage: &Stage,
        item_type: ItemType,
        frame: &mut Frame,
        place: &EffectPath,
    ) -> Flow<()> {
        let types = &self.program.types;
        match &stage.kind {
            StageKind::Call(step) => self.step(step, frame, place).await?,
            StageKind::Gate(condition) => {
                if !frame.scope(types).truth(&condition.expr)? {
                    return Err(Abort::Halted(format!("the gate `{}` is false", condition.text)));
                }
            }
            StageKind::Branch(arms) => {
                for (index, (condition, step)) in arms.iter().enumerate() {
                    if condition.as_ref().map_or(Ok(true), |condition| frame.scope(types).truth(condition))? {
                        self.step(step, frame, &place.numbered("arm", index + 1)).await?;
                        break;
                    }
                }
            }
            StageKind::Parallel(steps) => self.parallel(steps, frame, place).boxed().await?,
            StageKind::Each(each) => self.each(each, item_type, frame, place).boxed().await?,
            // `stages` has already evaluated the loop's condition and left the loop, so the value passes through.
            StageKind::Loop(_) => {}
            StageKind::Yield(question) => {
                let answer = self.ask_person(question, frame, place).boxed().await?;
                return Ok(self.bind(&stage.bind, answer, frame, place).map(drop)?);
            }
            StageKind::Listen(event) => {
                let answer = self.listen(event, place).boxed().await?;
                return Ok(self.bind(&stage.bind, answer, frame, place).map(drop)?);
            }
        }
        frame.current = self.bind(&stage.bind, frame.current.clone(), frame, place)?;
        Ok(())
    }

    fn bind(
        &self,
        binding: &Binding,
        mut value: Value,
        frame: &mut Frame,
        place: &EffectPath,
    ) -> Result<Value, Failure> {
        if let Some((ty, span)) = binding.validate {
            value = self
                .validate_boundary("this value", ty, &value, frame.latest.as_deref())
                .map_err(|failure| failure.at(span))?;
            self.hold_to_options(&binding.rules.one_of, ty, &value, frame).map_err(|failure| failure.at(span))?;
        }
        let scope = Scope { current: &value, ..frame.scope(&self.program.types) };
        scope.expect(&binding.rules.expects, "this value")?;
        self.flag(binding.validate.map(|(ty, _)| ty), &binding.checks, &scope, place);
        for slot in &binding.slots {
            frame.set(*slot, value.clone());
        }
        Ok(value)
    }

    /// Boxed, so that the stack that a deep recursion needs stays small.
    fn step<'a>(&'a self, step: &'a Step, frame: &'a mut Frame, place: &'a EffectPath) -> BoxFuture<'a, Flow<()>> {
        async move {
            // A call with a `catch` has to fail even inside an `until` loop, so that its handler runs.
            let inside_until = frame.inside_until;
            frame.inside_until &= step.catch.is_none();
            let open = self.open_step(&step.call, place);
            let result =
                self.call_and_bind(&step.call, &step.bind, frame, place).await.map_err(|abort| abort.at(step.span));
            open.into_iter().for_each(|open| open.close(&result));
            frame.inside_until = inside_until;
            let (Err(Abort::Failed(failure)), Some(catch)) = (&result, &step.catch) else { return result };
            let issues: String = failure.issues.iter().map(|issue| format!("; {issue}")).collect();
            let message = format!("{}{issues}", failure.message);
            frame.set(
                catch.error,
                Value::object([("type", failure.kind.to_string().into()), ("message", message.into())]),
            );
            self.mailbox.drop_findings(place.segments());
            self.emit(Event::StepCaught { error: (**failure).clone() });
            let place = place.child("catch");
            let open = self.open_step(&catch.call, &place);
            let result = self.call_and_bind(&catch.call, &step.bind, frame, &place).await;
            open.into_iter().for_each(|open| open.close(&result));
            result.map_err(|abort| abort.at(catch.span))
        }
        .boxed()
    }

    /// Makes the call and binds its result. If either fails, the flowing value is left unchanged.
    async fn call_and_bind(&self, call: &Call, binding: &Binding, frame: &mut Frame, place: &EffectPath) -> Flow<()> {
        let value = match call {
            Call::Agent(call) => match self.agent(*call, frame, place).boxed().await? {
                Some(value) => value,
                // The agent failed inside an `until` loop, so there is no reply to pass on or to bind.
                None => return Ok(()),
            },
            Call::Tool(call) => {
                let result = self.tool_call(call, frame, place).boxed().await?;
                match call.result {
                    _ if call.passes_input => frame.current.clone(),
                    Some(ty) => self.validate_boundary("the tool's result", ty, &result, None)?,
                    None => result,
                }
            }
            Call::Pipeline(callee, args) => self.call_pipeline(*callee, args, frame, place).await?,
            Call::Sleep(duration) => self.sleep(*duration, place).boxed().await.map(|()| frame.current.clone())?,
            Call::Now => self.now(place).boxed().await?,
            Call::Print(shown) | Call::Log(shown) => self.show(call, shown, frame)?,
            Call::Value(expr) => frame.scope(&self.program.types).value(expr)?,
            Call::Pick(expr, fields) => pick(&frame.scope(&self.program.types).value(expr)?, fields)?,
            Call::Fail(message) => return Err(eval::error(frame.scope(&self.program.types).text(message)?).into()),
        };
        frame.current = self.bind(binding, value, frame, place)?;
        Ok(())
    }

    async fn now(&self, place: &EffectPath) -> Flow<Value> {
        match self.perform(place, Request::Now).await.map_err(|fault| Abort::Failed(fault.failure))? {
            Answer::Value(now) => Ok(self.validate_boundary("the time", TypeId::DATE_TIME, &now, None)?),
            _ => Err(unexpected_answer()),
        }
    }

    fn show(&self, call: &Call, shown: &Expr, frame: &Frame) -> Result<Value, Failure> {
        let shown = frame.scope(&self.program.types).value(shown)?;
        self.emit(match call {
            Call::Print(_) => Event::Printed { text: shown.to_pretty_text() },
            _ => Event::Logged { text: shown.to_text() },
        });
        Ok(frame.current.clone())
    }

    pub(super) async fn call_pipeline(
        &self,
        callee: PipelineId,
        args: &[Option<Expr>],
        frame: &mut Frame,
        place: &EffectPath,
    ) -> Flow<Value> {
        let scope = frame.scope(&self.program.types);
        let values =
            args.iter().map(|arg| arg.as_ref().map(|arg| scope.value(arg)).transpose()).collect::<Result<_, _>>()?;
        let args = Args { values, unknown: Vec::new(), error_kind: ErrorKind::SchemaValidationError };
        let ended = self.pipeline(callee, args, place, frame.latest.clone()).await?;
        frame.latest = ended.latest;
        Ok(ended.current)
    }

    async fn parallel(&self, steps: &[Step], frame: &mut Frame, place: &EffectPath) -> Flow<()> {
        let before = frame.clone();
        let ended = in_order(steps.len(), BRANCHES_AT_ONCE, |index| {
            let (mut branch, place) =
                (before.clone(), place.numbered("branch", index + 1).after(PathSegment::Branch(index)));
            async move { self.step(&steps[index], &mut branch, &place).await.map(|()| branch) }.boxed()
        })
        .await?;
        for (step, branch) in steps.iter().zip(&ended) {
            self.gather(branch, &before, None)?;
            for slot in step.bind.slots.iter().copied().chain(self.feedback_slots(&step.call)) {
                frame.set(slot, branch.slots[slot.index()].clone());
            }
            frame.latest = branch.call_since(before.latest.as_ref()).or(frame.latest.take());
        }
        frame.current = bounded(ended.into_iter().map(|branch| branch.current).collect())?;
        Ok(())
    }

    fn feedback_slots(&self, call: &Call) -> impl Iterator<Item = SlotId> {
        let prechecks = if let Call::Agent(call) = call { self.program[*call].rules.prechecks.as_slice() } else { &[] };
        prechecks
            .iter()
            .filter_map(|precheck| if let Feedback::Bind(slot) = precheck.feedback { Some(slot) } else { None })
    }

    async fn each(&self, each: &Each, item_type: ItemType, frame: &mut Frame, place: &EffectPath) -> Flow<()> {
        let scope = frame.scope(&self.program.types);
        let list = scope.value(&each.items)?;
        let items = list.as_array().ok_or_else(|| mismatch("`each` goes through a list", &list).at(each.items.span))?;
        let concurrency =
            each.concurrency.as_ref().map_or(Ok(DEFAULT_CONCURRENCY), |expr| scope.count(expr, "concurrency", 1))?;
        let limit = each.limit.as_ref().map_or(Ok(u64::MAX), |expr| scope.count(expr, "limit", 0))?;
        let taken = items.len().min(usize::try_from(limit).unwrap_or(usize::MAX));
        if taken < items.len() {
            self.emit(Event::Notice {
                message: format!("`each` took {taken} of {} items, as its `limit` says", items.len()),
            });
        }
        // Each item needs a result, so an agent's failure is an error here even inside an `until` loop.
        let before = Frame { inside_until: false, ..frame.clone() };
        let ended = in_order(taken, usize::try_from(concurrency).unwrap_or(usize::MAX), |index| {
            let mut branch = Frame { current: items[index].clone(), ..before.clone() };
            branch.set(each.item, items[index].clone());
            branch.set(each.index, index.into());
            let place = place.numbered("item", index).after(PathSegment::Item(index));
            let before = &before;
            async move {
                let ended =
                    self.step(&each.step, &mut branch, &place).await.inspect_err(|_| self.mailbox.failed_at(&place));
                ended.and_then(|()| Ok(self.gather(&branch, before, item_type)?)).map_err(|abort| match abort {
                    Abort::Failed(failure) => failure.in_context(format_args!("item {index}")).into(),
                    other => other,
                })?;
                Ok((branch.current, branch.latest.filter(|_| index + 1 == taken)))
            }
            .boxed()
        })
        .await?;
        frame.latest = ended.last().map_or(before.latest, |(_, latest)| latest.clone());
        frame.current = bounded(ended.into_iter().map(|(value, _)| value).collect())?;
        Ok(())
    }
}

/// Runs `count` jobs, `at_once` at a time, and gives their results in order. The first failure
/// drops the others, which cancels their effects.
pub(super) async fn in_order<'a, T: Send + 'a>(
    count: usize,
    at_once: usize,
    job: impl Fn(usize) -> BoxFuture<'a, Flow<T>> + Send,
) -> Flow<Vec<T>> {
    let jobs =
        stream::iter(0..count).map(move |index| job(index).map(move |result| result.map(|value| (index, value))));
    let mut results: Vec<(usize, T)> = jobs.buffer_unordered(at_once).try_collect().await?;
    results.sort_unstable_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, value)| value).collect())
}
