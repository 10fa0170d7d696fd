//! A batch's input as an XLSX sheet.

use std::io::{Cursor, Read, Write};

use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::*;

const SHEET: &str = "xl/worksheets/sheet1.xml";

/// Writes rows from A1 on. A pair is a number and its format, and text that starts with `#` is an error.
fn fill(sheet: &mut Worksheet, rows: &Value) {
    for (row, cells) in (0..).zip(rows.as_array().unwrap()) {
        for (column, cell) in (0..).zip(cells.as_array().unwrap()) {
            match cell {
                Value::String(error) if error.starts_with('#') => {
                    sheet.write(row, column, Formula::new("=1/0").set_result(error))
                }
                Value::String(text) => sheet.write(row, column, text),
                Value::Number(number) => sheet.write(row, column, number.as_f64()),
                Value::Bool(flag) => sheet.write(row, column, *flag),
                Value::Array(pair) => {
                    let format = Format::new().set_num_format(pair[1].as_str().unwrap());
                    sheet.write_number_with_format(row, column, pair[0].as_f64().unwrap(), &format)
                }
                _ => continue,
            }
            .unwrap();
        }
    }
}

fn workbook(rows: Value) -> Vec<u8> {
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet(), &rows);
    workbook.save_to_buffer().unwrap()
}

