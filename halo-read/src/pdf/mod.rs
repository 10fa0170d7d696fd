//! Reads a PDF's pages, and tells which are scans.

mod filters;
mod letters;
mod marks;
mod spans;
mod streams;

use std::sync::Arc;

use hayro::hayro_interpret::{Context, InterpreterCache, InterpreterSettings, TransformExt, interpret_page};
use hayro::hayro_syntax::object::{self, Array, Dict, Stream};
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::kurbo::{Affine, Point, Rect};
use memchr::memmem;

use crate::content::Content;
use crate::error::{ReadError, Result};
use crate::limits::{self, Budget};
use crate::picture::Picture;
use marks::Marks;

pub fn pages(bytes: &[u8], budget: &mut Budget) -> Result<Vec<Content>> {
    // The library would rebuild the index of a file that was cut short, and give the pages that are left.
    if memmem::rfind(bytes, b"%%EOF").is_none_or(|end| memmem::find(&bytes[end..], b" obj").is_some()) {
        return Err(ReadError::truncated());
    }
    streams::check_indexes(bytes)?;
    let pdf = Arc::new(Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => ReadError::encrypted(),
        LoadPdfError::Invalid => ReadError::damaged("its pages cannot be found"),
    })?);
    if pdf.pages().is_empty() {
        return Err(ReadError::damaged("it has no pages"));
    }
    budget.add_pages(pdf.pages().len())?;
    streams::check_all(&pdf)?;
    let (cache, settings) = (InterpreterCache::new(), InterpreterSettings::default());
    let mut pages = Vec::new();
    for (index, page) in pdf.pages().iter().enumerate() {
        let instructions = instructions(page).map_err(|error| error.within(format_args!("page {}", index + 1)))?;
        budget.unpack(instructions)?;
        let (width, height) = page.render_dimensions();
        let (area, upright) =
            (Rect::new(0.0, 0.0, width.into(), height.into()), page.initial_transform(true).to_kurbo());
        let mut marks = Marks::new(index + 1, area);
        interpret_page(page, &mut Context::new(upright, area, &cache, pdf.xref(), settings.clone()), &mut marks);
        add_undrawn_fields(page, upright, &mut marks);
        let (needs_ocr, text) = (marks.needs_ocr(), marks.into_text());
        budget.add_text(&text)?;
        pages.push(Content { text, pictures: vec![Picture::PdfPage(pdf.clone(), index)], needs_ocr, attachment: None });
    }
    Ok(pages)
}

/// The size of the page's instructions. The library would take a page whose instructions are lost for a blank one.
fn instructions(page: &Page) -> Result<usize> {
    let is_lost = match page.raw().get::<Array>(b"Contents") {
        Some(streams) => streams.filter_iter::<Stream>().count() < streams.raw_iter().count(),
        None => page.raw().get_ref(b"Contents").is_some() && page.page_stream().is_none(),
    };
    if is_lost {
        return Err(ReadError::damaged("its content cannot be found"));
    }
    let bytes = page.page_stream().map_or(0, <[u8]>::len);
    limits::check_page_bytes(bytes).map(|()| bytes)
}

/// A program that fills in a form may leave it to the viewer to draw the values.
fn add_undrawn_fields(page: &Page, upright: Affine, marks: &mut Marks) {
    let Some(annotations) = page.raw().get::<Array>(b"Annots") else { return };
    for field in annotations.filter_iter::<Dict>().filter(|field| !field.contains_key(b"AP")) {
        let value = field.get::<object::String>(b"V").or_else(|| field.get::<Dict>(b"Parent")?.get(b"V"));
        if let (Some(value), Some(place)) = (value, field.get::<object::Rect>(b"Rect")) {
            let start = upright * Point::new(place.x0, place.y0 + (place.height() / 4.0).min(5.0));
            marks.add_field(&letters::text_string(value.as_bytes()), start);
        }
    }
}
