//! The texts that a quoted value may come from.
//!
//! A list or an object is not one text: each string and number in it is a source, named by its path.

use std::collections::HashMap;
use std::ops::Range;

use halo_check::ir::Screen;

use crate::document::Document;
use crate::effect::Source;
use crate::json::path;
use crate::screen;
use crate::value::Value;

/// A stretch of a prompt.
#[derive(Clone)]
pub(crate) enum Part {
    /// Text that the programmer wrote. It cannot be quoted, but is kept because a label such as `SSN:` affects what
    /// `Redact` hides after it.
    Wording(String),
    /// A value that can be quoted. `keys_are_data` makes its keys quotable too, as for a map, whose
    /// keys no schema declares.
    Data { name: String, value: Value, keys_are_data: bool },
    /// Shows nothing itself. It says that the source of this name is the text of this document.
    Document { name: String, value: Value },
}

impl Part {
    pub fn heading(label: Option<&str>) -> Self {
        Self::Wording(format!("\n\n{}:\n", label.unwrap_or("Input")))
    }

    /// A tool's result. Its keys count as data, because no schema declares them.
    pub fn result(name: String, value: Value) -> Self {
        Self::Data { name, value, keys_are_data: true }
    }
}

/// The position of a `[REDACTED:…]` mark in a source.
#[derive(Clone)]
struct Mark {
    range: Range<usize>,
    /// How many code points the mark replaced.
    hidden: usize,
}

/// A stretch of a source as it was before `Redact`, in code points.
#[derive(Clone, Default)]
pub(super) struct Passage {
    pub start: usize,
    pub end: usize,
    /// `None` if `Redact` hides any of it.
    pub text: Option<String>,
    pub page: Option<usize>,
}

/// A call's sources, as its model sees them.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    pub texts: Vec<Source>,
    /// The redaction marks of each text, from left to right.
    marks: Vec<Vec<Mark>>,
    /// For each text that is a document's, or a part of one, its place in the whole.
    places: Vec<Option<Place>>,
}

#[derive(Clone)]
struct Place {
    /// In code points.
    start: usize,
    /// Where each page starts in the whole, and its number.
    pages: Vec<(usize, usize)>,
}

impl Place {
    /// A chunk names its whole as its source. A page by itself does not, so its offsets count from its own start.
    fn of(Document { start, pages, source, .. }: &Document) -> Self {
        let before = if source.is_some() { 0 } else { *start };
        let pages = pages.iter().map(|page| (page.start.saturating_sub(before), page.number)).collect();
        Self { start: start - before, pages }
    }
}

impl Sources {
    /// Adds the parts' sources. `Redact` runs over the parts as one text, so it hides the same as in the prompt.
    pub fn add(&mut self, parts: &[Part], rules: &Screen) {
        let (mut layout, mut documents) = (Layout::default(), HashMap::new());
        for part in parts {
            match part {
                Part::Wording(text) => layout.shown.push_str(text),
                Part::Document { name, value } => {
                    documents.extend(Document::of(value).map(|document| (name, document)))
                }
                Part::Data { name, value: Value::String(text), .. } => layout.leaf(name, text, false),
                Part::Data { name, value, keys_are_data } => layout.json(&mut name.clone(), value, *keys_are_data),
            }
        }
        let redactions = screen::redactions(rules, &layout.shown);
        for leaf in layout.leaves {
            let first = redactions.partition_point(|(range, _)| range.end <= leaf.shown.start);
            let inside = redactions[first..].iter().take_while(|(range, _)| range.start < leaf.shown.end);
            let (text, marks) = leaf.redacted(inside);
            // The name needs redacting too, because a path contains map keys.
            let document = documents.get(&leaf.name).filter(|document| document.text == leaf.text);
            let name = document.and_then(|document| document.source).map_or(leaf.name, Into::into);
            let name = if redactions.is_empty() { name } else { screen::redacted(rules, name) };
            self.places.push(document.map(Place::of));
            self.texts.push(Source { name, text });
            self.marks.push(marks);
        }
    }

