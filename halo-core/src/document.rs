//! A `Document` as a value. It is an object like any other, which holds its text and names its bytes by a digest.
//!
//! A chunk is a document with no digest, and a page is read like a document of one page.

use halo_check::ir::TYPE_FIELD;
use smol_str::SmolStr;

use crate::effect::Attachment;
use crate::failure::{ErrorKind, Failure};
use crate::json::path;
use crate::value::{Object, Value};

const INSTALL: &str = "install tesseract: `apt install tesseract-ocr` or `brew install tesseract`";

/// Where a page's text is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    File,
    Ocr,
    /// The page is a picture in which OCR found no words.
    Wordless,
    /// The page is a picture, and OCR is not installed.
    Missing,
}

impl Origin {
    const NAMES: [(Self, &str); 4] =
        [(Self::File, "file"), (Self::Ocr, "ocr"), (Self::Wordless, "wordless"), (Self::Missing, "missing")];
}

#[derive(Clone, Copy)]
pub struct Page<'v> {
    pub number: usize,
    pub text: &'v str,
    /// In code points, in the text of the whole.
    pub start: usize,
    pub origin: Origin,
}

#[derive(Clone, Default)]
pub struct Document<'v> {
    pub name: &'v str,
    pub media_type: &'v str,
    pub text: &'v str,
    /// In order.
    pub pages: Vec<Page<'v>>,
    /// In code points, in the text of the whole.
    pub start: usize,
    /// For a chunk, what the program calls the whole.
    pub source: Option<&'v str>,
    pub digest: Option<&'v str>,
}

fn text_of<'v>(value: &'v Value, field: &str) -> Option<&'v str> {
    value.get(field)?.as_str()
}

fn count_of(value: &Value, field: &str) -> usize {
    let count = || usize::try_from(value.get(field)?.as_number()?.to_integer()?).ok();
    count().unwrap_or(0)
}

/// Whether the object is a `Document` or a `Page`. Validation puts the mark last.
pub(crate) fn is_marked(object: &Object) -> bool {
    matches!(object.entries().last(), Some((key, Value::String(name))) if key == TYPE_FIELD && matches!(&**name, "Document" | "Page"))
}

/// A file from an MCP tool is the block that the server sent, and then the fields of a document. This gives those
/// two parts, or `None` for any other object.
pub(crate) fn block_and_document(object: &Object) -> Option<(Object, Object)> {
    let entries = Some(object).filter(|object| is_marked(object))?.entries();
    let (block, document) = entries.split_at(entries.iter().position(|(key, _)| key == "name")?);
    let is_file = |(key, kind): &(SmolStr, Value)| key == "type" && matches!(kind.as_str(), Some("image" | "resource"));
    block.iter().any(is_file).then(|| (block.iter().cloned().collect(), document.iter().cloned().collect()))
}

impl<'v> Page<'v> {
    fn of(value: &'v Value) -> Self {
        let origin = Origin::NAMES.into_iter().find(|(_, name)| Some(*name) == text_of(value, "origin"));
        let (text, origin) =
            (text_of(value, "text").unwrap_or_default(), origin.map_or(Origin::File, |(origin, _)| origin));
        Self { number: count_of(value, "number"), text, start: count_of(value, "start"), origin }
    }

    fn to_value(self) -> Value {
        let origin = Origin::NAMES.into_iter().find(|(origin, _)| *origin == self.origin).map_or("", |(_, name)| name);
        Value::object([
            ("number", self.number.into()),
            ("text", self.text.into()),
            ("start", self.start.into()),
            ("origin", origin.into()),
            (TYPE_FIELD, "Page".into()),
        ])
    }
}

impl<'v> Document<'v> {
    /// `None` for a value that is neither a document nor a page.
    pub fn of(value: &'v Value) -> Option<Self> {
        value.as_object().filter(|object| is_marked(object))?;
        let pages = value.get("pages").and_then(Value::as_array).unwrap_or(std::slice::from_ref(value));
        Some(Self {
            name: text_of(value, "name").unwrap_or_default(),
            media_type: text_of(value, "media_type").unwrap_or("text/plain"),
            text: text_of(value, "text")?,
            pages: pages.iter().map(Page::of).collect(),
            start: count_of(value, "start"),
            source: text_of(value, "source"),
            digest: text_of(value, "digest"),
        })
    }

