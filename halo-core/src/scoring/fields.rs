//! Counts, for each field, how results compare with their labels.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use halo_check::ir::Type;

use super::compare::{NULL, Slot, compare};
use super::key::texts;
use super::report::{Confusion, Difference, Figures, Labelled, Named};
use super::shape::{Labelling, Leaf, Node};
use super::statistics::Share;
use crate::value::Value;

const CONFUSIONS_KEPT: usize = 10;

/// The slots of one row.
#[derive(Clone, Copy, Default)]
struct Counts {
    labelled: f64,
    given: f64,
    right: f64,
    nulls: f64,
    filled: f64,
    /// The nulls that a completed run left null.
    left_null: f64,
    slots: f64,
}

impl Counts {
    fn add(&mut self, slot: &Slot, is_completed: bool) {
        let (is_null, is_given) = (slot.expected.is_none() && !slot.is_extra, slot.given.is_some());
        self.labelled += f64::from(slot.expected.is_some());
        self.given += f64::from(is_given);
        self.right += f64::from(slot.is_right());
        self.nulls += f64::from(is_null);
        self.filled += f64::from(is_null && is_given);
        self.left_null += f64::from(is_null && !is_given && is_completed);
        self.slots += 1.0;
    }

    /// A row with nothing to find, in which nothing was found, is right.
    fn f1(&self) -> f64 {
        if self.given + self.labelled == 0.0 { 1.0 } else { 2.0 * self.right / (self.given + self.labelled) }
    }
}

/// In the order of [`Figures::NAMES`].
#[derive(Clone, Default)]
struct Shares([Share; 5]);

impl Shares {
    /// The runs of a repeated row are averaged, because they are no new evidence about other rows.
    fn add(&mut self, Counts { labelled, given, right, nulls, filled, left_null, slots }: Counts, runs: f64) {
        let parts = [
            (right, given),
            (right, labelled),
            (right, (given + labelled) / 2.0),
            (filled, nulls),
            (right + left_null, slots),
        ];
        self.0.iter_mut().zip(parts).for_each(|(share, (hits, tries))| share.add(hits / runs, tries / runs));
    }

    fn figures(&self) -> Figures {
        Figures(self.0.map(|share| share.estimate()))
    }
}

pub struct FieldTally<'a> {
    labelling: &'a Labelling,
    commonest: &'a Node,
    overall: Shares,
    fields: Vec<Shares>,
    always_null: Shares,
    commonest_label: Shares,
    exact: Share,
    not_in_input: u64,
    confusions: BTreeMap<(usize, String, String), u64>,
}

impl<'a> FieldTally<'a> {
    /// The one score of each row, which comparisons go by.
    pub const SCORE: &'static str = "row_f1";

    /// `commonest` is the answer that [`Commonest`](super::Commonest) has found.
    pub fn new(labelling: &'a Labelling, commonest: &'a Node) -> Self {
        Self {
            labelling,
            commonest,
            overall: Shares::default(),
            fields: vec![Shares::default(); labelling.fields.len()],
            always_null: Shares::default(),
            commonest_label: Shares::default(),
            exact: Share::default(),
            not_in_input: 0,
            confusions: BTreeMap::new(),
        }
    }

    /// Counts the runs of one row, of which a failed one is `None`. Gives the F1 and the differences of each.
    pub fn add(&mut self, args: &Value, label: &Node, outputs: &[Option<&Value>]) -> Vec<(f64, Vec<Difference>)> {
        let (labelling, runs) = (self.labelling, outputs.len() as f64);
        let (mut overall, mut fields) = (Counts::default(), vec![Counts::default(); self.fields.len()]);
        let (inputs, mut exact, mut scored) = (LazyCell::new(|| texts(args)), 0.0, Vec::new());
        for output in outputs {
            let result = output.map(|output| labelling.read(&labelling.shape, output)).unwrap_or_default();
            let (mut own, mut differences) = (Counts::default(), Vec::new());
            compare(&labelling.shape, label, &result, &mut |slot| {
                for counts in [&mut own, &mut overall, &mut fields[slot.field]] {
                    counts.add(&slot, output.is_some());
                }
                if let (Type::String, Some(Leaf { key, .. })) = (&labelling.fields[slot.field].ty, slot.given) {
                    self.not_in_input += u64::from(!inputs.iter().any(|input| input.contains(&key.text)));
                }
                differences.extend((output.is_some() && slot.differs()).then(|| self.difference(&slot)));
            });
            exact += f64::from(output.is_some() && differences.is_empty());
            scored.push((output.map_or(0.0, |_| own.f1()), differences));
        }
        self.exact.add(exact / runs, 1.0);
        self.overall.add(overall, runs);
        self.fields.iter_mut().zip(fields).for_each(|(shares, counts)| shares.add(counts, runs));
        for (shares, answer) in [(&mut self.always_null, &NULL), (&mut self.commonest_label, self.commonest)] {
            let mut counts = Counts::default();
            compare(&labelling.shape, label, answer, &mut |slot| counts.add(&slot, true));
            shares.add(counts, 1.0);
        }
        scored
    }

    /// Also counts it as a confusion, if the field is a choice among a few values.
    fn difference(&mut self, slot: &Slot) -> Difference {
        let field = &self.labelling.fields[slot.field];
        let [expected, given] = [slot.expected, slot.given].map(|leaf| leaf.map_or(Value::Null, |it| it.value.clone()));
        if matches!(field.ty, Type::Enum(_) | Type::Boolean) {
            *self.confusions.entry((slot.field, expected.to_text(), given.to_text())).or_default() += 1;
        }
        let entry = slot.entry.map(|key| format!(" under {}", Value::from(key))).unwrap_or_default();
        Difference { field: field.path.clone() + &entry, expected, given }
    }

    pub fn finish(self) -> Labelled {
        let path = |field: usize| self.labelling.fields[field].path.clone();
        let fields = self.fields.iter().enumerate().map(|(field, shares)| (path(field), shares.figures()));
        let confusions = self.confusions.into_iter();
        let mut confusions: Vec<_> = confusions
            .map(|((field, expected, given), count)| Confusion { field: path(field), expected, given, count })
            .collect();
        confusions.sort_by_key(|confusion| std::cmp::Reverse(confusion.count));
        confusions.truncate(CONFUSIONS_KEPT);
        Labelled {
            overall: self.overall.figures(),
            fields: Named(fields.filter(|(_, figures)| figures.0.iter().any(Option::is_some)).collect()),
            exact: self.exact.estimate(),
            not_in_input: self.not_in_input,
            always_null: self.always_null.figures(),
            commonest_label: self.commonest_label.figures(),
            confusions,
        }
    }
}