    /// Converts each place (a source's index and a byte range) to code points in the unredacted source, in one pass.
    pub(super) fn passages(&self, places: &[(usize, Range<usize>)]) -> Vec<Passage> {
        let mut order: Vec<_> = (0..places.len()).collect();
        order.sort_by_key(|index| (places[*index].0, places[*index].1.start));
        let mut passages = vec![Passage::default(); places.len()];
        for of_one_source in order.chunk_by(|one, other| places[*one].0 == places[*other].0) {
            let place = self.places[places[of_one_source[0]].0].as_ref();
            let (mut counted, mut start) = (0, place.map_or(0, |place| place.start));
            for index in of_one_source {
                let (source, range) = &places[*index];
                let (text, marks) = (&self.texts[*source].text, &self.marks[*source]);
                let touched = touching(marks, range);
                // Widen the range to cover the whole of any redaction mark that it touches.
                let from = touched.first().map_or(range.start, |mark| mark.range.start.min(range.start));
                let to = touched.last().map_or(range.end, |mark| mark.range.end.max(range.end));
                start += original_length(text, marks, counted..from);
                counted = from;
                let end = start + original_length(text, marks, from..to);
                let pages = place.map_or(&[][..], |place| &place.pages);
                let page =
                    pages[..pages.partition_point(|(first, _)| *first <= start)].last().map(|(_, number)| *number);
                passages[*index] =
                    Passage { start, end, text: touched.is_empty().then(|| text[from..to].into()), page };
            }
        }
        passages
    }
}

fn touching<'m>(marks: &'m [Mark], range: &Range<usize>) -> &'m [Mark] {
    let later = &marks[marks.partition_point(|mark| mark.range.end <= range.start)..];
    &later[..later.partition_point(|mark| mark.range.start < range.end)]
}

/// The range's length in code points before redaction. The range must not split a mark. Marks are ASCII, so their
/// length in bytes equals their length in code points.
fn original_length(text: &str, marks: &[Mark], range: Range<usize>) -> usize {
    let inside = touching(marks, &range);
    inside.iter().fold(text[range].chars().count(), |length, mark| length - mark.range.len() + mark.hidden)
}

/// The parts rendered as in a prompt, with the position of each source in that text.
#[derive(Default)]
struct Layout<'v> {
    shown: String,
    leaves: Vec<Leaf<'v>>,
}

struct Leaf<'v> {
    name: String,
    text: &'v str,
    shown: Range<usize>,
    is_escaped: bool,
}

impl<'v> Layout<'v> {
    fn leaf(&mut self, name: &str, text: &'v str, is_escaped: bool) {
        let start = self.shown.len();
        self.shown.push_str(&if is_escaped { Value::from(text).to_string() } else { text.into() });
        let quote = usize::from(is_escaped);
        if !text.is_empty() {
            let shown = start + quote..self.shown.len() - quote;
            self.leaves.push(Leaf { name: name.into(), text, shown, is_escaped });
        }
    }

    fn json(&mut self, name: &mut String, value: &'v Value, keys_are_data: bool) {
        let length = name.len();
        match value {
            Value::Null | Value::Bool(_) => self.shown.push_str(&value.to_string()),
            Value::Number(number) => self.leaf(name, number.as_str(), false),
            Value::String(text) => self.leaf(name, text, true),
            Value::Array(items) => {
                self.shown.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.shown.extend((index > 0).then_some(','));
                    path::push_index(name, index);
                    self.json(name, item, keys_are_data);
                    name.truncate(length);
                }
                self.shown.push(']');
            }
            Value::Object(object) => {
                self.shown.push('{');
                for (index, (key, member)) in object.entries().iter().enumerate() {
                    self.shown.extend((index > 0).then_some(','));
                    if keys_are_data {
                        self.leaf(&format!("keys({name})[{index}]"), key, true);
                    } else {
                        self.shown.push_str(&Value::String(key.clone()).to_string());
                    }
                    self.shown.push(':');
                    path::push_field(name, key);
                    self.json(name, member, keys_are_data);
                    name.truncate(length);
                }
                self.shown.push('}');
            }
        }
    }
}

impl Leaf<'_> {
    /// `redactions` are ranges of the layout, each with its mark.
    fn redacted<'r>(&self, redactions: impl Iterator<Item = &'r (Range<usize>, String)>) -> (String, Vec<Mark>) {
        let (mut rest, mut shown_at) = (self.text, self.shown.start);
        let mut take_until = |offset: usize| {
            let mut characters = rest.chars();
            while shown_at < offset
                && let Some(character) = characters.next()
            {
                shown_at += if self.is_escaped { escaped_length(character) } else { character.len_utf8() };
            }
            let taken;
            (taken, rest) = rest.split_at(rest.len() - characters.as_str().len());
            taken
        };
        let (mut text, mut marks) = (String::new(), Vec::new());
        for (range, mark) in redactions {
            text.push_str(take_until(range.start));
            let hidden = take_until(range.end).chars().count();
            marks.push(Mark { range: text.len()..text.len() + mark.len(), hidden });
            text.push_str(mark);
        }
        (text + rest, marks)
    }
}

fn escaped_length(character: char) -> usize {
    match character {
        '"' | '\\' | '\u{8}' | '\u{c}' | '\n' | '\r' | '\t' => 2,
        ..' ' => 6,
        _ => character.len_utf8(),
    }
}
