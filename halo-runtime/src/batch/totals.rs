//! Finds a spreadsheet's rows of totals: those that are labelled as one, and equal the sum of the rows above.

use std::collections::VecDeque;

use halo_core::value::Number;

use super::header::Header;
use super::numbers::readings;

const TOTAL_WORDS: &str = "total totals subtotal subtotals sum sums summe gesamt gesamtsumme gesamtergebnis \
    zwischensumme insgesamt totale subtotale totales totaal subtotaal totalt totaux somme suma soma summa razem toplam \
    итого всего 合计 合計 总计 總計 総計 小计 小計 합계 총계 소계";
/// Words that may also appear in the label of a total, as in `Grand total` and `Total amount due`.
const QUALIFIERS: &str = "grand sub sous général general geral overall all net gross amount due of for the page ytd \
    usd eur gbp chf jpy";
const LABEL_BYTES: usize = 64;
/// The most subtotals that a total can span. A grand total, which sums from the first row, can span any number.
const SUBTOTALS_KEPT: usize = 64;

pub(super) enum Verdict {
    Data,
    /// The row is labelled as a total, but does not equal the sum.
    Unequal,
    Total,
    /// The label or the numbers are ambiguous, so the row may or may not be a total.
    Doubtful,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Certain,
    /// `Total North` is a total, and `Total Recall` is a film.
    Possible,
}

/// Running sums of the data rows. Each column is summed twice: parsed with a decimal point, and with a decimal comma.
#[derive(Clone)]
struct Sums {
    rows: u64,
    columns: Vec<[f64; 2]>,
}

pub(super) struct Totals<'a> {
    header: &'a Header,
    /// The columns that give numbers to parameters.
    bound: Vec<usize>,
    sums: Sums,
    /// The sums at the start, and at each total since.
    starts: VecDeque<Sums>,
    previous: Vec<String>,
}

fn figures(cell: &str) -> [Option<Number>; 2] {
    readings(cell.trim_matches(['$', '€', '£', '¥', '₹']))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether a cell's number matches the sum. This allows for rounding to the decimals that the cell shows, and for
/// floating-point error.
fn shows(figure: &Number, sum: f64) -> bool {
    let decimals = figure.as_str().split_once('.').filter(|(_, rest)| !rest.contains(['e', 'E']));
    let rounding = decimals.map_or(0.0, |(_, decimals)| 0.5 * 0.1_f64.powf(decimals.len() as f64));
    (figure.to_f64() - sum).abs() <= rounding + 1e-6 + sum.abs() * 1e-12
}

impl<'a> Totals<'a> {
    pub fn new(header: &'a Header, bound: Vec<usize>) -> Self {
        let sums = Sums { rows: 0, columns: vec![[0.0; 2]; header.names.len()] };
        Self { header, bound, starts: [sums.clone()].into(), sums, previous: Vec::new() }
    }

    /// Classifies the next row. Rows must be passed in order.
    pub fn judge(&mut self, cells: &[String]) -> Verdict {
        let labels = (0..cells.len()).filter_map(|column| Some((self.label(cells, column)?, column)));
        let verdict = labels.min().map_or(Verdict::Data, |(label, column)| self.compare(cells, label, column));
        if matches!(verdict, Verdict::Total) {
            if self.starts.len() > SUBTOTALS_KEPT {
                self.starts.remove(1);
            }
            self.starts.push_back(self.sums.clone());
            return verdict;
        }
        self.sums.rows += 1;
        for (sums, cell) in self.sums.columns.iter_mut().zip(cells) {
            sums.iter_mut().zip(figures(cell)).for_each(|(sum, figure)| *sum += figure.map_or(0.0, |it| it.to_f64()));
        }
        cells.clone_into(&mut self.previous);
        verdict
    }

    fn label(&self, cells: &[String], column: usize) -> Option<Label> {
        let label = Some(&cells[column]).filter(|cell| cell.len() <= LABEL_BYTES)?.to_lowercase();
        let label = label.split_once('(').map_or(label.as_str(), |(before, _unit)| before);
        if !words(label).any(|word| is_among(TOTAL_WORDS, word)) {
            return None;
        }
        // A label may name the group that it sums, as in `East Total`, so words from the header and the previous row
        // are allowed.
        let known = self.header.names.iter().chain(&self.previous).filter(|cell| cell.len() <= LABEL_BYTES);
        let known: Vec<_> = known.map(|cell| cell.to_lowercase()).collect();
        let is_plain = words(label).all(|word| {
            is_among(TOTAL_WORDS, word)
                || is_among(QUALIFIERS, word)
                || word.contains(|character: char| character.is_ascii_digit())
                || known.iter().any(|cell| !is_total_label(cell) && words(cell).any(|known| known == word))
        });
        let is_first = cells[..column].iter().enumerate().all(|(index, cell)| {
            !cell.contains(char::is_alphabetic) || self.previous.get(index).is_some_and(|above| above == cell)
        });
        match (is_plain, is_first) {
            (true, true) => Some(Label::Certain),
            (true, false) => Some(Label::Possible),
            (false, _) => (is_first && is_total_label(label)).then_some(Label::Possible),
        }
    }

    fn compare(&self, cells: &[String], label: Label, label_column: usize) -> Verdict {
        // Ignore a column of row numbers, where 3 would look like the sum of 1 and 2.
        let counts_rows = |column: usize| {
            let count = |cells: &[String]| cells.get(column)?.parse::<u32>().ok().map(u64::from);
            column < label_column && count(cells).is_some_and(|now| count(&self.previous).map(|it| it + 1) == Some(now))
        };
        let has_figure = |column: &usize| figures(&cells[*column]).iter().any(Option::is_some) && !counts_rows(*column);
        let all: Vec<_> = (0..cells.len().min(self.sums.columns.len())).filter(has_figure).collect();
        let bound: Vec<_> = all.iter().copied().filter(|column| self.bound.contains(column)).collect();
        let deciding = if bound.is_empty() { &all } else { &bound };

        let least_rows = if label == Label::Certain { 1 } else { 2 };
        let (mut equals, mut equals_in_part) = (false, false);
        for start in self.starts.iter().filter(|start| start.rows + least_rows <= self.sums.rows) {
            let is_sum = |column: &usize| {
                let sums = self.sums.columns[*column].iter().zip(start.columns[*column]).map(|(now, then)| now - then);
                figures(&cells[*column]).iter().zip(sums).any(|(figure, sum)| figure.iter().any(|it| shows(it, sum)))
            };
            equals |= !deciding.is_empty() && deciding.iter().all(is_sum);
            equals_in_part |= all.iter().any(is_sum);
        }
        match label {
            Label::Certain if equals => Verdict::Total,
            Label::Certain if equals_in_part => Verdict::Doubtful,
            Label::Certain => Verdict::Unequal,
            Label::Possible if equals => Verdict::Doubtful,
            Label::Possible => Verdict::Data,
        }
    }
}

/// Whether the text has at most four words, and the first or last of them means "total".
fn is_total_label(text: &str) -> bool {
    let words: Vec<_> = words(text).collect();
    words.len() <= 4 && [words.first(), words.last()].into_iter().flatten().any(|word| is_among(TOTAL_WORDS, word))
}
