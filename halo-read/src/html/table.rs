//! Places an HTML table's cells in their columns.

use scraper::ElementRef;

use crate::error::Result;
use crate::{limits, markup};

/// HTML's own limit on `colspan`.
const WIDEST_CELL: usize = 1000;

/// Whether the table only arranges other tables on the page, as in most mail.
pub fn is_layout(table: ElementRef) -> bool {
    let mut inner_tables = table.descendent_elements().skip(1).filter(|it| it.value().name() == "table");
    let has_headers = rows(table).flat_map(|row| row.child_elements()).any(|cell| cell.value().name() == "th");
    !has_headers && inner_tables.next().is_some()
}

fn rows(table: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    let footers = table.child_elements().filter(|section| section.value().name() == "tfoot");
    let body = table.child_elements().filter(|section| matches!(section.value().name(), "thead" | "tbody"));
    body.chain(footers).flat_map(|section| section.child_elements()).filter(|row| row.value().name() == "tr")
}

pub fn text(table: ElementRef, inner_text: &mut dyn FnMut(ElementRef) -> Result<String>) -> Result<String> {
    let mut text = String::new();
    for caption in table.child_elements().filter(|child| child.value().name() == "caption") {
        markup::append(&mut text, &inner_text(caption)?);
    }
    // For each column, the first row that the cells above leave free, and what they show until then.
    let mut above: Vec<(usize, String)> = Vec::new();
    let mut places = 0;
    let rows = rows(table).enumerate().map(|(index, row)| {
        let covering = |(free_from, label): &(usize, String)| (*free_from > index).then(|| label.clone());
        let mut cells: Vec<Option<String>> = above.iter().map(covering).collect();
        let is_uncovered = cells.iter().all(Option::is_none);
        let (mut column, mut own_cells) = (0, 0);
        for cell in row.child_elements().filter(|cell| matches!(cell.value().name(), "td" | "th")) {
            column += cells[column..].iter().take_while(|place| place.is_some()).count();
            let span = |name| cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1_usize).max(1);
            let end = column + span("colspan").min(WIDEST_CELL);
            limits::check(places + end, limits::NODES, "cells")?;
            cells.resize(cells.len().max(end), None);
            above.resize(cells.len(), (0, String::new()));
            let content = inner_text(cell)?;
            let label = markup::repeated(&content).to_string();
            above[column..end].fill((index.saturating_add(span("rowspan")), label.clone()));
            cells[column..end].fill(Some(label));
            cells[column] = Some(content);
            (column, own_cells) = (end, own_cells + 1);
        }
        places += cells.len();
        limits::check(places, limits::NODES, "cells")?;
        if is_uncovered && own_cells == 1 && column == cells.len() {
            cells.truncate(1);
        }
        Ok(cells.into_iter().map(Option::unwrap_or_default).collect())
    });
    markup::append(&mut text, &markup::table(rows)?);
    Ok(text)
}
