//! What is left of a source text without its comments, its layout, its tests and its evaluations.

use crate::ast::{Declaration, DeclarationKind, Type, TypeKind};
use crate::lexer::placeholder::split_keyword;
use crate::lexer::string::{self, Piece};
use crate::lexer::{Kind, Token, lex};
use crate::{FileId, parse};

/// Two texts that parse, and that give the same list, do the same when they are run.
///
/// Digests of it are stored, so it is made of tokens, which outlast changes to the syntax tree.
pub fn meaning(text: &str) -> Vec<String> {
    let (tokens, mut words) = (lex(text).tokens, Vec::new());
    for declaration in parse(FileId(0), text).module.declarations {
        if matches!(declaration.kind, DeclarationKind::Test(_) | DeclarationKind::Eval(_)) {
            continue;
        }
        let position = |offset: u32| tokens.partition_point(|token| token.start < offset);
        let own = &tokens[position(declaration.span.start)..position(declaration.span.end)];
        words.extend((0..own.len()).filter_map(|index| word(text, own, index)));
        words.extend(docs(&declaration));
    }
    words
}

fn word(text: &str, tokens: &[Token], index: usize) -> Option<String> {
    let (before, token, after) = (tokens[..index].last(), &tokens[index], tokens.get(index + 1));
    let is = |token: Option<&Token>, kind| token.is_some_and(|token| token.kind == kind);
    let written = &text[token.range()];
    match token.kind {
        Kind::String => Some(string_value(written)),
        // Most commas are optional, but `a, -b` is not `a -b`, and `f, (x)` is not `f (x)`.
        Kind::Comma => {
            (is(after, Kind::Minus) || is(before, Kind::Word) && is(after, Kind::OpenParen)).then(|| written.into())
        }
        _ => Some(written.into()),
    }
}

/// The same whatever its quotes, its indent and its line ends.
fn string_value(literal: &str) -> String {
    let mut value = String::from('"');
    string::read(literal, true, |piece, range| match piece {
        Piece::Text(text) => value.push_str(&text.replace('{', "{.")),
        Piece::Character('{') => value.push_str("{."),
        Piece::Character(character) => value.push(character),
        Piece::InvalidEscape | Piece::Placeholder(_) => value.push_str(&literal[range]),
        Piece::Tag(tag) => {
            let source = tag.source(literal);
            let (keyword, rest) = split_keyword(&source);
            let tokens = lex(rest).tokens;
            let words: Vec<_> = (0..tokens.len()).filter_map(|index| word(rest, &tokens, index)).collect();
            value.push_str(&format!("{{{{{keyword}{words:?}"));
        }
    });
    value
}

/// A model reads them. Each is given with the name that it describes, which its place in a line decides.
fn docs(declaration: &Declaration) -> Vec<String> {
    let members: Vec<_> = match &declaration.kind {
        DeclarationKind::Schema(schema) => schema.fields.iter().map(|field| (&*field.name.text, &field.docs)).collect(),
        DeclarationKind::Pipeline(pipeline) => {
            pipeline.parameters.iter().map(|parameter| (&*parameter.name.text, &parameter.docs)).collect()
        }
        DeclarationKind::Tool(tool) => {
            let methods = tool.methods.iter().flat_map(|method| {
                let parameters = method.parameters.iter().map(|parameter| (&*parameter.name.text, &parameter.docs));
                std::iter::once((&*method.name.text, &method.docs)).chain(parameters)
            });
            methods.collect()
        }
        _ => Vec::new(),
    };
    let mut all = members;
    all.push(("", &declaration.docs));
    types_in(declaration).into_iter().for_each(|ty| branch_docs(ty, &mut all));
    all.into_iter().filter_map(|(name, docs)| Some(format!("/// {name:?} {}", docs.as_ref()?))).collect()
}

fn types_in(declaration: &Declaration) -> Vec<&Type> {
    match &declaration.kind {
        DeclarationKind::Alias(alias) => vec![&alias.ty],
        DeclarationKind::Schema(schema) => schema.fields.iter().map(|field| &field.ty).collect(),
        DeclarationKind::Tool(tool) => {
            tool.methods.iter().flat_map(|method| &method.parameters).map(|parameter| &parameter.ty).collect()
        }
        DeclarationKind::Pipeline(pipeline) => {
            let bindings = pipeline
                .body
                .stages
                .iter()
                .flat_map(|stage| stage.steps().filter_map(|step| step.binding.as_ref()).chain(&stage.binding));
            let parameters = pipeline.parameters.iter().map(|parameter| &parameter.ty);
            parameters.chain(&pipeline.returns).chain(bindings.filter_map(|binding| binding.ty.as_ref())).collect()
        }
        _ => Vec::new(),
    }
}

fn branch_docs<'t>(ty: &'t Type, found: &mut Vec<(&'t str, &'t Option<String>)>) {
    match &ty.kind {
        TypeKind::Literal { text, docs } => found.push((text, docs)),
        TypeKind::Named { arguments: parts, .. } | TypeKind::Union(parts) => {
            parts.iter().for_each(|part| branch_docs(part, found));
        }
        TypeKind::Optional(inner) | TypeKind::Constrained { inner, .. } => branch_docs(inner, found),
        TypeKind::Error => {}
    }
}
