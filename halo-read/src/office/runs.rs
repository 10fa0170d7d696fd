//! Rewrites as plain text what `anydoc` would drop from a run of text, or join to its neighbour.

use std::cmp::Ordering;
use std::collections::HashMap;

use quick_xml::Reader;
use quick_xml::escape::{escape, unescape};
use quick_xml::events::{BytesStart, Event};

use super::symbols::{PRIVATE_USE, SymbolFont};
use super::xml::{self, value};
use crate::markup;

/// A part that has none of these needs no change.
const SIGNS: [&str; 10] =
    ["vertAlign", "baseline", "position", "rStyle", "noBreakHyphen", "sym", "Symbol", "dings", "checkBox", "ddList"];

/// Word's styles that raise or lower text, by their ids.
pub type Styles = HashMap<String, Ordering>;

pub fn styles(part: &[u8]) -> Styles {
    let (mut styles, mut id) = (Styles::new(), None);
    for (tag, _) in xml::tags(part) {
        let height = match tag.local_name().as_ref() {
            b"style" => {
                id = value(&tag, "styleId");
                None
            }
            b"basedOn" => value(&tag, "val").and_then(|parent| styles.get(&parent).copied()),
            _ => height(&tag),
        };
        styles.extend(id.clone().zip(height));
    }
    styles
}

/// Whether this property puts text above the line, on it or below it.
fn height(tag: &BytesStart) -> Option<Ordering> {
    let sign = |amount: String| amount.trim_end_matches(['%', 'p', 't']).parse::<f32>().ok()?.partial_cmp(&0.0);
    match tag.local_name().as_ref() {
        b"vertAlign" => Some(match value(tag, "val")?.as_str() {
            "superscript" => Ordering::Greater,
            "subscript" => Ordering::Less,
            _ => Ordering::Equal,
        }),
        b"position" => sign(value(tag, "val")?).filter(|height| height.is_ne()),
        b"rPr" => sign(value(tag, "baseline")?),
        _ => None,
    }
}

#[derive(Default)]
struct Run {
    height: Option<Ordering>,
    font: Option<SymbolFont>,
    /// PowerPoint names a second font, for private-use characters only.
    private_font: Option<SymbolFont>,
}

impl Run {
    fn note(&mut self, property: &BytesStart, styles: &Styles) {
        let font = |attribute| SymbolFont::named(&value(property, attribute)?);
        match property.local_name().as_ref() {
            b"rStyle" => self.height = value(property, "val").and_then(|id| styles.get(&id).copied()),
            b"rFonts" => self.font = font("ascii"),
            b"rFont" => self.font = font("val"),
            b"latin" => self.font = font("typeface"),
            b"sym" => self.private_font = font("typeface"),
            _ => self.height = height(property).or(self.height),
        }
    }

    fn shown(&self, stored: &str) -> String {
        let font = |it: char| self.private_font.filter(|_| u32::from(it) >= PRIVATE_USE).or(self.font);
        stored.chars().map(|it| font(it).map_or(it, |font| font.character(it))).collect()
    }
}

/// The text of a paragraph or a cell so far, and the height of its end.
#[derive(Default)]
struct Line {
    text: String,
    height: Option<Ordering>,
}

impl Line {
    /// Gives the text, after a space if it needs one.
    fn add(&mut self, mut text: String, run: &Run) -> String {
        let height = run.height.filter(|height| height.is_ne());
        if !text.is_empty() {
            if height != self.height && markup::joins_numbers(&self.text, &text) {
                text.insert(0, ' ');
            }
            self.text += &text;
            self.height = height;
        }
        text
    }
}

