//! What a name means, where it is declared and used, and renaming it across files.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use halo_check::Diagnostic;
use halo_check::ide::{Analyzer, Index, Symbol};
use halo_syntax::Span;
use lsp_types::{
    GotoDefinitionParams, GotoDefinitionResponse, Hover, HoverContents, HoverParams, Location, MarkupContent,
    MarkupKind, PrepareRenameResponse, ReferenceParams, RenameParams, TextDocumentPositionParams, TextEdit,
    WorkspaceEdit,
};

use super::Answer;
use super::document::Text;
use super::workspace::{Document, Files, Workspace};

/// The name under the cursor.
struct Target<'a> {
    document: &'a Document,
    files: &'a Files,
    span: Span,
    symbol: &'a Symbol,
}

/// The uses of a name in one file.
struct Uses {
    text: Text,
    /// The start and end of each, inside any quotes.
    places: BTreeSet<(usize, usize)>,
}

fn target<'a>(workspace: &'a Workspace, at: &TextDocumentPositionParams) -> Answer<Target<'a>> {
    let document = workspace.document(&at.text_document.uri)?;
    let (files, index) = workspace.index(document);
    let found = index.at(document.text.offset(at.position) as u32);
    Ok(found.map(|(span, symbol)| Target { document, files, span: *span, symbol }))
}

pub fn hover(workspace: &Workspace, params: HoverParams) -> Answer<Hover> {
    Ok(target(workspace, &params.text_document_position_params)?.map(|Target { document, span, symbol, .. }| {
        let value = format!("```halo\n{}\n```\n\n{}", symbol.detail, symbol.doc.as_deref().unwrap_or_default());
        let contents =
            HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value: value.trim_end().into() });
        Hover { contents, range: Some(document.text.range(span.range())) }
    }))
}

pub fn definition(workspace: &Workspace, params: GotoDefinitionParams) -> Answer<GotoDefinitionResponse> {
    let target = target(workspace, &params.text_document_position_params)?;
    Ok(target.and_then(|target| workspace.location(target.files, target.symbol.definition?)).map(Into::into))
}

pub fn references(workspace: &Workspace, params: ReferenceParams) -> Answer<Vec<Location>> {
    let Some(target) = target(workspace, &params.text_document_position)? else { return Ok(None) };
    let Some(definition) = target.symbol.definition else { return Ok(None) };
    let mut locations = Vec::new();
    for (path, uses) in uses(workspace, &target, definition) {
        let Some(uri) = workspace.uri(&path) else { continue };
        let declares = |start: usize| path == target.files.path(definition) && definition.range().contains(&start);
        let wanted = uses.places.iter().filter(|(start, _)| params.context.include_declaration || !declares(*start));
        locations.extend(wanted.map(|&(start, end)| Location::new(uri.clone(), uses.text.range(start..end))));
    }
    Ok(Some(locations))
}

pub fn prepare_rename(workspace: &Workspace, params: TextDocumentPositionParams) -> Answer<PrepareRenameResponse> {
    let Some(target) = target(workspace, &params)? else { return Ok(None) };
    declared(target.symbol)?;
    let text = &target.document.text;
    Ok(name_within(text, target.span, &target.symbol.name).map(|bytes| PrepareRenameResponse::Range(text.range(bytes))))
}

pub fn rename(workspace: &Workspace, params: RenameParams) -> Answer<WorkspaceEdit> {
    let Some(target) = target(workspace, &params.text_document_position)? else { return Ok(None) };
    let name = params.new_name;
    let is_word =
        name.starts_with(|first: char| !first.is_numeric()) && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    if !is_word {
        return Err(format!("`{name}` cannot be a name: use letters, digits and `_`, and do not start with a digit"));
    }
    let uses = uses(workspace, &target, declared(target.symbol)?);
    if let Some(mistake) = mistake_after_renaming(workspace, &uses, &name) {
        return Err(format!("renaming `{}` to `{name}` would break the program: {mistake}", target.symbol.name));
    }
    let changes = uses.iter().filter_map(|(path, uses)| {
        let edits = uses.places.iter().map(|&(start, end)| TextEdit::new(uses.text.range(start..end), name.clone()));
        Some((workspace.uri(path)?, edits.collect()))
    });
    Ok(Some(WorkspaceEdit::new(changes.collect())))
}

