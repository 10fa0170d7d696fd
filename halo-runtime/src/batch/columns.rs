//! Binds a row's columns or keys to a pipeline's parameters, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use halo_check::ir::{Param, PipelineId, Program, TypeId, Types};
use halo_core::Failure;
use halo_core::machine::check_args;
use halo_core::value::Value;

use super::dates::DateOrder;
use super::numbers::Decimal;
use super::xlsx::Native;

/// Reads a cell's text as a value of the type.
pub type CellReader = fn(&Types, TypeId, &str) -> Value;

#[derive(Clone)]
pub(super) struct Binder {
    pub program: Arc<Program>,
    pub pipeline: PipelineId,
    /// An object of the arguments that all rows share. A row's own value for a parameter takes precedence.
    pub shared: Value,
    pub read_cell: CellReader,
}

/// For each parameter, the index of the column or key that supplies it.
pub(super) type Columns = Vec<Option<usize>>;

/// How the column of one parameter spells its values.
pub(super) enum Notation {
    Plain,
    Number(Decimal),
    Date(DateOrder),
}

pub(super) fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|character| !character.is_whitespace() && !matches!(character, '_' | '-'))
        .flat_map(char::to_lowercase)
}

impl Binder {
    pub fn params(&self) -> &[Param] {
        &self.program[self.pipeline].params
    }

    /// Matches column names to parameters. An exact match wins. Otherwise case, spaces, `_` and `-` are ignored, so
    /// `First Name` matches `first_name` or `firstName`.
    pub fn columns(&self, names: &[&str]) -> Result<Columns, String> {
        let is_exact = |name: &str| self.params().iter().any(|param| param.name == name);
        let column = |param: &Param| {
            let has_exact = names.contains(&param.name.as_str());
            let fits = |name: &str| match has_exact {
                true => param.name == name,
                false => !is_exact(name) && letters(name).eq(letters(&param.name)),
            };
            let mut found = (0..names.len()).filter(|index| fits(names[*index]));
            match (found.next(), found.next()) {
                (Some(one), Some(other)) => {
                    Err(format!("`{}` and `{}` both name the parameter `{}`", names[one], names[other], param.name))
                }
                (one, _) => Ok(one),
            }
        };
        self.params().iter().map(column).collect()
    }

    pub fn is_required(&self, param: &Param) -> bool {
        param.default.is_none() && !self.program.types.is_optional(param.ty) && self.shared.get(&param.name).is_none()
    }

    pub fn missing(&self, columns: &Columns) -> Vec<&str> {
        let unbound =
            self.params().iter().zip(columns).filter(|(param, column)| column.is_none() && self.is_required(param));
        unbound.map(|(param, _)| param.name.as_str()).collect()
    }

    /// Converts a row's cells to arguments. An empty cell omits its argument, unless the parameter is required.
    pub fn read_cells(
        &self,
        columns: &Columns,
        notations: &[Notation],
        cells: &[String],
        natives: &BTreeMap<usize, Native>,
    ) -> Result<Value, String> {
        let mut args = Vec::new();
        for ((param, column), notation) in self.params().iter().zip(columns).zip(notations) {
            let cell = column.and_then(|column| cells.get(column));
            let Some(cell) = cell.filter(|cell| !cell.is_empty() || self.is_required(param)) else { continue };
            let value = match (notation, column.and_then(|column| natives.get(&column))) {
                (Notation::Number(_), Some(Native::Number(digits))) => Decimal::Point.read_cell(digits),
                (Notation::Number(decimal), _) => decimal.read_cell(cell),
                (Notation::Date(order), _) => order.read_cell(cell)?,
                (Notation::Plain, _) => None,
            };
            let value = value.unwrap_or_else(|| (self.read_cell)(&self.program.types, param.ty, cell));
            args.push((param.name.as_str(), value));
        }
        Ok(Value::object(args))
    }

    pub fn read_entries(&self, columns: &Columns, entries: &[(smol_str::SmolStr, Value)]) -> Value {
        let bound = self.params().iter().zip(columns);
        Value::object(
            bound.filter_map(|(param, column)| Some((param.name.as_str(), entries.get((*column)?)?.1.clone()))),
        )
    }

    /// Merges a row's own arguments with the shared ones, and validates them as the run will.
    pub fn complete(&self, own: &Value) -> Result<Value, Failure> {
        let args = self.merge(own);
        check_args(&self.program, self.pipeline, &args).map(|()| args)
    }

    pub fn merge(&self, own: &Value) -> Value {
        let given = |name: &str| own.get(name).or_else(|| self.shared.get(name)).cloned();
        Value::object(self.params().iter().filter_map(|param| Some((param.name.as_str(), given(&param.name)?))))
    }

    /// Validates the shared arguments up front, because a wrong one would fail every row.
    pub fn check_shared(&self) -> Result<(), Failure> {
        let Err(mut failure) = check_args(&self.program, self.pipeline, &self.shared) else { return Ok(()) };
        let left_to_rows = self.params().iter().filter(|param| self.shared.get(&param.name).is_none());
        let paths: Vec<_> = left_to_rows.map(|param| halo_core::eval::validate::field_path(&param.name)).collect();
        failure.issues.retain(|issue| !paths.contains(&issue.path));
        if failure.issues.is_empty() { Ok(()) } else { Err(failure) }
    }
}
