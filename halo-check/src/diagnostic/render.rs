//! Draws diagnostics for a terminal. ariadne is shown only a short excerpt of each marked line,
//! so a report stays small and cheap however long the file or the line is.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use ariadne::{Color, Config, Fmt, FnCache, IndexType, Report, ReportKind};
use halo_syntax::{FileId, Span};

use super::{Diagnostic, Severity, explain};
use crate::ir::SourceFile;

/// How many bytes of a long line are shown on each side of a mark, and of the mark itself.
const CONTEXT: usize = 120;
/// Columns are counted in blocks of this many bytes, so that a huge line is not read for each mark.
const BLOCK: usize = 1024;

/// The reports, in order, with a blank line between them.
pub fn render_all(diagnostics: &[Diagnostic], files: &[SourceFile], color: bool) -> String {
    let mut renderer = Renderer { files, color, lines: HashMap::new() };
    let reports: Vec<_> = diagnostics.iter().map(|d| renderer.report(d)).collect();
    reports.join("\n")
}

struct Renderer<'a> {
    files: &'a [SourceFile],
    color: bool,
    lines: HashMap<FileId, Lines<'a>>,
}

impl Renderer<'_> {
    fn report(&mut self, diagnostic: &Diagnostic) -> String {
        let (word, color) = match diagnostic.severity {
            Severity::Error => ("error", Color::Red),
            Severity::Warning => ("warning", Color::Yellow),
        };
        let heading = format!("{word}[{}]", diagnostic.code).fg(self.color.then_some(color));
        let mut text = format!("{heading}: {}\n", printable(&diagnostic.message));

        let title = explain(diagnostic.code).map_or("here", |explanation| explanation.title);
        let others = diagnostic.labels.iter();
        let marks = std::iter::once((diagnostic.span, title, color))
            .chain(others.map(|label| (label.span, label.message.as_str(), Color::Blue)));
        let mut excerpts = Vec::new();
        let mut labels = Vec::new();
        for (span, message, color) in marks {
            let Some(excerpt) = self.excerpt(span) else {
                continue;
            };
            let same = |other: &Excerpt| other.key() == excerpt.key();
            let id = excerpts.iter().position(same).unwrap_or(excerpts.len());
            let label = ariadne::Label::new((id, excerpt.mark.clone())).with_order(id as i32);
            labels.push(label.with_message(printable(message)).with_color(color));
            if id == excerpts.len() {
                excerpts.push(excerpt);
            }
        }
        self.draw(&excerpts, labels, &mut text);
        if let Some(help) = &diagnostic.help {
            let heading = "help".fg(self.color.then_some(Color::Cyan));
            let _ = writeln!(text, "{heading}: {}", printable(help));
        }
        text
    }

    fn draw(&self, excerpts: &[Excerpt], labels: Vec<ariadne::Label<(usize, Range<usize>)>>, text: &mut String) {
        let config = Config::default().with_color(self.color).with_index_type(IndexType::Byte);
        let cache = FnCache::new(|id: &usize| excerpts.get(*id).map(|excerpt| &*excerpt.text).ok_or(()));
        let mut drawn = Vec::new();
        let report = Report::build(ReportKind::Error, (0, 0..0)).with_config(config).with_labels(labels).finish();
        let _ = report.write(cache, &mut drawn);

        // To ariadne each excerpt is line 1 of a file named by its position. Its headline is dropped,
        // and the real places and line numbers are put in, in a margin that is wide enough for them.
        let width = excerpts.iter().map(|excerpt| (excerpt.line + 1).to_string().len()).max().unwrap_or(1);
        let drawn = String::from_utf8_lossy(&drawn);
        let mut rows = drawn.lines().map(str::trim_end);
        rows.next();
        let indent = " ".repeat(width - 1);
        for (id, excerpt) in excerpts.iter().enumerate() {
            for row in rows.by_ref() {
                let header = row.split_once(&format!(" {id}:1:")).filter(|(before, _)| !before.contains('│'));
                if let Some((before, after)) = header {
                    let after = after.trim_start_matches(|c: char| c.is_ascii_digit());
                    let _ = writeln!(text, "{indent}{before} {}{after}", excerpt.place);
                    break;
                }
                let _ = writeln!(text, "{indent}{row}");
            }
            let (gap, source) = (rows.next().unwrap_or_default(), rows.next().unwrap_or_default());
            let numbered = source.replacen("1 │", &format!("{:width$} │", excerpt.line + 1), 1);
            let _ = writeln!(text, "{indent}{gap}\n{numbered}");
        }
        let foot = rows.next_back().unwrap_or_default().replacen('─', &"─".repeat(width), 1);
        text.extend(rows.map(|row| format!("{indent}{row}\n")));
        let _ = writeln!(text, "{foot}");
    }

    fn excerpt(&mut self, span: Span) -> Option<Excerpt> {
        let file = self.files.get(span.file.0 as usize)?;
        let lines = self.lines.entry(span.file);
        let lines = lines.or_insert_with(|| Lines::new(&file.text));
        let text = file.text.as_str();
        let (line, bounds) = lines.around(span.start as usize);
        let within = |offset: usize| text.floor_char_boundary(offset.clamp(bounds.start, bounds.end));
        let start = within(span.start as usize);
        let end = within((span.end as usize).clamp(start, start + CONTEXT));
        let shown = within(start.saturating_sub(CONTEXT))..within(end + CONTEXT);

        let cut = |is_cut: bool| if is_cut { "…" } else { "" };
        let before = printable(&text[shown.start..start]);
        let mut excerpt = format!("{}{before}", cut(shown.start > bounds.start));
        let mark_start = excerpt.len();
        excerpt += &printable(&text[start..end]);
        let mark = mark_start..excerpt.len();
        excerpt += &printable(&text[end..shown.end]);
        excerpt += cut(shown.end < bounds.end);
        excerpt.push(' ');
        let column = lines.characters_before(start) - lines.characters_before(bounds.start) + 1;
        Some(Excerpt {
            place: format!("{}:{}:{column}", printable(&file.path), line + 1),
            file: span.file,
            line,
            text: excerpt,
            mark,
        })
    }
}