fn declared(symbol: &Symbol) -> Result<Span, String> {
    symbol.definition.ok_or_else(|| format!("`{}` is built in, so it cannot be renamed", symbol.name))
}

fn name_within(text: &Text, span: Span, name: &str) -> Option<Range<usize>> {
    let start = span.start as usize + text.content[span.range()].find(name)?;
    Some(start..start + name.len())
}

/// Every use of the target, by path. A file that imports this one is not among this one's own
/// files, so each file that mentions the name is checked as a program of its own.
fn uses(workspace: &Workspace, target: &Target, definition: Span) -> BTreeMap<String, Uses> {
    let name = target.symbol.name.as_str();
    let home = (target.files.path(definition), definition.range());
    let mut found = BTreeMap::new();
    let others = workspace
        .all_files(target.document)
        .filter(|(path, text)| *path != target.document.path && text.contains(name));
    let others: Vec<_> = others.map(|(path, text)| workspace.analyze(&mut Analyzer::default(), &path, &text)).collect();
    for (files, index) in others.iter().chain([workspace.index(target.document)]) {
        for (span, symbol) in index.occurrences() {
            if symbol.definition.is_none_or(|it| (files.path(it), it.range()) != home) {
                continue;
            }
            let text = files.text(*span);
            let no_uses = || Uses { text: Text::new(text.content.clone()), places: BTreeSet::new() };
            let uses = found.entry(files.path(*span).to_owned()).or_insert_with(no_uses);
            uses.places.extend(name_within(text, *span, name).map(|bytes| (bytes.start, bytes.end)));
        }
    }
    found
}

/// Tries the rename out: the checker knows best whether the new name is taken.
fn mistake_after_renaming(workspace: &Workspace, uses: &BTreeMap<String, Uses>, name: &str) -> Option<String> {
    let renamed = |uses: &Uses| {
        let (mut text, mut copied) = (String::new(), 0);
        for &(start, end) in &uses.places {
            text.extend([&uses.text.content[copied..start], name]);
            copied = end;
        }
        text + &uses.text.content[copied..]
    };
    let trial: BTreeMap<_, _> = uses.iter().map(|(path, uses)| (path.clone(), renamed(uses))).collect();
    uses.iter().find_map(|(path, uses)| {
        let mut sources = workspace.sources(path);
        let (before, old_names) = Analyzer::default().analyze(path, &uses.text.content, &sources);
        sources.trial = Some(&trial);
        let (after, new_names) = Analyzer::default().analyze(path, &trial[path], &sources);
        let (before, mut after) = (before.diagnostics, after.diagnostics);
        after.retain(Diagnostic::is_error);
        let grew = after.len() > before.iter().filter(|diagnostic| diagnostic.is_error()).count();
        let is_new = |diagnostic: &Diagnostic| before.iter().all(|old| old.message != diagnostic.message);
        let mistake = after.into_iter().filter(|_| grew).find(is_new).map(|diagnostic| diagnostic.message);
        // A name may be bound again, so one binding can take over the uses of another with no error.
        let (old, new) = (meanings(&old_names), meanings(&new_names));
        let is_captured = old.len() == new.len() && old != new;
        mistake.or_else(|| is_captured.then(|| format!("it would be mixed up with another `{name}`")))
    })
}

/// For each name in a program, the position of the first one that means the same.
fn meanings(index: &Index) -> Vec<usize> {
    let mut firsts = BTreeMap::new();
    let definitions = index.occurrences().iter().filter_map(|(_, symbol)| symbol.definition);
    definitions.enumerate().map(|(at, span)| *firsts.entry((span.file.0, span.start)).or_insert(at)).collect()
}
