use super::{fixture, pages, read, text};

fn mail(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut mail = b"Subject: Bill\r\nContent-Type: multipart/mixed; boundary=cut\r\n\r\n".to_vec();
    for (headers, body) in parts {
        mail.extend([format!("--cut\r\nContent-Type: {headers}\r\n\r\n").as_bytes(), body, b"\r\n"].concat());
    }
    [&mail, &b"--cut--\r\n"[..]].concat()
}

#[test]
fn a_mail_gives_its_headers_and_one_of_its_alternative_bodies() {
    let mail = "From: =?iso-8859-1?q?Ren=E9?= <rene@example.com>\nTo: a@example.com, b@example.com\n\
        Date: Tue, 5 Mar 2024 10:00:00 +0100\nSubject: Order\nContent-Type: multipart/alternative; boundary=cut\n\n\
        --cut\nContent-Type: text/plain\n\nSee the HTML.\n\
        --cut\nContent-Type: text/html\n\n<table><tr><td>Tea<td>1.00</table>\n--cut--\n";
    let expected = "From: René <rene@example.com>\nTo: a@example.com, b@example.com\n\
        Date: Tue, 5 Mar 2024 10:00:00 +0100\nSubject: Order\n\n| Tea | 1.00 |\n";
    assert_eq!(text("a.eml", mail), expected);
}

#[test]
fn attachments_follow_the_body_and_one_that_is_not_read_says_so() {
    let mail = mail(&[
        ("text/plain", b"Attached."),
        ("application/octet-stream; name=bill.pdf", &fixture("blank.pdf")),
        ("message/rfc822", b"Subject: Earlier\r\n\r\nHello"),
        ("application/octet-stream; name=plan.dwg", b"\0\x01"),
    ]);
    let expected = [
        "Subject: Bill\n\nAttached.",
        "Attachment: bill.pdf\n\nThe next page is blank.",
        "",
        "Attachment: Earlier\n\nSubject: Earlier\n\nHello",
        "Attachment: plan.dwg\n\n(Not read: it is in a format that Halo does not read.)",
    ];
    assert_eq!(pages("a.eml", mail), expected);
}

#[test]
fn a_logo_does_not_make_a_mail_need_ocr() {
    let mut logo = fixture("scan.jpg");
    let frame = logo.windows(2).position(|marker| marker == [0xFF, 0xC0]).unwrap();
    logo[frame + 5..frame + 9].copy_from_slice(&[0, 50, 0, 200]);
    let mail = mail(&[("text/plain", b"Hi"), ("image/jpeg; name=logo.jpg\r\nContent-ID: <logo>", &logo)]);
    assert!(text("a.eml", mail).ends_with("Attachment: logo.jpg\n\n(Not read: it is a small inline image.)\n"));
}

#[test]
fn an_error_names_the_attachment() {
    let with = |name: &str| mail(&[("text/plain", b"Hi"), (&format!("application/pdf; name={name}"), &fixture(name))]);
    read("a.eml", with("locked.pdf")).exits(1).says("cannot read a.eml: attachment locked.pdf: it is encrypted");
    read("a.eml", with("scan.pdf")).exits(1).says("only OCR can read a scan or an image (page 3 is in scan.pdf)");
    read("a.eml", &with("invoice.pdf")[..900]).exits(1).says("attachment invoice.pdf is truncated");
}

#[test]
fn mails_nest_only_so_deep() {
    let nested = |depth| "Subject: Fwd\nContent-Type: message/rfc822\n\n".repeat(depth) + "Subject: First\n\nHello";
    assert!(text("a.eml", nested(20)).ends_with("Hello\n"));
    read("a.eml", nested(21)).exits(1).says("limit of 20 mails within mails");
    read("a.eml", nested(200_000)).exits(1).says("limit of 10000 parts that hold other parts");
}
