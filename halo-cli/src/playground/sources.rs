//! A run's arguments as texts that a person can read, and the places in them that its evidence points to.

use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use halo_runtime::data::{Document, field_path};
use halo_runtime::documents::Reading;
use halo_runtime::{Evidence, Value};
use serde::Deserialize;
use serde_json::json;
use tokio::task::block_in_place;

use super::offsets::Offsets;
use super::{Answer, Shared, parse, reply};
use crate::serve::body::{JsonBody, MAX_UPLOAD_BYTES};
use crate::serve::refusal::HttpError;

const PREVIEW_CHARS: usize = 120;

/// One document, string, number or Boolean among the arguments.
struct Source<'a> {
    /// As evidence names it, such as `ticket.lines[1]`.
    name: String,
    value: &'a Value,
    document: Option<Document<'a>>,
}

impl Source<'_> {
    fn text(&self) -> String {
        self.document.as_ref().map_or_else(|| self.value.to_text(), |document| document.text.into())
    }
}

fn sources(args: &Value) -> Vec<Source<'_>> {
    fn collect<'a>(name: String, value: &'a Value, found: &mut Vec<Source<'a>>) {
        match (value, Document::of(value)) {
            (Value::Null, _) => {}
            (Value::Array(items), _) => {
                items.iter().enumerate().for_each(|(index, item)| collect(format!("{name}[{index}]"), item, found));
            }
            (Value::Object(object), None) => {
                for (key, field) in object.entries() {
                    let name = if name.is_empty() { key.to_string() } else { field_path(key).replacen('$', &name, 1) };
                    collect(name, field, found);
                }
            }
            (_, document) => found.push(Source { name, value, document }),
        }
    }
    let mut found = Vec::new();
    collect(String::new(), args, &mut found);
    found
}

/// The start of the arguments, for a row of a list.
pub fn preview(args: &Value) -> String {
    let parts = sources(args).into_iter().take(PREVIEW_CHARS).map(|source| match &source.document {
        Some(document) if !document.name.is_empty() => document.name.into(),
        _ => source.text(),
    });
    parts.collect::<Vec<_>>().join(" · ").chars().take(PREVIEW_CHARS).collect()
}

/// The `sources`, and for each entry of `evidence` its place among them in `quotes`.
pub fn describe(args: &Value, evidence: &[Evidence]) -> serde_json::Value {
    let sources = sources(args);
    let texts: Vec<_> = sources.iter().map(Source::text).collect();
    let offsets: Vec<_> = texts.iter().map(|text| Offsets::of_code_points(text)).collect();
    let characters: Vec<Vec<char>> = texts.iter().map(|text| text.chars().collect()).collect();

    // A pipeline that is called has its own name for a source, and a tool's result is not among the arguments. Masking
    // moves text too. So a source counts only if the quoted text really stands at that place in it.
    let quote = |Evidence { source, start, end, text, page, matches, .. }: &Evidence| {
        let holds = |index: &usize| {
            let there = characters[*index].get(*start..*end);
            there.zip(text.as_ref()).is_some_and(|(there, text)| text.chars().eq(there.iter().copied()))
        };
        let named = sources.iter().position(|own| own.name == *source).filter(holds);
        let place = named.or_else(|| {
            let mut holders = (0..sources.len()).filter(holds);
            holders.next().filter(|_| holders.next().is_none())
        });
        let place = place.map(|index| json!({ "source": index, "range": offsets[index].range(*start..*end) }));
        json!({ "name": source, "text": text, "page": page, "matches": matches, "place": place })
    };
    let source = |(index, Source { name, document, .. }): (usize, &Source)| {
        let pages = document.iter().flat_map(|document| &document.pages);
        let is_drawn = |it: &Document| it.media_type == "application/pdf" || it.media_type.starts_with("image/");
        json!({
            "name": name,
            "file": document.as_ref().map(|document| document.name),
            "text": texts[index],
            "page_starts": pages.map(|page| offsets[index].at(page.start)).collect::<Vec<_>>(),
            "has_pictures": document.as_ref().is_some_and(|document| document.digest.is_some() && is_drawn(document)),
        })
    };
    json!({
        "sources": sources.iter().enumerate().map(source).collect::<Vec<_>>(),
        "quotes": evidence.iter().map(quote).collect::<Vec<_>>(),
    })
}

/// One page of a run's document, as it looks.
pub async fn picture(State(playground): Shared, Path((run, source, page)): Path<(String, usize, usize)>) -> Answer {
    let missing = |message: String| HttpError::new(StatusCode::NOT_FOUND, message);
    block_in_place(|| {
        let args = playground.store.arguments(&run)?;
        let document = sources(&args).into_iter().nth(source).and_then(|source| source.document).unwrap_or_default();
        let bytes = document.digest.map(|digest| playground.store.document(digest)).transpose()?.flatten();
        let bytes = bytes.ok_or_else(|| missing("the store has kept only the text of this document".into()))?;
        let images = halo_runtime::read::page_images(document.name, &bytes, &[page]);
        let image = images.map_err(|error| missing(error.to_string()))?.into_iter().next();
        let image = image.ok_or_else(|| missing(format!("page {page} has no picture")))?;
        Ok(([(header::CONTENT_TYPE, image.media_type)], image.bytes).into_response())
    })
}

#[derive(Deserialize)]
struct Upload {
    name: String,
    data: String,
}

/// The text of a file that was dropped on a `String`.
pub async fn text_of(request: Request) -> Answer {
    let Upload { name, data } = parse(&JsonBody::within(request, MAX_UPLOAD_BYTES).await?)?;
    let bytes = BASE64_STANDARD.decode(data).map_err(|error| HttpError::bad_request(error.to_string()))?;
    reply(block_in_place(|| Reading::text_of(&name, &bytes))?)
}
