use super::{fixture, pages, pdf_with, read, text};

fn drawn(instructions: &str) -> String {
    text("a.pdf", pdf_with(1, "", "", format!("BT /F 10 Tf {instructions} ET").as_bytes()))
}

fn at(x: u32, y: u32, words: &str) -> String {
    format!("1 0 0 1 {x} {y} Tm ({words}) Tj ")
}

#[test]
fn a_table_keeps_its_rows_and_empty_cells_and_a_page_its_margins() {
    let first = "Café Müller GmbH\n\nInvoice INV_001 for 100 1 people\n\n\
        | Item | Qty | Discount | Amount |\n\
        | Blue widget | 12 | 5.00 | 1,200.50 |\n\
        | Delivery to the second floor, by two people | 1 | | 40.00 |\n\
        | Red widget | 3 | | 31.50 |\n\nPage 1";
    let second = "Café Müller GmbH\n\n4.2 The buyer may terminate.\n\nPage 2";
    assert_eq!(pages("a.pdf", fixture("invoice.pdf")), [first, second]);
    assert_eq!(text("a.pdf", fixture("invoice.pdf")), format!("{first}\n\n{second}\n"));
}

#[test]
fn columns_of_prose_are_read_one_after_the_other() {
    let words: Vec<_> = (0..80).map(|number| format!("word{number}")).collect();
    let found = text("a.pdf", fixture("columns.pdf")).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(found, format!("Café Müller GmbH {} Page 1", words.join(" ")));
}

#[test]
fn a_table_that_is_drawn_column_by_column_is_read_row_by_row() {
    let cells = [(300, 700, "1.00"), (300, 688, "2.00"), (50, 700, "Tea"), (50, 688, "Milk")];
    assert_eq!(drawn(&cells.map(|(x, y, words)| at(x, y, words)).concat()), "| Tea | 1.00 |\n| Milk | 2.00 |\n");
}

#[test]
fn words_come_out_as_they_look() {
    assert_eq!(drawn("50 700 Td [(no)-280(spaces)-280(A)80(V)]TJ"), "no spaces AV\n");
    assert_eq!(drawn("50 700 Td 3 Tc (TOTAL 1200) Tj"), "TOTAL 1200\n");
    assert_eq!(drawn("50 700 Td [(1)-330(2)-330(3)-330(4)]TJ"), "1 2 3 4\n");
    assert_eq!(drawn("50 700 Td [(caf)-130(\\302)463(e) ( \\256ne)]TJ"), "café fine\n");
    assert_eq!(drawn("50 700 Td (1100) Tj 0.3 0 Td (1100) Tj 0 -12 Td 2 Tr (bold) Tj"), "1100\nbold\n");
    assert_eq!(
        drawn(&(at(50, 700, "Pay 100 now") + "0.7 0.7 -0.7 0.7 60 690 Tm (DRAFT) Tj")),
        "Pay 100 now\n\nDRAFT\n"
    );
}

#[test]
fn a_form_gives_the_values_that_were_filled_in() {
    let field = "/Annots [<< /Subtype /Widget /FT /Tx /V (Jane \\240) /Rect [80 696 200 712] >>]";
    assert_eq!(text("a.pdf", pdf_with(1, field, "", b"BT /F 10 Tf 50 700 Td (Name:) Tj ET")), "Name: Jane €\n");
}

#[test]
fn a_blank_page_is_no_error() {
    assert_eq!(pages("a.pdf", fixture("blank.pdf")), ["The next page is blank.", ""]);
    assert_eq!(text("a.pdf", pdf_with(1, "", "", b"10 10 580 780 re S")), "");
    assert_eq!(text("a.png", fixture("blank.png")), "");
}

#[test]
fn text_that_was_turned_into_outlines_needs_ocr() {
    let outlines: String = (0..40).map(|index| format!("{} 700 5 9 re f ", 50 + 8 * index)).collect();
    read("a.pdf", pdf_with(1, "", "", outlines.as_bytes())).exits(1).says("page 1 is a scan or an image");
}

#[test]
fn a_scan_needs_ocr_despite_its_margins_and_an_illustration_does_not() {
    let page = |size: &str, top: u32, lines: u32, words: &str| {
        let lines: String = (0..lines).map(|line| at(50, top - 12 * line, words)).collect();
        let page = format!("q {size} cm BI /W 2 /H 1 /BPC 8 /CS /G ID Az EI Q BT /F 9 Tf {lines} ET");
        read("a.pdf", pdf_with(1, "", "", page.as_bytes()))
    };
    let (whole, part) = ("600 0 0 800 0 0", "380 0 0 480 100 100");
    let prose =
        "This is a copy of the document that is held by its custodian, and it was received by accounts payable.";
    for scan in [page(whole, 70, 5, prose), page(whole, 400, 2, prose), page(part, 40, 1, "Page 1")] {
        scan.exits(1).says("page 1 is a scan or an image");
    }
    page(part, 690, 3, prose).exits(0);
    page(whole, 690, 8, prose).exits(0);
    page("90 0 0 60 50 700", 40, 1, "Page 1").exits(0);
}

#[test]
fn a_scanners_own_text_is_used() {
    let page = b"q 600 0 0 800 0 0 cm BI /W 2 /H 1 /BPC 8 /CS /G ID Az EI Q BT /F 10 Tf 3 Tr 50 700 Td (Paid) Tj ET";
    assert_eq!(text("a.pdf", pdf_with(1, "", "", page)), "Paid\n");
}