fn with_sheet_xml(workbook: &[u8], change: impl Fn(String) -> String) -> Vec<u8> {
    let (mut archive, mut writer) =
        (ZipArchive::new(Cursor::new(workbook)).unwrap(), ZipWriter::new(Cursor::new(Vec::new())));
    for index in 0..archive.len() {
        let (mut part, mut xml) = (archive.by_index(index).unwrap(), String::new());
        part.read_to_string(&mut xml).unwrap();
        let name = part.name().unwrap();
        writer.start_file(&*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(if name == SHEET { change(xml) } else { xml }.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn run_column(ty: &str, cells: &[Value], flags: &[&str]) -> Outcome {
    let rows = [json!(["x"])].into_iter().chain(cells.iter().map(|cell| json!([cell]))).collect();
    let command = ["run", "main.halo", "--no-record", "--input", "rows.xlsx", "--output", "-"];
    Sandbox::with(&format!("pipeline Main(x: {ty}): x"))
        .file("rows.xlsx", workbook(rows))
        .halo(&[&command, flags].concat())
}

fn ada() -> Vec<u8> {
    workbook(json!([["first_name", "age"], ["Ada", 36]]))
}

#[test]
fn a_sheet_gives_the_same_rows_as_the_clean_csv() {
    let clean = run("rows.csv", "first_name,age,member\nAda,36,true\n\"Bö,\n\"\"B\"\"\",41,\n", &[]).exits(0).stdout;
    let sheet = workbook(json!([
        ["Members"],
        [],
        [null, "First Name", "AGE ", "member"],
        [null, " Ada ", [36, "#,##0"], true, null, "ask her"],
        [null, " "],
        [null, "First Name", "Age", "member"],
        [null, "Bö,\n\"B\"", "41"],
        [null, "Total", 77],
    ]));
    let outcome = run("ROWS.XLSX", &sheet, &[]).exits(0).says("is on line 3").says("line 8 of `ROWS.XLSX`: not run");
    assert_eq!(outcome.stdout, clean);
    let piped = Sandbox::with(PERSON)
        .halo_with_stdin(&["run", "main.halo", "--no-record", "--input", "-", "--output", "-"], &sheet);
    assert_eq!(piped.exits(0).stdout, clean);
    run("rows.xlsx", workbook(json!([])), &[]).exits(0).says("has no rows");
}

#[test]
fn numbers_keep_their_digits_and_dates_become_iso_text() {
    let cases = [
        (json!(0.1 + 0.2), "0.3"),
        (json!(4111111111111111_u64), "4111111111111111"),
        (json!([12.5, "#,##0.00 [$€-407]"]), "12.50"),
        (json!([12.3456, "0.00"]), "12.3456"),
        (json!([0.15, "0.0%"]), "0.15"),
        (json!([501, "00000"]), "00501"),
        (json!([12345678, "000\\-00\\-0000"]), "012-34-5678"),
        (json!([45352, "dd/mm/yyyy"]), "2024-03-01"),
        (json!([45352.75, "d mmm"]), "2024-03-01T18:00:00"),
        (json!([45352, "m/d/yy h:mm"]), "2024-03-01T00:00:00"),
        (json!([0.5, "h:mm AM/PM"]), "12:00:00"),
        (json!([1.5, "[h]:mm"]), "PT36H"),
    ];
    let (cells, texts): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(results(&run_column("String", &cells, &[]).exits(0)), texts);
    let whole = run_column("Integer", &[json!([501, "00000"]), json!([36, "0.00"])], &[]).exits(0);
    assert_eq!(results(&whole), [501, 36]);
    assert_eq!(results(&run_column("Number", &[json!(6.022e23), json!(1e-12)], &[]).exits(0)), [6.022e23, 1e-12]);
}

#[test]
fn only_a_number_that_is_stored_as_text_can_have_two_readings() {
    assert_eq!(results(&run_column("Number", &[json!(1.234)], &[]).exits(0)), [1.234]);
    let mixed = [json!(1.234), json!("1.234")];
    run_column("Number", &mixed, &[]).exits(2).says("`1.234` in line 3");
    assert_eq!(results(&run_column("Number", &mixed, &["--decimal", "comma"]).exits(0)), [json!(1.234), json!(1234)]);
}

#[test]
fn a_cell_with_no_usable_value_fails_its_row() {
    let cells = [json!("#DIV/0!"), json!([-1, "yyyy-mm-dd"]), json!(12345678901234567890_u64), json!("fine")];
    let found = results(&run_column("String", &cells, &[]).exits(1));
    assert_eq!(found[0], "line 2: cell A2 holds the error #DIV/0!");
    assert_eq!(found[1], "line 3: cell A3 is formatted as a date, but -1 is not one");
    assert!(found[2].as_str().unwrap().contains("more digits than a sheet keeps") && found[3] == "fine");

    let uncalculated = with_sheet_xml(&ada(), |xml| xml.replace("<v>36</v>", "<f>6*6</f><v></v>"));
    run("rows.xlsx", uncalculated, &["--arg", "age=1"])
        .exits(1)
        .says("cell B2 has a formula that was never calculated");
    run("rows.xlsx", workbook(json!([["first_name", "age", "unused"], ["Ada", 36, "#N/A"]])), &[]).exits(0);
}

#[test]
fn a_cell_that_is_merged_over_rows_belongs_to_each() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    fill(sheet, &json!([["first_name", "age"], [null, 1], [null, 2], [null, 3]]));
    sheet.merge_range(1, 0, 2, 0, "Ada", &Format::new()).unwrap();
    let found = results(&run("rows.xlsx", workbook.save_to_buffer().unwrap(), &[]).exits(0));
    assert_eq!(found, [json!(["Ada", 1, false]), json!(["Ada", 2, false]), json!(["", 3, false])]);
}

#[test]
fn one_of_several_sheets_has_to_be_named() {
    let two = |is_hidden| {
        let mut workbook = Workbook::new();
        workbook.add_worksheet().set_name("Empty").unwrap();
        for (name, is_hidden) in [("May", false), ("June", is_hidden)] {
            let sheet = workbook.add_worksheet().set_name(name).unwrap().set_hidden(is_hidden);
            fill(sheet, &json!([["first_name", "age"], [name, 1]]));
        }
        workbook.save_to_buffer().unwrap()
    };
    run("rows.xlsx", two(false), &[]).exits(2).says("2 sheets with values: `May`, `June`").says("--sheet");
    assert_eq!(results(&run("rows.xlsx", two(false), &["--sheet", "june"]).exits(0))[0][0], "June");
    run("rows.xlsx", two(false), &["--sheet", "July"]).exits(2).says("its sheets are `Empty`, `May`, `June`");
    assert_eq!(results(&run("rows.xlsx", two(true), &[]).exits(0).says("not read: `June`"))[0][0], "May");
    run("rows.csv", "first_name,age\nA,1", &["--sheet", "May"]).exits(2).says("is not a workbook");
    run("rows.xlsx", ada(), &["--quoting", "none"]).exits(2).says("are for text");
}

#[test]
fn a_file_that_is_no_whole_workbook_is_refused_with_its_cause() {
    let refused = |name, content: &[u8], cause| drop(run(name, content, &[]).exits(2).says(cause));
    let whole = ada();
    for length in [4, 100, whole.len() / 2, whole.len() - 1] {
        refused("rows.xlsx", &whole[..length], "is damaged or cut short");
    }
    refused("rows.xlsx", &with_sheet_xml(&whole, |xml| xml[..xml.find("36").unwrap()].into()), "is damaged");
    refused("rows.xlsx", &with_sheet_xml(&whole, |xml| xml.replace("B2\"", "B9999999\"")), "is damaged");
    refused("rows.xlsx", b"first_name,age\nAda,36\n", "is not an XLSX workbook");
    refused("rows.csv", &whole, "name it `.xlsx`");

    let mut other = ZipWriter::new(Cursor::new(Vec::new()));
    other.start_file("content.xml", SimpleFileOptions::default()).unwrap();
    refused("rows.xlsx", &other.finish().unwrap().into_inner(), "is an archive, but not an XLSX workbook");

    for (stream, cause) in [("EncryptedPackage", "is encrypted"), ("Workbook", "an older Office file")] {
        let mut compound = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
        compound.create_stream(stream).unwrap();
        refused("rows.xlsx", compound.into_inner().get_ref(), cause);
    }
}

#[test]
fn a_workbook_that_unpacks_to_too_much_is_refused() {
    let claiming = |size: u32| {
        let mut bytes = ada();
        // In the archive's directory, a part's unpacked size stands 22 bytes before its name.
        let name = bytes.windows(SHEET.len()).rposition(|window| window == SHEET.as_bytes()).unwrap();
        bytes[name - 22..name - 18].copy_from_slice(&size.to_le_bytes());
        run("rows.xlsx", bytes, &[]).exits(2)
    };
    claiming(1 << 30).says("unpacks to 1024 MiB");
    claiming(10).says("is damaged");

    let mut workbook = Workbook::new();
    workbook.add_worksheet().write_column(0, 16_383, 0..7000).unwrap();
    run("rows.xlsx", workbook.save_to_buffer().unwrap(), &[]).exits(2).says("100 million cells");
}
