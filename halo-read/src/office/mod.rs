//! Reads Word, Excel and PowerPoint files. `anydoc` parses them, and this module gets from it what it would leave out.

mod blocks;
mod package;
mod runs;
mod symbols;
mod xml;

use anydoc::model::{Block, Document, Inline};
use anydoc::{ConvertError, Format as Parser};

use crate::content::Content;
use crate::error::{ErrorKind, ReadError, Result};
use crate::format::Format;
use crate::limits::Budget;
use crate::markup;
use package::Package;

pub fn pages(format: Format, bytes: &[u8], budget: &mut Budget) -> Result<Vec<Content>> {
    let mut package = Package::open(bytes, budget)?;
    let styles = package.parts().find(|(name, _)| *name == "word/styles.xml").map(|(_, part)| runs::styles(part));
    let styles = styles.unwrap_or_default();
    package.edit("", |_, part| runs::spelled_out(part, &styles));
    let pages = match format {
        Format::Xlsx => sheets(package)?,
        Format::Pptx => slides(package)?,
        _ => vec![word_document(&package)?],
    };
    budget.add_pages(pages.len())?;
    pages.iter().try_for_each(|page| budget.add_text(&page.text))?;
    Ok(pages)
}

fn parse(file: &[u8], parser: Parser) -> Result<Document> {
    anydoc::to_document(file, parser).map_err(|error| match error {
        ConvertError::Encrypted => ReadError::encrypted(),
        ConvertError::ResourceLimit { detail, .. } => {
            ReadError::new(ErrorKind::TooLarge, format!("it is past a limit: {detail}"))
        }
        error => ReadError::damaged(error),
    })
}

fn word_document(package: &Package) -> Result<Content> {
    let document = parse(&package.file()?, Parser::Docx)?;
    let mut page = blocks::page(&document, &document.blocks)?;
    let mut text = margins(package, "word/header")?;
    markup::append(&mut text, &page.text);
    markup::append(&mut text, &margins(package, "word/footer")?);
    page.text = text;
    Ok(page)
}

/// Each different header or footer, once. `anydoc` reads only a body, so each is given to it as one.
fn margins(package: &Package, prefix: &str) -> Result<String> {
    let mut texts = Vec::new();
    for (_, part) in package.parts().filter(|(name, _)| name.starts_with(prefix)) {
        let Some(body) = xml::as_word_body(part) else { continue };
        let document = parse(&package::with_one_part("word/document.xml", &body)?, Parser::Docx)?;
        let text = blocks::page(&document, &document.blocks)?.text;
        if !text.is_empty() && !texts.contains(&text) {
            texts.push(text);
        }
    }
    Ok(texts.join("\n\n"))
}

fn sheets(mut package: Package) -> Result<Vec<Content>> {
    // `anydoc` would drop the rows that a filter or a folded group hides.
    package.edit("xl/worksheets/", |_, part| xml::without_attribute(part, &["row", "col"], "hidden", &["1", "true"]));
    package.edit("xl/workbook", |_, part| xml::without_attribute(part, &["sheet"], "state", &["hidden"]));
    let mut document = parse(&package.file()?, Parser::Excel)?;
    // It names the sheets only if there are several.
    if matches!(document.blocks.first(), Some(Block::Table(_))) {
        let workbook = package.parts().find(|(name, _)| *name == "xl/workbook.xml");
        let name = workbook.and_then(|(_, part)| xml::first_visible_sheet(part));
        document.blocks.splice(..0, name.map(|name| Block::heading(2, vec![Inline::plain(name)])));
    }
    let sheets = document.blocks.chunk_by(|_, next| !matches!(next, Block::Heading { .. }));
    let pages = sheets.map(|sheet| blocks::page(&document, sheet)).collect::<Result<Vec<_>>>()?;
    Ok(if pages.is_empty() { vec![Content::default()] } else { pages })
}

fn slides(mut package: Package) -> Result<Vec<Content>> {
    // `anydoc` skips a footer or a date unless it looks like any other text.
    package.edit("ppt/slides/slide", |_, part| xml::without_attribute(part, &["ph"], "type", &["ftr", "dt"]));
    // It marks where a slide starts only if a slide links to it.
    package.edit("ppt/slides/_rels/", |name, part| {
        xml::with_slide_link(part, name.rsplit('/').next()?.strip_suffix(".rels")?)
    });
    let document = parse(&package.file()?, Parser::Pptx)?;
    let starts_slide =
        |block: &Block| matches!(block, Block::Paragraph(inlines) if matches!(inlines[..], [Inline::Anchor(_)]));
    document.blocks.chunk_by(|_, next| !starts_slide(next)).map(|slide| blocks::page(&document, slide)).collect()
}
