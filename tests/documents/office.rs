//! What a run of text shows beyond its letters.

use super::bad_files::with_part;
use super::text;

/// The fixture's text, with more XML before the first `place` in one of its parts.
#[track_caller]
fn shows(name: &str, part: &str, place: &str, xml: &str, expected: &str) {
    let insert = |part| String::from_utf8(part).unwrap().replacen(place, &format!("{xml}{place}"), 1).into_bytes();
    let text = text(name, with_part(name, part, insert));
    assert!(text.contains(expected), "{text}");
}

#[track_caller]
fn word_shows(runs: &[&str], expected: &str) {
    let paragraph = format!("<w:p><w:r>{}</w:r></w:p>", runs.join("</w:r><w:r>"));
    shows("contract.docx", "word/document.xml", "</w:body>", &paragraph, &format!("\n{expected}\n"));
}

#[test]
fn a_raised_or_lowered_digit_does_not_join_a_number() {
    let raised = r#"<w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>1</w:t>"#;
    word_shows(&["<w:t>&lt;5</w:t>", "<w:t>00</w:t>", raised, raised, "<w:t>7 m</w:t>", raised], "<500 11 7 m1");

    let runs = r#"<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>6</a:t></a:r>"#;
    shows("deck.pptx", "ppt/slides/slide1.xml", "</a:p>", runs, "10 6");

    let runs = r#"<r><t>10</t></r><r><rPr><vertAlign val="subscript"/></rPr><t>2</t></r>"#;
    let row = format!(r#"<row r="9"><c r="A9" t="inlineStr"><is>{runs}</is></c></row>"#);
    shows("orders.xlsx", "xl/worksheets/sheet1.xml", "</sheetData>", &row, "| 10 2 |");
}

#[test]
fn hyphens_and_symbols_are_kept() {
    word_shows(&["<w:t>INV</w:t><w:noBreakHyphen/><w:t>7</w:t>"], "INV-7");
    let symbols = [("Symbol", "F0A3"), ("Symbol", "00E5"), ("Symbol", "F07E"), ("Wingdings", "F0FE"), ("Own", "F041")];
    word_shows(
        &[&symbols.map(|(font, code)| format!(r#"<w:sym w:font="{font}" w:char="{code}"/>"#)).concat()],
        "≤∑∼☑�",
    );
    word_shows(&[r#"<w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t>5m</w:t>"#, "<w:t>g</w:t>"], "5μg");

    let run = "<a:r><a:rPr><a:sym typeface='Symbol'/></a:rPr><a:t>\u{f0b3}5 m</a:t></a:r>";
    shows("deck.pptx", "ppt/slides/slide1.xml", "</a:p>", run, "≥5 m");
}

#[test]
fn an_older_form_gives_its_check_boxes_and_choices() {
    for (field, expected) in [
        ("<w:checkBox><w:default w:val='0'/><w:checked/></w:checkBox>", "[x]"),
        ("<w:checkBox><w:default w:val='1'/></w:checkBox>", "[x]"),
        ("<w:checkBox><w:default w:val='1'/><w:checked w:val='0'/></w:checkBox>", "[ ]"),
        ("<w:ddList><w:result w:val='1'/><w:listEntry w:val='Yes'/><w:listEntry w:val='No'/></w:ddList>", "No"),
    ] {
        let start = format!("<w:fldChar w:fldCharType='begin'><w:ffData>{field}</w:ffData></w:fldChar>");
        word_shows(&[&start, "<w:fldChar w:fldCharType='end'/>", "<w:t> Agree</w:t>"], &format!("{expected} Agree"));
    }
}
