//! Which of the values in a reply is the answer: the one that fits the type, or else the largest.

use std::ops::Range;

use halo_check::ir::{TypeId, Types};

use super::attempt::Likeness;
use super::scan::{Candidate, Found};
use crate::json::{Flaw, Transform};
use crate::validate::Validator;
use crate::value::Value;

/// Why a reply has no answer among its lists and objects.
pub(super) enum Refusal {
    Nothing,
    /// Brackets that may be prose, and do not hold a value.
    OnlyBrackets(Flaw),
    Broken(Flaw),
    /// The largest value, which does not fit.
    Misfit(Value),
    /// The offsets of two values that both could be the answer.
    Two(usize, usize),
    /// A value fits, but so might a broken one beside it.
    BrokenRival(Flaw),
    UnfinishedReasoning,
}

#[derive(Default)]
pub(super) struct Choice {
    best: Option<Candidate>,
    /// A different value that is as good as the best.
    rival: Option<usize>,
    /// A value that fits but is doubtful. It never wins, but can make the winner uncertain.
    shadow: Option<Candidate>,
    misfit: Option<Candidate>,
    /// The longest, by whether it is data and then by length.
    broken: Option<((bool, usize), Flaw)>,
    /// Every broken value that is not prose.
    broken_data: Vec<(Range<usize>, Flaw)>,
    fatal: Option<Refusal>,
    /// The last block of reasoning.
    pub(super) reasoning: Option<Range<usize>>,
    /// The end of the last repeat of the best value.
    pub(super) repeats_end: usize,
}

impl Choice {
    /// With no type, or `Any`, every value fits.
    pub(super) fn consider(&mut self, found: Found, validator: Validator, ty: Option<TypeId>) {
        match found {
            Found::Value(candidate) => self.value(candidate, validator, ty),
            Found::Broken { flaw, span, is_data } => {
                let length = span.len();
                if is_data && ty.is_some() {
                    self.broken_data.push((span, flaw.clone()));
                }
                if self.broken.as_ref().is_none_or(|(rank, _)| *rank < (is_data, length)) {
                    self.broken = Some(((is_data, length), flaw));
                }
            }
            Found::Unbounded(flaw) => self.fatal = Some(Refusal::Broken(flaw)),
            Found::Closed(depth) => {
                if let Some(enclosed) = self.best.take_if(|best| best.depth > depth) {
                    self.shadow = Some(enclosed);
                }
            }
            Found::Reasoning { span, from_the_start } => {
                if from_the_start {
                    *self = Self::default();
                }
                self.reasoning = Some(span);
            }
            Found::UnfinishedReasoning => self.fatal = Some(Refusal::UnfinishedReasoning),
        }
    }

    fn value(&mut self, mut candidate: Candidate, validator: Validator, ty: Option<TypeId>) {
        if let Some(ty) = ty {
            let Some(valid) = validator.fit(ty, &candidate.value, Some(&mut candidate.changes)) else {
                let is_larger = self.misfit.as_ref().is_none_or(|misfit| misfit.span.len() < candidate.span.len());
                if is_larger && !candidate.doubtful {
                    self.misfit = Some(candidate);
                }
                return;
            };
            candidate.value = valid;
        }
        match &mut self.best {
            _ if candidate.doubtful => self.shadow = Some(candidate),
            None => self.best = Some(candidate),
            Some(best) if best.value == candidate.value => {
                best.changes.note_once(Transform::RepeatedValue);
                best.depth = best.depth.min(candidate.depth);
                self.repeats_end = candidate.span.end;
            }
            Some(best) if ty.is_some() || best.span.len() == candidate.span.len() => {
                self.rival.get_or_insert(candidate.span.start);
            }
            Some(best) if best.span.len() < candidate.span.len() => (*best, self.rival) = (candidate, None),
            Some(_) => {}
        }
    }

    pub(super) fn decide(&mut self, text: &str, types: &Types, ty: Option<TypeId>) -> Result<Candidate, Refusal> {
        let typed = ty.is_some();
        if let Some(refusal) = self.fatal.take() {
            return Err(refusal);
        }
        let broken = self.broken.take();
        let data_length = broken.as_ref().map_or(0, |((is_data, length), _)| if *is_data { *length } else { 0 });
        let Some(best) = self.best.take().filter(|best| typed || best.span.len() > data_length) else {
            return Err(match (self.misfit.take(), broken) {
                (Some(misfit), _) if misfit.span.len() >= data_length => Refusal::Misfit(misfit.value),
                (_, Some(((true, _), flaw))) => Refusal::Broken(flaw),
                (_, Some((_, flaw))) => Refusal::OnlyBrackets(flaw),
                (_, None) => Refusal::Nothing,
            });
        };
        if let Some(ty) = ty.filter(|_| !self.broken_data.is_empty()) {
            let likeness = Likeness::of(types, ty);
            if let Some((_, flaw)) = self.broken_data.iter().find(|(span, _)| likeness.is_attempt(&text[span.clone()]))
            {
                return Err(Refusal::BrokenRival(flaw.clone()));
            }
        }
        let shadow = self.shadow.as_ref().filter(|shadow| match typed {
            true => {
                shadow.value != best.value
                    && (!best.set_apart || shadow.value.as_object().is_some_and(|object| !object.entries().is_empty()))
            }
            false => shadow.span.len() > best.span.len() && !shadow.changes.has(Transform::BareWord),
        });
        match self.rival.or(shadow.map(|shadow| shadow.span.start)) {
            Some(rival) => Err(Refusal::Two(rival.min(best.span.start), rival.max(best.span.start))),
            None => Ok(best),
        }
    }
}
