//! What was learned, as text.

use std::path::Path;

use halo_runtime::learning::{FOLDS, Report};

use crate::console::{count, printable};
use crate::display::format::{clipped, table};
use crate::eval::render_fields;

const LABELS_SHOWN: usize = 20;

pub fn render(report: &Report, output: &Path) -> String {
    let Report { rows, encoder, labelled_by, labels_not_in_text: unplaced, .. } = report;
    let mut text = format!("Learned `{}` from {}, with {encoder}\n", output.display(), count(*rows, "row"));
    if !labelled_by.is_empty() {
        let models = labelled_by.join(" and ");
        text += &format!(
            "The labels were a model's ({models}), so the figures show agreement with it, and not accuracy.\n"
        );
    }
    for (how, fields) in [("Classified", &report.classified), ("Tagged", &report.tagged)] {
        text.extend((!fields.is_empty()).then(|| format!("{how}: {}\n", fields.join(", "))));
    }
    text.extend(
        report
            .not_learned
            .iter()
            .map(|it| format!("Cannot learn `{}`, so it gets no value: {}\n", it.field, it.reason)),
    );
    if !unplaced.is_empty() {
        let labels = unplaced.iter().take(LABELS_SHOWN).map(|it| {
            let note = if it.overlaps { " (only inside another label)" } else { "" };
            [it.place.clone(), it.field.clone(), clipped(&it.label.to_string(), 80) + note]
        });
        let more = if unplaced.len() > LABELS_SHOWN { "; --json has them all" } else { "" };
        text += &format!("\nLabels that are not in their text, and so teach nothing: {}{more}\n", unplaced.len());
        text += &indented(&table(["where", "field", "label"], labels));
    }
    text += &render_fields(&report.cross_validated, &format!(", cross-validated in {FOLDS} folds, with 95% intervals"));
    let levels = report.precisions.iter().map(|level| {
        let share = |part: usize, whole: usize| format!("{:.3}", part as f64 / whole as f64);
        let [answered, right] = match level.threshold {
            Some(it) => [share(it.answered, *rows), share(it.right, it.answered)],
            None => ["-".into(), level.unsupported.clone().unwrap_or_default()],
        };
        [level.precision.to_string(), answered, right]
    });
    text += "\nWith `precision`, on the same rows\n";
    text += &indented(&table(["precision", "answered", "all right"], levels));
    printable(&text).into()
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}