    pub fn to_value(&self) -> Value {
        let fields = [
            ("name", Some(self.name.into())),
            ("media_type", Some(self.media_type.into())),
            ("text", Some(self.text.into())),
            ("pages", Some(self.pages.iter().map(|page| page.to_value()).collect())),
            ("start", Some(self.start.into())),
            ("source", self.source.map(Value::from)),
            ("digest", self.digest.map(Value::from)),
            (TYPE_FIELD, Some("Document".into())),
        ];
        Value::object(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
    }

    /// Such as "page 2 of `a.pdf`", or "page 2 and 3 more of `a.pdf`". `None` if no page has this origin.
    pub fn pages_from(&self, origin: Origin) -> Option<String> {
        let mut pages = self.pages.iter().filter(|page| page.origin == origin);
        let first = pages.next()?.number;
        let more = Some(pages.count()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
        let name = (!self.name.is_empty()).then(|| format!(" of `{}`", self.name));
        Some(format!("page {first}{}{}", more.unwrap_or_default(), name.unwrap_or_default()))
    }

    /// Fails if the text cannot stand for the document.
    pub fn require_text(&self) -> Result<(), Failure> {
        let refusal = |message| Failure::new(ErrorKind::InputError, message);
        if let Some(pages) = self.pages_from(Origin::Missing) {
            return Err(refusal(format!("there is no text on {pages}: only OCR can read a scan or an image"))
                .with_help(INSTALL));
        }
        match self.pages_from(Origin::Wordless) {
            // A blank page among others is no fault, but a file with no text at all has nothing to read.
            _ if !self.text.trim().is_empty() => Ok(()),
            // A file that has been screened has lost its digest, but unlike a page it has a name.
            Some(pages) if self.digest.is_some() || !self.name.is_empty() => {
                Err(refusal(format!("OCR found no text on {pages}")))
            }
            Some(_) => Ok(()),
            None if self.digest.is_none() => Ok(()),
            None => Err(refusal(format!("`{}` has no text", self.name))),
        }
    }

    /// The pages that are pictures, for a model that can look at them. `None` if there are none, or no bytes.
    pub(crate) fn attachment(&self) -> Option<Attachment> {
        let pages: Vec<_> =
            self.pages.iter().filter(|page| page.origin != Origin::File).map(|page| page.number).collect();
        Some(Attachment {
            digest: self.digest.filter(|_| !pages.is_empty())?.into(),
            name: self.name.into(),
            media_type: self.media_type.into(),
            pages,
            page_count: self.pages.len(),
            unless_seen: self.require_text().err(),
        })
    }
}

/// The value with each document in it replaced by its text, which is how a model reads one. `found` gains each
/// document under its path from `name`.
pub(crate) fn as_texts(name: &str, value: &Value, found: &mut Vec<(String, Value)>) -> Value {
    fn replaced(name: &mut String, value: &Value, found: &mut Vec<(String, Value)>) -> Value {
        let length = name.len();
        let mut inner = |push: &dyn Fn(&mut String), value| {
            push(name);
            let value = replaced(name, value, found);
            name.truncate(length);
            value
        };
        match value {
            Value::Object(object)
                if is_marked(object)
                    && let Some(text @ Value::String(_)) = object.get("text") =>
            {
                found.push((name.clone(), value.clone()));
                text.clone()
            }
            Value::Object(object) => Value::Object(
                object
                    .entries()
                    .iter()
                    .map(|(key, member)| (key.clone(), inner(&|name| path::push_field(name, key), member)))
                    .collect(),
            ),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| inner(&|name| path::push_index(name, index), item))
                .collect(),
            _ => value.clone(),
        }
    }
    if holds_any(value) { replaced(&mut name.into(), value, found) } else { value.clone() }
}

/// The same, for a place that takes no pictures. It fails if a document's text cannot stand for it.
pub(crate) fn as_whole_texts(value: &Value) -> Result<Value, Failure> {
    let mut found = Vec::new();
    let texts = as_texts("", value, &mut found);
    found.iter().filter_map(|(_, value)| Document::of(value)).try_for_each(|document| document.require_text())?;
    Ok(texts)
}

/// The same, with the attachment of each document that has pictures.
pub fn texts_and_attachments(value: &Value) -> (Value, Vec<Attachment>) {
    let mut found = Vec::new();
    let texts = as_texts("", value, &mut found);
    (texts, found.iter().filter_map(|(_, value)| Document::of(value)?.attachment()).collect())
}

fn holds_any(value: &Value) -> bool {
    match value {
        Value::Object(object) => is_marked(object) || object.entries().iter().any(|(_, member)| holds_any(member)),
        Value::Array(items) => items.iter().any(holds_any),
        _ => false,
    }
}

/// The digest of each document in the value.
pub fn digests(value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    as_texts("", value, &mut found);
    found.iter().filter_map(|(_, document)| Some(text_of(document, "digest")?.to_owned())).collect()
}
