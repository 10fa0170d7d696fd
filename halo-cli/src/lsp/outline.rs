//! What needs only the syntax of one file: its symbols, its colours and its formatting.

use halo_syntax::ast::{Declaration, DeclarationKind, Name};
use halo_syntax::{FileId, Highlight, Span};
use lsp_types::{
    DocumentFormattingParams, DocumentSymbol, DocumentSymbolParams, DocumentSymbolResponse, SemanticToken,
    SemanticTokenType, SemanticTokens, SemanticTokensLegend, SemanticTokensParams, SemanticTokensResult, SymbolKind,
    TextEdit,
};

use super::Answer;
use super::document::Text;
use super::workspace::Workspace;

const TOKEN_TYPES: [(Highlight, SemanticTokenType); 12] = [
    (Highlight::Keyword, SemanticTokenType::KEYWORD),
    (Highlight::Type, SemanticTokenType::TYPE),
    (Highlight::Function, SemanticTokenType::FUNCTION),
    (Highlight::Property, SemanticTokenType::PROPERTY),
    (Highlight::Variable, SemanticTokenType::VARIABLE),
    (Highlight::Directive, SemanticTokenType::DECORATOR),
    (Highlight::String, SemanticTokenType::STRING),
    (Highlight::Placeholder, SemanticTokenType::PARAMETER),
    (Highlight::Number, SemanticTokenType::NUMBER),
    (Highlight::Operator, SemanticTokenType::OPERATOR),
    (Highlight::Comment, SemanticTokenType::COMMENT),
    (Highlight::DocComment, SemanticTokenType::COMMENT),
];

pub fn legend() -> SemanticTokensLegend {
    SemanticTokensLegend { token_types: TOKEN_TYPES.map(|(_, name)| name).into(), token_modifiers: Vec::new() }
}

pub fn semantic_tokens(workspace: &Workspace, params: SemanticTokensParams) -> Answer<SemanticTokensResult> {
    let text = &workspace.document(&params.text_document.uri)?.text;
    let mut data = Vec::new();
    let mut previous = lsp_types::Position::default();
    for (bytes, highlight) in halo_syntax::highlight(&text.content) {
        let Some(token_type) = TOKEN_TYPES.iter().position(|(known, _)| *known == highlight) else { continue };
        // Not every editor takes a token that spans lines.
        let mut offset = bytes.start;
        for line in text.content[bytes].split(['\n', '\r']) {
            let start = text.position(offset);
            offset += line.len() + 1;
            if line.is_empty() {
                continue;
            }
            data.push(SemanticToken {
                delta_line: start.line - previous.line,
                delta_start: start.character - if start.line == previous.line { previous.character } else { 0 },
                length: line.encode_utf16().count() as u32,
                token_type: token_type as u32,
                token_modifiers_bitset: 0,
            });
            previous = start;
        }
    }
    Ok(Some(SemanticTokens { result_id: None, data }.into()))
}

pub fn symbols(workspace: &Workspace, params: DocumentSymbolParams) -> Answer<DocumentSymbolResponse> {
    let text = &workspace.document(&params.text_document.uri)?.text;
    let declarations = halo_syntax::parse(FileId(0), &text.content).module.declarations;
    Ok(Some(DocumentSymbolResponse::Nested(declarations.iter().filter_map(|it| declaration(text, it)).collect())))
}

fn declaration(text: &Text, declaration: &Declaration) -> Option<DocumentSymbol> {
    let (name, kind, keyword) = match &declaration.kind {
        DeclarationKind::Schema(it) => (&it.name, SymbolKind::STRUCT, "schema"),
        DeclarationKind::Alias(it) => (&it.name, SymbolKind::TYPE_PARAMETER, "type"),
        DeclarationKind::Policy(it) => (&it.name, SymbolKind::INTERFACE, "policy"),
        DeclarationKind::Agent(it) => (&it.name, SymbolKind::CLASS, "agent"),
        DeclarationKind::Tool(it) => (&it.name, SymbolKind::MODULE, "tool"),
        DeclarationKind::Pipeline(it) => (&it.name, SymbolKind::FUNCTION, "pipeline"),
        DeclarationKind::Test(it) => (&it.name, SymbolKind::METHOD, "test"),
        DeclarationKind::Eval(it) => (&it.name, SymbolKind::METHOD, "eval"),
        DeclarationKind::Use(_) | DeclarationKind::Error(_) => return None,
    };
    let mut outer = symbol(text, name, kind, keyword, declaration.span)?;
    if let DeclarationKind::Schema(schema) = &declaration.kind {
        let fields = schema.fields.iter().filter_map(|field| {
            symbol(text, &field.name, SymbolKind::FIELD, &text.content[field.ty.span.range()], field.span)
        });
        outer.children = Some(fields.collect());
    }
    if let DeclarationKind::Tool(tool) = &declaration.kind {
        let methods = tool.methods.iter().filter_map(|method| {
            symbol(text, &method.name, SymbolKind::METHOD, if method.writes { "write" } else { "read" }, method.span)
        });
        outer.children = Some(methods.collect()).filter(|methods: &Vec<_>| !methods.is_empty());
    }
    Some(outer)
}

/// Editors refuse a symbol with a blank name.
#[expect(deprecated, reason = "the protocol's type has a field that is no longer used")]
fn symbol(text: &Text, name: &Name, kind: SymbolKind, detail: &str, whole: Span) -> Option<DocumentSymbol> {
    (!name.text.trim().is_empty()).then(|| DocumentSymbol {
        name: name.text.to_string(),
        detail: Some(detail.into()),
        kind,
        tags: None,
        deprecated: None,
        range: text.range(whole.range()),
        selection_range: text.range(name.span.range()),
        children: None,
    })
}

/// A file with syntax errors is left alone, and quietly: they are on show, and this runs on each save.
pub fn format(workspace: &Workspace, params: DocumentFormattingParams) -> Answer<Vec<TextEdit>> {
    let text = &workspace.document(&params.text_document.uri)?.text;
    Ok(halo_syntax::format(FileId(0), &text.content).ok().map(|formatted| {
        let is_changed = formatted != text.content;
        let edit = TextEdit::new(text.range(0..text.content.len()), formatted.trim_start_matches('\u{feff}').into());
        is_changed.then_some(edit).into_iter().collect()
    }))
}
