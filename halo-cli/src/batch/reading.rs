//! The flags that say how a file of rows is read.

use halo_runtime::batch::{DateOrder, Decimal, Encoding, InputOptions, Quoting};

#[derive(clap::Args)]
#[group(id = "reading")]
pub struct Reading {
    /// The sheet to read from an XLSX input [default: the only one with values]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The input's encoding, such as windows-1252, if it has no byte order mark [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The decimal mark of a table's numbers [default: as each column shows]
    #[arg(long, value_name = "point|comma")]
    decimal: Option<Decimal>,
    /// Whether a table's dates have the day or the month first [default: as each column shows]
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,
    /// Whether a table's quotes enclose cells or are part of the text [default: as the file shows]
    #[arg(long, value_name = "csv|none")]
    quoting: Option<Quoting>,
    /// Run a table's rows of totals like any other
    #[arg(long)]
    keep_totals: bool,
}

impl Reading {
    pub fn options(&self) -> InputOptions {
        InputOptions {
            encoding: self.encoding,
            decimal: self.decimal,
            date_order: self.date_order,
            quoting: self.quoting,
            keeps_totals: self.keep_totals,
            sheet: self.sheet.clone(),
            written: Vec::new(),
        }
    }
}
