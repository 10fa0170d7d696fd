//! Runs the built-in functions, which [`halo_check::functions`] defines.

pub(super) mod chunks;
mod lists;
mod numbers;
mod objects;
mod ordering;
mod text;

use halo_check::functions::{Function, Shape};
use halo_check::ir::Expr;

use super::{Scope, cost, dates, mismatch, operators};
use crate::failure::Failure;
use crate::value::{Number, Object, Value};

/// The most parameters that a function has.
const MOST_PARAMETERS: usize = 3;

type Outcome<T = Value> = Result<T, Failure>;

/// One call, with all its arguments evaluated but its lambda.
struct Call<'a> {
    scope: &'a Scope<'a>,
    function: Function,
    written: &'a [Option<Expr>],
    /// `null` for an argument that is left out.
    values: [Value; MOST_PARAMETERS],
}

impl Scope<'_> {
    pub(super) fn call(&self, function: Function, written: &[Option<Expr>]) -> Outcome {
        if let (Function::If, [Some(condition), Some(then), Some(otherwise)]) = (function, written) {
            return self.value(if self.truth(condition)? { then } else { otherwise });
        }
        let mut call = Call { scope: self, function, written, values: Default::default() };
        for ((value, expr), (_, shape)) in call.values.iter_mut().zip(written).zip(function.definition().parameters) {
            if let Some(expr) = expr.as_ref().filter(|_| !matches!(shape, Shape::Lambda(_))) {
                *value = self.value(expr)?;
            }
        }
        self.spend(|| call.cost())?;
        call.run()
    }
}

impl Call<'_> {
    fn run(&self) -> Outcome {
        use Function::*;
        let [subject, second, _] = &self.values;
        match self.function {
            Size => operators::size(subject),
            Filter => self.filter(),
            Map => self.map(),
            Flatten => self.flatten(),
            Sort => self.sort(),
            Unique => self.unique(),
            Group => self.group(),
            First => Ok(self.list(0)?.first().cloned().unwrap_or_default()),
            Last => Ok(self.list(0)?.last().cloned().unwrap_or_default()),
            Slice => self.slice(),
            Reverse => self.reverse(),
            Zip => self.zip(),
            Range => self.range(),
            Any => self.finds(true).map(Value::Bool),
            All => self.finds(false).map(|found| Value::Bool(!found)),
            Min | Max => self.extreme(),
            Sum => self.sum(),
            Mean => self.mean(),
            Join => self.join(),
            Split => self.split(),
            Lines => self.pieces(self.text(0)?.lines()),
            Trim => Ok(self.text(0)?.trim().into()),
            Lower => self.scope.bounded(self.text(0)?.to_lowercase().into()),
            Upper => self.scope.bounded(self.text(0)?.to_uppercase().into()),
            Replace => self.replace(),
            StartsWith => Ok(Value::Bool(self.text(0)?.starts_with(self.text(1)?))),
            EndsWith => Ok(Value::Bool(self.text(0)?.ends_with(self.text(1)?))),
            Matches => self.matches(),
            Chunks => self.chunks(),
            ParseJson => self.parse_json(),
            ToJson => self.scope.bounded(subject.to_string().into()),
            Abs | Round | Floor | Ceil | Mod => self.arithmetic(),
            Keys => Ok(self.object(0)?.entries().iter().map(|(key, _)| Value::String(key.clone())).collect()),
            Values => Ok(self.object(0)?.entries().iter().map(|(_, value)| value.clone()).collect()),
            Entries => self.entries(),
            Get => self.get(),
            Merge => self.merge(),
            Date => Ok(dates::day(subject, "date")?.0.to_string().into()),
            AddDays => dates::add_days(subject, self.integer(1)?),
            DaysBetween => dates::days_between(subject, second),
            If => Ok(Value::Null),
        }
    }

    /// The work of going through the arguments. What is built from them is counted as it is built.
    fn cost(&self) -> u64 {
        use Function::*;
        let subject = &self.values[0];
        match self.function {
            Size | First | Last | Get | StartsWith | EndsWith | Any | All => cost::lookup(subject),
            Slice if subject.as_array().is_some() => 1,
            Abs | Round | Floor | Ceil | Mod | Date | AddDays | DaysBetween => {
                2 * cost::ARITHMETIC + cost::shallow(subject)
            }
            ToJson | ParseJson | Reverse | Split | Matches | Chunks => 8 * cost::deep(subject),
            _ => self.values.iter().map(cost::shallow).sum(),
        }
    }

    fn wrong(&self, position: usize) -> Failure {
        let definition = self.function.definition();
        let (name, shape) = definition.parameters[position];
        let failure = mismatch(&format!("`{}` takes `{shape}` as `{name}`", definition.name), &self.values[position]);
        self.written[position].as_ref().into_iter().fold(failure, |failure, expr| failure.at(expr.span))
    }

    /// The error for an item, or for what the lambda gives for it.
    fn wrong_item(&self, wanted: &str, found: &Value) -> Failure {
        mismatch(&format!("`{}` needs {wanted}", self.function.definition().name), found)
    }

    fn is_given(&self, position: usize) -> bool {
        self.written[position].is_some()
    }

    fn list(&self, position: usize) -> Outcome<&[Value]> {
        self.values[position].as_array().ok_or_else(|| self.wrong(position))
    }

    fn text(&self, position: usize) -> Outcome<&str> {
        self.values[position].as_str().ok_or_else(|| self.wrong(position))
    }

    fn object(&self, position: usize) -> Outcome<&Object> {
        self.values[position].as_object().ok_or_else(|| self.wrong(position))
    }

    fn number(&self, position: usize) -> Outcome<&Number> {
        self.values[position].as_number().ok_or_else(|| self.wrong(position))
    }

    fn integer(&self, position: usize) -> Outcome<i64> {
        let integer = self.number(position)?.to_integer().and_then(|integer| integer.try_into().ok());
        integer.ok_or_else(|| self.wrong(position))
    }

    /// Gives `visit` each item of the first argument, with what the lambda gives for it, or else the item again.
    /// It stops, and says so, once `visit` answers `true`.
    fn until<'c>(&'c self, mut visit: impl FnMut(&Scope, &'c Value, Value) -> Outcome<bool>) -> Outcome<bool> {
        let items = self.list(0)?;
        self.scope.repeating(|work| {
            for (index, item) in items.iter().enumerate() {
                let stops = self.scope.with_variable((item, None), work, |scope| {
                    scope.spend(|| cost::ITEM)?;
                    let given = self.written[1].as_ref().map_or_else(|| Ok(item.clone()), |body| scope.value(body))?;
                    visit(scope, item, given)
                });
                if stops.map_err(|failure| failure.in_context(format_args!("item {index}")))? {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    fn for_each<'c>(&'c self, mut visit: impl FnMut(&Scope, &'c Value, Value) -> Outcome<()>) -> Outcome<()> {
        self.until(|scope, item, given| visit(scope, item, given).map(|()| false)).map(drop)
    }

    /// A list of these items, which is refused as soon as it passes the limit.
    fn collect(&self, items: impl Iterator<Item = Value>) -> Outcome {
        let mut bytes = 0;
        items.map(|item| self.scope.add_size(&item, 1, &mut bytes).map(|()| item)).collect()
    }
}
