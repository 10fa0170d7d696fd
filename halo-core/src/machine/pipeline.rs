//! Runs a pipeline's stages in order, jumping back to an earlier stage when a loop repeats.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Either, select};
use halo_check::ir::{Loop, LoopKind, Pipeline, PipelineId, Stage, StageKind};

use super::boundary::{Args, bind_params};
use super::frame::{EffectPath, Frame, LatestCall, PathSegment};
use super::{Abort, Flow, Run};
use crate::effect::Request;
use crate::eval::{self, Scope};
use crate::event::{Event, GuardDecision};
use crate::failure::{ErrorKind, Failure};
use crate::value::Value;
use crate::{limits, stack};

/// A run yields to its host after this many stages, so that it can be cancelled even if it performs no effects.
const STAGES_BETWEEN_RESTS: u64 = 10_000;

/// A loop whose body is running.
struct OpenLoop<'a> {
    guard: &'a Loop,
    cycle: u64,
    /// The agent call that the loop's target stage (the one it jumps back to) made in this cycle.
    target_call: Option<Arc<LatestCall>>,
}

impl Run {
    /// Runs a pipeline and returns its final frame, whose `current` value is the validated result.
    pub(super) fn pipeline<'a>(
        &'a self,
        id: PipelineId,
        args: Args,
        caller: &'a EffectPath,
        latest: Option<Arc<LatestCall>>,
    ) -> BoxFuture<'a, Flow<Frame>> {
        stack::poll_with_margin(async move {
            let pipeline = &self.program[id];
            if caller.depth >= limits::CALL_DEPTH {
                let limit = limits::CALL_DEPTH;
                let message = format!("calls of `{}` go deeper than the limit of {limit} pipelines", pipeline.name);
                // This is fatal because, if `catch` could handle it, a recursion could branch again at every level.
                return Err(Abort::Fatal(Box::new(eval::error(message))));
            }
            let slots = self.arguments(pipeline, &args, latest.as_deref())?;
            for (param, value) in pipeline.params.iter().zip(&slots) {
                self.flag(Some(param.ty), &[], &Scope::of(&self.program.types, value), caller);
            }
            let mut frame = Frame { pipeline: id, slots, current: Value::Null, cycle: 0, inside_until: false, latest };
            frame.current = frame.scope(&self.program.types).value(&pipeline.start)?;
            let place = caller.inside(&pipeline.name);
            let body = self.stages(&pipeline.stages, &mut frame, &place).boxed();
            match pipeline.timeout {
                Some(timeout) => self.within(timeout, pipeline, &place, body).await?,
                None => body.await?,
            }
            self.finish(pipeline, &mut frame, &place)?;
            Ok(frame)
        })
    }

    fn arguments(&self, pipeline: &Pipeline, args: &Args, latest: Option<&LatestCall>) -> Result<Vec<Value>, Failure> {
        bind_params(&self.program, pipeline, args).map_err(|failure| {
            let given =
                pipeline.params.iter().zip(&args.values).filter_map(|(param, value)| Some((param.ty, value.as_ref()?)));
            let mut refused =
                given.filter(|(ty, value)| crate::eval::validate::validate(&self.program.types, *ty, value).is_err());
            match refused.next() {
                Some((ty, value)) => self.blame_reply(failure, ty, value, latest),
                None => failure,
            }
        })
    }

    async fn within(
        &self,
        timeout: Duration,
        pipeline: &Pipeline,
        place: &EffectPath,
        body: BoxFuture<'_, Flow<()>>,
    ) -> Flow<()> {
        let deadline = self.mailbox.start(place.child("timeout").key(), Request::Deadline(timeout));
        match select(body, deadline).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => {
                let message = format!("`{}` did not finish within {timeout:?}", pipeline.name);
                Err(Failure::new(ErrorKind::TimeoutError, message).at(pipeline.span).into())
            }
        }
    }

    /// Validates the pipeline's result against its return type and its `@expect` conditions.
    fn finish(&self, pipeline: &Pipeline, frame: &mut Frame, place: &EffectPath) -> Result<(), Failure> {
        let what = format!("the result of `{}`", pipeline.name);
        if let Some(ty) = pipeline.returns {
            let admitted = self.validate_boundary(&what, ty, &frame.current, frame.latest.as_deref());
            frame.current = admitted.map_err(|failure| failure.at(pipeline.return_span))?;
        }
        let scope = frame.scope(&self.program.types);
        scope.expect(&pipeline.expects, &what)?;
        self.flag(pipeline.returns, &pipeline.checks, &scope, place);
        Ok(())
    }

    async fn stages(&self, stages: &[Stage], frame: &mut Frame, place: &EffectPath) -> Flow<()> {
        // Maps the position of a stage to the loops that jump back to it, outermost first.
        let mut loops_from: BTreeMap<usize, Vec<&Loop>> = BTreeMap::new();
        for stage in stages.iter().rev() {
            if let StageKind::Loop(guard) = &stage.kind {
                loops_from.entry(guard.target).or_default().push(guard);
            }
        }
        let mut open: Vec<OpenLoop> = Vec::new();
        let mut visits = vec![0_u64; stages.len()];
        let mut position = 0;
        while let Some(stage) = stages.get(position) {
            visits[position] += 1;
            let place = match visits[position] {
                1 => place.child(position + 1),
                visit => place.child(format_args!("{}#{visit}", position + 1)),
            };
            let place = place.after(PathSegment::Stage(position));
            if visits[position] > 1 {
                self.mailbox.drop_findings(place.segments());
            }
            if self.mailbox.count_stage().is_multiple_of(STAGES_BETWEEN_RESTS) {
                self.sleep(Duration::ZERO, &place.child("rest")).await?;
            }
            let already_open = open.iter().rev().take_while(|open| open.guard.target == position).count();
            for guard in loops_from.get(&position).into_iter().flatten().skip(already_open) {
                open.push(OpenLoop { guard, cycle: 1, target_call: None });
                self.emit(Event::CycleStarted { cycle: 1 });
            }
            frame.cycle = open.last().map_or(frame.cycle, |innermost| innermost.cycle);
            frame.inside_until = open.iter().any(|open| matches!(open.guard.kind, LoopKind::Until { .. }));

            if let (StageKind::Loop(_), Some(innermost)) = (&stage.kind, open.last_mut()) {
                if self.goes_back(innermost, frame).map_err(|abort| abort.at(stage.span))? {
                    innermost.cycle += 1;
                    self.emit(Event::CycleStarted { cycle: innermost.cycle });
                    position = innermost.guard.target;
                    continue;
                }
                open.pop();
            }
            let before = frame.latest.clone();
            let item_type = self.item_type(&self.program[frame.pipeline], position);
            let ended = self.stage(stage, item_type, frame, &place).await;
            ended.inspect_err(|_| self.mailbox.failed_at(&place)).map_err(|abort| abort.at(stage.span))?;
            for open in open.iter_mut().rev().take_while(|open| open.guard.target == position) {
                open.target_call = frame.call_since(before.as_ref());
            }
            position += 1;
        }
        Ok(())
    }

    fn goes_back(&self, open: &OpenLoop, frame: &Frame) -> Flow<bool> {
        let mut scope: Scope = frame.scope(&self.program.types);
        scope.signals = open.target_call.as_ref().map(|call| &call.signals).or(scope.signals);
        let (cycle, condition) = (open.cycle, &open.guard.condition);
        let holds = scope.truth(&condition.expr)?;
        match &open.guard.kind {
            LoopKind::While { .. } if !holds => return Ok(false),
            LoopKind::While { max } => {
                let max = scope.count(max, "max", 0)?;
                if cycle > max {
                    let message = format!(
                        "`{}` still holds after the loop went back as often as `max: {max}` allows",
                        condition.text
                    );
                    return Err(Failure::new(ErrorKind::LoopLimitError, message).into());
                }
            }
            LoopKind::Until { reason, .. } if holds => {
                let reason = reason.as_ref().map_or_else(|| Ok(condition.text.clone()), |reason| scope.text(reason))?;
                self.emit(Event::WorkflowTerminated { cycle, reason });
                return Ok(false);
            }
            LoopKind::Until { max_cycles, .. } => {
                if cycle >= scope.count(max_cycles, "max_cycles", 1)? {
                    let reason = "max_cycles_reached";
                    self.emit(Event::LoopGuardDecision { cycle, decision: GuardDecision::MaxCyclesReached });
                    self.emit(Event::WorkflowTerminated { cycle, reason: reason.into() });
                    return Err(Abort::Halted(reason.into()));
                }
            }
        }
        self.emit(Event::LoopGuardDecision { cycle, decision: GuardDecision::Continue });
        Ok(true)
    }

    pub(super) async fn sleep(&self, duration: Duration, place: &EffectPath) -> Flow<()> {
        self.perform(place, Request::Sleep(duration)).await.map(drop).map_err(|fault| Abort::Failed(fault.failure))
    }
}
