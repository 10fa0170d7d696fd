//! `halo learn`: makes a model for `learned/…` from rows whose right answers are known.
//!
//! `rows` reads them, and finds the text that the model will be given for each. `targets` turns the labels into classes
//! and tags. `fit` learns the weights, and tries each row on weights that were learned without it.

mod fit;
mod rows;
mod targets;

use std::io::Write;
use std::path::Path;

use halo_check::ir::PipelineId;
use halo_check::model::is_path;
use halo_core::scoring::report::Labelled;
use halo_core::{ErrorKind, Failure};
use serde::Serialize;

pub use crate::learned::calibration::Threshold;
use crate::learned::fields::{Fields, Role};
use crate::learned::file::{EncoderRecord, ModelFile, Weights, is_model};
use crate::program::Program;
use crate::stream::{Reporter, Stream};
pub use fit::FOLDS;
pub use rows::Teacher;
use targets::Targets;
pub use targets::Unplaced;

/// The report always says what these would give.
const USUAL_PRECISIONS: [f64; 4] = [0.8, 0.9, 0.95, 0.99];

/// What was learned, and how well. It is the output of `halo learn --json`.
#[derive(Serialize)]
pub struct Report {
    pub rows: usize,
    pub encoder: String,
    /// The models whose answers were the labels. It is empty for a labelled file.
    pub labelled_by: Vec<String>,
    pub classified: Vec<String>,
    pub tagged: Vec<String>,
    pub not_learned: Vec<NotLearned>,
    pub labels_not_in_text: Vec<Unplaced>,
    pub cross_validated: Labelled,
    pub precisions: Vec<Precision>,
    #[serde(skip)]
    pub notices: Vec<String>,
}

#[derive(Serialize)]
pub struct NotLearned {
    pub field: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Precision {
    pub precision: f64,
    /// Whether the program asks for it.
    pub is_asked: bool,
    #[serde(flatten)]
    pub threshold: Option<Threshold>,
    /// Why there is no threshold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<String>,
}

fn refusal(message: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::InputError, message)
}

fn fault(cause: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorKind::ProviderError, format!("cannot learn: {cause}"))
}

/// Learns the result of a pipeline's agent call, and writes the model to `output`. An `InputError` is a fault of the
/// rows or the program. `encoder` is a name on the hub, a folder, or `default`.
pub async fn learn(
    program: &Program,
    pipeline: PipelineId,
    teacher: Teacher<'_>,
    encoder: &str,
    output: &Path,
) -> Result<Report, Failure> {
    let unwritable = |cause: &dyn std::fmt::Display| refusal(format!("cannot write `{}`: {cause}", output.display()));
    if output.metadata().is_ok_and(|about| about.len() > 0) && !is_model(output) {
        return Err(unwritable(&"it exists, and is not a model").with_help("choose another --output, or remove it"));
    }
    let folder = Path::new(".").join(output).with_file_name("").canonicalize().map_err(|error| unwritable(&error))?;
    let mut draft = tempfile::Builder::new();
    let draft = draft.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut draft = draft.tempfile_in(&folder).map_err(|error| unwritable(&error))?;

    let rows::Examples { call, mut rows, labelled_by, mut notices } = rows::read(program, pipeline, teacher).await?;
    let (ir, runtime) = (program.ir().clone(), program.runtime());
    let fields = Fields::of(&ir.types, &ir[call]).ok_or_else(|| fault("the call has no type"))?;
    let mut targets = Targets::new(&fields, &rows)?;
    notices.append(&mut targets.notices);
    if let Some(order) = targets.date_order {
        rows.iter_mut().for_each(|row| row.input.passages.assume(order));
    }

    let stream = Stream::new("", 0, runtime.listener.clone());
    let reporter = Reporter::outside_call(stream);
    let name = runtime.services.local.encoder_name(encoder);
    let encoder = runtime.services.local.encoder(&name, &reporter).await.map_err(|error| *error.failure)?;
    let name = portable(name, &folder);
    let record =
        EncoderRecord { name: name.clone(), fingerprint: encoder.fingerprint().into(), dimension: encoder.dimension() };
    let (count, precision) = (rows.len(), ir[call].precision);
    let lesson = fit::Lesson { program: ir, call, fields, rows, targets };
    let learning = tokio::task::spawn_blocking(move || (lesson.learn(&encoder, &reporter), lesson));
    let (fitted, fit::Lesson { fields, targets, .. }) = learning.await.map_err(fault)?;

    let fit::Fitted { heads, cross_validated, calibration } = fitted?;
    let mut precisions: Vec<_> = USUAL_PRECISIONS.into_iter().chain(precision).collect();
    precisions.sort_by(f64::total_cmp);
    precisions.dedup();
    let precisions = precisions.into_iter().map(|level| {
        let threshold = calibration.threshold(level);
        let (threshold, unsupported) = (threshold.clone().ok(), threshold.err());
        Precision { precision: level, is_asked: precision == Some(level), threshold, unsupported }
    });
    let precisions = precisions.collect();
    let learned = fields.all.iter().filter(|field| targets.not_learned.iter().all(|it| it.field != field.name()));
    let (classified, tagged): (Vec<_>, Vec<_>) = learned.partition(|field| matches!(field.role, Role::Chosen(_)));
    let [classified, tagged] = [classified, tagged].map(|fields| fields.iter().map(|field| field.name()).collect());

    let file = ModelFile {
        encoder: record,
        weights: Weights::of(&heads, &fields),
        signature: fields.signature,
        inputs: crate::learned::input::names(program.ir(), &program.ir()[call]),
        labelled_by: labelled_by.clone(),
        date_order: targets.date_order,
        calibration,
    };
    let text = file.to_text().map_err(fault)?;
    draft.write_all(text.as_bytes()).and_then(|()| draft.as_file().sync_all()).map_err(|error| unwritable(&error))?;
    draft.persist(output).map_err(|error| unwritable(&error.error))?;
    let Targets { not_learned, unplaced: labels_not_in_text, .. } = targets;
    Ok(Report {
        rows: count,
        encoder: name,
        labelled_by,
        classified,
        tagged,
        not_learned,
        labels_not_in_text,
        cross_validated,
        precisions,
        notices,
    })
}

/// An encoder's folder that lies inside the model's is recorded from there, so that the two can be moved together.
fn portable(name: String, folder: &Path) -> String {
    match Path::new(&name).canonicalize() {
        Ok(path) if is_path(&name) => {
            path.strip_prefix(folder).map_or(path.clone(), |inside| Path::new(".").join(inside)).display().to_string()
        }
        _ => name,
    }
}
