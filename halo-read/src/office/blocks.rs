//! Writes `anydoc`'s blocks as text. Its own Markdown escapes characters, which would change quotations.

use std::collections::{BTreeSet, HashMap};

use anydoc::model::{self, Block, CellSlot, Document, ImageSource, Inline, LinkTarget, List, Table};

use crate::content::Content;
use crate::error::Result;
use crate::markup::{self, Links};
use crate::picture::{self, Picture};

/// A page with no text whose pictures are all smaller than this shows icons, and not a scan.
const SCAN_PIXELS: u64 = 40_000;

pub fn page(document: &Document, blocks: &[Block]) -> Result<Content> {
    let mut writer = Writer::default();
    let mut text = writer.blocks(blocks)?;
    let notes: HashMap<_, _> = document.notes.iter().map(|note| (&note.id, &note.blocks)).collect();
    for (index, id) in std::mem::take(&mut writer.notes).iter().enumerate() {
        if let Some(note) = notes.get(id) {
            markup::append(&mut text, &format!("[^{}]: {}", index + 1, writer.blocks(note)?));
        }
    }
    writer.links.append_to(&mut text);
    if writer.has_text {
        return Ok(Content::text(text));
    }
    let images = writer.images.iter().filter_map(|index| document.assets.get(*index));
    let scans = images.filter(|image| picture::pixels(&image.bytes).is_some_and(|pixels| pixels >= SCAN_PIXELS));
    let pictures = scans.map(|image| Picture::image(image.bytes.clone())).collect::<Result<Vec<_>>>()?;
    Ok(if pictures.is_empty() { Content::text(text) } else { Content::scan(text, pictures) })
}

#[derive(Default)]
struct Writer {
    /// Whether there is more than the descriptions of pictures.
    has_text: bool,
    /// Indexes of the document's assets.
    images: BTreeSet<usize>,
    /// The ids of the footnotes and endnotes, in the order of their marks.
    notes: Vec<String>,
    links: Links,
}

impl Writer {
    fn blocks(&mut self, blocks: &[Block]) -> Result<String> {
        let mut text = String::new();
        for block in blocks {
            let written = match block {
                Block::Heading { level, content, .. } => markup::heading((*level).into(), self.inlines(content).trim()),
                Block::Paragraph(inlines) => self.inlines(inlines).trim().into(),
                Block::List(list) => self.list(list)?,
                Block::Table(table) => self.table(table)?,
                Block::BlockQuote(blocks) => markup::quote(&self.blocks(blocks)?),
                Block::CodeBlock { text, .. } | Block::Math(text) => {
                    self.has_text = true;
                    text.clone()
                }
                Block::Rule => continue,
            };
            markup::append(&mut text, &written);
        }
        Ok(text)
    }

    fn inlines(&mut self, inlines: &[Inline]) -> String {
        let mut text = String::new();
        let is_struck = |inline: &Inline| matches!(inline, Inline::Text { style, .. } if style.strike);
        for run in inlines.chunk_by(|one, next| is_struck(one) == is_struck(next)) {
            // Words that are struck out no longer hold, so they must not read like the rest.
            let mark = if is_struck(&run[0]) { "~~" } else { "" };
            text += mark;
            run.iter().for_each(|inline| self.inline(inline, &mut text));
            text += mark;
        }
        text
    }

    fn inline(&mut self, inline: &Inline, text: &mut String) {
        match inline {
            Inline::Text { text: words, .. } | Inline::Math(words) => {
                self.has_text |= !words.trim().is_empty();
                *text += words;
            }
            Inline::Link { content, target } => {
                let label = self.inlines(content);
                if let LinkTarget::External(target) = target {
                    self.links.add(&label, target);
                }
                *text += &label;
            }
            Inline::Image { alt, source } => {
                if let ImageSource::Asset(id) = source {
                    self.images.insert(id.0);
                }
                if !alt.is_empty() {
                    text.extend(["[", alt.trim(), "]"]);
                }
            }
            Inline::NoteRef(id) => {
                self.notes.push(id.clone());
                *text += &format!("[^{}]", self.notes.len());
            }
            Inline::LineBreak => text.push('\n'),
            Inline::Checkbox(is_checked) => text.extend([model::checkbox_text(*is_checked), " "]),
            Inline::Anchor(_) => {}
        }
    }

    fn list(&mut self, list: &List) -> Result<String> {
        let mut items = Vec::new();
        for (item, offset) in list.items.iter().zip(0..) {
            let marker =
                item.marker_label.clone().unwrap_or_else(|| list.marker.label(list.start.saturating_add(offset)));
            items.push(markup::list_item(&marker, &self.blocks(&item.blocks)?));
        }
        Ok(items.join("\n"))
    }

    fn table(&mut self, table: &Table) -> Result<String> {
        let mut labels = HashMap::new();
        let rows = table.grid.iter().enumerate().map(|(row, slots)| {
            let mut cells = Vec::new();
            for (column, slot) in slots.iter().enumerate() {
                cells.push(match slot {
                    CellSlot::Origin(cell) => {
                        let text = self.blocks(&cell.blocks)?;
                        if cell.col_span as usize >= slots.len() && cell.row_span == 1 {
                            return Ok(vec![text]);
                        }
                        if cell.col_span > 1 || cell.row_span > 1 {
                            labels.insert((row, column), markup::repeated(&text).to_string());
                        }
                        text
                    }
                    CellSlot::Covered { origin_row, origin_col } => {
                        labels.get(&(*origin_row, *origin_col)).cloned().unwrap_or_default()
                    }
                });
            }
            Ok(cells)
        });
        markup::table(rows)
    }
}
