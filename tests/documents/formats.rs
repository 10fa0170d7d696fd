use halo_runtime::read::{self, Options};

use super::{fixture, pages, text};

#[test]
fn a_word_file_keeps_its_margins_clause_numbers_and_text_boxes() {
    let expected = "Confidential\n\n1. Term\n  1.1 It lasts a year.\n  1.2 It ends on:\n    (a) notice\n2. Fees\n\n\
        | Support | Day | 900.00 |\n| Support | Night | |\n\n\
        Pay a_b*c within ~~60~~ 30 days.\n\nIn a box\n\nRegistered in Leeds\n";
    assert_eq!(text("a.docx", fixture("contract.docx")), expected);
}

#[test]
fn each_sheet_is_a_page_with_its_values_as_shown_and_its_hidden_rows() {
    let orders = "## Orders\n\n| Code | Day | Share |\n| 00007 | 2024-03-31 | 15% |\n| 00008 | | 50% |";
    assert_eq!(pages("a.xlsx", fixture("orders.xlsx")), [orders, "## Notes\n\n| a\\|b | two lines |"]);
}

#[test]
fn each_slide_is_a_page_with_its_footer_and_notes() {
    let first = "## Results\n\nInternal only\n\n> Speak slowly.";
    assert_eq!(pages("a.pptx", fixture("deck.pptx")), [first, "", "| Sales | 42 |"]);
}

#[test]
fn a_web_page_gives_what_a_browser_shows() {
    let page = r#"<title>Order</title><style>p { color: red }</style><script>alert("no")</script>
        <h2>INV_001 &amp; <b>co</b>py</h2><p>See   the <a href="https://example.com/t">terms</a> first.<br>10<sup>2</sup>
        <ol start=4 type=a><li>Four<ul><li>Inner</ul><li>Five</ol>
        <table><tr><td><table>
          <tr><td>Item<td>Day<td>Cost
          <tr><td rowspan=2>Support<td>Mon<td rowspan=2>900.00
          <tr><td>Tue
          <tr><td colspan=3>Paid
        </table></table><pre>a
  b</pre>"#;
    let expected = "Order\n\n## INV_001 & copy\n\nSee the terms first.\n10 2\n\nd. Four\n  - Inner\ne. Five\n\n\
        | Item | Day | Cost |\n| Support | Mon | 900.00 |\n| Support | Tue | |\nPaid\n\na\n  b\n\n\
        [terms]: https://example.com/t\n";
    assert_eq!(text("a.html", page), expected);
}

#[test]
fn a_web_page_does_not_join_numbers_that_look_apart() {
    for (page, expected) in [
        ("<del>90</del><ins>80</ins> <s>a <strike>b</strike> </s>c<s> </s>", "~~90~~80 ~~a b~~ c"),
        ("<b style='text-decoration: line-through'>90</b>80", "~~90~~80"),
        ("<del>a<p>b</p><ul><li>c</ul></del>d", "~~a~~\n\n~~b~~\n\n- ~~c~~\n\nd"),
        ("12<span style='color:red; DISPLAY: block!important'>34</span>56", "12\n34\n56"),
        ("500.<sup>1</sup> <sup>2</sup>300 H<sub>2</sub>O 1<b>2</b>", "500. 1 2 300 H2O 12"),
    ] {
        assert_eq!(text("a.html", page).trim_end(), expected);
    }
}

#[test]
fn a_web_page_is_read_in_the_encoding_that_it_declares() {
    let page = b"<meta http-equiv=Content-Type content='text/html; charset=windows-1252'><p>\x80 5, caf\xe9";
    assert_eq!(text("a.htm", page), "€ 5, café\n");
}

#[test]
fn text_and_markdown_are_not_changed() {
    assert_eq!(text("a.md", "# a_b\r\n\r\n  *c*  \n"), "# a_b\r\n\r\n  *c*  \n");
    assert_eq!(text("a.txt", b"\xff\xfeh\0\xe9\0"), "hé\n");
    assert_eq!(pages("a.txt", ""), [""]);
}

#[test]
fn the_content_gives_the_format_when_the_name_does_not() {
    let media_type = |name, bytes: &[u8]| read::read(name, bytes, &Options::default()).unwrap().media_type;
    assert_eq!(media_type("upload", &fixture("invoice.pdf")), "application/pdf");
    assert_eq!(media_type("A.PDF", &fixture("invoice.pdf")), "application/pdf");
    assert_eq!(media_type("a.csv", b"a,b"), "text/plain");
    assert!(read::is_supported("in/A.JPEG") && !read::is_supported("a.zip") && !read::is_supported("pdf"));
}
