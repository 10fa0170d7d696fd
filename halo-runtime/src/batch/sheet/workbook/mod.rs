//! Writes results as an XLSX workbook, in which each list of objects has a sheet of its own.

mod render;
mod spool;

use halo_core::value::Value;

use super::{Cell, Fields, Layout, OUTPUT, ROW, Record};
use crate::batch::copied::{Copied, Given};
use crate::batch::xlsx::COLUMNS;
use crate::job::Job;
use crate::store::{Error, Result};
pub(in crate::batch) use spool::Spool;

const RESULTS: &str = "results";
/// The column for an item's place in its list, counted from 1.
const ITEM: &str = "item";

/// The sheets and columns of an XLSX output.
#[derive(Clone)]
pub struct Workbook {
    layout: Layout,
    /// The results, and then the lists in depth-first order.
    tables: Vec<Table>,
}

#[derive(Clone)]
struct Table {
    name: String,
    header: Vec<Cell>,
}

/// The index of a table, and the cells of one of its rows.
type TableRow = (usize, Vec<Cell>);

impl Workbook {
    pub(in crate::batch) fn new(job: &Job, copied: Copied) -> Result<Self> {
        let layout = Layout::new(job, copied, true);
        let mut tables = vec![Table { name: RESULTS.into(), header: layout.header() }];
        add_tables(&mut tables, &layout.fields, None, &[ROW.into()]);
        if let Some(Table { header, .. }) = tables.iter().find(|table| table.header.len() > COLUMNS as usize) {
            let message = format!("the output needs {} columns, and a sheet holds {COLUMNS}", header.len());
            return Err(Error::invalid(message, "name the output `.csv` or `.jsonl`"));
        }
        Ok(Self { layout, tables })
    }

    /// One line for the [`Spool`], with all that one row of the input adds to the sheets.
    pub(in crate::batch) fn line(&self, given: &Given, record: &[u8]) -> Result<Vec<u8>> {
        let record = Record::parse(record)?;
        let mut rows = vec![(0, self.layout.cells(given, &record)?)];
        add_items(&mut rows, &self.layout.fields, record.get(OUTPUT), 1, &[record.cell(ROW)?]);
        let mut line = serde_json::to_vec(&rows)?;
        line.push(b'\n');
        Ok(line)
    }
}

/// Adds a table for each list among the fields. `keys` names the columns that identify the row which holds the list.
fn add_tables(tables: &mut Vec<Table>, fields: &Fields, parent: Option<&str>, keys: &[String]) {
    for column in &fields.columns {
        let Some(items) = &column.items else { continue };
        let name = parent.map_or_else(|| column.name(), |parent| format!("{parent}.{}", column.name()));
        let own_keys = [keys, &[ITEM.into()]].concat();
        let is_taken = |name: &str| name == OUTPUT || own_keys.iter().any(|key| key.eq_ignore_ascii_case(name));
        let header = own_keys.iter().cloned().chain(items.names(is_taken)).map(Cell::Text).collect();
        tables.push(Table { name: name.clone(), header });
        add_tables(tables, items, Some(&name), &[keys, &[format!("{name} {ITEM}")]].concat());
    }
}

fn count_tables(fields: &Fields) -> usize {
    fields.columns.iter().filter_map(|column| column.items.as_ref()).map(|items| 1 + count_tables(items)).sum()
}

/// Adds a row for each item of each list in `whole`. The first of these lists has the table with the index `table`.
fn add_items(rows: &mut Vec<TableRow>, fields: &Fields, whole: &Value, mut table: usize, keys: &[Cell]) {
    for column in &fields.columns {
        let Some(items) = &column.items else { continue };
        for (place, item) in (1..).zip(column.value(whole).as_array().unwrap_or_default()) {
            let keys = [keys, &[Cell::count(place)]].concat();
            rows.push((table, keys.iter().cloned().chain(items.cells(item)).collect()));
            add_items(rows, items, item, table + 1, &keys);
        }
        table += 1 + count_tables(items);
    }
}
