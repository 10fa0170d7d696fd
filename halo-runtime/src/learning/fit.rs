//! Learns a model's weights from all rows, and measures it on each row with weights that were learned without that row.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use halo_check::ir::{CallId, Program, TypeId};
use halo_core::Failure;
use halo_core::digest::Hasher;
use halo_core::eval::validate::validate;
use halo_core::scoring::report::Labelled;
use halo_core::scoring::{Commonest, FieldTally, Labelling};
use halo_infer::Encoder;
use halo_infer::heads::{Classifier, Tagger};

use super::fault;
use super::rows::Row;
use super::targets::{Targets, label_of};
use crate::learned::calibration::Calibration;
use crate::learned::fields::{Fields, Role};
use crate::learned::heads::{Heads, Prediction};
use crate::learned::input::{Features, features};
use crate::stream::Reporter;

pub const FOLDS: usize = 5;
/// How many rows are encoded between two reports of progress.
const ROWS_AT_ONCE: usize = 256;

pub(super) struct Lesson {
    pub program: Arc<Program>,
    pub call: CallId,
    pub fields: Fields,
    pub rows: Vec<Row>,
    pub targets: Targets,
}

pub(super) struct Fitted {
    pub heads: Heads,
    pub cross_validated: Labelled,
    pub calibration: Calibration,
}

/// All that the encoder gives.
struct Vectors {
    dimension: usize,
    rows: Vec<Features>,
    /// For each chosen field, the index and the vector of each option that has a name. Each is one more example.
    options: Vec<Vec<(usize, Vec<f32>)>>,
}

