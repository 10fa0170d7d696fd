//! What could be typed at the cursor: the checker's names, and keywords.

use halo_check::ide::{Symbol, SymbolKind};
use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionParams, CompletionResponse, Documentation, MarkupContent, MarkupKind,
};

use super::Answer;
use super::workspace::Workspace;

pub fn complete(workspace: &Workspace, params: CompletionParams) -> Answer<CompletionResponse> {
    let at = params.text_document_position;
    let document = workspace.document(&at.text_document.uri)?;
    let offset = document.text.offset(at.position);
    let line = document.text.content[..offset].rsplit(['\n', '\r']).next().unwrap_or_default();
    // `{` asks for completions only as the second brace of a placeholder.
    if params.context.is_some_and(|it| it.trigger_character.as_deref() == Some("{")) && !line.ends_with("{{") {
        return Ok(None);
    }
    let before_word = line.trim_end_matches(is_word_character);
    let mut text = document.text.content.clone();
    // Which directives there are depends on what follows, and at the end of a file nothing does yet.
    if before_word.ends_with('@') && text[offset..].trim().is_empty() {
        text += "\nagent _ [local/default]";
    }
    let sources = workspace.sources(&document.path);
    let names = document.analyzer.borrow_mut().complete(&document.path, &text, offset as u32, &sources);
    let names = names.into_iter().map(item);
    let keywords = keywords(before_word).iter().map(|&keyword| CompletionItem {
        label: keyword.into(),
        kind: Some(CompletionItemKind::KEYWORD),
        ..Default::default()
    });
    Ok(Some(CompletionResponse::Array(names.chain(keywords).collect())))
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The keywords that may follow this much of a line.
fn keywords(line: &str) -> &'static [&'static str] {
    match line.trim() {
        _ if line.is_empty() => &["schema", "type", "policy", "agent", "tool", "pipeline", "test", "eval", "use"],
        "" => &["system", "equips", "requires", "mock", "run", "expect", "rows", "score"],
        "expect" => &["error", "halted"],
        "|*" => &["each"],
        "|<>" => &["loop", "until"],
        "|!" => &["yield"],
        "~>" => &["listen"],
        stage if stage.starts_with("|>") && line.ends_with(") ") => &["requires", "catch", "as"],
        _ => &[],
    }
}

fn item(symbol: Symbol) -> CompletionItem {
    let kind = match symbol.kind {
        SymbolKind::Schema => CompletionItemKind::STRUCT,
        SymbolKind::Type => CompletionItemKind::TYPE_PARAMETER,
        SymbolKind::Policy => CompletionItemKind::INTERFACE,
        SymbolKind::Agent => CompletionItemKind::CLASS,
        SymbolKind::Tool => CompletionItemKind::MODULE,
        SymbolKind::Pipeline | SymbolKind::Rule | SymbolKind::Directive => CompletionItemKind::FUNCTION,
        SymbolKind::Field => CompletionItemKind::FIELD,
        SymbolKind::Parameter | SymbolKind::Variable => CompletionItemKind::VARIABLE,
        SymbolKind::Method => CompletionItemKind::METHOD,
        SymbolKind::Argument => CompletionItemKind::PROPERTY,
        SymbolKind::Function => CompletionItemKind::FUNCTION,
        SymbolKind::Constant => CompletionItemKind::ENUM_MEMBER,
    };
    // Single quotes also serve inside a placeholder or a quoted condition.
    let needs_quotes = symbol.kind == SymbolKind::Field && !symbol.name.chars().all(is_word_character);
    CompletionItem {
        insert_text: needs_quotes.then(|| format!("'{}'", symbol.name)),
        label: symbol.name.into(),
        kind: Some(kind),
        detail: Some(symbol.detail.into()),
        documentation: symbol.doc.map(|doc| match symbol.kind {
            SymbolKind::Function => {
                Documentation::MarkupContent(MarkupContent { kind: MarkupKind::Markdown, value: doc.into() })
            }
            _ => Documentation::String(doc.into()),
        }),
        ..Default::default()
    }
}
