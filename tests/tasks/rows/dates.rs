//! Columns of dates, and parameters with constraints and defaults.

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use super::*;

const DUE: &str = "pipeline Main(due: Date) -> Date: due";

fn due(cells: &[&str], flags: &[&str]) -> Outcome {
    let rows: String = cells.iter().map(|cell| format!("1;{cell}\n")).collect();
    let command = ["run", "main.halo", "--no-record", "--input", "rows.csv", "--output", "-"];
    Sandbox::with(DUE).file("rows.csv", format!("id;due\n{rows}")).halo(&[&command, flags].concat())
}

#[test]
fn every_spelling_gives_the_same_dates() {
    for cells in [
        ["2018-04-03", "2018-03-31"],
        ["03/04/2018", "31/03/2018"],
        ["4/3/2018", "3/31/2018"],
        ["03.04.2018", "31.03.2018"],
        ["3 Apr 2018", "March 31, 2018"],
        ["2018/4/3", "31-Mar-2018"],
    ] {
        assert_eq!(results(&due(&cells, &[]).exits(0)), ["2018-04-03", "2018-03-31"], "{cells:?}");
    }
    assert_eq!(Sandbox::with(DUE).run(&["--arg", "due=2026-01-31"]).output(), "2026-01-31");
    Sandbox::with(DUE).halo(&["run", "main.halo", "--arg", "due=2026-02-30"]).exits(2).says("$.due");
}

#[test]
fn a_sheets_date_cells_are_dates_even_if_they_show_midnight() {
    let mut workbook = Workbook::new();
    let (sheet, date) = (workbook.add_worksheet(), ExcelDateTime::from_ymd(2018, 4, 3).unwrap());
    sheet.write(0, 0, "due").unwrap();
    for (row, format) in (1..).zip(["m/d/yy", "dd.mm.yyyy hh:mm"]) {
        sheet.write_with_format(row, 0, &date, &Format::new().set_num_format(format)).unwrap();
    }
    let sandbox = Sandbox::with(DUE).file("rows.xlsx", workbook.save_to_buffer().unwrap());
    let outcome = sandbox.halo(&["run", "main.halo", "--input", "rows.xlsx", "--output", "-"]).exits(0);
    assert_eq!(results(&outcome), ["2018-04-03", "2018-04-03"]);
}

#[test]
fn an_order_or_a_century_is_never_guessed() {
    due(&["01/01/2018", "03/04/2018"], &[]).exits(2).says("`03/04/2018` in line 3 has the day or the month first");
    due(&["31/03/2018", "3/31/2018"], &[]).exits(2).says("spells dates in two ways").says("--date-order");
    let cells = ["03/04/2018", "31/03/2018", "3/31/18", "by 3/31/2018"];
    let rows = results(&due(&cells, &["--date-order", "mdy"]).exits(1));
    assert_eq!(rows[0], "2018-03-04");
    for (row, cause) in rows[1..].iter().zip(["with the month first", "century", "do not fit"]) {
        assert!(row.as_str().unwrap().contains(cause), "{row}");
    }
}

#[test]
fn constrained_aliases_and_defaults_work_in_rows_and_in_decode() {
    let program = "type Share = Number @max(100)\ntype Code = String @maxLength(3)
                   schema Item { share: Share = 5, due: Date? }
                   pipeline Main(code: Code, share: Share = 5, due: Date = '2026-01-01'): [code, share, due]";
    let sandbox = Sandbox::with(program).file("rows.csv", "code;share;due\n007;12,5;31.03.2018\n1;;\n2;101;\n");
    let outcome = sandbox.halo(&["run", "main.halo", "--input", "rows.csv", "--output", "-"]).exits(1).says("$.share");
    assert_eq!(results(&outcome)[..2], [json!(["007", 12.5, "2018-03-31"]), json!(["1", 5, "2026-01-01"])]);

    let decode = |ty, reply| sandbox.halo_with_stdin(&["decode", "main.halo", ty, "--json"], reply);
    assert_eq!(decode("Item", "{}").output()["share"], 5);
    assert_eq!(decode("Date", "\"2026-01-31\"").output(), "2026-01-31");
    decode("Share", "101").error("SchemaValidationError");
}