impl Lesson {
    pub fn learn(&self, encoder: &Encoder, reporter: &Reporter) -> Result<Fitted, Failure> {
        let (vectors, folds) = (self.encode(encoder, reporter).map_err(fault)?, self.folds());
        // No row is in fold number `FOLDS`, so its weights are learned from all of them.
        let hold_out = |fold: usize| {
            let heads = self.fit(&vectors, |row| folds[row] != fold);
            let held = (0..self.rows.len()).filter(|row| folds[*row] == fold);
            let answers: Vec<_> =
                held.map(|row| (row, heads.predict(&self.fields, &self.rows[row].input, &vectors.rows[row]))).collect();
            ((fold == FOLDS).then_some(heads), answers)
        };
        let next = AtomicUsize::new(0);
        let work = || {
            let folds = std::iter::from_fn(|| FOLDS.checked_sub(next.fetch_add(1, Ordering::Relaxed)));
            folds.map(hold_out).collect::<Vec<_>>()
        };
        let results: Result<Vec<_>, _> = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..encoder.threads().min(FOLDS + 1)).map(|_| scope.spawn(work)).collect();
            workers.into_iter().map(|worker| worker.join().map_err(|_| fault("a thread has failed"))).collect()
        });
        let (heads, answers): (Vec<_>, Vec<_>) = results?.into_iter().flatten().unzip();
        let heads = heads.into_iter().flatten().next().ok_or_else(|| fault("no weights were learned"))?;
        let mut answers: Vec<_> = answers.into_iter().flatten().collect();
        answers.sort_by_key(|(row, _)| *row);
        let (cross_validated, calibration) = self.score(answers.into_iter().map(|(_, prediction)| prediction))?;
        Ok(Fitted { heads, cross_validated, calibration })
    }

    fn encode(&self, encoder: &Encoder, reporter: &Reporter) -> Result<Vectors, halo_infer::Error> {
        let (mut rows, mut options) = (Vec::new(), Vec::new());
        for some in self.rows.chunks(ROWS_AT_ONCE) {
            let inputs: Vec<_> = some.iter().map(|row| &row.input).collect();
            rows.extend(features(encoder, &inputs, !self.targets.slots.is_empty())?);
            reporter.progress("encoding the rows", rows.len() as u64, self.rows.len() as u64);
        }
        for (index, _) in &self.targets.classes {
            let all = if let Role::Chosen(options) = &self.fields.all[*index].role { &options[..] } else { &[] };
            let named = all.iter().enumerate().filter_map(|(index, (_, words))| Some((index, words.as_deref()?)));
            let (indexes, texts): (Vec<_>, Vec<_>) = named.unzip();
            options.push(indexes.into_iter().zip(encoder.embed(&texts)?).collect());
        }
        Ok(Vectors { dimension: encoder.dimension(), rows, options })
    }

    /// Each row's fold. The folds get about equal shares of each class of the first chosen field. Rows with the same
    /// text share a fold, because one would give away the other's answer.
    fn folds(&self) -> Vec<usize> {
        let classes = self.targets.classes.first().and_then(|(_, classifiers)| classifiers.first());
        let text = |row: usize| {
            let words =
                self.rows[row].input.words.iter().map(|word| self.rows[row].input.passages.text(word).to_lowercase());
            let words: Vec<_> = words.filter(|word| word.contains(char::is_alphanumeric)).collect();
            Hasher::digest(words.iter().map(String::as_bytes))
        };
        let mut rows: Vec<_> = (0..self.rows.len()).map(|row| (text(row), row)).collect();
        rows.sort_unstable();
        let mut groups: Vec<_> = rows.chunk_by(|one, other| one.0 == other.0).collect();
        groups.sort_by_key(|group| classes.and_then(|classes| classes[group[0].1]));
        let mut folds = vec![0; rows.len()];
        for (number, group) in groups.into_iter().enumerate() {
            group.iter().for_each(|(_, row)| folds[*row] = number % FOLDS);
        }
        folds
    }

    fn fit(&self, vectors: &Vectors, is_shown: impl Fn(usize) -> bool) -> Heads {
        let shown = || vectors.rows.iter().enumerate().filter(|(row, _)| is_shown(*row));
        let mut heads = Heads { classifiers: Vec::new(), tagger: None };
        for ((index, classifiers), options) in self.targets.classes.iter().zip(&vectors.options) {
            let field = &self.fields.all[*index];
            let Role::Chosen(all) = &field.role else { continue };
            let fitted = classifiers.iter().enumerate().map(|(own, classes)| {
                let rows = shown().filter_map(|(row, features)| Some((&features.sentence[..], classes[row]?)));
                let class_of = |option: usize| if field.is_list { usize::from(option == own) } else { option };
                let examples = rows.chain(options.iter().map(|(option, vector)| (&vector[..], class_of(*option))));
                Classifier::fit(
                    &examples.collect::<Vec<_>>(),
                    vectors.dimension,
                    if field.is_list { 2 } else { all.len() },
                )
            });
            heads.classifiers.push((*index, fitted.collect()));
        }
        let Targets { slots, tags, .. } = &self.targets;
        if !slots.is_empty() {
            let examples: Vec<_> = shown().filter_map(|(row, it)| Some((it.words.as_ref()?, &tags[row][..]))).collect();
            heads.tagger = Some((slots.clone(), Tagger::fit(&examples, vectors.dimension, slots.len())));
        }
        heads
    }

    /// Scores each row's prediction as `halo eval` would.
    fn score(&self, predictions: impl Iterator<Item = Prediction>) -> Result<(Labelled, Calibration), Failure> {
        let (types, ty) = (&self.program.types, self.program[self.call].expected.unwrap_or(TypeId::ANY));
        let (labelling, mut commonest) = (Labelling::new(types, ty), Commonest::default());
        let labels = self.rows.iter().map(|row| {
            // This writes out the optional fields that the label leaves out.
            let values: Vec<_> = self.fields.all.iter().map(|field| label_of(field, &row.label)).collect();
            let whole = self.fields.assemble(&values).ok().and_then(|label| validate(types, ty, &label).ok());
            labelling.read_label(types, whole.as_ref().unwrap_or(&row.label))
        });
        let labels = labels.collect::<Result<Vec<_>, _>>()?;
        labels.iter().for_each(|label| commonest.see(&labelling, label));
        let commonest = commonest.answer(&labelling);
        let (mut tally, mut answers) = (FieldTally::new(&labelling, &commonest), Vec::new());
        for ((row, label), Prediction { value, confidence, .. }) in self.rows.iter().zip(&labels).zip(predictions) {
            let output = value.ok().and_then(|value| validate(types, ty, &value).ok());
            let is_right = tally.add(&row.args, label, &[output.as_ref()]).iter().all(|(_, wrong)| wrong.is_empty());
            answers.extend(output.map(|_| (confidence, is_right)));
        }
        Ok((tally.finish(), Calibration::new(answers, self.rows.len())))
    }
}
