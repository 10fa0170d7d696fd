//! Reads the rows to learn from, each with the sources that its call would give a learned model.

use std::path::Path;
use std::sync::Arc;

use halo_check::ir::{self, CallId, PipelineId};
use halo_core::Failure;
use halo_core::effect::Model;
use halo_core::eval::validate::validate;
use halo_core::plan::{Ending, Plan, reachable_calls};
use halo_core::preview::{Stop, preview};
use halo_core::value::Value;

use super::refusal;
use crate::batch::{CellReader, InputOptions};
use crate::evaluation::{LabelledRow, Subject, read_labelled};
use crate::learned::input::Input;
use crate::program::Program;
use crate::store::Store;

/// Each fold of the cross-validation needs some.
const FEWEST_ROWS: usize = 10;
/// They are all held in memory, with their vectors.
const MOST_ROWS: usize = 100_000;

/// Where the right answers come from.
pub enum Teacher<'a> {
    /// The labels in these columns of a file. `shared` holds the arguments that all rows share.
    Labels { rows: &'a Path, columns: &'a [String], shared: Value, reading: InputOptions, read_cell: CellReader },
    /// The results of the batch that wrote this output.
    Batch { store: &'a Store, output: &'a Path },
}

pub(super) struct Row {
    /// Such as `line 3`.
    pub place: String,
    pub args: Value,
    pub label: Value,
    pub input: Input,
}

pub(super) struct Examples {
    pub call: CallId,
    /// In an order that depends only on their content.
    pub rows: Vec<Row>,
    pub labelled_by: Vec<String>,
    pub notices: Vec<String>,
}

pub(super) async fn read(program: &Program, pipeline: PipelineId, teacher: Teacher<'_>) -> Result<Examples, Failure> {
    let (ir, name) = (program.ir(), &program.ir()[pipeline].name);
    let result = ir[pipeline].returns.ok_or_else(|| {
        refusal(format!("`{name}` has no return type, which is what says what to learn")).with_help("add `-> TYPE`")
    })?;
    let gives_result =
        |call: &ir::AgentCall| call.expected.is_some_and(|ty| ir.types.plain(ty) == ir.types.plain(result));
    if !reachable_calls(ir, pipeline).any(|(call, _)| gives_result(call)) {
        return Err(refusal(format!("no agent call in `{name}` gives its result, `{}`", ir.types.display(result)))
            .with_help("put the call to be learned in a pipeline that returns its reply, and choose that with -p"));
    }
    let (unit, (labelled, mut notices), labelled_by) = match teacher {
        Teacher::Labels { rows, columns, shared, reading, read_cell } => {
            let subject = Subject::Labelled { pipeline, shared, columns };
            ("line", read_labelled(program, subject, rows, (reading, read_cell), MOST_ROWS + 1).await?, Vec::new())
        }
        Teacher::Batch { store, output } => {
            let batch = store.finished_batch(output, MOST_ROWS + 1)?;
            ("row", answers(program, pipeline, batch.rows)?, batch.models)
        }
    };
    if labelled.len() > MOST_ROWS {
        return Err(refusal(format!("there are more rows than the limit of {MOST_ROWS}"))
            .with_help("a few thousand are plenty"));
    }

    // The run stops at its first request, so this model is never looked for.
    let student = program.runtime().config().model("learned/student")?;
    let models: Arc<[Model]> = ir.models.iter().map(|_| student.clone()).collect();
    let (mut rows, mut call, mut left_out) = (Vec::new(), None, Vec::new());
    for LabelledRow { line, args, label } in labelled {
        let (place, plan) = (format!("{unit} {line}"), Plan { pipeline, args: args.clone(), models: models.clone() });
        let seen = preview(ir, plan, crate::host::now(), None).await;
        match (seen.calls.into_iter().find(|call| gives_result(&ir[call.id])), seen.stop) {
            (Some(reached), _) => match Input::new(&reached.sources) {
                input if !input.has_text() => left_out.push(format!("{place} has no text")),
                input => {
                    call = Some(call.unwrap_or(reached.id).min(reached.id));
                    rows.push(Row { place, args, label, input });
                }
            },
            (None, Stop::Needs(needs)) => {
                let needs = needs.join(" and ");
                return Err(refusal(format!("the call to be learned cannot be reached without {needs}"))
                    .with_help("put that call in a pipeline of its own, and choose it with -p"));
            }
            (None, Stop::Ended(ending)) => {
                let reason = ending.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
                left_out.push(format!("{place} does not reach the call{reason}"));
            }
        }
    }
    let left_out =
        left_out.first().map(|first| format!("{} of the rows cannot be learned from: {first}", left_out.len()));
    let Some(call) = call.filter(|_| rows.len() >= FEWEST_ROWS) else {
        let others = left_out.map(|left_out| format!("; {left_out}")).unwrap_or_default();
        return Err(refusal(format!(
            "learning takes at least {FEWEST_ROWS} rows, and there are {}{others}",
            rows.len()
        ))
        .with_help("about 10 rows for each option, or 200 for copied values, give a useful model"));
    };
    notices.extend(left_out);
    rows.sort_by_cached_key(|row| (row.input.passages.whole().to_owned(), row.label.to_string()));
    Ok(Examples { call, rows, labelled_by, notices })
}

/// Takes a batch's results as labels, except for those that a `@check` has cast doubt on.
fn answers(
    program: &Program,
    pipeline: PipelineId,
    rows: Vec<(u64, Value, Option<Ending>)>,
) -> Result<(Vec<LabelledRow>, Vec<String>), Failure> {
    let (ir, all, mut labelled) = (program.ir(), rows.len(), Vec::new());
    for (line, args, ending) in rows {
        let Some(Ending::Completed(completion)) = ending else { continue };
        let of_row = |failure: Failure| failure.in_context(format_args!("row {line} of the batch"));
        program.check_args(pipeline, &args).map_err(of_row)?;
        let result = ir[pipeline].returns.unwrap_or(ir::TypeId::ANY);
        let label = validate(&ir.types, result, &completion.output).map_err(|issues| {
            of_row(refusal(format!("its result does not fit `{}`", ir.types.display(result))).with_issues(issues))
        })?;
        labelled.extend(completion.remarks.flags.is_empty().then_some(LabelledRow { line, args, label }));
    }
    let skipped = all - labelled.len();
    let notice =
        (skipped > 0).then(|| format!("{skipped} of the batch's rows have no result or are flagged, and are left out"));
    Ok((labelled, notice.into_iter().collect()))
}