/// `None` if the part needs no change.
pub fn spelled_out(part: &[u8], styles: &Styles) -> Option<Vec<u8>> {
    SIGNS.iter().find_map(|sign| memchr::memmem::find(part, sign.as_bytes()))?;
    let part = part.strip_prefix("\u{feff}".as_bytes()).unwrap_or(part);
    let (mut reader, mut changed, mut copied_to) = (Reader::from_reader(part), Vec::new(), 0);
    reader.config_mut().expand_empty_elements = true;
    // A text box puts paragraphs within a paragraph.
    let (mut run, mut line, mut outer_lines) = (Run::default(), Line::default(), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        let tag = match reader.read_event().ok()? {
            Event::Start(tag) => tag,
            Event::End(tag) => {
                match tag.local_name().as_ref() {
                    b"p" | b"si" | b"is" => line = outer_lines.pop().unwrap_or_default(),
                    b"r" | b"fld" => run = Run::default(),
                    _ => {}
                }
                continue;
            }
            Event::Eof => return (copied_to > 0).then(|| [&changed, &part[copied_to..]].concat()),
            _ => continue,
        };
        let mut content = || {
            let span = reader.read_to_end(tag.name()).ok()?;
            part.get(span.start as usize..span.end as usize)
        };
        let (mut stored, name) = (None, tag.local_name());
        let text = match name.as_ref() {
            b"t" => {
                let text = str::from_utf8(content()?).ok().filter(|text| !text.contains('<'));
                stored = text.and_then(|text| unescape(text).ok());
                stored.as_deref().map(|text| run.shown(text))
            }
            b"noBreakHyphen" => content().map(|_| "-".into()),
            b"sym" if value(&tag, "char").is_some() => content().map(|_| symbol(&tag).into()),
            b"fldChar" => form_value(content()?),
            // A tracked change holds the properties that the run had before.
            b"rPrChange" => content().and(None),
            other => {
                match other {
                    b"p" | b"si" | b"is" => outer_lines.push(std::mem::take(&mut line)),
                    b"r" | b"fld" => run = Run::default(),
                    b"br" | b"cr" | b"tab" | b"footnoteReference" | b"endnoteReference" => line.text.clear(),
                    _ => run.note(&tag, styles),
                }
                None
            }
        };
        let text = text.map(|text| line.add(text, &run));
        if let Some(text) = text.filter(|text| stored.as_deref() != Some(text)) {
            let prefix = String::from_utf8_lossy(tag.name().into_inner().strip_suffix(name.as_ref())?);
            changed.extend_from_slice(&part[copied_to..start]);
            changed.extend(format!(r#"<{prefix}t xml:space="preserve">{}</{prefix}t>"#, escape(&text)).bytes());
            // A field's start stays, after its value, so that its end still has a match.
            copied_to = if name.as_ref() == b"fldChar" { start } else { reader.buffer_position() as usize };
        }
    }
}

fn symbol(tag: &BytesStart) -> char {
    let stored = value(tag, "char").and_then(|code| char::from_u32(u32::from_str_radix(&code, 16).ok()?));
    let font = value(tag, "font").and_then(|name| SymbolFont::named(&name));
    let shown = stored.map(|stored| font.map_or(stored, |font| font.character(stored)));
    let is_known = |it: &char| !it.is_control() && !matches!(it, '\u{e000}'..='\u{f8ff}');
    shown.filter(is_known).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// What a check box or a drop-down list of Word's older forms shows.
fn form_value(field: &[u8]) -> Option<String> {
    let tags: Vec<_> = xml::tags(field).map(|(tag, _)| tag).collect();
    let named = |name: &'static str| tags.iter().filter(move |tag| tag.local_name().as_ref() == name.as_bytes());
    let state = |name| named(name).chain(named("default")).next().map(|tag| value(tag, "val"));
    if named("checkBox").next().is_some() {
        let is_checked = state("checked").is_some_and(|it| !matches!(it.as_deref(), Some("0" | "false" | "off")));
        return Some(anydoc::model::checkbox_text(is_checked).into());
    }
    let chosen = state("result").flatten().and_then(|index| index.parse().ok());
    value(named("listEntry").nth(chosen.unwrap_or(0))?, "val")
}
