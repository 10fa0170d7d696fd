//! Sends diagnostics to the editor, and offers their fixes.

use std::collections::{BTreeMap, BTreeSet};

use halo_check::Diagnostic;
use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, CodeActionResponse, DiagnosticRelatedInformation, DiagnosticSeverity,
    NumberOrString, PublishDiagnosticsParams, TextEdit, Uri, WorkspaceEdit,
};

use super::Answer;
use super::workspace::{Document, Files, Workspace};

/// Remembers which files show diagnostics, so that they can be cleared.
#[derive(Default)]
pub struct Publisher {
    showing: BTreeMap<String, Uri>,
}

impl Publisher {
    /// What the editor has to be told since the last call.
    pub fn updates(&mut self, workspace: &mut Workspace) -> Vec<PublishDiagnosticsParams> {
        let stale = std::mem::take(&mut workspace.stale);
        if stale.is_empty() {
            return Vec::new();
        }
        let mut updates = Vec::new();
        let mut showing = BTreeMap::new();
        for document in workspace.documents.values() {
            showing.insert(document.path.clone(), document.uri.clone());
            if stale.contains(&document.path) {
                updates.push(PublishDiagnosticsParams::new(
                    document.uri.clone(),
                    own(workspace, document),
                    Some(document.version),
                ));
            }
        }
        for (path, diagnostics) in in_closed_imports(workspace) {
            let Some(uri) = workspace.uri(&path) else { continue };
            showing.insert(path, uri.clone());
            updates.push(PublishDiagnosticsParams::new(uri, diagnostics, None));
        }
        for (path, uri) in std::mem::replace(&mut self.showing, showing) {
            if self.showing.get(&path) != Some(&uri) {
                // First, since the editor may know two spellings of a URI as one file.
                updates.insert(0, PublishDiagnosticsParams::new(uri, Vec::new(), None));
            }
        }
        updates
    }
}

fn own(workspace: &Workspace, document: &Document) -> Vec<lsp_types::Diagnostic> {
    let findings = workspace.findings(document);
    let settings = findings.bad_settings.iter().map(|message| lsp_types::Diagnostic {
        severity: Some(DiagnosticSeverity::ERROR),
        source: Some("halo".into()),
        message: message.clone(),
        ..Default::default()
    });
    let in_this_file = findings.diagnostics.iter().filter(|diagnostic| diagnostic.span.file.0 == 0);
    settings.chain(in_this_file.map(|diagnostic| convert(workspace, &findings.files, diagnostic))).collect()
}

/// An imported file that is not open has no check of its own, yet its mistakes stop its importers.
fn in_closed_imports(workspace: &Workspace) -> BTreeMap<String, Vec<lsp_types::Diagnostic>> {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    let mut seen = BTreeSet::new();
    for findings in workspace.documents.values().map(|document| workspace.findings(document)) {
        for diagnostic in &findings.diagnostics {
            let path = findings.files.path(diagnostic.span);
            if !workspace.documents.contains_key(path)
                && seen.insert((path, diagnostic.span.start, &diagnostic.message))
            {
                by_path.entry(path.to_owned()).or_default().push(convert(workspace, &findings.files, diagnostic));
            }
        }
    }
    by_path
}

fn convert(workspace: &Workspace, files: &Files, diagnostic: &Diagnostic) -> lsp_types::Diagnostic {
    let related = diagnostic.labels.iter().filter_map(|label| {
        Some(DiagnosticRelatedInformation {
            location: workspace.location(files, label.span)?,
            message: label.message.clone(),
        })
    });
    lsp_types::Diagnostic {
        range: files.text(diagnostic.span).range(diagnostic.span.range()),
        severity: Some(if diagnostic.is_error() { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
        code: Some(NumberOrString::String(diagnostic.code.into())),
        source: Some("halo".into()),
        message: diagnostic.help.iter().fold(diagnostic.message.clone(), |text, help| format!("{text}\nhelp: {help}")),
        related_information: (!diagnostic.labels.is_empty()).then(|| related.collect()),
        ..Default::default()
    }
}

pub fn quick_fixes(workspace: &Workspace, params: CodeActionParams) -> Answer<CodeActionResponse> {
    let document = workspace.document(&params.text_document.uri)?;
    let findings = workspace.findings(document);
    let (start, end) = (document.text.offset(params.range.start) as u32, document.text.offset(params.range.end) as u32);
    let in_range = |it: &&Diagnostic| it.span.file.0 == 0 && it.span.start <= end && start <= it.span.end;
    let mut actions = Vec::new();
    for diagnostic in findings.diagnostics.iter().filter(in_range) {
        for fix in &diagnostic.fixes {
            let Some(place) = workspace.location(&findings.files, fix.span) else { continue };
            let old = &findings.files.text(fix.span).content[fix.span.range()];
            let title = match (old, fix.replacement.trim()) {
                ("", new) => format!("Insert `{new}`"),
                (old, "") => format!("Remove `{old}`"),
                (old, new) => format!("Replace `{old}` with `{new}`"),
            };
            let edit = TextEdit::new(place.range, fix.replacement.clone());
            let action = CodeAction {
                title,
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![convert(workspace, &findings.files, diagnostic)]),
                edit: Some(WorkspaceEdit::new([(place.uri, vec![edit])].into())),
                is_preferred: Some(diagnostic.fixes.len() == 1),
                ..Default::default()
            };
            actions.push(action.into());
        }
    }
    Ok(Some(actions))
}
