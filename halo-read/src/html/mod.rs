//! Parses a web page as a browser does.

mod looks;
mod table;
mod writer;

use std::cell::Cell;
use std::marker::PhantomData;

use encoding_rs::Encoding;
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::{Tracer, TreeBuilderOpts};
use scraper::{ElementRef, Html, HtmlTreeSink};

use crate::error::Result;
use crate::{limits, text};

/// The parser's cost grows with the square of the depth, so the limits are checked after each piece of this size.
const PIECE_BYTES: usize = 4096;

pub fn file_text(bytes: &[u8]) -> Result<String> {
    let start = parse(&String::from_utf8_lossy(&bytes[..bytes.len().min(PIECE_BYTES)]))?;
    let declared = start.root_element().descendent_elements().find_map(declared_encoding);
    // An editor that saves a page as UTF-8 leaves its old declaration there.
    let encoding = declared.filter(|_| str::from_utf8(bytes).is_err()).unwrap_or(encoding_rs::UTF_8);
    text(&text::decode(bytes, encoding)?)
}

fn declared_encoding(element: ElementRef) -> Option<&'static Encoding> {
    let meta = Some(element.value()).filter(|element| element.name() == "meta")?;
    let label = meta.attr("charset").or_else(|| Some(meta.attr("content")?.split_once("charset=")?.1))?;
    Encoding::for_label_no_replacement(label.as_bytes())
}

pub fn text(source: &str) -> Result<String> {
    writer::text(parse(source)?.root_element())
}

fn parse(mut source: &str) -> Result<Html> {
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..Default::default() };
    let options = html5ever::ParseOpts { tree_builder, ..Default::default() };
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), options);
    while !source.is_empty() {
        let (piece, rest) = source.split_at(source.floor_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        source = rest;
        let (builder, open_elements) = (&parser.tokenizer.sink, Counter(Cell::new(0), PhantomData));
        builder.trace_handles(&open_elements);
        limits::check(open_elements.0.get(), limits::HTML_DEPTH, "elements within elements")?;
        limits::check(builder.sink.0.borrow().tree.values().len(), limits::NODES, "elements and texts")?;
    }
    Ok(parser.finish())
}

struct Counter<Handle>(Cell<usize>, PhantomData<Handle>);

impl<Handle> Tracer for Counter<Handle> {
    type Handle = Handle;

    fn trace_handle(&self, _: &Handle) {
        self.0.update(|count| count + 1);
    }
}
