//! Writes the text that a browser would show.

use anydoc::model::MarkerKind;
use scraper::{ElementRef, Node};

use super::table;
use crate::error::Result;
use crate::limits;
use crate::markup::{self, Links};

/// Elements that stand apart by an empty line, and those that only start a line.
const PARAGRAPHS: [&str; 11] =
    ["address", "article", "aside", "dl", "figure", "footer", "header", "hr", "nav", "p", "section"];
const LINES: [&str; 15] = [
    "caption",
    "center",
    "dd",
    "details",
    "div",
    "dt",
    "fieldset",
    "figcaption",
    "form",
    "legend",
    "main",
    "summary",
    "td",
    "th",
    "title",
];

pub fn text(root: ElementRef) -> Result<String> {
    let mut writer = Writer::default();
    writer.children(root)?;
    writer.links.append_to(&mut writer.text);
    Ok(writer.text)
}

fn is_hidden(element: ElementRef) -> bool {
    matches!(element.value().name(), "script" | "style" | "template" | "iframe" | "datalist" | "noframes")
}

#[derive(Default)]
struct Writer {
    text: String,
    /// The white space that is owed before the next word.
    gap: &'static str,
    links: Links,
    depth: usize,
}

impl Writer {
    /// The element's text by itself, for the caller to mark up.
    fn inner_text(&mut self, element: ElementRef) -> Result<String> {
        self.depth += 1;
        limits::check(self.depth, limits::HTML_BLOCK_DEPTH, "lists, quotations and tables within each other")?;
        let (outer_text, outer_gap) = (std::mem::take(&mut self.text), self.gap);
        self.children(element)?;
        (self.gap, self.depth) = (outer_gap, self.depth - 1);
        Ok(std::mem::replace(&mut self.text, outer_text))
    }

    fn children(&mut self, parent: ElementRef) -> Result<()> {
        for child in parent.children() {
            match (child.value(), ElementRef::wrap(child)) {
                (Node::Text(text), _) => self.words(text),
                (_, Some(element)) if !is_hidden(element) => self.element(element)?,
                _ => {}
            }
        }
        limits::check_text(self.text.len())
    }

    fn element(&mut self, element: ElementRef) -> Result<()> {
        match element.value().name() {
            "br" => self.gap = if self.gap.starts_with('\n') { "\n\n" } else { "\n" },
            "img" => self.apart(element.attr("alt").unwrap_or_default().trim(), " "),
            "input" => self.apart(input_value(element), " "),
            "select" => {
                let options = || element.descendent_elements().filter(|it| it.value().name() == "option");
                if let Some(chosen) = options().find(|it| it.attr("selected").is_some()).or(options().next()) {
                    self.surrounded(chosen, " ")?;
                }
            }
            "pre" | "textarea" => self.apart(preformatted(element).trim_end(), "\n\n"),
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let heading = markup::heading(name[1..].parse().unwrap_or(1), &self.inner_text(element)?);
                self.apart(&heading, "\n\n");
            }
            "blockquote" => {
                let quote = markup::quote(&self.inner_text(element)?);
                self.apart(&quote, "\n\n");
            }
            "ul" | "ol" | "menu" => self.list(element)?,
            "table" if table::is_layout(element) => self.surrounded(element, "\n\n")?,
            "table" => {
                let table = table::text(element, &mut |cell| self.inner_text(cell))?;
                self.apart(&table, "\n\n");
            }
            "a" => {
                let start = self.text.len();
                self.children(element)?;
                if let Some(target) = element.attr("href").filter(|it| it.contains("://") || it.starts_with("mailto:"))
                {
                    self.links.add(&self.text[start..], target);
                }
            }
            // A footnote's mark or an exponent must not become one more digit of the number before it.
            "sup" | "sub" if self.text.ends_with(|last: char| last.is_ascii_digit()) => {
                if element.text().next().is_some_and(|text| text.starts_with(|first: char| first.is_ascii_digit())) {
                    self.widen_gap(" ");
                }
                self.children(element)?;
            }
            "button" | "label" => self.surrounded(element, " ")?,
            name if PARAGRAPHS.contains(&name) => self.surrounded(element, "\n\n")?,
            name if name == "li" || LINES.contains(&name) => self.surrounded(element, "\n")?,
            _ => self.children(element)?,
        }
        Ok(())
    }

    fn list(&mut self, list: ElementRef) -> Result<()> {
        let marker = match (list.value().name(), list.attr("type")) {
            ("ol", Some("a")) => MarkerKind::LowerAlpha,
            ("ol", Some("A")) => MarkerKind::UpperAlpha,
            ("ol", Some("i")) => MarkerKind::LowerRoman,
            ("ol", Some("I")) => MarkerKind::UpperRoman,
            ("ol", _) => MarkerKind::Decimal,
            _ => MarkerKind::Bullet,
        };
        let attribute = |element: ElementRef, name| element.attr(name)?.trim().parse::<u64>().ok();
        let is_item = |element: &ElementRef| element.value().name() == "li";
        let (first, step) = match list.attr("reversed") {
            Some(_) => (list.child_elements().filter(is_item).count() as u64, -1),
            None => (1, 1),
        };
        let mut number = attribute(list, "start").unwrap_or(first);
        self.widen_gap("\n\n");
        for child in list.children() {
            match (child.value(), ElementRef::wrap(child)) {
                (Node::Text(text), _) => self.words(text),
                (_, Some(item)) if is_item(&item) => {
                    number = attribute(item, "value").unwrap_or(number);
                    let text = self.inner_text(item)?;
                    if !text.is_empty() {
                        self.apart(&markup::list_item(&marker.label(number), &text), "\n");
                    }
                    number = number.saturating_add_signed(step);
                }
                (_, Some(element)) if !is_hidden(element) => self.element(element)?,
                _ => {}
            }
        }
        self.widen_gap("\n\n");
        Ok(())
    }

    fn words(&mut self, text: &str) {
        for (index, word) in text.split(|it: char| it.is_ascii_whitespace() || it == '\u{a0}').enumerate() {
            if index > 0 {
                self.widen_gap(" ");
            }
            self.write(word);
        }
    }

    fn surrounded(&mut self, element: ElementRef, gap: &'static str) -> Result<()> {
        self.widen_gap(gap);
        self.children(element)?;
        self.widen_gap(gap);
        Ok(())
    }

    fn apart(&mut self, text: &str, gap: &'static str) {
        if !text.is_empty() {
            self.widen_gap(gap);
            self.write(text);
            self.widen_gap(gap);
        }
    }

    fn widen_gap(&mut self, gap: &'static str) {
        if self.gap.len() <= gap.len() && (gap != " " || self.gap.is_empty()) {
            self.gap = gap;
        }
    }

    fn write(&mut self, text: &str) {
        if !text.is_empty() {
            let gap = std::mem::take(&mut self.gap);
            if !self.text.is_empty() {
                self.text += gap;
            }
            self.text += text;
        }
    }
}

fn input_value(input: ElementRef<'_>) -> &str {
    match input.attr("type") {
        Some("checkbox" | "radio") => anydoc::model::checkbox_text(input.attr("checked").is_some()),
        Some("hidden" | "password") => "",
        _ => input.attr("value").unwrap_or_default(),
    }
}

fn preformatted(element: ElementRef) -> String {
    let pieces = element.descendants().map(|node| match node.value() {
        Node::Text(text) => &**text,
        Node::Element(element) if element.name() == "br" => "\n",
        _ => "",
    });
    pieces.collect()
}
