//! The functions that select from a list, or build one.

use unicode_segmentation::UnicodeSegmentation;

use super::{Call, Outcome};
use crate::eval::{cost, error};
use crate::value::Value;

impl Call<'_> {
    pub(super) fn filter(&self) -> Outcome {
        let mut kept = Vec::new();
        self.for_each(|_, item, verdict| {
            kept.extend(self.verdict(&verdict)?.then(|| item.clone()));
            Ok(())
        })?;
        Ok(Value::Array(kept.into()))
    }

    /// Whether the condition gives this answer for some item.
    pub(super) fn finds(&self, answer: bool) -> Outcome<bool> {
        self.until(|_, _, verdict| Ok(self.verdict(&verdict)? == answer))
    }

    fn verdict(&self, value: &Value) -> Outcome<bool> {
        value.as_bool().ok_or_else(|| self.wrong_item("a Boolean", value))
    }

    pub(super) fn map(&self) -> Outcome {
        let (mut results, mut bytes) = (Vec::with_capacity(self.list(0)?.len()), 0);
        self.for_each(|scope, _, result| {
            scope.add_size(&result, 1, &mut bytes)?;
            results.push(result);
            Ok(())
        })?;
        Ok(Value::Array(results.into()))
    }

    pub(super) fn flatten(&self) -> Outcome {
        let mut items = Vec::new();
        for list in self.list(0)? {
            self.scope.spend(|| cost::shallow(list))?;
            items.extend_from_slice(list.as_array().ok_or_else(|| self.wrong_item("a list of lists", list))?);
        }
        Ok(Value::Array(items.into()))
    }

    pub(super) fn slice(&self) -> Outcome {
        let (start, end) = (self.integer(1)?, if self.is_given(2) { self.integer(2)? } else { i64::MAX });
        let range = |length: usize| {
            let [start, end] = [start, end].map(|position| match usize::try_from(position) {
                Ok(position) => position.min(length),
                Err(_) => length.saturating_sub(usize::try_from(position.unsigned_abs()).unwrap_or(usize::MAX)),
            });
            start..end.max(start)
        };
        match &self.values[0] {
            Value::Array(items) => {
                let range = range(items.len());
                self.scope.spend(|| cost::ITEM * range.len() as u64)?;
                Ok(Value::Array(items[range].into()))
            }
            Value::String(text) => {
                let range = range(text.chars().count());
                Ok(text.chars().skip(range.start).take(range.len()).collect::<String>().into())
            }
            _ => Err(self.wrong(0)),
        }
    }

    pub(super) fn reverse(&self) -> Outcome {
        match &self.values[0] {
            Value::String(text) => Ok(text.graphemes(true).rev().collect::<String>().into()),
            _ => Ok(self.list(0)?.iter().rev().cloned().collect()),
        }
    }

    pub(super) fn zip(&self) -> Outcome {
        let (first, second) = (self.list(0)?, self.list(1)?);
        if first.len() != second.len() {
            let (first, second) = (first.len(), second.len());
            return Err(error(format!("`zip` needs lists of one length, but these have {first} and {second} items")));
        }
        let pair =
            |(first, second): (&Value, &Value)| Value::object([("first", first.clone()), ("second", second.clone())]);
        self.collect(first.iter().zip(second).map(pair))
    }

    pub(super) fn range(&self) -> Outcome {
        let (start, end) = if self.is_given(1) { (self.integer(0)?, self.integer(1)?) } else { (0, self.integer(0)?) };
        let step = if self.is_given(2) { self.integer(2)? } else { 1 };
        if step == 0 {
            return Err(error("the `step` of `range` is 0, so it would never end"));
        }
        let distance = if (end > start) == (step > 0) { end.abs_diff(start) } else { 0 };
        let count = distance.div_ceil(step.unsigned_abs());
        // The numbers' mean length is at least that of the middle one, less a digit. `collect` counts them exactly.
        let middle = start.unsigned_abs().max(end.unsigned_abs()) / 2;
        let least = count.saturating_mul(middle.checked_ilog10().unwrap_or(0).max(1).into());
        cost::reserve(usize::try_from(least).unwrap_or(usize::MAX))?;
        self.scope.spend(|| 4 * cost::ITEM * count)?;
        let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
        self.collect(numbers.take(count as usize).map(|number| Value::Number(number.into())))
    }
}