/// The part of one line that is shown around a mark.
struct Excerpt {
    place: String,
    file: FileId,
    line: usize,
    text: String,
    mark: Range<usize>,
}

impl Excerpt {
    fn key(&self) -> (FileId, usize, &str) {
        (self.file, self.line, &self.text)
    }
}

struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
    /// How many characters lie before each block.
    blocks: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn new(text: &'a str) -> Self {
        let first = text.len() - text.trim_start_matches('\u{feff}').len();
        let others = text.match_indices('\n').map(|(at, _)| at + 1);
        let mut blocks = vec![0];
        for block in text.as_bytes().chunks(BLOCK) {
            blocks.push(blocks[blocks.len() - 1] + characters(block));
        }
        Self { text, starts: std::iter::once(first).chain(others).collect(), blocks }
    }

    /// The number of the line that holds `offset`, from 0, and its bytes without the line end.
    fn around(&self, offset: usize) -> (usize, Range<usize>) {
        let line = self.starts.partition_point(|start| *start <= offset).max(1) - 1;
        let start = self.starts[line];
        let end = self.starts.get(line + 1).map_or(self.text.len(), |next| next - 1);
        let content = &self.text[start..end];
        (line, start..start + content.strip_suffix('\r').unwrap_or(content).len())
    }

    fn characters_before(&self, offset: usize) -> usize {
        let block = offset / BLOCK;
        self.blocks[block] + characters(&self.text.as_bytes()[block * BLOCK..offset])
    }
}

fn characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte & 0xC0 != 0x80).count()
}

/// Source text must not steer the terminal or start a line of its own.
fn printable(text: &str) -> String {
    let hidden =
        |c: char| c.is_control() && c != '\t' || matches!(c, '\u{2028}' | '\u{2029}' | '\u{202d}' | '\u{202e}');
    text.replace(hidden, "\u{fffd}")
}
