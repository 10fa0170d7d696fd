//! Writes the text that a browser would show.

use anydoc::model::MarkerKind;
use scraper::{ElementRef, Node};

use super::looks::Looks;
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
    /// Whether raised or lowered text has started or ended since the last word.
    has_changed_height: bool,
    is_struck: bool,
    /// Whether the mark that starts struck-out text has been written, and the one that ends it has not.
    is_strike_open: bool,
    links: Links,
    depth: usize,
}

impl Writer {
    /// The element's text by itself, for the caller to mark up.
    fn inner_text(&mut self, element: ElementRef) -> Result<String> {
        self.depth += 1;
        limits::check(self.depth, limits::HTML_BLOCK_DEPTH, "lists, quotations and tables within each other")?;
        let (outer_text, outer_gap) = (std::mem::take(&mut self.text), self.gap);
        let was_strike_open = std::mem::take(&mut self.is_strike_open);
        self.children(element)?;
        self.close_strike();
        self.is_strike_open = was_strike_open;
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
        let looks = Looks::of(element);
        let was_struck = self.is_struck;
        self.is_struck |= looks.is_struck;
        self.edge(&looks);
        self.content(element)?;
        self.edge(&looks);
        self.is_struck = was_struck;
        if !was_struck {
            self.close_strike();
        }
        Ok(())
    }

    fn edge(&mut self, looks: &Looks) {
        self.widen_gap(looks.gap);
        self.has_changed_height |= looks.is_off_the_line;
    }

    fn close_strike(&mut self) {
        if std::mem::take(&mut self.is_strike_open) {
            self.text += "~~";
        }
    }

    fn content(&mut self, element: ElementRef) -> Result<()> {
        match element.value().name() {
            "br" => self.gap = if self.gap.starts_with('\n') { "\n\n" } else { "\n" },
            "img" => self.phrase(element.attr("alt").unwrap_or_default().trim(), " "),
            "input" => self.phrase(input_value(element), " "),
            "select" => {
                let options = || element.descendent_elements().filter(|it| it.value().name() == "option");
                if let Some(chosen) = options().find(|it| it.attr("selected").is_some()).or(options().next()) {
                    self.surrounded(chosen, " ")?;
                }
            }
            "pre" | "textarea" => self.phrase(preformatted(element).trim_end(), "\n\n"),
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
            self.write(word, self.is_struck);
        }
    }

    fn surrounded(&mut self, element: ElementRef, gap: &'static str) -> Result<()> {
        self.widen_gap(gap);
        self.children(element)?;
        self.widen_gap(gap);
        Ok(())
    }

    /// Writes a block from `inner_text`, which has its own marks for what is struck out.
    fn apart(&mut self, text: &str, gap: &'static str) {
        self.between_gaps(text, gap, false);
    }

    fn phrase(&mut self, text: &str, gap: &'static str) {
        self.between_gaps(text, gap, self.is_struck);
    }

    fn between_gaps(&mut self, text: &str, gap: &'static str, is_struck: bool) {
        if !text.is_empty() {
            self.widen_gap(gap);
            self.write(text, is_struck);
            self.widen_gap(gap);
        }
    }

    fn widen_gap(&mut self, gap: &'static str) {
        if self.gap.len() <= gap.len() && (gap != " " || self.gap.is_empty()) {
            self.gap = gap;
        }
    }

    fn write(&mut self, text: &str, is_struck: bool) {
        if text.is_empty() {
            return;
        }
        // A footnote's mark or an exponent must not become one more digit of the number beside it.
        if std::mem::take(&mut self.has_changed_height) && markup::joins_numbers(&self.text, text) {
            self.widen_gap(" ");
        }
        let gap = std::mem::take(&mut self.gap);
        if gap.starts_with('\n') {
            self.close_strike();
        }
        if !self.text.is_empty() {
            self.text += gap;
        }
        if is_struck && !std::mem::replace(&mut self.is_strike_open, true) {
            self.text += "~~";
        }
        self.text += text;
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
