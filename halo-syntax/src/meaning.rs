//! What is left of a source text without its comments, its layout and its tests.

use crate::ast::{Declaration, DeclarationKind};
use crate::lexer::string::{self, Piece};
use crate::lexer::{Kind, Token, lex};
use crate::{FileId, parse};

/// Two texts that parse, and that give the same list, do the same when they are run.
///
/// Digests of it are stored, so it is made of tokens, which outlast changes to the syntax tree.
pub fn meaning(text: &str) -> Vec<String> {
    let (tokens, mut words) = (lex(text).tokens, Vec::new());
    for declaration in parse(FileId(0), text).module.declarations {
        if matches!(declaration.kind, DeclarationKind::Test(_)) {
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
        _ => Vec::new(),
    };
    let all = members.into_iter().chain([("", &declaration.docs)]);
    all.filter_map(|(name, docs)| Some(format!("/// {name:?} {}", docs.as_ref()?))).collect()
}
