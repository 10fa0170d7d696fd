//! The `Precheck` and `Consensus` rules, which are checked before an agent is called.

use futures::FutureExt;
use halo_check::ir::{AgentCall, Feedback, Precheck};

use super::frame::{EffectPath, Frame};
use super::step::in_order;
use super::{Abort, Flow, Run};
use crate::decode::agreement;
use crate::event::{Event, Site};
use crate::prompt::{Expected, Prompt};
use crate::screen;
use crate::value::Value;

#[derive(Default)]
struct Verdict {
    passed: bool,
    score: Option<f64>,
    missing: Vec<String>,
    feedback: Option<String>,
}

impl Run {
    /// Runs the call's prechecks, and returns the feedback to put at the start of the prompt.
    pub(super) async fn prechecks(
        &self,
        call: &AgentCall,
        looked_up: Option<&(String, Value)>,
        frame: &mut Frame,
        place: &EffectPath,
    ) -> Flow<Vec<String>> {
        let mut guidance = Vec::new();
        for (number, precheck) in (1..).zip(&call.rules.prechecks) {
            let place = place.numbered("precheck", number);
            let Verdict { passed, score, missing, feedback } =
                self.precheck(call, precheck, looked_up, frame, &place).await?;
            let site = self.site(call);
            let feedback = feedback.filter(|feedback| !passed && !feedback.trim().is_empty());
            self.emit(match passed {
                true => Event::PrecheckPass { site, score },
                false => Event::PrecheckFail { site, score, missing, feedback: feedback.clone() },
            });
            if !passed && precheck.halts {
                let why = feedback.map(|feedback| format!(": {feedback}")).unwrap_or_default();
                return Err(Abort::Halted(format!("the precheck of `{}` failed{why}", call.step)));
            }
            match &precheck.feedback {
                Feedback::Record => {}
                Feedback::Prepend { prefix } => guidance.extend(feedback.map(|feedback| format!("{prefix}{feedback}"))),
                Feedback::Bind(slot) => frame.set(*slot, feedback.map_or(Value::Null, Value::from)),
            }
        }
        Ok(guidance)
    }

    async fn precheck(
        &self,
        call: &AgentCall,
        precheck: &Precheck,
        looked_up: Option<&(String, Value)>,
        frame: &Frame,
        place: &EffectPath,
    ) -> Flow<Verdict> {
        let mut missing = Vec::new();
        for (name, expr) in &precheck.required {
            if is_empty(&frame.scope(&self.program.types).value(expr)?) {
                missing.push(name.clone());
            }
        }
        if !missing.is_empty() {
            let feedback = Some(format!("missing or empty: {}", missing.join(", ")));
            return Ok(Verdict { missing, feedback, ..Verdict::default() });
        }
        let Some(validator) = precheck.validator else { return Ok(Verdict { passed: true, ..Verdict::default() }) };

        self.budget(call)?;
        let params = &self.program[frame.pipeline].params;
        let goal =
            Value::Object(params.iter().map(|param| param.name.clone()).zip(frame.slots.iter().cloned()).collect());
        let plan = self.prompt(call, looked_up, frame)?.render(Expected { ty: None, ..self.declared(call) });
        let prompt = self.screened(call, Prompt::for_validator(goal, plan))?;
        let answer = self.consult_for_value(validator, &prompt, place).await?;
        let score = answer.get("score").and_then(Value::as_number).map(|score| score.to_f64());
        let valid = answer.get("is_valid") == Some(&Value::Bool(true));
        let feedback = answer.get("feedback").and_then(Value::as_str).map(str::to_owned);
        Ok(Verdict {
            passed: valid && score.is_some_and(|score| score >= precheck.threshold),
            score,
            missing,
            feedback,
        })
    }

    pub(super) async fn consensus(&self, call: &AgentCall, prompt: &Prompt, place: &EffectPath) -> Flow<()> {
        for (number, rule) in (1..).zip(&call.rules.consensus) {
            self.budget(call)?;
            let prompt = &self.screened(call, prompt.clone())?;
            let count = rule.samples as usize;
            let samples = in_order(count, count, |index| {
                let place = place.numbered("consensus", number).numbered("sample", index + 1);
                async move { self.consult_for_value(rule.sampler, prompt, &place).await }.boxed()
            });
            let score = agreement(&samples.await?);
            let passed = score >= rule.threshold;
            let result = if passed { "pass" } else { "fail" }.into();
            self.emit(Event::ReasoningValidation { site: self.site(call), result, score });
            if !passed && rule.halts {
                let (step, threshold) = (&call.step, rule.threshold);
                return Err(Abort::Halted(format!(
                    "the samples for `{step}` agree at {score:.2}, below the consensus threshold of {threshold}"
                )));
            }
        }
        Ok(())
    }

    /// Applies the call's `Block` and `Redact` rules to a prompt for a validator or sampler, so that these never see
    /// what is hidden from the agent itself.
    fn screened(&self, call: &AgentCall, prompt: Prompt) -> Flow<Prompt> {
        let (rules, what) = (&call.rules.screen, "the prompt");
        let texts = |texts: Vec<String>| {
            texts.into_iter().map(|text| screen::text(rules, what, text)).collect::<Result<_, _>>()
        };
        let screened = || {
            let inputs =
                prompt.inputs.into_iter().map(|(label, value)| Ok((label, screen::value(rules, what, value)?)));
            let inputs = inputs.collect::<Result<_, crate::Failure>>()?;
            Ok(Prompt {
                guidance: texts(prompt.guidance)?,
                instructions: texts(prompt.instructions)?,
                inputs,
                // The rest is not screened here. A validator or sampler inherits the rules of the call that it serves,
                // and applies them to its earlier turns and its sources.
                ..prompt
            })
        };
        screened().map_err(|failure| self.log_if_violation(call, failure).into())
    }

    fn site(&self, call: &AgentCall) -> Site {
        Site { step: call.step.clone(), model: self.models[self.program[call.agent].model.index()].id.clone() }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(object) => object.entries().is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
