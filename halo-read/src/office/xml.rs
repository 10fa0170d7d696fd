//! Checks an Office file's XML parts, and makes small changes to them.

use std::ops::Range;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::error::{ReadError, Result};
use crate::limits;

pub fn check(xml: &[u8]) -> Result<()> {
    // This reader takes only UTF-8. Office writes nothing else, but `anydoc` takes UTF-16 too.
    if xml.starts_with(&[0xFF, 0xFE]) || xml.starts_with(&[0xFE, 0xFF]) {
        return Ok(());
    }
    let (mut reader, mut depth, mut nodes) = (Reader::from_reader(xml), 0, 0);
    loop {
        match reader.read_event().map_err(ReadError::damaged)? {
            Event::Eof if depth == 0 && nodes > 0 => return Ok(()),
            Event::Eof => return Err(ReadError::truncated()),
            Event::Start(_) => (depth, nodes) = (depth + 1, nodes + 1),
            Event::End(_) => depth -= 1,
            Event::Empty(_) | Event::Text(_) => nodes += 1,
            _ => {}
        }
        limits::check(nodes, limits::NODES, "elements and texts")?;
    }
}

/// Each opening tag of a part that has been checked, and the bytes between its angle brackets.
pub fn tags(xml: &[u8]) -> impl Iterator<Item = (BytesStart<'_>, Range<usize>)> {
    let text = xml.strip_prefix("\u{feff}".as_bytes()).unwrap_or(xml);
    let mut reader = Reader::from_reader(text);
    std::iter::from_fn(move || {
        loop {
            let start = xml.len() - text.len() + reader.buffer_position() as usize + 1;
            match reader.read_event().ok()? {
                Event::Start(tag) | Event::Empty(tag) => {
                    let inside = start..start + tag.len();
                    return Some((tag, inside));
                }
                Event::Eof => return None,
                _ => {}
            }
        }
    })
}

/// Removes the attribute from these elements where it has one of these values. `None` if there is none.
pub fn without_attribute(xml: &[u8], elements: &[&str], attribute: &str, values: &[&str]) -> Option<Vec<u8>> {
    let is_among = |bytes: &[u8], names: &[&str]| names.iter().any(|name| name.as_bytes() == bytes);
    memchr::memmem::find(xml, attribute.as_bytes())?;
    let (mut changed, mut copied_to) = (Vec::new(), 0);
    for (tag, inside) in tags(xml).filter(|(tag, _)| is_among(tag.local_name().as_ref(), elements)) {
        if tag.try_get_attribute(attribute).ok().flatten().is_some_and(|found| is_among(&found.value, values)) {
            let mut without = tag.to_owned();
            without.clear_attributes();
            without.extend_attributes(tag.attributes().flatten().filter(|it| it.key.as_ref() != attribute.as_bytes()));
            changed.extend_from_slice(&xml[copied_to..inside.start]);
            changed.extend_from_slice(&without);
            copied_to = inside.end;
        }
    }
    (copied_to > 0).then(|| [&changed, &xml[copied_to..]].concat())
}

/// The attribute with this name, whatever its prefix.
pub fn value(tag: &BytesStart, name: &str) -> Option<String> {
    let attribute = tag.attributes().flatten().find(|it| it.key.local_name().as_ref() == name.as_bytes())?;
    Some(quick_xml::escape::unescape(str::from_utf8(&attribute.value).ok()?).ok()?.into_owned())
}

pub fn first_visible_sheet(workbook: &[u8]) -> Option<String> {
    let mut sheets = tags(workbook).map(|(tag, _)| tag).filter(|tag| tag.local_name().as_ref() == b"sheet");
    value(&sheets.find(|sheet| value(sheet, "state").is_none_or(|state| state == "visible"))?, "name")
}

/// A header or a footer as the body of a document. `None` if it is empty.
pub fn as_word_body(xml: &[u8]) -> Option<Vec<u8>> {
    let (root, inside) = tags(xml).next()?;
    let content = xml.get(inside.end + 1..memchr::memmem::rfind(xml, b"</")?)?;
    let prefix = root.name().prefix().map(|prefix| format!("{}:", String::from_utf8_lossy(prefix.as_ref())));
    let prefix = prefix.unwrap_or_default();
    let (document, body) = (format!("<{prefix}document"), format!("><{prefix}body>"));
    let end = format!("</{prefix}body></{prefix}document>");
    Some([document.as_bytes(), root.attributes_raw(), body.as_bytes(), content, end.as_bytes()].concat())
}

/// A slide's relationships, with one more that links to `slide`.
pub fn with_slide_link(relationships: &[u8], slide: &str) -> Option<Vec<u8>> {
    const KIND: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/slide";
    let link = format!(r#"<Relationship Id="start" Type="{KIND}" Target="{}"/>"#, quick_xml::escape::escape(slide));
    let (before, after) = relationships.split_at(memchr::memmem::rfind(relationships, b"</")?);
    Some([before, link.as_bytes(), after].concat())
}
